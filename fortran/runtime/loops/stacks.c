/* A generated loop keeps up to 2 MiB of arrays on the stack. A thread that has too little runs it on a second stack.
   Under `ulimit -s unlimited`, for one, each new thread gets only 2 MiB in all. */
#define _GNU_SOURCE
#include "glue.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#define MIB ((size_t)1 << 20)
#define NEEDED (2 * FORTLANE_MAX_STACK_BYTES)
#define SMALLEST (8 * MIB)
#define LARGEST (512 * MIB)
#define GUARD MIB

typedef struct {
  int (*run)(void (*)(void *), void *);
  void (*work)(void *);
  void *argument;
  int result;
  fenv_t environment;
} deferred_call;

typedef struct {
  char *lowest, *highest; /* of the thread's own stack */
  char *second;
  size_t second_bytes;
  deferred_call *pending;
  int is_measured;
} stacks;

static __thread stacks own;
static pthread_key_t key;
static int has_key;

void fortlane_free_scratch(void); /* in scratch.f90 */

static void release(void *unused) {
  if (own.second) munmap(own.second, own.second_bytes);
  fortlane_free_scratch();
}

__attribute__((constructor)) static void watch_threads(void) { has_key = !pthread_key_create(&key, release); }

/* Has this thread's second stack and its scratch arrays freed when it ends. */
void fortlane_release_at_thread_exit(void) {
  if (has_key) pthread_setspecific(key, &own);
}

static void measure(void) {
  pthread_attr_t attributes;
  size_t bytes;
  own.is_measured = 1;
  if (pthread_getattr_np(pthread_self(), &attributes)) return;
  if (!pthread_attr_getstack(&attributes, (void **)&own.lowest, &bytes)) own.highest = own.lowest + bytes;
  pthread_attr_destroy(&attributes);
}

/* It is as large as the main thread's, on which the original would run, if the address space allows. */
static int has_second_stack(void) {
  if (own.second) return 1;
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  size_t bytes = limit.rlim_cur > LARGEST ? LARGEST : limit.rlim_cur < SMALLEST ? SMALLEST : limit.rlim_cur & -MIB;
  for (; bytes >= SMALLEST; bytes /= 2) {
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) continue;
    mprotect(start, GUARD, PROT_NONE);
    own.second = start, own.second_bytes = bytes;
    fortlane_release_at_thread_exit();
    return 1;
  }
  return 0;
}

static void run_pending(void) {
  deferred_call *pending = own.pending;
  pending->result = pending->run(pending->work, pending->argument);
  fegetenv(&pending->environment);
}

__attribute__((noinline)) static int run_on_second_stack(deferred_call pending) {
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = own.second, .ss_size = own.second_bytes};
  there.uc_link = &here;
  makecontext(&there, run_pending, 0);
  own.pending = &pending;
  swapcontext(&here, &there);
  own.pending = NULL;
  fesetenv(&pending.environment); /* the switch back has restored the earlier flags */
  return pending.result;
}

int fortlane_with_stack(int (*run)(void (*)(void *), void *), void (*work)(void *), void *argument) {
  if (!own.is_measured) measure();
  char *here = __builtin_frame_address(0);
  int is_short = own.lowest <= here && here < own.highest && (size_t)(here - own.lowest) < NEEDED;
  return is_short && has_second_stack() ? run_on_second_stack((deferred_call){run, work, argument}) : run(work, argument);
}
