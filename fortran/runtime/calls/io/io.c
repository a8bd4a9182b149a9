/* Input and output that fails without ending the process, and that keeps its order with the host's output.
   A statement without IOSTAT= is given one, and its outcome is judged here. */
#include "io.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_NESTING 16
#define STANDARD_OUTPUT 6
#define STANDARD_ERROR 0
#define STRING_UNIT (-1)
#define WIDE_STRING_UNIT (-2)

typedef struct {
  statement *statement;
  void (*finish)(statement *);
  int32_t status;
  char message[256];
} transfer;

void _gfortran_flush_i4(int32_t *);


static __thread transfer transfers[MAX_NESTING];
static __thread int depth;
static atomic_int unflushed;

int fortlane_open_transfers(void) { return depth; }

/* A transfer that is left open keeps its unit locked. */
void fortlane_finish_transfers(int keep) {
  while (depth > keep) {
    if (--depth < MAX_NESTING) transfers[depth].finish(transfers[depth].statement);
    fortlane_withdraw_options();
  }
  if (!depth) fortlane_relay();
}

void fortlane_flush_output(void) {
  if (FORTLANE_HAS_C && __fpending(stdout)) fflush(stdout);
  /* Inside a transfer, the unit may be locked by this very thread. */
  if (!atomic_load_explicit(&unflushed, memory_order_relaxed) || depth) return;
  atomic_store(&unflushed, 0);
  _gfortran_flush_i4(&(int32_t){STANDARD_OUTPUT});
  _gfortran_flush_i4(&(int32_t){STANDARD_ERROR});
}

/* As the end of a process would. */
void fortlane_flush_files(void) {
  if (!depth) _gfortran_flush_i4(NULL);
}

static void begin(statement *s, void (*finish)(statement *)) {
  fortlane_apply_options();
  if (depth++ >= MAX_NESTING) return;
  transfer *t = &transfers[depth - 1];
  t->statement = s;
  t->finish = finish;
  if (s->flags & HAS_IOSTAT) return;
  s->status = &t->status;
  if (!(s->flags & HAS_IOMSG)) {
    s->message = t->message;
    s->message_length = sizeof t->message;
  }
  s->flags |= HAS_IOSTAT | HAS_IOMSG;
}

static void end(statement *s) {
  fortlane_withdraw_options();
  if (--depth >= MAX_NESTING || !(s->flags & HAS_IOSTAT) || s->status != &transfers[depth].status) return;
  /* The outcomes 1, 2 and 3 are handled by ERR=, END= and EOR=, whose flags are neighbours. */
  int outcome = s->flags & OUTCOME;
  if (!outcome || s->flags & (HAS_ERR << (outcome - 1))) return;
  fortlane_failure failure = {.status = FORTLANE_STATUS_ERROR};
  int length = s->message_length;
  snprintf(failure.text, sizeof failure.text, "At line %d of file %s\n%.*s", s->line, s->file, length, s->message);
  fortlane_fail(&failure);
  fprintf(stderr, "%s\n", failure.text);
  exit(2);
}

/* `verify` cannot undo what a statement does to a file. */
static void guard_files(statement *s, int is_harmless) {
  if (!fortlane_flags.verifying || is_harmless) return;
  fortlane_failure failure = {.status = FORTLANE_STATUS_ERROR};
  snprintf(failure.text, sizeof failure.text, "At line %d of file %s\n" FORTLANE_FILE_ACCESS, s->line, s->file);
  fortlane_fail(&failure);
  _exit(2); /* inside the code's own parallel region, from which there is no jump */
}

static int is_string(statement *s) { return s->unit == STRING_UNIT || s->unit == WIDE_STRING_UNIT; }

/* A code may have opened these units on files. */
static int is_screen(statement *s) {
  if (!fortlane_flags.verifying || (s->unit != STANDARD_OUTPUT && s->unit != STANDARD_ERROR)) return 0;
  return depth > 0 || _gfortran_fnum_i4(&s->unit) <= STDERR_FILENO;
}

static void pass_on(void *exception) {
  if (exception) fortlane_fail(&(fortlane_failure){.status = FORTLANE_STATUS_EXCEPTION, .detail = exception});
}

#define WRAP(name) \
  void __real__gfortran_st_##name(statement *); \
  void __wrap__gfortran_st_##name(statement *s)

#define WRAP_WHOLE(name, is_harmless) \
  WRAP(name) { \
    guard_files(s, is_harmless); \
    fortlane_use_unit(s->unit); \
    begin(s, NULL); \
    __real__gfortran_st_##name(s); \
    end(s); \
  }

WRAP(open) {
  open_statement *opening = (open_statement *)s;
  guard_files(s, 0);
  fortlane_free_unit(s->flags & OPEN_HAS_NEWUNIT ? NULL : &s->unit, opening->name,
                     s->flags & OPEN_HAS_FILE ? opening->name_length : 0);
  begin(s, NULL);
  __real__gfortran_st_open(s);
  if (!(s->flags & OUTCOME)) fortlane_note_unit(s->unit);
  end(s);
}

WRAP(close) {
  guard_files(s, 0);
  fortlane_forget_unit(s->unit);
  begin(s, NULL);
  __real__gfortran_st_close(s);
  end(s);
}

WRAP(inquire) {
  inquire_statement *asking = (inquire_statement *)s;
  if (s->flags & INQUIRE_HAS_FILE) fortlane_free_unit(NULL, asking->name, asking->name_length);
  else fortlane_free_unit(&s->unit, NULL, 0);
  begin(s, NULL);
  __real__gfortran_st_inquire(s);
  end(s);
}

WRAP_WHOLE(rewind, 0)
WRAP_WHOLE(backspace, 0)
WRAP_WHOLE(endfile, 0)
WRAP_WHOLE(flush, is_screen(s))
WRAP_WHOLE(wait_async, 1)

WRAP(read_done) {
  __real__gfortran_st_read_done(s);
  end(s);
}

WRAP(write_done) {
  __real__gfortran_st_write_done(s);
  void *exception = depth == 1 ? fortlane_relay() : NULL;
  end(s);
  pass_on(exception);
}

WRAP(read) {
  guard_files(s, is_string(s));
  fortlane_use_unit(s->unit);
  begin(s, __real__gfortran_st_read_done);
  __real__gfortran_st_read(s);
}

WRAP(write) {
  guard_files(s, is_string(s) || is_screen(s));
  int shared = s->unit == STANDARD_OUTPUT || s->unit == STANDARD_ERROR;
  if (shared && !atomic_exchange(&unflushed, 1) && fortlane_host) pass_on(fortlane_host(FORTLANE_REQUEST_FLUSH, 0, NULL));
  if (shared && !depth) fortlane_divert(s->unit, s->unit == STANDARD_OUTPUT ? STDOUT_FILENO : STDERR_FILENO);
  fortlane_use_unit(s->unit);
  begin(s, __real__gfortran_st_write_done);
  __real__gfortran_st_write(s);
}
