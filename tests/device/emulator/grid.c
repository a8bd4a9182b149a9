/* The head of the C that a file of PTX becomes: the state spaces, and a grid whose threads take turns. */
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define JUNK 0x7b7b7b7b7b7b7b7bULL
#define MAX_WIDTH 128
#define MAX_FRAMES 8
#define STACK_BYTES (1 << 20)

typedef uint64_t u64;
enum space { GENERIC, GLOBAL, LOCAL, SHARED, PARAM };
enum access { LOAD = 0, READ_ONLY = 1, STORE = 2, ATOMIC = 6 };

#define f32(bits) ((union { uint32_t from; float to; }){bits}).to
#define f64(bits) ((union { u64 from; double to; }){bits}).to
#define of_f32(real) ((union { float from; uint32_t to; }){real}).to
#define of_f64(real) ((union { double from; u64 to; }){real}).to
/* The compiler cannot move these across a change of the rounding mode. */
static float late32(volatile u64 bits) { return f32(bits); }
static double late64(volatile u64 bits) { return f64(bits); }
static float flush_f32(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
static double flush_f64(double x) { return fabs(x) < 0x1p-1022 ? copysign(0, x) : x; }
static double upper(double x) { return f64(of_f64(x) >> 32 << 32); }

static u64 reversed(u64 bits) {
  u64 result = 0;
  for (int i = 0; i < 64; i++) result = result << 1 | (bits >> i & 1);
  return result;
}

static uint32_t prmt(u64 low, u64 high, uint32_t picks) {
  uint32_t result = 0;
  for (int i = 0; i < 4; i++, picks >>= 4) {
    uint8_t byte = (high << 32 | low) >> 8 * (picks & 7);
    result |= (uint32_t)(picks & 8 ? (byte & 128 ? 255 : 0) : byte) << 8 * i;
  }
  return result;
}

typedef struct {
  u64 start, end, accesses;
} span;
static u64 _tid_x, _ntid_x, _ctaid_x, _nctaid_x, shared_bytes;
static _Alignas(16) char fl_shared[1 << 16], bin[64];
static char message[200];
static span *allocations, parameters, constants[1024], frames[MAX_WIDTH][MAX_FRAMES];
static int allocation_count, constant_count, frame_count[MAX_WIDTH];

/* Notes the first fault, and returns memory that the access can use. */
static void *fault(const char *what, u64 address) {
  if (!*message) snprintf(message, sizeof message, "%s at %#lx, block %lu, thread %lu", what, address, _ctaid_x, _tid_x);
  return memset(bin, 0, sizeof bin);
}

static void constant(void *start, u64 size) { constants[constant_count++] = (span){(u64)start, (u64)start + size}; }

/* Notes local memory. A thread keeps the kernel's own frame, and those of its latest callees. */
static void frame(void *start, u64 size) {
  int n = frame_count[_tid_x]++;
  frames[_tid_x][n ? 1 + n % (MAX_FRAMES - 1) : 0] = (span){(u64)start, (u64)start + size};
}

static span *within(span *spans, int count, u64 at, int size) {
  for (span *end = spans + count; spans < end; spans++)
    if (spans->start <= at && at + size <= spans->end) return spans;
  return NULL;
}

static void *reach(u64 at, int size, enum space space, enum access how) {
  span *found;
  if (at % (space == PARAM && size > 8 ? 8 : size)) return fault("misaligned address", at);
  if (space == PARAM || (space == GENERIC && how == LOAD && within(&parameters, 1, at, size))) return (void *)at;
  if (space <= GLOBAL && (found = within(allocations, allocation_count, at, size))) {
    found->accesses |= how;
    if (found->accesses & READ_ONLY && found->accesses & STORE) fault("ld.global.nc of an allocation that is written", at);
    return (void *)at;
  }
  if (space <= GLOBAL && how < STORE && within(constants, constant_count, at, size)) return (void *)at;
  if ((space == GENERIC || space == LOCAL) && within(frames[_tid_x], MAX_FRAMES, at, size))
    return how == ATOMIC ? fault("atomic on local memory", at) : (void *)at;
  if ((space == GENERIC || space == SHARED) && at >= (u64)fl_shared && at + size <= (u64)fl_shared + shared_bytes)
    return (void *)at;
  return fault(how < STORE ? "illegal load" : "illegal store", at);
}

static ucontext_t scheduler, threads[MAX_WIDTH];
static void (*running)(char **);
static char **arguments, ended[MAX_WIDTH], *stacks;

static void barrier(void) { swapcontext(&threads[_tid_x], &scheduler); }

static void start(void) {
  running(arguments);
  ended[_tid_x] = 1;
}

/* Runs the threads of a block from one barrier to the next. */
static void take_turns(void) {
  stacks = stacks ? stacks : malloc(MAX_WIDTH * STACK_BYTES);
  memset(ended, 0, sizeof ended);
  for (int n = 0; n < _ntid_x; n++) {
    getcontext(&threads[n]);
    threads[n].uc_link = &scheduler;
    threads[n].uc_stack = (stack_t){.ss_sp = stacks + n * STACK_BYTES, .ss_size = STACK_BYTES};
    makecontext(&threads[n], start, 0);
  }
  for (int waiting = 1; waiting;) {
    waiting = 0;
    for (_tid_x = 0; _tid_x < _ntid_x; _tid_x++) {
      if (!ended[_tid_x]) swapcontext(&scheduler, &threads[_tid_x]);
      waiting += !ended[_tid_x];
    }
    if (waiting && waiting < _ntid_x) fault("some threads end while others wait at a barrier", 0);
  }
}

/* Runs a grid, the last thread first, and returns the first fault or "". `shape` is the kernel's NAME_shape. */
const char *launch(void (*kernel)(char **), const int *shape, char **given, int blocks, int width, int shared,
                   span *live, int count) {
  running = kernel, arguments = given, allocations = live, allocation_count = count, *message = 0;
  _nctaid_x = blocks, _ntid_x = width, shared_bytes = shared;
  parameters = (span){(u64)given[0], (u64)given[0] + shape[1]};
  for (_ctaid_x = blocks; _ctaid_x-- && !*message;) {
    memset(frame_count, 0, sizeof frame_count);
    memset(fl_shared, 0x7b, shared);
    if (shape[2])
      take_turns();
    else
      for (_tid_x = width; _tid_x--;) kernel(given);
  }
  return message;
}
