/* The C glue between a host (Python, as a rule) and the Fortran of one library. */
#ifndef FORTLANE_GLUE_H
#define FORTLANE_GLUE_H

#include <fenv.h>
#include <stddef.h>
#include <stdint.h>

#define FORTLANE_MAX_RANK 15
#define FORTLANE_DECLARED (-1) /* as a rank: the array has the shape that its dummy declares */

/* One argument of a shim. shims.f90 and runtime/calls/frames.py declare the same layout. */
typedef struct {
  void *address;
  int64_t length; /* bytes of an element */
  int64_t rank;
  int64_t tag; /* the dynamic type of an object, or the number of a callback, member or operation */
  int64_t extent[FORTLANE_MAX_RANK], lower[FORTLANE_MAX_RANK], stride[FORTLANE_MAX_RANK];
} fortlane_slot;

typedef struct {
  int32_t backend, threads, scatter, entry;
  const int64_t *phases, *tuned; /* tables for phases.f90 and plans.f90, or NULL */
} fortlane_options;

/* Of the call that this thread works for. `outcome` is NULL if that call holds the lock. */
typedef struct {
  fortlane_options options;
  struct fortlane_outcome *outcome;
} fortlane_state;

#define FORTLANE_NO_ENTRY INT32_MAX /* not 0, since its sign is a mark: see streams.f90 */

/* runtime/library/failures.py has the same numbers. */
enum fortlane_status {
  FORTLANE_OK,
  FORTLANE_STOP,      /* `stop` with no code or code 0 */
  FORTLANE_ERROR,     /* any other stop, or a run-time error */
  FORTLANE_EXCEPTION, /* the host raised; `detail` is its exception */
  FORTLANE_SHAPE,     /* `argument` needs `extent` */
  FORTLANE_LENGTH,    /* `argument` needs strings of `extent[0]` characters */
  FORTLANE_UNCOVERED, /* the phases hold `extent[0]` iterations, and the loop `extent[1]` */
  FORTLANE_CLASH,     /* the ranges with the numbers in `extent` update the same element */
};

typedef struct {
  int status;
  void *detail; /* of a stop: the address of the statement */
  int64_t argument, rank, extent[FORTLANE_MAX_RANK];
  char text[1024];
} fortlane_failure;

enum fortlane_request {
  FORTLANE_POLL,
  FORTLANE_FLUSH,
  FORTLANE_CALLBACK,
  FORTLANE_HOOK,
  FORTLANE_RAISE,
  FORTLANE_WAIT,
  FORTLANE_RELAY,
};

/* Returns the exception that the request raised, or NULL. It is NULL itself without a host. */
extern void *(*fortlane_host)(int request, int64_t number, fortlane_slot *slots);
extern __thread fortlane_state fortlane_settings;
extern fortlane_options fortlane_chosen; /* the settings of any thread that is outside a driver */
void fortlane_adopt_chosen(void);
extern __thread fortlane_failure fortlane_last_failure;
extern int fortlane_watchers; /* while there are any, `Entry` takes no call itself */
extern int fortlane_has_tasks; /* submitted calls are pending, in this library or another */
extern int fortlane_verifying;
extern struct fortlane_units *fortlane_units;

/* For the bindings. Addresses are integers there, since f2py has no pointers. */
int64_t fortlane_call(int64_t shim, int64_t slots, int64_t options);
int64_t fortlane_call_apart(int64_t shim, int64_t slots, int64_t options); /* for a task that needs no lock */
int64_t fortlane_holds_lock(void);
int64_t fortlane_lock(void); /* returns how often this thread now holds it */
int64_t fortlane_unlock(void);
int64_t fortlane_pin(int64_t address);
int64_t fortlane_unpin(int64_t address);
int64_t fortlane_is_freed(int64_t address);
int64_t fortlane_is_mapped(int64_t address);
int64_t fortlane_allocate(int64_t bytes);
int64_t fortlane_release(int64_t address);

/* For callers that bypass Python: it returns FORTLANE_BUSY while submitted calls are pending. */
#define FORTLANE_BUSY (-1)
int64_t fortlane_call_unless_busy(int64_t shim, int64_t slots, int64_t options);

/* These also return that rather than wait for another thread. The second is for compiled Python, which may hold the GIL. */
int64_t fortlane_call_if_free(int64_t shim, int64_t slots, int64_t options);
int64_t fortlane_try_call(int64_t shim, int64_t slots, int64_t options);
extern int fortlane_keeps_gil; /* how many such calls are in progress */

/* For a program with no Python. NULL or 0 leaves a setting as it is. */
int fortlane_using(const char *backend, int threads, const char *scatter);
const char *fortlane_message(void);
int fortlane_run(void (*shim)(fortlane_slot *), fortlane_slot *slots, int entry, int is_serial, const char *name);

/* `mover` is generated for each container. With no `threads`, those of the settings work. */
typedef void (*fortlane_mover)(void *structure, void *rows, int64_t first, int64_t last, int64_t to_rows);
void fortlane_convert_particles(fortlane_mover mover, void *blocks, int64_t block_bytes, int64_t lanes, void *rows,
                                int64_t row_bytes, int64_t count, int64_t to_rows, int64_t threads);

/* For the checked run of `verify`. The last two return 0 for memory that has no guard zones. */
extern __thread _Bool fortlane_zoning;
extern _Atomic size_t fortlane_zoned_blocks;
void *fortlane_allocate_zoned(size_t bytes);
int fortlane_free_zoned(void *start);
void *fortlane_resize_zoned(void *start, size_t bytes);

/* For parallel loops. */
int fortlane_protect(void (*work)(void *), void *argument);
void fortlane_rethrow(void);
int fortlane_interrupted(void);
void fortlane_refuse(int status, int64_t first, int64_t second);

/* Leaves for the innermost fortlane_call or fortlane_protect. Returns only if there is none that it can reach. */
void fortlane_fail(const fortlane_failure *failure);

int fortlane_open_transfers(void);
void fortlane_finish_transfers(int keep);
void fortlane_flush_output(void);
void fortlane_flush_files(void);
int64_t fortlane_connections(void); /* how many OPEN statements have connected a unit so far */
void fortlane_abandon_units(int64_t earlier); /* those that were connected after that count */

/* Once, for a new load; and around each input or output statement. */
int fortlane_start(const char *words, size_t bytes);
void fortlane_apply_options(void);
void fortlane_withdraw_options(void);

/* Around a call from Python. build/flags.py defines FORTLANE_READS_FLAGS and FORTLANE_SETS_MODES by the sources. */
#define FORTLANE_OWNS_ENVIRONMENT (FORTLANE_READS_FLAGS || FORTLANE_SETS_MODES)
unsigned fortlane_enter_fortran(fenv_t *hosts);
void fortlane_leave_fortran(const fenv_t *hosts, unsigned modes_before, int has_failed);

/* Returns run(work, argument), on a stack that has room for a generated loop. */
int fortlane_with_stack(int (*run)(void (*)(void *), void *), void (*work)(void *), void *argument);

/* Around a statement that prints. The second returns the host's exception, or NULL. */
void fortlane_divert(int32_t unit, int descriptor);
void *fortlane_relay(void);

#endif
