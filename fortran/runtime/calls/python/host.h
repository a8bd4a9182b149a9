/* What the files that speak Python's C interface share. */
#ifndef FORTLANE_HOST_H
#define FORTLANE_HOST_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL fortlane_numpy
#ifndef FORTLANE_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/ndarrayobject.h>

#include "glue.h"

/* From Python 3.12 on, these may take no reference even under Py_LIMITED_API, and 3.11 would then free the object. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

#define SHORT_BYTES (1 << 18) /* of arrays, for work that may keep the GIL */

extern PyObject *fortlane_args_name;

/* Each adds its type to the module. */
int fortlane_add_entry(PyObject *module), fortlane_add_variable(PyObject *module);

PyObject *fortlane_callback_arguments(PyObject *module, PyObject *const *given, Py_ssize_t count);
PyObject *fortlane_store_answer(PyObject *module, PyObject *const *given, Py_ssize_t count);

#endif
