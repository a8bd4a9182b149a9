/* The linker sends gfortran's and C's ways of ending the process here. Each falls through to the real one if it cannot jump.
   Shell commands come here too, since they end a run of `verify`. */
#include "glue.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#define WRAP(name, ...) \
  void __real__gfortran_##name(__VA_ARGS__); \
  void __wrap__gfortran_##name(__VA_ARGS__)

#define FAIL(code, ...) \
  do { \
    fortlane_failure failure = {.status = (code), .detail = __builtin_return_address(0)}; \
    snprintf(failure.text, sizeof failure.text, __VA_ARGS__); \
    fortlane_fail(&failure); \
  } while (0)

#define FORMAT(text, format) \
  char text[768]; \
  va_list arguments; \
  va_start(arguments, format); \
  vsnprintf(text, sizeof text, format, arguments); \
  va_end(arguments)

WRAP(stop_numeric, int code, bool quiet) {
  FAIL(code ? FORTLANE_STATUS_ERROR : FORTLANE_STATUS_STOP, "STOP %d", code);
  __real__gfortran_stop_numeric(code, quiet);
}

WRAP(stop_string, const char *text, size_t length, bool quiet) {
  FAIL(length ? FORTLANE_STATUS_ERROR : FORTLANE_STATUS_STOP, "STOP %.*s", (int)length, text ? text : "");
  __real__gfortran_stop_string(text, length, quiet);
}

WRAP(error_stop_numeric, int code, bool quiet) {
  FAIL(FORTLANE_STATUS_ERROR, "ERROR STOP %d", code);
  __real__gfortran_error_stop_numeric(code, quiet);
}

WRAP(error_stop_string, const char *text, size_t length, bool quiet) {
  FAIL(FORTLANE_STATUS_ERROR, "ERROR STOP %.*s", (int)length, text ? text : "");
  __real__gfortran_error_stop_string(text, length, quiet);
}

WRAP(exit_i4, int32_t *code) {
  FAIL(code && *code ? FORTLANE_STATUS_ERROR : FORTLANE_STATUS_STOP, "EXIT %d", code ? *code : 0);
  __real__gfortran_exit_i4(code);
}

WRAP(exit_i8, int64_t *code) {
  FAIL(code && *code ? FORTLANE_STATUS_ERROR : FORTLANE_STATUS_STOP, "EXIT %d", code ? (int)*code : 0);
  __real__gfortran_exit_i8(code);
}

/* Without an answer on standard input, the real ones end the process with status 0. */
WRAP(pause_numeric, int64_t code) {
  FAIL(FORTLANE_STATUS_ERROR, "PAUSE %d", (int)code);
  __real__gfortran_pause_numeric(code);
}

WRAP(pause_string, const char *text, size_t length) {
  FAIL(FORTLANE_STATUS_ERROR, "PAUSE %.*s", (int)length, text ? text : "");
  __real__gfortran_pause_string(text, length);
}

WRAP(abort, void) {
  FAIL(FORTLANE_STATUS_ERROR, "ABORT");
  __real__gfortran_abort();
}

WRAP(runtime_error, const char *format, ...) {
  FORMAT(text, format);
  FAIL(FORTLANE_STATUS_ERROR, "%s", text);
  __real__gfortran_runtime_error("%s", text);
}

WRAP(runtime_error_at, const char *where, const char *format, ...) {
  FORMAT(text, format);
  FAIL(FORTLANE_STATUS_ERROR, "%s\n%s", where, text);
  __real__gfortran_runtime_error_at(where, "%s", text);
}

WRAP(os_error_at, const char *where, const char *format, ...) {
  const char *reason = strerror(errno);
  FORMAT(text, format);
  FAIL(FORTLANE_STATUS_ERROR, "%s: %s", text, reason);
  __real__gfortran_os_error_at(where, "%s", text);
}

void __real_exit(int), __real_abort(void), __real___assert_fail(const char *, const char *, unsigned, const char *);
#define GUARD_COMMAND \
  if (fortlane_flags.verifying) { \
    FAIL(FORTLANE_STATUS_ERROR, FORTLANE_FILE_ACCESS); \
    _exit(2); /* inside the code's own parallel region, from which there is no jump */ \
  }

#define WRAP_COMMAND_LINE(name) \
  WRAP(name, const char *command, void *waits, void *code, void *status, char *message, size_t length, size_t room) { \
    GUARD_COMMAND \
    __real__gfortran_##name(command, waits, code, status, message, length, room); \
  }

WRAP_COMMAND_LINE(execute_command_line_i4)
WRAP_COMMAND_LINE(execute_command_line_i8)

WRAP(system_sub, const char *command, int32_t *status, size_t length) {
  GUARD_COMMAND
  __real__gfortran_system_sub(command, status, length);
}

int32_t __real__gfortran_system(const char *, size_t);

int32_t __wrap__gfortran_system(const char *command, size_t length) {
  GUARD_COMMAND
  return __real__gfortran_system(command, length);
}

pid_t __real_fork(void);

static bool is_child; /* of the user's own fork, which must end and not return to its copy of the host */

pid_t __wrap_fork(void) {
  pid_t child = __real_fork();
  is_child |= !child;
  return child;
}

void __wrap_exit(int code) {
  if (!is_child) FAIL(code ? FORTLANE_STATUS_ERROR : FORTLANE_STATUS_STOP, "EXIT %d", code);
  __real_exit(code);
}

void __wrap_abort(void) {
  if (!is_child) FAIL(FORTLANE_STATUS_ERROR, "ABORT");
  __real_abort();
}

void __wrap___assert_fail(const char *test, const char *file, unsigned line, const char *function) {
  if (!is_child) FAIL(FORTLANE_STATUS_ERROR, "Assertion `%s' failed in %s", test, function);
  __real___assert_fail(test, file, line, function);
}
