/* The units that a failed call has opened. A program would have ended there, so a retry must find them closed.
   But a code may go on writing to a log that it opens only once. So such a unit is only marked as abandoned:
   an OPEN or INQUIRE of it or of its file closes it first, and any other statement on it takes the mark away. */
#include "io.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define IMPLICIT_UNITS 10000
#define MAX_ABANDONED 16 /* older ones are closed, so that retries cannot use up the descriptors */

typedef struct {
  dev_t device;
  ino_t inode;
} file;

/* `number` counts the connections that this process has made. */
typedef struct connection {
  struct connection *older;
  int32_t unit, is_abandoned;
  int64_t number;
  file file;
  const void *opener; /* an address that stands for the load */
} connection;

/* Units belong to the process, so all loads use the table of the first. */
typedef struct fortlane_units {
  pthread_mutex_t mutex;
  connection *newest;
  atomic_llong made;
  atomic_int abandoned;
} units;

units fortlane_own_units = {PTHREAD_MUTEX_INITIALIZER}, *fortlane_units = &fortlane_own_units;

void __real__gfortran_st_close(statement *), *__real_malloc(size_t), __real_free(void *);

static int is_same(file a, file b) { return a.inode && a.inode == b.inode && a.device == b.device; }

static file file_of(int32_t unit) {
  struct stat found;
  return fstat(_gfortran_fnum_i4(&unit), &found) ? (file){0} : (file){found.st_dev, found.st_ino};
}

static file file_named(const char *name, size_t length) {
  struct stat found;
  char path[PATH_MAX];
  while (length && name[length - 1] == ' ') length--;
  if (!length || length >= sizeof path) return (file){0};
  memcpy(path, name, length);
  path[length] = 0;
  return stat(path, &found) ? (file){0} : (file){found.st_dev, found.st_ino};
}

/* The mutex is held for these two. */
static connection **find(int32_t unit) {
  connection **link = &fortlane_units->newest;
  while (*link && (*link)->unit != unit) link = &(*link)->older;
  return link;
}

static connection *take(connection **link) {
  connection *taken = *link;
  if (taken) *link = taken->older, fortlane_units->abandoned -= taken->is_abandoned;
  return taken;
}

/* Closes the abandoned units that have this number or file, or that are beyond the limit. */
static void close_abandoned(const int32_t *unit, file named) {
  connection *closing = NULL;
  int seen = 0;
  pthread_mutex_lock(&fortlane_units->mutex);
  for (connection **link = &fortlane_units->newest, *c; (c = *link);)
    if (c->is_abandoned && ((unit && c->unit == *unit) || is_same(c->file, named) || ++seen > MAX_ABANDONED))
      take(link)->older = closing, closing = c;
    else link = &c->older;
  pthread_mutex_unlock(&fortlane_units->mutex);
  for (connection *c; (c = closing); __real_free(c)) {
    closing = c->older;
    /* Fortran that is not ours may have used the number since. */
    if (is_same(c->file, file_of(c->unit)))
      __real__gfortran_st_close(&(statement){.flags = HAS_IOSTAT, .unit = c->unit, .status = &(int32_t){0}});
  }
}

void fortlane_free_unit(const int32_t *unit, const char *name, size_t length) {
  if (fortlane_units->abandoned && !fortlane_flags.verifying) close_abandoned(unit, file_named(name, length));
}

void fortlane_use_unit(int32_t unit) {
  if (!fortlane_units->abandoned) return;
  pthread_mutex_lock(&fortlane_units->mutex);
  connection *found = *find(unit);
  if (found && found->is_abandoned) found->is_abandoned = 0, fortlane_units->abandoned--;
  pthread_mutex_unlock(&fortlane_units->mutex);
}

/* To open a unit again on its own file makes no new connection. */
void fortlane_note_unit(int32_t unit) {
  file now = file_of(unit);
  pthread_mutex_lock(&fortlane_units->mutex);
  connection **link = find(unit), *made;
  if (!*link || !is_same((*link)->file, now)) {
    __real_free(take(link));
    if (now.inode && (made = __real_malloc(sizeof *made))) {
      *made = (connection){fortlane_units->newest, unit, 0, ++fortlane_units->made, now, &fortlane_units};
      fortlane_units->newest = made;
    }
  }
  pthread_mutex_unlock(&fortlane_units->mutex);
}

void fortlane_forget_unit(int32_t unit) {
  pthread_mutex_lock(&fortlane_units->mutex);
  __real_free(take(find(unit)));
  pthread_mutex_unlock(&fortlane_units->mutex);
}

/* A transfer connects a unit such as 10 to fort.10 with no OPEN statement, so libgfortran is asked about those. */
int64_t fortlane_has_open_units(void) {
  int found = 0;
  pthread_mutex_lock(&fortlane_units->mutex);
  for (connection *c = fortlane_units->newest; c; c = c->older) found |= !c->is_abandoned;
  for (int32_t unit = 1; unit < IMPLICIT_UNITS && !found; unit++) found = !*find(unit) && _gfortran_fnum_i4(&unit) > 2;
  pthread_mutex_unlock(&fortlane_units->mutex);
  return found;
}

int64_t fortlane_connections(void) { return fortlane_units->made; }

/* Only the units that this load has opened count, since another load may be at work in another thread. */
void fortlane_abandon_units(int64_t earlier) {
  pthread_mutex_lock(&fortlane_units->mutex);
  for (connection *c = fortlane_units->newest; c && c->number > earlier; c = c->older)
    if (c->opener == &fortlane_units && !c->is_abandoned) c->is_abandoned = 1, fortlane_units->abandoned++;
  pthread_mutex_unlock(&fortlane_units->mutex);
  if (!fortlane_open_transfers()) close_abandoned(NULL, (file){0});
}
