/* The values that the C entry and the C variables take and give. Each `take_` accepts only what Python would store
   with the same bits, and declines the rest with no error, so that Python converts it or says why it cannot. */
#ifndef FORTLANE_VALUES_H
#define FORTLANE_VALUES_H

#include "host.h"

#include <math.h>
#include <numpy/arrayscalars.h>
#include <string.h>

typedef fortlane_fast_call_rule rule;

typedef union {
  int8_t i1;
  int16_t i2;
  int32_t i4;
  int64_t i8;
  float f4[2];
  double f8[2];
} scalar;

#define IS_NUMPY(given, Name) (Py_TYPE(given) == &Py##Name##ArrType_Type)
#define NUMPY_VALUE(given, Name) ((Py##Name##ScalarObject *)given)->obval
#define FIELD(args, name) PyTuple_GetItem(args, FORTLANE_FAST_CALL_##name)

static inline int take_whole(PyObject *given, int64_t *whole) {
  int overflow = 0;
  if (PyLong_CheckExact(given)) *whole = PyLong_AsLongLongAndOverflow(given, &overflow);
  else if (IS_NUMPY(given, Long)) *whole = NUMPY_VALUE(given, Long);
  else if (IS_NUMPY(given, Int)) *whole = NUMPY_VALUE(given, Int);
  else if (IS_NUMPY(given, LongLong)) *whole = NUMPY_VALUE(given, LongLong);
  else if (IS_NUMPY(given, Short)) *whole = NUMPY_VALUE(given, Short);
  else if (IS_NUMPY(given, Byte)) *whole = NUMPY_VALUE(given, Byte);
  else if (IS_NUMPY(given, ULong)) overflow = (*whole = NUMPY_VALUE(given, ULong)) < 0;
  else if (IS_NUMPY(given, UInt)) *whole = NUMPY_VALUE(given, UInt);
  else if (IS_NUMPY(given, UShort)) *whole = NUMPY_VALUE(given, UShort);
  else if (IS_NUMPY(given, UByte)) *whole = NUMPY_VALUE(given, UByte);
  else return 0;
  return !overflow;
}

static inline int64_t whole_of(const rule *r, const scalar *value) {
  return r->bytes == 4 ? value->i4 : r->bytes == 8 ? value->i8 : r->bytes == 2 ? value->i2 : value->i1;
}

static inline int store_whole(const rule *r, int64_t whole, scalar *value) {
  if (r->bytes == 4) value->i4 = whole;
  else if (r->bytes == 8) value->i8 = whole;
  else if (r->bytes == 2) value->i2 = whole;
  else value->i1 = whole;
  return whole_of(r, value) == whole;
}

/* Stores the real part of a number, or with `part` 1 the imaginary one. */
static inline int store_real(int is_single, double real, scalar *value, int part) {
  if (is_single) return !isinf(value->f4[part] = real);
  return value->f8[part] = real, 1;
}

/* Each is rounded once, straight from its own type. */
static inline int take_real(int is_single, PyObject *given, scalar *value) {
  int64_t whole;
  if (PyFloat_CheckExact(given) || IS_NUMPY(given, Double)) return store_real(is_single, PyFloat_AsDouble(given), value, 0);
  if (IS_NUMPY(given, Float) && is_single) value->f4[0] = NUMPY_VALUE(given, Float);
  else if (IS_NUMPY(given, Float)) value->f8[0] = NUMPY_VALUE(given, Float);
  else if (!take_whole(given, &whole)) return 0;
  else if (is_single) value->f4[0] = whole;
  else value->f8[0] = whole;
  return 1;
}

static inline int take_complex(int is_single, PyObject *given, scalar *value) {
  if (IS_NUMPY(given, CFloat) && is_single) return memcpy(value, &NUMPY_VALUE(given, CFloat), sizeof value->f4), 1;
  if (!PyComplex_CheckExact(given) && !IS_NUMPY(given, CDouble)) return take_real(is_single, given, value);
  return store_real(is_single, PyComplex_RealAsDouble(given), value, 0) &&
         store_real(is_single, PyComplex_ImagAsDouble(given), value, 1);
}

/* `value` must be zero. */
static inline int take_scalar(const rule *r, PyObject *given, scalar *value) {
  int64_t whole;
  if (r->code == 'f') return take_real(r->bytes == 4, given, value);
  if (r->code == 'i') return take_whole(given, &whole) && store_whole(r, whole, value);
  if (r->code == 'c') return take_complex(r->bytes == 8, given, value);
  if (PyBool_Check(given)) return store_whole(r, given == Py_True, value);
  return IS_NUMPY(given, Bool) && store_whole(r, NUMPY_VALUE(given, Bool) != 0, value);
}

static inline PyObject *give_scalar(const rule *r, const scalar *value) {
  if (r->code == 'f') return PyFloat_FromDouble(r->bytes == 8 ? value->f8[0] : value->f4[0]);
  if (r->code == 'i') return PyLong_FromLongLong(whole_of(r, value));
  if (r->code == 'b') return PyBool_FromLong(whole_of(r, value) != 0);
  if (r->bytes == 8) return PyComplex_FromDoubles(value->f4[0], value->f4[1]);
  return PyComplex_FromDoubles(value->f8[0], value->f8[1]);
}

/* Stores a string with blanks after it, in `room` bytes. Returns its length without those, or -1. */
static inline int64_t take_string(PyObject *given, char *to, int64_t room) {
  Py_ssize_t size;
  const char *text = PyUnicode_CheckExact(given) ? PyUnicode_AsUTF8AndSize(given, &size) : NULL;
  if (!text) return PyErr_Clear(), -1;
  if (size > room || memchr(text, 0, size)) return -1;
  return memcpy(memset(to, ' ', room), text, size), size;
}

static inline PyObject *give_string(const char *text, int64_t size) {
  while (size && (text[size - 1] == ' ' || !text[size - 1])) size--;
  return PyUnicode_DecodeUTF8(text, size, "surrogateescape");
}

/* Tells whether `given` is a plain array with the rule's dtype. */
static inline int is_array_for(const rule *r, PyObject *given) {
  if (!PyArray_CheckExact(given)) return 0;
  PyArray_Descr *dtype = PyArray_DESCR((PyArrayObject *)given);
  return dtype == r->type || (dtype->kind == r->code && PyArray_EquivTypes(dtype, r->type));
}

/* Tells whether a contiguous array holds only what Fortran can read. NumPy takes any byte but 0 for true. */
static inline int has_plain_values(const rule *r, PyArrayObject *array) {
  if (r->code != 'b') return 1;
  const uint8_t *bytes = PyArray_DATA(array);
  uint8_t bits = 0;
  for (npy_intp i = 0, count = PyArray_SIZE(array); i < count; i++) bits |= bytes[i];
  return bits <= 1;
}

/* Returns the FastCallArgs of an object or a container, or NULL if Python must look at it. */
static inline PyObject *fast_call_args(PyObject *given) {
  PyObject *args = PyObject_GetAttr(given, fortlane_args_name);
  if (!args) return PyErr_Clear(), NULL;
  if (PyTuple_Check(args) && PyTuple_Size(args) == FORTLANE_FAST_CALL_ANCESTORS + 1) {
    PyObject *block = FIELD(args, BLOCK);
    if (block == Py_None || !fortlane_is_freed(PyLong_AsLongLong(block))) return args;
  }
  return Py_DecRef(args), NULL;
}

#endif
