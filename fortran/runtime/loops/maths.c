/* Finds whether the maths library is one whose errors the vector routines allow for. See docs/internals/exact-maths.md. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { HAS_KNOWN_BOUNDS = 1, HAS_KNOWN_ATAN2F = 2 };

/* While this is 0, every lane calls the library. */
__attribute__((visibility("hidden"))) int fortlane_maths_library;

#if defined __GLIBC__ && (defined __x86_64__ || defined __aarch64__)
#include <gnu/libc-version.h>

enum { OLDEST_RELEASE = 35, NEWEST_RELEASE = 42, NEWEST_WITH_KNOWN_ATAN2F = 40 };

/* Each function that is called must be libm's own, and not one that another library has put in its place. */
static int calls_glibc(void) {
  void *libm = dlopen("libm.so.6", RTLD_LAZY | RTLD_NOLOAD);
  if (!libm) return 0;
#define IS_OWN(name) (dlsym(libm, #name) == (void *)name && dlsym(libm, #name "f") == (void *)name##f)
  int is_own = dlvsym(libm, "exp", "GLIBC_2.29") == (void *)exp && IS_OWN(exp) && IS_OWN(log) && IS_OWN(pow) &&
               IS_OWN(sin) && IS_OWN(cos) && IS_OWN(sincos) && IS_OWN(atan) && IS_OWN(atan2);
  dlclose(libm);
  return is_own;
}

/* The vectors repeat the roundings of an atan2f that was compiled without FMA. This is the checksum of such a one. */
static int atan2f_rounds_as_expected(void) {
  uint32_t checksum = 0, bits;
  for (int y = 1; y <= 256; y++) {
    float angle = atan2f(y, y % 2 ? 97 : -61);
    memcpy(&bits, &angle, sizeof bits);
    checksum = 31 * checksum + bits;
  }
  return checksum == 0xc7da33cfu;
}

__attribute__((constructor)) static void identify_library(void) {
  int release;
  char further; /* a snapshot between releases has a third number */
  if (sscanf(gnu_get_libc_version(), "2.%d%c", &release, &further) != 1) return;
  if (release < OLDEST_RELEASE || release > NEWEST_RELEASE || !calls_glibc()) return;
  fortlane_maths_library = HAS_KNOWN_BOUNDS;
#ifdef __x86_64__
  if (release <= NEWEST_WITH_KNOWN_ATAN2F && atan2f_rounds_as_expected()) fortlane_maths_library |= HAS_KNOWN_ATAN2F;
#endif
}
#endif
