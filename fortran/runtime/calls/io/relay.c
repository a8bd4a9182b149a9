/* In a notebook, the host's streams do not lead to the descriptors that Fortran prints to.
   So each statement prints into memory, and the host passes the text on at once. */
#include "glue.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void _gfortran_flush_i4(int32_t *);

static __thread struct {
  int32_t unit;
  int descriptor, original, caught; /* `descriptor` is 0 between statements */
} current;

void fortlane_divert(int32_t unit, int descriptor) {
  if (!fortlane_flags.relayed[descriptor] || fortlane_flags.verifying) return;
  int caught = syscall(SYS_memfd_create, "fortlane", 0); /* glibc has had a function for it only since 2.27 */
  if (caught < 0) return;
  flockfile(stdout); /* descriptors belong to the process, and this lock is one that all libraries share */
  int original = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
  if (original < 0) {
    funlockfile(stdout);
    close(caught);
    return;
  }
  dup2(caught, descriptor);
  current = (typeof(current)){unit, descriptor, original, caught};
}

void *fortlane_relay(void) {
  int descriptor = current.descriptor, caught = current.caught;
  if (!descriptor) return NULL;
  current.descriptor = 0;
  _gfortran_flush_i4(&current.unit);
  dup2(current.original, descriptor);
  close(current.original);
  funlockfile(stdout);

  off_t size = lseek(caught, 0, SEEK_END);
  lseek(caught, 0, SEEK_SET);
  void *exception = size > 0 ? fortlane_host(FORTLANE_REQUEST_RELAY, descriptor, (void *)(intptr_t)caught) : NULL;
  /* Nothing is read for a thread that cannot reach the host. */
  char text[4096];
  for (ssize_t length; (length = read(caught, text, sizeof text)) > 0;)
    if (write(descriptor, text, length) < 0) break;
  close(caught);
  return exception;
}
