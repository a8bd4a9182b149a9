/* libgomp ends the process if it cannot start a thread. So before a team grows, plain threads try whether there is room. */
#define _GNU_SOURCE
#include "threads.h"

#include <ctype.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPARE_BYTES ((size_t)1 << 20) /* of address space for each thread, and 16 times that for the team */
#define RETRY_SECONDS 10

typedef struct {
  pthread_t handle;
  pid_t number;
  pthread_mutex_t *gate;
} trial;

/* libgomp keeps the threads of each leader's last team, unless that was nested. */
static __thread int kept = 1;
static __thread struct {
  int most; /* 0 until a team has fallen short */
  double until;
} shortage;
static size_t stack_bytes; /* 0 for the default */

static void forget_threads(void) { kept = 1; }

__attribute__((constructor)) static void prepare(void) {
  static const char units[] = "bkmg";
  char *text = getenv("OMP_STACKSIZE") ?: getenv("GOMP_STACKSIZE");
  pthread_atfork(forget_threads, NULL, NULL); /* guard.c dismisses them */
  if (!text) return;
  stack_bytes = strtoull(text, &text, 10);
  while (isspace(*text)) text++;
  const char *unit = strchr(units, *text ? tolower(*text) : 'k');
  stack_bytes = unit ? stack_bytes << 10 * (unit - units) : 0;
}

static void *wait_at_gate(void *argument) {
  trial *own = argument;
  own->number = syscall(SYS_gettid);
  pthread_mutex_lock(own->gate);
  pthread_mutex_unlock(own->gate);
  return NULL;
}

/* Returns how many of `wanted` more threads can exist at once. */
static int startable(int wanted) {
  size_t spare_bytes = (16 + wanted) * SPARE_BYTES;
  trial *trials = mmap(NULL, spare_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trials == MAP_FAILED) return 0;
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_attr_t attributes;
  int started = 0;
  pthread_attr_init(&attributes);
  if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_mutex_lock(&gate);
  for (; started < wanted; started++) {
    trials[started].gate = &gate;
    if (pthread_create(&trials[started].handle, &attributes, wait_at_gate, &trials[started])) break;
  }
  pthread_mutex_unlock(&gate);
  for (int i = 0; i < started; i++) {
    pthread_join(trials[i].handle, NULL);
    /* The kernel counts a thread against the limits until a little after it can be joined. */
    while (!syscall(SYS_tgkill, getpid(), trials[i].number, 0)) sched_yield();
  }
  pthread_attr_destroy(&attributes);
  munmap(trials, spare_bytes);
  return started;
}

static int running(void) { return omp_get_level() ? 1 : kept; }

int fortlane_possible_team(int wanted) {
  int own = running();
  if (wanted <= own || omp_get_active_level() >= omp_get_max_active_levels()) return wanted;
  int allowed = wanted < omp_get_thread_limit() ? wanted : omp_get_thread_limit();
  int possible = own + startable(allowed - own);
  return possible < allowed ? possible : wanted;
}

void fortlane_note_team(int threads) {
  if (threads > 1 && !omp_get_level()) kept = threads;
}

/* Returns how many of `wanted` threads a team of the run time gets, and starts them.
   If not all can start, half of the room is left to the rest of the program. */
int64_t fortlane_team(int64_t wanted) {
  static atomic_flag has_warned = ATOMIC_FLAG_INIT;
  if (wanted <= 1 || wanted <= running()) return wanted;
  if (shortage.most && wanted > shortage.most && omp_get_wtime() < shortage.until) wanted = shortage.most;
  int threads = fortlane_possible_team(wanted), own = running();
  if (threads < wanted) {
    threads = shortage.most && shortage.most <= threads ? shortage.most : own + (threads - own) / 2;
    shortage.most = threads, shortage.until = omp_get_wtime() + RETRY_SECONDS;
    if (!atomic_flag_test_and_set(&has_warned))
      dprintf(2, "fortlane: %d threads cannot start, so loops run on %d. " FORTLANE_THREAD_LIMITS "\n", (int)wanted, threads);
  }
  if (threads > own && !omp_get_level()) {
    fortlane_note_team(threads);
#pragma omp parallel num_threads(threads)
    __asm__ volatile(""); /* now, before the loop's copies take the room */
  }
  return threads;
}
