/* The records of loops that a profile reads. These are in C, since pure Fortran routines must be able to call them. */
#include "glue.h"

#include <time.h>

int64_t fortlane_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The threads of the user's own parallel region may come here together. */
void fortlane_add_to_record(int64_t number, int64_t calls, int64_t races, int64_t team, int64_t started) {
  fortlane_loop_record *records = fortlane_counters.records;
  int64_t elapsed = fortlane_nanoseconds() - started;
  if (!records) return;
#pragma omp critical(fortlane_record)
  {
    fortlane_loop_record *record = &records[number];
    record->calls += calls;
    record->races += races;
    if (team > record->team) record->team = team;
    if (started) record->timed++, record->nanoseconds += elapsed;
  }
}
