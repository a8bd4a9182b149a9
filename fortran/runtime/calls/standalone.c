/* In a program with no Python, this takes the place of the host, and of the wrappers that keep the host alive. */
#include "glue.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first four of each are available here. */
static const char *const backends[] = {FORTLANE_BACKEND_NAMES}, *const scatters[] = {FORTLANE_SCATTER_NAMES};

int fortlane_open_transfers(void) { return 0; }
void fortlane_finish_transfers(int keep) {}
void fortlane_flush_output(void) {}
void fortlane_flush_files(void) {}
int64_t fortlane_connections(void) { return 0; }
void fortlane_abandon_units(int64_t earlier) {}

static int choose(const char *setting, const char *value, const char *const *known, int32_t *number) {
  if (!value || !*value) return 1;
  for (int i = 0; i < 4; i++)
    if (!strcmp(value, known[i])) return *number = i, 1;
  snprintf(fortlane_last_failure.text, sizeof fortlane_last_failure.text, "%s=\"%s\" is unknown; it is %s, %s, %s or %s.",
           setting, value, known[0], known[1], known[2], known[3]);
  return 0;
}

int fortlane_using(const char *backend, int threads, const char *scatter) {
  fortlane_settings settings = fortlane_default_settings;
  if (!choose("backend", backend, backends, &settings.backend) || !choose("scatter", scatter, scatters, &settings.scatter))
    return FORTLANE_STATUS_ERROR;
  if (threads > 0) settings.threads = threads;
  fortlane_default_settings = settings;
  settings.entry = fortlane_current_settings.entry; /* it may be called from inside a driver */
  fortlane_current_settings = settings;
  return FORTLANE_STATUS_OK;
}

int fortlane_run(void (*shim)(fortlane_slot *), fortlane_slot *slots, int entry, int is_serial, const char *name) {
  fortlane_lock();
  fortlane_settings settings = fortlane_default_settings;
  settings.entry = entry;
  if (is_serial) settings.backend = FORTLANE_BACKEND_ORIGINAL;
  int status = fortlane_call((int64_t)shim, (int64_t)slots, (int64_t)&settings);
  fortlane_unlock();
  if (status != FORTLANE_STATUS_OK)
    snprintf(fortlane_last_failure.text, sizeof fortlane_last_failure.text, "argument %d of %s has the wrong %s.",
             (int)fortlane_last_failure.argument + 1, name, status == FORTLANE_STATUS_SHAPE ? "shape" : "length");
  return status;
}

const char *fortlane_message(void) { return fortlane_last_failure.text; }

void fortlane_check(int status) {
  if (status == FORTLANE_STATUS_OK) return;
  fprintf(stderr, "fortlane: %s\n", fortlane_message());
  exit(2);
}

__attribute__((constructor)) static void start(void) {
  fortlane_check(fortlane_using(getenv("FORTLANE_BACKEND"), omp_get_max_threads(), getenv("FORTLANE_SCATTER")));
}
