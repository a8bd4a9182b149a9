/* In a program with no Python, this takes the place of the host, and of the wrappers that keep the host alive. */
#include "glue.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order of their numbers in runtime/calls/options.py. */
static const char *const backends[] = {"original", "threads", "lanes", "auto", NULL};
static const char *const scatters[] = {"auto", "replicated", "atomic", "ordered", NULL};

int fortlane_open_transfers(void) { return 0; }
void fortlane_finish_transfers(int keep) {}
void fortlane_flush_output(void) {}
void fortlane_flush_files(void) {}
int64_t fortlane_connections(void) { return 0; }
void fortlane_abandon_units(int64_t earlier) {}

static int choose(const char *setting, const char *value, const char *const *known, int32_t *number) {
  if (!value || !*value) return 1;
  for (int i = 0; known[i]; i++)
    if (!strcmp(value, known[i])) return *number = i, 1;
  snprintf(fortlane_last_failure.text, sizeof fortlane_last_failure.text, "%s=\"%s\" is unknown; it is %s, %s, %s or %s.",
           setting, value, known[0], known[1], known[2], known[3]);
  return 0;
}

int fortlane_using(const char *backend, int threads, const char *scatter) {
  fortlane_options options = fortlane_chosen;
  if (!choose("backend", backend, backends, &options.backend) || !choose("scatter", scatter, scatters, &options.scatter))
    return FORTLANE_ERROR;
  if (threads > 0) options.threads = threads;
  fortlane_chosen = options;
  options.entry = fortlane_settings.options.entry; /* it may be called from inside a driver */
  fortlane_settings.options = options;
  return FORTLANE_OK;
}

int fortlane_run(void (*shim)(fortlane_slot *), fortlane_slot *slots, int entry, int is_serial, const char *name) {
  fortlane_lock();
  fortlane_options options = fortlane_chosen;
  options.entry = entry;
  if (is_serial) options.backend = 0;
  int status = fortlane_call((int64_t)shim, (int64_t)slots, (int64_t)&options);
  fortlane_unlock();
  if (status != FORTLANE_OK)
    snprintf(fortlane_last_failure.text, sizeof fortlane_last_failure.text, "argument %d of %s has the wrong %s.",
             (int)fortlane_last_failure.argument + 1, name, status == FORTLANE_SHAPE ? "shape" : "length");
  return status;
}

const char *fortlane_message(void) { return fortlane_last_failure.text; }

void fortlane_check(int status) {
  if (status == FORTLANE_OK) return;
  fprintf(stderr, "fortlane: %s\n", fortlane_message());
  exit(2);
}

__attribute__((constructor)) static void start(void) {
  fortlane_check(fortlane_using(getenv("FORTLANE_BACKEND"), omp_get_max_threads(), getenv("FORTLANE_SCATTER")));
}
