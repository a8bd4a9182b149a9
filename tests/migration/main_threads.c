/* A thread that has never called a driver calls a LOOP_OP routine by its own name. */
#include <pthread.h>
#include <stdio.h>

#include "kernels_drivers.h"

extern long fortlane_driven_loops;
void __plasma_MOD_normalise(int *n, double *w, double *total);

static void *work(void *unused) {
  double total, w[2] = {1, 3};
  __plasma_MOD_normalise(&(int){2}, w, &total);
  printf("%g %ld\n", total, fortlane_driven_loops);
  return NULL;
}

static int in_a_thread(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}

int main(void) {
  return in_a_thread() || fortlane_using("original", 0, NULL) || in_a_thread() || fortlane_using("lanes", 0, NULL) ||
         in_a_thread();
}
