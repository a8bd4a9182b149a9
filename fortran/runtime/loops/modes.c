/* The floating-point environment. Each thread has its own modes and flags, but the Fortran must see one thread's. */
#define _GNU_SOURCE
#include "glue.h"

#ifdef __SSE2__
#include <xmmintrin.h>

/* gfortran sets the x87 unit alike, and this register alone has the modes for subnormal numbers. */
enum { MODES = 0xffc0, DEFAULT_MODES = 0x1f80, FLUSHING = 0x8040 };
static unsigned modes(void) { return (_mm_getcsr() & MODES) ^ DEFAULT_MODES; }
#else
enum { FLUSHING = 1 };
static unsigned modes(void) {
  fenv_t before;
  volatile double tiny = __DBL_MIN__;
  int traps = fegetexcept();
  feholdexcept(&before);
  tiny /= 2;
  fesetenv(&before);
  return (tiny == 0) | (traps > 0 ? traps : 0) << 1 | (unsigned)(fegetround() ^ FE_TONEAREST) << 1;
}
#endif

/* Generated code works ahead of its branches, and is arranged for rounding to nearest. */
int fortlane_needs_original(int on_gpu) { return FORTLANE_READS_FLAGS || modes() & (on_gpu ? ~0 : ~FLUSHING); }

_Static_assert(sizeof(fenv_t) <= FORTLANE_ENVIRONMENT_WORDS * sizeof(int64_t), "teams.f90 has no room for a fenv_t");

void fortlane_get_environment(void *environment) { fegetenv(environment); }

/* A worker takes the environment of the team's caller, and keeps its own in `own`. */
void fortlane_join_team(void *callers, void *own) {
  fegetenv(own);
  fesetenv(callers);
}

/* Returns the flags that the worker has raised. */
int fortlane_leave_team(void *own) {
  int flags = fetestexcept(FE_ALL_EXCEPT);
  fesetenv(own);
  return flags;
}

void fortlane_raise_flags(int flags) {
  if (flags &= ~fetestexcept(FE_ALL_EXCEPT)) feraiseexcept(flags);
}

/* What the last call left, for the next one. Python would not survive halting, and would raise flags of its own. */
#if FORTLANE_OWNS_ENVIRONMENT
#define kept fortlane_kept_environment /* the symbol by which a pickle finds it */
#endif
static struct {
  fenv_t environment;
  int has_modes;
  int flags;
} kept;

unsigned fortlane_enter_fortran(fenv_t *hosts) {
  fegetenv(hosts);
  if (kept.has_modes) fesetenv(&kept.environment);
  else feclearexcept(FE_ALL_EXCEPT), fortlane_raise_flags(modes() & ~FLUSHING ? 0 : kept.flags);
  return modes();
}

/* A failed call has jumped past the ends of the procedures that would have restored their modes. */
void fortlane_leave_fortran(const fenv_t *hosts, unsigned modes_before, int has_failed) {
  if (!has_failed) {
    kept.flags = fetestexcept(FE_ALL_EXCEPT);
    if (kept.has_modes || modes() != modes_before) fegetenv(&kept.environment), kept.has_modes = 1;
  }
  fesetenv(hosts);
}
