/* A GPU's grid on the host: a block's threads are real threads, and the blocks run in turn, the last one first. */
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#define MAX_ARGUMENTS 128
#define MAX_WIDTH 8

/* A kernel ignores the arguments that it does not declare. */
typedef struct {
  void *words[MAX_ARGUMENTS];
} rest;
typedef void kernel(void *, void *, void *, void *, void *, void *, rest);

__attribute__((aligned(16))) char fl_shared[1 << 16];
static __thread int lane, block;
static int width, blocks, shared;
static kernel *running;
static void **arguments;
static pthread_barrier_t barrier;

int emulated_tid(void) { return lane; }
int emulated_ntid(void) { return width; }
int emulated_ctaid(void) { return block; }
int emulated_nctaid(void) { return blocks; }
void emulated_barrier(int number) { pthread_barrier_wait(&barrier); }

static void *run_lane(void *number) {
  void **a = arguments;
  lane = (intptr_t)number;
  for (block = blocks - 1; block >= 0; block--) {
    if (shared && lane == 0) memset(fl_shared, 0x7b, shared);
    if (shared) pthread_barrier_wait(&barrier);
    running(a[0], a[1], a[2], a[3], a[4], a[5], *(rest *)(a + 6));
    if (shared) pthread_barrier_wait(&barrier);
  }
  return NULL;
}

void emulate(kernel *work, int grid, int threads, int shared_bytes, void **given) {
  pthread_t team[MAX_WIDTH];
  running = work, blocks = grid, width = threads, shared = shared_bytes, arguments = given;
  pthread_barrier_init(&barrier, NULL, width);
  for (intptr_t i = 0; i < width; i++) pthread_create(&team[i], NULL, run_lane, (void *)i);
  for (int i = 0; i < width; i++) pthread_join(team[i], NULL);
  pthread_barrier_destroy(&barrier);
}

double __nv_erfcx(double x) { return expl((long double)x * x) * erfcl(x); }
float __nv_erfcxf(float x) { return __nv_erfcx(x); }
