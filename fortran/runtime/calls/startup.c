/* What gfortran's main program hands to libgfortran: the compiler's options and the command line.
   A library has no main program, so an empty one is compiled with the user's flags, and its calls end here.
   libgfortran has one set of these for the whole process, so each load puts its own in place when it needs them. */
#include "glue.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As in libgfortran/runtime/compile_options.c. */
enum { WARNINGS, ALLOWED, PEDANTIC, BACKTRACE, SIGN_ZERO, BOUNDS_CHECK, OPTIONS };
#define USUAL_WARNINGS 0x44 /* of deleted and legacy features; none at all means -std=legacy */
#define LONGEST_SUBRECORD 2147483639

int main(int, char **);
void __real__gfortran_set_args(int, char **), __real__gfortran_set_options(int, int *);
void __real__gfortran_set_convert(int), __real__gfortran_set_record_marker(int);
void __real__gfortran_set_max_subrecord_length(int);

static int options[OPTIONS], convert, record_marker, subrecord, is_unusual;
static int argument_count;
static char **arguments;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int statements; /* that are under way with unusual options */

void __wrap__gfortran_set_args(int count, char **words) { __real__gfortran_set_args(argument_count = count, arguments = words); }

void __wrap__gfortran_set_options(int count, int *given) {
  memcpy(options, given, sizeof options);
  options[BACKTRACE] = 0; /* the signals belong to the host */
  options[PEDANTIC] = 0;  /* libgfortran would end the process at an extension in a format */
}

void __wrap__gfortran_set_convert(int code) { convert = code; }
void __wrap__gfortran_set_record_marker(int bytes) { record_marker = bytes; }
void __wrap__gfortran_set_max_subrecord_length(int bytes) { subrecord = bytes; }
void __wrap__gfortran_set_fpe(int traps) {} /* a trap would end the host */

/* Each word of the command line ends in a null. Returns 0 if there is no memory for a copy, which is never freed. */
int fortlane_start(const char *words, size_t bytes) {
  int count = 0;
  for (size_t i = 0; i < bytes; i++) count += !words[i];
  char **list = calloc((count + 1) * sizeof *list + bytes, 1);
  if (!list) return 0;
  char *next = memcpy(list + count + 1, words, bytes);
  for (int i = 0; i < count; i++, next += strlen(next) + 1) list[i] = next;
  flockfile(stderr); /* this lock is one that all libraries share */
  main(count, list);
  funlockfile(stderr);
  is_unusual = convert || record_marker || subrecord || !options[WARNINGS] || !options[SIGN_ZERO] || options[BOUNDS_CHECK];
  return 1;
}

void fortlane_apply_options(void) {
  if (is_unusual) pthread_mutex_lock(&mutex), statements++;
  __real__gfortran_set_options(OPTIONS, options);
  __real__gfortran_set_convert(convert);
  if (record_marker) __real__gfortran_set_record_marker(record_marker);
  if (subrecord) __real__gfortran_set_max_subrecord_length(subrecord);
  if (is_unusual) pthread_mutex_unlock(&mutex);
}

/* Other Fortran in this process must not inherit them. */
void fortlane_withdraw_options(void) {
  if (!is_unusual) return;
  pthread_mutex_lock(&mutex);
  if (--statements == 0) {
    __real__gfortran_set_options(OPTIONS, (int[OPTIONS]){[WARNINGS] = USUAL_WARNINGS, [ALLOWED] = ~0, [SIGN_ZERO] = 1});
    __real__gfortran_set_convert(0);
    if (record_marker) __real__gfortran_set_record_marker(4);
    if (subrecord) __real__gfortran_set_max_subrecord_length(LONGEST_SUBRECORD);
  }
  pthread_mutex_unlock(&mutex);
}

#define WITH_ARGUMENTS(call) \
  flockfile(stderr); \
  __real__gfortran_set_args(argument_count, arguments); \
  call; \
  funlockfile(stderr)

#define WRAP(name, passed, ...) \
  void __real__gfortran_##name(__VA_ARGS__); \
  void __wrap__gfortran_##name(__VA_ARGS__) { WITH_ARGUMENTS(__real__gfortran_##name passed); }

#define WRAP_KIND(kind) \
  WRAP(getarg_##kind, (number, text, room), void *number, char *text, size_t room) \
  WRAP(get_command_##kind, (text, length, status, room), char *text, void *length, void *status, size_t room) \
  WRAP(get_command_argument_##kind, (number, text, length, status, room), void *number, char *text, void *length, \
       void *status, size_t room)

WRAP_KIND(i4)
WRAP_KIND(i8)

int32_t __wrap__gfortran_iargc(void) { return argument_count - 1; }
