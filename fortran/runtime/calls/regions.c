/* The linker sends the start of each parallel region here, the user's own included. */
#define _GNU_SOURCE
#include "threads.h"

#include <omp.h>
#include <sched.h>
#include <stdio.h>

typedef cpu_set_t processors[8192 / CPU_SETSIZE]; /* Linux has no more */

void __real_GOMP_parallel(void (*work)(void *), void *data, unsigned threads, unsigned flags);

static void bind_to_place(int place) {
  processors mask = {0};
  int count = omp_get_place_num_procs(place), numbers[count + 1];
  omp_get_place_proc_ids(place, numbers);
  for (int i = 0; i < count; i++) CPU_SET_S(numbers[i], sizeof mask, mask);
  sched_setaffinity(0, sizeof mask, mask);
}

/* Under OMP_PROC_BIND, libgomp would pin the leader for good, and with it all that Python starts from that thread. */
__attribute__((noinline)) static void run_bound(void (*work)(void *), void *data, int threads, unsigned flags) {
  processors before;
  int is_known = !sched_getaffinity(0, sizeof before, before), place = omp_get_place_num();
  if (threads > 1) bind_to_place(place);
  else if (is_known) sched_setaffinity(0, sizeof before, before); /* the first question has pinned it */
  __real_GOMP_parallel(work, data, threads, flags);
  if (threads > 1 && is_known) sched_setaffinity(0, sizeof before, before);
}

/* The run time's regions have asked fortlane_team. The user's may count on their size, so the call fails instead. */
void __wrap_GOMP_parallel(void (*work)(void *), void *data, unsigned asked, unsigned flags) {
  int wanted = asked ?: omp_get_max_threads(), threads = fortlane_possible_team(wanted);
  if (threads < wanted) {
    fortlane_failure failure = {.status = FORTLANE_STATUS_ERROR, .detail = __builtin_return_address(0)};
    snprintf(failure.text, sizeof failure.text, "a parallel region cannot start its %d threads. " FORTLANE_THREAD_LIMITS, wanted);
    fortlane_fail(&failure);
    threads = 1;
  }
  fortlane_note_team(threads);
  if (omp_get_num_places() && !omp_get_level()) run_bound(work, data, threads, flags);
  else __real_GOMP_parallel(work, data, threads, flags);
}
