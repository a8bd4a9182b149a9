/* What threads.c knows of the threads that can start. */
#ifndef FORTLANE_THREADS_H
#define FORTLANE_THREADS_H

#include "glue.h"

#define FORTLANE_THREAD_LIMITS "Ask for fewer, or raise `ulimit -u`, `ulimit -v` or the cgroup's pids.max."

/* Returns `wanted` if this thread can start a parallel region of that size now, and else the largest size that it can. */
int fortlane_possible_team(int wanted);
/* Records that this thread is about to start a region. */
void fortlane_note_team(int threads);

#endif
