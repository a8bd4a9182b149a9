/* The arrays of a map that the C entry takes and makes: those that all have one shape, and no gaps. */
#ifndef FORTLANE_POINTS_H
#define FORTLANE_POINTS_H

#include "values.h"

#define ANY_ORDER (NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS)

typedef struct {
  PyArrayObject *first; /* of the arrays so far, or NULL */
  int orders;           /* in which all of them are contiguous */
} points;

/* Returns the bytes that an array of points spans, or -1 if it does not lie as the earlier ones do. */
static inline int64_t take_points(const rule *r, PyArrayObject *array, fortlane_slot *slot, points *all) {
  int needed = NPY_ARRAY_ALIGNED | (r->written ? NPY_ARRAY_WRITEABLE : 0);
  if (PyArray_DESCR(array) != r->type || (PyArray_FLAGS(array) & needed) != needed) return -1;
  if (!all->first) all->first = array;
  if (!(all->orders &= PyArray_FLAGS(array)) || !PyArray_SAMESHAPE(array, all->first)) return -1;
  if (!r->returned && !has_plain_values(r, array)) return -1;
  slot->address = PyArray_DATA(array), slot->rank = 1, slot->extent[0] = PyArray_SIZE(array);
  return r->bytes * slot->extent[0];
}

/* Returns a new array for a result of each point, or NULL with no error, which Python will then meet for itself. */
static inline PyObject *new_points(const rule *r, const points *all) {
  int rank = all->first ? PyArray_NDIM(all->first) : 0, is_fortran = !(all->orders & NPY_ARRAY_C_CONTIGUOUS);
  PyObject *made = PyArray_Empty(rank, rank ? PyArray_DIMS(all->first) : NULL, (PyArray_Descr *)Py_NewRef(r->type), is_fortran);
  return made ? made : (PyErr_Clear(), NULL);
}

#endif
