/* Guard zones around the heap memory of a parallel loop, for the checked run of `verify`, and the code that its
   copies of the process must not run. */
#include "glue.h"

#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ZONE 4096

typedef struct {
  unsigned char *start;
  size_t bytes;
} block;

void __real_abort(void), __real_free(void *), *__real_malloc(size_t);

static const int32_t poison = FORTLANE_POISON;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a search tree */
atomic_size_t fortlane_zoned_blocks;

static int by_start(const void *a, const void *b) {
  uintptr_t left = (uintptr_t)((const block *)a)->start, right = (uintptr_t)((const block *)b)->start;
  return (left > right) - (left < right);
}

static unsigned char poison_at(size_t offset) { return ((const unsigned char *)&poison)[offset % sizeof poison]; }

void *fortlane_allocate_zoned(size_t bytes) {
  if (bytes > SIZE_MAX - 2 * ZONE) return NULL;
  unsigned char *memory = __real_malloc(bytes + 2 * ZONE);
  block *made = __real_malloc(sizeof *made);
  if (!memory || !made) return __real_free(memory), __real_free(made), NULL;
  for (size_t i = 0; i < bytes + 2 * ZONE; i++) memory[i] = poison_at(i);
  *made = (block){memory + ZONE, bytes};
  pthread_mutex_lock(&mutex);
  if (!tsearch(made, &blocks, by_start)) __real_abort();
  fortlane_zoned_blocks++;
  pthread_mutex_unlock(&mutex);
  return made->start;
}

/* Takes a block out of the tree, if it is there. */
static block *taken(void *start) {
  block key = {start, 0};
  pthread_mutex_lock(&mutex);
  block **node = tfind(&key, &blocks, by_start), *found = node ? *node : NULL;
  if (found) tdelete(&key, &blocks, by_start), fortlane_zoned_blocks--;
  pthread_mutex_unlock(&mutex);
  return found;
}

/* The heap cannot be trusted after an overrun, so the process ends at once. It is a copy that `verify` made. */
static void release(block *old) {
  unsigned char *memory = old->start - ZONE;
  size_t end = ZONE + old->bytes;
  int damaged = 0;
  for (size_t i = 0; i < ZONE; i++) damaged |= memory[i] != poison_at(i) || memory[end + i] != poison_at(end + i);
  if (damaged) _exit(FORTLANE_OVERRUN_STATUS);
  __real_free(memory);
  __real_free(old);
}

int fortlane_free_zoned(void *start) {
  block *old = taken(start);
  if (old) release(old);
  return old != NULL;
}

void *fortlane_resize_zoned(void *start, size_t bytes) {
  block *old = taken(start);
  if (!old) return NULL;
  void *moved = fortlane_allocate_zoned(bytes);
  if (!moved) __real_abort();
  memcpy(moved, start, old->bytes < bytes ? old->bytes : bytes);
  release(old);
  return moved;
}

static block forbidden[64];
static size_t forbidden_count;

/* Any other fault comes again when this returns, and then ends the process. */
static void on_fault(int number, siginfo_t *fault, void *context) {
  for (size_t i = 0; i < forbidden_count; i++)
    if ((uintptr_t)fault->si_addr - (uintptr_t)forbidden[i].start < forbidden[i].bytes) _exit(FORTLANE_FORBIDDEN_STATUS);
}

/* Makes the process end if it enters these pages of code. Returns 0, or -1 if it cannot. */
int fortlane_forbid(unsigned char *start, size_t bytes) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};
  if (forbidden_count == sizeof forbidden / sizeof *forbidden) return -1;
  forbidden[forbidden_count++] = (block){start, bytes};
  return sigaction(SIGSEGV, &action, NULL) ?: mprotect(start, bytes, PROT_READ);
}
