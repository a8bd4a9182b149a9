/* Calls into Fortran that come back even if it stops. They hold the library's lock, unless they are tasks that need none. */
#include "glue.h"

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define POLL_NANOSECONDS 100000000

typedef struct guard {
  void *jump[5]; /* for __builtin_setjmp, which costs a few instructions */
  struct guard *outer;
  int transfers, level;
} guard;

typedef struct {
  guard *innermost;
  int locks, is_attempting;
  int64_t connections; /* that had been made when the innermost call began */
} thread;

/* The first failure among the threads of one call. */
typedef struct {
  atomic_int failed;
  fortlane_failure first;
} outcome;

#define FIRST_SETTINGS {.backend = FORTLANE_BACKEND_AUTO, .threads = 1, .entry = FORTLANE_NO_ENTRY}

void *(*fortlane_host)(int, int64_t, void *);
fortlane_settings fortlane_default_settings = FIRST_SETTINGS;
__thread fortlane_settings fortlane_current_settings = FIRST_SETTINGS;
__thread fortlane_failure fortlane_last_failure;
int fortlane_keeps_gil;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread thread self;
static outcome locked; /* static, since the threads of the user's own parallel regions must find it too */
static int64_t next_poll;

/* Returns how often this thread now holds the lock. */
int64_t fortlane_lock(void) {
  if (self.locks++ == 0) pthread_mutex_lock(&mutex);
  return self.locks;
}

int64_t fortlane_holds_lock(void) { return self.locks; }

int64_t fortlane_unlock(void) {
  if (--self.locks == 0) pthread_mutex_unlock(&mutex);
  return 0;
}

void fortlane_adopt_default_settings(void) {
  if (fortlane_current_settings.entry == FORTLANE_NO_ENTRY) fortlane_current_settings = fortlane_default_settings;
}

static outcome *own_outcome(void) { return fortlane_current_settings.outcome ?: &locked; }

static int has_failed(void) { return atomic_load(&own_outcome()->failed); }

static void record(const fortlane_failure *failure) {
  outcome *own = own_outcome();
  if (!atomic_exchange(&own->failed, 1)) own->first = *failure;
}

__attribute__((noinline)) static void leave(void) {
  guard *target = self.innermost;
  /* A jump out of the user's own parallel region would strand its other threads. */
  if (!target || target->level != omp_get_level()) return;
  fortlane_finish_transfers(target->transfers);
  __builtin_longjmp(target->jump, 1);
}

void fortlane_fail(const fortlane_failure *failure) {
  if (!self.is_attempting) record(failure);
  leave();
}

/* Each look-up of thread-local data in a loaded library is a call, so a short path does it once. */
static inline thread *this_thread(void) {
  thread *me = &self;
  __asm__("" : "+r"(me));
  return me;
}

static int protect(thread *me, void (*work)(void *), void *argument) {
  guard here;
  here.outer = me->innermost;
  here.transfers = here.outer ? fortlane_open_transfers() : 0;
  here.level = omp_get_level();
  me->innermost = &here;
  if (__builtin_setjmp(here.jump)) {
    self.innermost = here.outer;
    return 1;
  }
  work(argument);
  me->innermost = here.outer;
  return 0;
}

static int protect_here(void (*work)(void *), void *argument) { return protect(this_thread(), work, argument); }

/* Runs `work`, and returns 1 if it has failed. */
int fortlane_protect(void (*work)(void *), void *argument) { return fortlane_with_stack(protect_here, work, argument); }

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
static struct sigaction earlier_handlers[NSIG];

/* A fault outside an attempt goes to the handler that was there before. */
static void on_fault(int number, siginfo_t *information, void *context) {
  struct sigaction *earlier = &earlier_handlers[number];
  if (self.is_attempting) leave();
  if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
    sigaction(number, earlier, NULL);
    raise(number);
  } else if (earlier->sa_flags & SA_SIGINFO) earlier->sa_sigaction(number, information, context);
  else earlier->sa_handler(number);
}

static void catch_faults(void) {
  struct sigaction own = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &own, &earlier_handlers[faults[i]]);
}

/* Like fortlane_protect, for iterations that may never have been meant to run. Their failures and faults leave no trace. */
int fortlane_attempt(void (*work)(void *), void *argument) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  fenv_t modes;
  pthread_once(&once, catch_faults);
  fegetenv(&modes);
  self.is_attempting = 1;
  int has_failed = fortlane_protect(work, argument);
  self.is_attempting = 0;
  if (has_failed) fesetenv(&modes); /* a signal handler starts with the default ones */
  return has_failed;
}

/* Ends the attempt. */
void fortlane_abandon(void) { leave(); }

/* Does to the files what the end of a process would. */
void fortlane_end_program(void) {
  fortlane_flush_files();
  fortlane_abandon_units(self.connections);
}

/* Ends the call if any of its threads has failed. */
void fortlane_rethrow(void) {
  if (has_failed()) leave();
}

static inline int64_t run(thread *me, int64_t shim, int64_t slots, int64_t settings, outcome *unlocked) {
  fortlane_settings *state = &fortlane_current_settings;
  __asm__("" : "+r"(state)); /* as in this_thread */
  fortlane_settings outer = *state;
  if (settings) *state = *(fortlane_settings *)settings;
  state->outcome = unlocked;
  int64_t outer_connections = me->connections;
  me->connections = fortlane_connections();
  fenv_t hosts;
  int swaps = FORTLANE_OWNS_ENVIRONMENT && fortlane_host;
  unsigned modes = swaps ? fortlane_enter_fortran(&hosts) : 0;
  protect(me, (void (*)(void *))shim, (void *)slots);
  *state = outer;
  outcome *own = unlocked ?: &locked;
  int status = atomic_load(&own->failed) ? own->first.status : FORTLANE_STATUS_OK;
  if (swaps) fortlane_leave_fortran(&hosts, modes, status != FORTLANE_STATUS_OK);
  if (status != FORTLANE_STATUS_OK) {
    fortlane_last_failure = own->first;
    if (status == FORTLANE_STATUS_STOP || status == FORTLANE_STATUS_ERROR || status == FORTLANE_STATUS_EXCEPTION)
      fortlane_end_program();
    atomic_store(&own->failed, 0);
  }
  me->connections = outer_connections;
  return status;
}

/* Runs a shim. The caller has taken the mutex, and the outermost call gives it back. */
static inline int64_t call(thread *me, int64_t shim, int64_t slots, int64_t settings, int keeps_gil) {
  me->locks++;
  fortlane_keeps_gil += keeps_gil;
  int status = run(me, shim, slots, settings, NULL);
  fortlane_flush_output();
  fortlane_keeps_gil -= keeps_gil;
  if (--me->locks == 0) pthread_mutex_unlock(&mutex);
  return status;
}

int64_t fortlane_call(int64_t shim, int64_t slots, int64_t settings) {
  thread *me = this_thread();
  if (!me->locks) pthread_mutex_lock(&mutex);
  return call(me, shim, slots, settings, 0);
}

int64_t fortlane_call_unlocked(int64_t shim, int64_t slots, int64_t settings) {
  return run(this_thread(), shim, slots, settings, &(outcome){0});
}

/* The mutex has just been taken. The first task starts only after its submitter has set the flag and held it too. */
static inline int yields_to_tasks(void) {
  if (!fortlane_flags.has_tasks) return 0;
  pthread_mutex_unlock(&mutex);
  return 1;
}

int fortlane_lock_if_free(void) {
  thread *me = this_thread();
  if (me->locks ? fortlane_flags.has_tasks : pthread_mutex_trylock(&mutex) || yields_to_tasks()) return 0;
  return ++me->locks;
}

int64_t fortlane_call_unless_busy(int64_t shim, int64_t slots, int64_t settings) {
  thread *me = this_thread();
  if (!me->locks && (fortlane_flags.has_tasks || pthread_mutex_lock(&mutex) || yields_to_tasks())) return FORTLANE_STATUS_BUSY;
  return call(me, shim, slots, settings, 0);
}

int64_t fortlane_call_if_free(int64_t shim, int64_t slots, int64_t settings, int keeps_gil) {
  thread *me = this_thread();
  if (!me->locks && (pthread_mutex_trylock(&mutex) || yields_to_tasks())) return FORTLANE_STATUS_BUSY;
  return call(me, shim, slots, settings, keeps_gil);
}

/* The calling thread asks the host now and then, so a signal ends a loop only if its handler raises. */
int fortlane_interrupted(void) {
  if (self.locks && fortlane_host && !has_failed()) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t time = now.tv_sec * 1000000000LL + now.tv_nsec;
    if (time >= next_poll) {
      next_poll = time + POLL_NANOSECONDS;
      void *exception = fortlane_host(FORTLANE_REQUEST_POLL, 0, NULL);
      if (exception) record(&(fortlane_failure){.status = FORTLANE_STATUS_EXCEPTION, .detail = exception});
    }
  }
  return has_failed();
}

void fortlane_ask_host(int request, int64_t number, void *subject) {
  if (has_failed()) return leave();
  fortlane_flush_output();
  /* A worker of the user's own parallel region borrows the lock of the thread that started it. */
  self.locks++;
  void *exception = fortlane_host(request, number, subject);
  self.locks--;
  if (exception) fortlane_fail(&(fortlane_failure){.status = FORTLANE_STATUS_EXCEPTION, .detail = exception});
}

void fortlane_callback(int64_t number, void *slots) { fortlane_ask_host(FORTLANE_REQUEST_CALLBACK, number, slots); }

void fortlane_end_visit(void *loop) { fortlane_ask_host(FORTLANE_REQUEST_END_VISIT, 0, loop); }

void fortlane_hook(int64_t number, fortlane_view *views) { fortlane_ask_host(FORTLANE_REQUEST_HOOK, number, views); }

/* Fails unless the array fits the `extent` that its dummy declares, and gives the slot those extents.
   `open` is 1 for an assumed-size array, whose last extent is left out. */
void fortlane_require_shape(fortlane_slot *slots, int64_t argument, int64_t rank, const int64_t *extent, int64_t open) {
  fortlane_slot *slot = &slots[argument];
  int64_t declared = rank - open, size = 1, wrong = 0;
  if (!slot->address) return;
  for (int64_t i = 0; i < declared; i++) {
    if (extent[i] <= 0 || __builtin_mul_overflow(size, extent[i], &size)) size = extent[i] <= 0 ? 0 : INT64_MAX;
    wrong |= i == rank - 1 ? slot->extent[i] < extent[i] : slot->extent[i] != extent[i];
  }
  /* A flat array stands for an assumed-size one of any rank, as work arrays do. */
  if (open && slot->rank == 1) slot->extent[declared] = size ? slot->extent[0] / size : 0;
  else if (wrong && size && slot->rank != FORTLANE_DECLARED_RANK) {
    fortlane_failure failure = {.status = FORTLANE_STATUS_SHAPE, .argument = argument, .rank = declared};
    memcpy(failure.extent, extent, declared * sizeof *extent);
    fortlane_fail(&failure);
  }
  for (int64_t i = 0; i < declared; i++) slot->extent[i] = extent[i] > 0 ? extent[i] : 0;
}

void fortlane_require_length(fortlane_slot *slots, int64_t argument, int64_t length) {
  if (length < 0) length = 0;
  if (!slots[argument].address || slots[argument].length == length) return;
  fortlane_fail(&(fortlane_failure){.status = FORTLANE_STATUS_LENGTH, .argument = argument, .rank = 1, .extent = {length}});
}

void fortlane_refuse(int status, int64_t first, int64_t second) {
  fortlane_fail(&(fortlane_failure){.status = status, .rank = 2, .extent = {first, second}});
}

/* A child would wait for ever for the parent's idle OpenMP threads, so they are dismissed first. */
static void before_fork(void) { omp_pause_resource_all(omp_pause_hard); }

static void in_child(void) {
  if (!self.locks) pthread_mutex_init(&mutex, NULL);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(before_fork, NULL, in_child); }
