/* Deposition for Fortran sources: SCATTER_ADD(rho(i,j), w) adds w to rho(i,j).
   SCATTER_ADD leaves the strategy to the caller or the back end, and the other two pin it.
   fortlane reads these statements itself, so they are macros only in a build without it. */
#ifndef FORTLANE
#ifndef SCATTER_ADD
#define SCATTER_ADD(target, value) target = target + (value)
#define SCATTER_ADD_REPLICATED(target, value) target = target + (value)
#define SCATTER_ADD_ATOMIC(target, value) target = target + (value)
#endif
#endif
