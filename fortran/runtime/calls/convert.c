/* Converts between a container and an array of structures. Generated Fortran moves the members. This shares the
   structures out, and adds what Fortran cannot say: prefetches, and stores that bypass the cache, as memcpy's do. */
#include "glue.h"

#include <omp.h>

#define THREAD_BYTES (2 << 20)    /* the least that pays for waking a thread */
#define STREAMED_BYTES (24 << 20) /* more than a cache would keep */
#define BUFFER_BYTES 16384
#define LINE 64

/* Moves some lanes of one structure. One is generated for each container. */
typedef void (*fortlane_mover)(void *structure, void *rows, int64_t first, int64_t last, int64_t to_rows);

/* One side of a conversion, in units of one structure or as many particles. */
typedef struct {
  char *start;
  int64_t bytes;
} side;

static void move(fortlane_mover mover, void *from, void *to, int64_t first, int64_t last, int to_rows) {
  mover(to_rows ? from : to, to_rows ? to : from, first, last, to_rows);
}

#ifdef __SSE2__
#include <emmintrin.h>

static void store(char *to, const char *from, int64_t start, int64_t end) {
  for (; start < end; start += sizeof(__m128i)) _mm_stream_si128((__m128i *)(to + start), *(__m128i *)(from + start));
}

/* While one unit is put together in a buffer, the one before it is written out and the one after it is fetched.
   Returns the first unit that it has left. */
static int64_t stream(fortlane_mover mover, side from, side to, int64_t first, int64_t end, int64_t lanes, int to_rows) {
  if (first == end || to.bytes > BUFFER_BYTES || (to.bytes | (intptr_t)to.start) % sizeof(__m128i)) return first;
  _Alignas(LINE) char buffers[2][BUFFER_BYTES] = {0};
  int64_t tiles = (lanes + FORTLANE_TILE - 1) / FORTLANE_TILE;
  int64_t reads = (from.bytes / tiles + LINE - 1) & -LINE, writes = ((to.bytes - 1) / tiles + LINE) & -LINE;
  for (int64_t unit = first; unit < end; unit++)
    for (int64_t tile = 0; tile < tiles; tile++) {
      char *source = from.start + unit * from.bytes;
      int64_t last = (tile + 1) * FORTLANE_TILE, stop = (tile + 1) * writes;
      for (int64_t i = 0; i < reads; i += LINE) __builtin_prefetch(source + from.bytes + tile * reads + i);
      move(mover, source, buffers[unit & 1], tile * FORTLANE_TILE, last < lanes ? last : lanes, to_rows);
      if (unit > first)
        store(to.start + (unit - 1) * to.bytes, buffers[~unit & 1], tile * writes, stop < to.bytes ? stop : to.bytes);
    }
  store(to.start + (end - 1) * to.bytes, buffers[~end & 1], 0, to.bytes);
  _mm_sfence();
  return end;
}
#else
#define stream(mover, from, to, first, ...) (first)
#endif

/* With no `threads`, those of the settings work. */
void fortlane_convert_particles(fortlane_mover mover, void *blocks, int64_t block_bytes, int64_t lanes, void *rows,
                                int64_t row_bytes, int64_t count, int64_t to_rows, int64_t threads) {
  side container = {blocks, block_bytes}, array = {rows, lanes * row_bytes};
  side from = to_rows ? container : array, to = to_rows ? array : container;
  int64_t whole = count / lanes, bytes = count * row_bytes;
  if (threads < 1) fortlane_adopt_default_settings(), threads = fortlane_current_settings.threads;
  if (threads > bytes / THREAD_BYTES) threads = bytes / THREAD_BYTES;
#pragma omp parallel num_threads(fortlane_team(threads > 1 ? threads : 1))
  {
    int64_t part = omp_get_thread_num(), parts = omp_get_num_threads();
    int64_t unit = whole * part / parts, end = whole * (part + 1) / parts;
    if (bytes >= STREAMED_BYTES) unit = stream(mover, from, to, unit, end, lanes, to_rows);
    for (; unit < end; unit++) move(mover, from.start + unit * from.bytes, to.start + unit * to.bytes, 0, lanes, to_rows);
  }
  if (count % lanes) move(mover, from.start + whole * from.bytes, to.start + whole * to.bytes, 0, count % lanes, to_rows);
}

/* The prefetches of fortran/containers/copies.f90. A row may start anywhere in a cache line. */
void fortlane_prefetch(int64_t start, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += LINE) __builtin_prefetch((char *)start + i);
}

void fortlane_prefetch_rows(int64_t rows, int64_t row_bytes, int64_t index, int64_t count) {
  for (const int64_t *row = (int64_t *)index, *end = row + count; row < end; row++) {
    fortlane_prefetch(rows + *row * row_bytes, row_bytes);
    __builtin_prefetch((char *)rows + (*row + 1) * row_bytes - 1);
  }
}
