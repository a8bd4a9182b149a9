/* The module `_fortlane_host`: the way back from Fortran to Python, which both bindings share. */
#define FORTLANE_IMPORTS_NUMPY
#include "host.h"

#include <dlfcn.h>

PyObject *fortlane_args_name;
static PyObject *handler;

int PyGILState_Check(void);

static void *serve(int request, int64_t number, void *subject) {
  PyObject *type, *exception = NULL, *traceback;
  int is_output = request == FORTLANE_REQUEST_FLUSH || request == FORTLANE_REQUEST_RELAY;
  if (is_output && fortlane_keeps_gil && !PyGILState_Check()) return NULL;
  fenv_t fortrans;
  if (FORTLANE_OWNS_ENVIRONMENT) fegetenv(&fortrans), fesetenv(FE_DFL_ENV);
  PyGILState_STATE state = PyGILState_Ensure();
  if (request == FORTLANE_REQUEST_POLL) PyErr_CheckSignals();
  else Py_DecRef(PyObject_CallFunction(handler, "iLL", request, (long long)number, (long long)subject));
  if (PyErr_Occurred()) {
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback) PyException_SetTraceback(exception, traceback);
    Py_DecRef(type);
    Py_DecRef(traceback);
  }
  PyGILState_Release(state);
  if (FORTLANE_OWNS_ENVIRONMENT) fesetenv(&fortrans);
  return exception;
}

static void end_residence(void *unused) { fortlane_ask_host(FORTLANE_REQUEST_END_RESIDENCE, 0, NULL); }

/* Makes a call from numba, and returns 1 with a Python exception set, or 0.
   Letting go of the GIL costs more than the call, so that happens only where another thread may need it. */
int64_t fortlane_call_compiled(int64_t shim, int64_t slots, int64_t settings, int64_t caller) {
  int needs_python = fortlane_flags.calls_back || fortlane_flags.resident;
  int64_t status = needs_python ? FORTLANE_STATUS_BUSY : fortlane_call_if_free(shim, slots, settings, 1);
  PyObject *exception = status == FORTLANE_STATUS_BUSY && fortlane_flags.has_tasks ? serve(FORTLANE_REQUEST_WAIT, 0, NULL) : NULL;
  if (status == FORTLANE_STATUS_BUSY && !exception) {
    PyThreadState *state = PyGILState_Check() ? PyEval_SaveThread() : NULL;
    status = fortlane_flags.resident ? fortlane_call((int64_t)end_residence, 0, 0) : FORTLANE_STATUS_OK;
    if (status == FORTLANE_STATUS_OK) status = fortlane_call(shim, slots, settings);
    if (state) PyEval_RestoreThread(state);
  }
  if (status == FORTLANE_STATUS_OK) return 0;
  if (!exception) exception = serve(FORTLANE_REQUEST_RAISE, caller, (void *)slots);
  if (!exception) return 0;
  PyGILState_STATE held = PyGILState_Ensure();
  PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
  Py_DecRef(exception);
  PyGILState_Release(held);
  return 1;
}

/* connect(handler, command line, address of the first load's units) */
static PyObject *connect(PyObject *module, PyObject *arguments) {
  PyObject *words;
  long long units;
  if (!PyArg_ParseTuple(arguments, "OSL", &handler, &words, &units)) return NULL;
  if (!fortlane_start(PyBytes_AsString(words), PyBytes_Size(words))) return PyErr_NoMemory();
  fortlane_units = (struct fortlane_units *)units;
  Py_INCREF(handler);
  fortlane_host = serve;
  return Py_NewRef(Py_None);
}

static PyObject *address(PyObject *module, PyObject *array) {
  if (!PyArray_Check(array)) return PyErr_Format(PyExc_TypeError, "not an array");
  return PyLong_FromVoidPtr(PyArray_DATA((PyArrayObject *)array));
}

static PyObject *symbol(PyObject *module, PyObject *name) {
  Dl_info library;
  const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
  if (!text) return NULL;
  dladdr(&handler, &library);
  void *found = dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), text);
  return found ? PyLong_FromVoidPtr(found) : PyErr_Format(PyExc_ImportError, "%s", dlerror());
}

/* Hands over this thread's last failure: (status, text, detail, argument, extents). */
static PyObject *failure(PyObject *module, PyObject *unused) {
  fortlane_failure last = fortlane_last_failure;
  PyObject *detail = last.detail;
  Dl_info library;
  fortlane_last_failure = (fortlane_failure){0};
  if (last.status != FORTLANE_STATUS_EXCEPTION)
    detail = PyLong_FromSsize_t(dladdr(last.detail, &library) ? (char *)last.detail - (char *)library.dli_fbase : 0);
  PyObject *extents = PyTuple_New(last.rank);
  for (int i = 0; extents && i < last.rank; i++) PyTuple_SetItem(extents, i, PyLong_FromLongLong(last.extent[i]));
  return Py_BuildValue("iyNLN", last.status, last.text, detail, (long long)last.argument, extents);
}

static PyMethodDef methods[] = {
    {"connect", connect, METH_VARARGS},
    {"address", address, METH_O},
    {"symbol", symbol, METH_O},
    {"failure", failure, METH_NOARGS},
    {"callback_arguments", (PyCFunction)fortlane_callback_arguments, METH_FASTCALL},
    {"store_answer", (PyCFunction)fortlane_store_answer, METH_FASTCALL},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_fortlane_host", NULL, -1, methods};

PyMODINIT_FUNC PyInit__fortlane_host(void) {
  if (PyArray_ImportNumPyAPI() < 0 || !(fortlane_args_name = PyUnicode_InternFromString("_fast_call_args"))) return NULL;
  PyObject *module = PyModule_Create(&definition);
  if (module && (fortlane_add_entry(module) < 0 || fortlane_add_variable(module) < 0)) Py_CLEAR(module);
  return module;
}
