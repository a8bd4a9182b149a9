/* Memory that the host has a view of outlives its deallocation. The linker sends malloc, realloc and free here. */
#define _GNU_SOURCE
#include "glue.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* `freed` is the block around the address, once Fortran has let go of it. */
typedef struct {
  int64_t address, count;
  void *freed;
} pin;

void __real_abort(void), __real_free(void *), *__real_malloc(size_t), *__real_realloc(void *, size_t);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pin *volatile pins; /* sorted by address */
static atomic_size_t used;
static size_t room;
static atomic_uint version; /* odd while the table changes */

static size_t first_from(int64_t address, size_t high) {
  const pin *table = pins;
  size_t low = 0;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (table[middle].address < address) low = middle + 1;
    else high = middle;
  }
  return low;
}

static pin *find(int64_t address) {
  size_t i = first_from(address, used);
  return i < used && pins[i].address == address ? &pins[i] : NULL;
}

static void begin_change(void) {
  pthread_mutex_lock(&mutex);
  version++;
}

static void end_change(void) {
  version++;
  pthread_mutex_unlock(&mutex);
}

/* Takes no lock, since threads of a parallel loop free their temporaries through here. */
static int is_pinned(void *block) {
  if (!block || !used) return 0;
  int64_t start = (int64_t)block, end = start + malloc_usable_size(block);
  for (;;) {
    unsigned seen = version;
    size_t count = used, i = first_from(start, count);
    int found = i < count && pins[i].address < end;
    atomic_thread_fence(memory_order_acquire);
    if (seen % 2 == 0 && seen == version) return found;
  }
}

/* gfortran does not check what it allocates for a temporary or in an assignment, so a shim's failure ends its call here.
   The user's own code must get NULL, since it may have asked with `stat=`. */
static void *checked(void *block, size_t bytes, void *caller) {
  static const char *const shims[] = {FORTLANE_SHIM_PREFIXES};
  Dl_info found;
  if (block || !bytes || !dladdr(caller, &found) || !found.dli_sname) return block;
  for (size_t i = 0; i < sizeof shims / sizeof *shims; i++) {
    if (strncmp(found.dli_sname, shims[i], strlen(shims[i]))) continue;
    fortlane_failure failure = {.status = FORTLANE_STATUS_ERROR};
    snprintf(failure.text, sizeof failure.text, "Error allocating %zu bytes: %s", bytes, strerror(ENOMEM));
    fortlane_fail(&failure);
  }
  return NULL;
}

/* What Fortran allocates and never sets must look the same in each of the runs that `verify` compares. */
static void *allocate(size_t bytes) {
  if (!fortlane_flags.verifying) return __real_malloc(bytes);
  return fortlane_zoning ? fortlane_allocate_zoned(bytes) : calloc(bytes, 1);
}

void *__wrap_malloc(size_t bytes) { return checked(allocate(bytes), bytes, __builtin_return_address(0)); }

void __wrap_free(void *block) {
  int kept = 0;
  if (fortlane_zoned_blocks && fortlane_free_zoned(block)) return;
  if (is_pinned(block)) {
    int64_t start = (int64_t)block, end = start + malloc_usable_size(block);
    begin_change();
    for (size_t i = first_from(start, used); i < used && pins[i].address < end; i++, kept = 1) pins[i].freed = block;
    end_change();
  }
  if (!kept) __real_free(block);
}

static void *resize(void *block, size_t bytes) {
  void *zoned = fortlane_zoned_blocks ? fortlane_resize_zoned(block, bytes) : NULL;
  if (zoned) return zoned;
  if (!is_pinned(block)) return __real_realloc(block, bytes);
  size_t old = malloc_usable_size(block);
  void *moved = malloc(bytes ? bytes : 1);
  if (!moved) return NULL;
  memcpy(moved, block, old < bytes ? old : bytes);
  __wrap_free(block);
  return moved;
}

void *__wrap_realloc(void *block, size_t bytes) { return checked(resize(block, bytes), bytes, __builtin_return_address(0)); }

/* The block around position `i` that Fortran has let go of. Pins in one block are neighbours. */
static void *freed_around(size_t i, int64_t address) {
  for (size_t j = i ? i - 1 : 0; j <= i && j < used; j++) {
    int64_t start = (int64_t)pins[j].freed;
    if (start && start <= address && address < start + (int64_t)malloc_usable_size(pins[j].freed)) return pins[j].freed;
  }
  return NULL;
}

int64_t fortlane_pin(int64_t address) {
  begin_change();
  if (!find(address)) {
    if (used == room) {
      /* The old table is never freed, since is_pinned may be reading it. */
      pin *larger = malloc((room = 2 * room + 64) * sizeof(pin));
      if (!larger) __real_abort();
      pins = used ? memcpy(larger, pins, used * sizeof(pin)) : larger;
    }
    size_t i = first_from(address, used);
    pin fresh = {address, 0, freed_around(i, address)};
    memmove(&pins[i + 1], &pins[i], (used - i) * sizeof(pin));
    pins[i] = fresh;
    used++;
  }
  find(address)->count++;
  end_change();
  return 0;
}

int64_t fortlane_unpin(int64_t address) {
  begin_change();
  pin *found = find(address);
  if (found && --found->count == 0) {
    void *freed = found->freed;
    size_t i = found - pins;
    memmove(found, found + 1, (--used - i) * sizeof(pin));
    if (freed && !freed_around(i, address)) __real_free(freed);
  }
  end_change();
  return 0;
}

/* Whether Fortran has deallocated the block around a pinned address. */
int64_t fortlane_is_freed(int64_t address) {
  pthread_mutex_lock(&mutex);
  pin *found = find(address);
  int freed = found && found->freed;
  pthread_mutex_unlock(&mutex);
  return freed;
}

int64_t fortlane_is_mapped(int64_t address) {
  unsigned char resident;
  return mincore((void *)(address & -sysconf(_SC_PAGESIZE)), 1, &resident) == 0 || errno != ENOMEM;
}

int64_t fortlane_allocate(int64_t bytes) { return (int64_t)calloc(bytes ? bytes : 1, 1); }

int64_t fortlane_release(int64_t address) {
  __wrap_free((void *)address);
  return 0;
}

/* The version stays even during a fork, which waits for OpenMP's threads. They free their scratch as they end. */
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }
