/* What the files that stand between the user's Fortran and libgfortran's input and output share. */
#ifndef FORTLANE_IO_H
#define FORTLANE_IO_H

#include "glue.h"

/* The head of libgfortran's parameter blocks, st_parameter_common in libgfortran.h, and its flags. */
typedef struct {
  int32_t flags, unit;
  const char *file;
  int32_t line;
  size_t message_length;
  char *message;
  int32_t *status;
} statement;
enum { OUTCOME = 3, HAS_ERR = 1 << 2, HAS_IOSTAT = 1 << 5, HAS_IOMSG = 1 << 6 };

/* st_parameter_open and st_parameter_inquire in io.h, as far as FILE=. */
typedef struct {
  statement common;
  int64_t record_length;
  size_t name_length;
  const char *name;
} open_statement;
enum { OPEN_HAS_FILE = 1 << 8, OPEN_HAS_NEWUNIT = 1 << 23 };

typedef struct {
  statement common;
  void *answers[7];
  const char *name;
  size_t name_length;
} inquire_statement;
enum { INQUIRE_HAS_FILE = 1 << 14 };

int32_t _gfortran_fnum_i4(int32_t *);

/* Before an OPEN or INQUIRE; before a transfer or a positioning; after an OPEN; and before a CLOSE. */
void fortlane_free_unit(const int32_t *unit, const char *name, size_t length);
void fortlane_use_unit(int32_t unit);
void fortlane_note_unit(int32_t unit);
void fortlane_forget_unit(int32_t unit);

#endif
