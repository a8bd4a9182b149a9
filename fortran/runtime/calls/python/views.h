/* Views of Fortran's memory. Python makes a spare one for each place, and C copies that while the place stays the same. */
#ifndef FORTLANE_VIEWS_H
#define FORTLANE_VIEWS_H

#include "values.h"

/* Returns the view that `add_view` in fast_paths.py has put into `views` for this number and place, or NULL. */
static inline PyObject *spare_view(PyObject *views, int64_t number, const fortlane_slot *place) {
  int64_t words[2 + 3 * FORTLANE_MAX_RANK], *next = words;
  *next++ = number, *next++ = (int64_t)place->address;
  for (int i = 0; i < place->rank; i++) *next++ = place->extent[i], *next++ = place->lower[i], *next++ = place->stride[i];
  PyObject *key = PyBytes_FromStringAndSize((char *)words, (next - words) * sizeof *words);
  if (!key) return PyErr_Clear(), NULL;
  PyObject *view = Py_XNewRef(PyDict_GetItem(views, key));
  return Py_DecRef(key), view;
}

static inline void unpin(PyObject *capsule) { fortlane_unpin((int64_t)PyCapsule_GetPointer(capsule, NULL)); }

/* Returns an array like `view`, which keeps the allocation and its owner alive. `base_of` in memory.py knows its base. */
static inline PyObject *pinned(PyArrayObject *view, PyObject *owner) {
  void *data = PyArray_DATA(view);
  PyObject *pin = PyCapsule_New(data, NULL, unpin);
  if (!pin) return NULL;
  fortlane_pin((int64_t)data);
  PyObject *base = PyTuple_Pack(3, view, owner, pin), *root = NULL, *made = NULL;
  Py_DecRef(pin);
  if (!base) return NULL;
  root = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(view)), PyArray_NDIM(view),
                              PyArray_DIMS(view), PyArray_STRIDES(view), data, PyArray_FLAGS(view) & NPY_ARRAY_WRITEABLE, NULL);
  if (!root) Py_DecRef(base);
  else if (PyArray_SetBaseObject((PyArrayObject *)root, base) == 0) made = PyArray_View((PyArrayObject *)root, NULL, NULL);
  return Py_DecRef(root), made;
}

#endif
