/* The C glue between a host (Python, as a rule) and the Fortran of one library. */
#ifndef FORTLANE_GLUE_H
#define FORTLANE_GLUE_H

#include <fenv.h>
#include <stddef.h>

#include "abi.h"

/* Why a call failed. */
typedef struct {
  int status;
  void *detail; /* of a stop: the address of the statement */
  int64_t argument, rank, extent[FORTLANE_MAX_RANK];
  char text[1024];
} fortlane_failure;

/* Sends a request to Python, and returns the exception that it raised, or NULL. It is NULL itself without Python. */
extern void *(*fortlane_host)(int request, int64_t number, void *subject);
extern __thread fortlane_settings fortlane_current_settings;
extern fortlane_settings fortlane_default_settings; /* of any thread that is outside a driver */
extern __thread fortlane_failure fortlane_last_failure;
extern struct fortlane_units *fortlane_units;

/* For callers that bypass Python. These return FORTLANE_STATUS_BUSY while submitted calls are pending, and the second
   also while another thread holds the library. `keeps_gil` says that its caller, compiled by numba, may hold the GIL. */
int64_t fortlane_call_unless_busy(int64_t shim, int64_t slots, int64_t settings);
int64_t fortlane_call_if_free(int64_t shim, int64_t slots, int64_t settings, int keeps_gil);
int fortlane_lock_if_free(void); /* tells whether it has taken the lock, and with no submitted call pending */
extern int fortlane_keeps_gil; /* how many such calls are in progress */

/* For a program with no Python. NULL or 0 leaves a setting as it is. */
int fortlane_using(const char *backend, int threads, const char *scatter);
const char *fortlane_message(void);
int fortlane_run(void (*shim)(fortlane_slot *), fortlane_slot *slots, int entry, int is_serial, const char *name);

/* For the checked run of `verify`. The last two return 0 for memory that has no guard zones. */
extern __thread _Bool fortlane_zoning;
extern _Atomic size_t fortlane_zoned_blocks;
void *fortlane_allocate_zoned(size_t bytes);
int fortlane_free_zoned(void *start);
void *fortlane_resize_zoned(void *start, size_t bytes);

/* Jumps to the innermost fortlane_call or fortlane_protect. Returns only if there is none that it can reach. */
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
