/* What the two files that speak Python's C interface share. */
#ifndef FORTLANE_HOST_H
#define FORTLANE_HOST_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/ndarraytypes.h>

#include "glue.h"

/* From Python 3.12 on, these may take no reference even under Py_LIMITED_API, and 3.11 would then free the object. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

extern PyTypeObject *fortlane_ndarray;

/* Adds `Entry` to the module. Only the cffi binding links it. */
__attribute__((weak)) int fortlane_add_entry(PyObject *module);

#endif
