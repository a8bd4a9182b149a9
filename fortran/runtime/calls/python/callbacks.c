/* The arguments and results of a callback that has only numbers and arrays of them. Each function may decline, and
   runtime/calls/callbacks.py then does its work. `rules` has a rule for each of the slots at the address `slots`. */
#include "views.h"

static PyObject *argument(const rule *r, const fortlane_slot *slot, int64_t number, PyObject *views) {
  scalar value;
  if (!slot->address) return Py_NewRef(Py_None);
  if (!r->rank) return memcpy(&value, slot->address, r->bytes), give_scalar(r, &value);
  PyObject *spare = spare_view(views, number, slot), *view = spare ? pinned((PyArrayObject *)spare, Py_None) : NULL;
  return Py_DecRef(spare), view;
}

/* callback_arguments(rules, slots, views) returns a list, or None. */
PyObject *fortlane_callback_arguments(PyObject *module, PyObject *const *given, Py_ssize_t unused) {
  const rule *rules = (const rule *)PyBytes_AsString(given[0]);
  const fortlane_slot *slots = PyLong_AsVoidPtr(given[1]);
  if (fortlane_flags.any_resident) return Py_NewRef(Py_None);
  PyObject *all = PyList_New(0);
  for (size_t i = 0; all && i < PyBytes_Size(given[0]) / sizeof(rule); i++) {
    if (!rules[i].passed) continue;
    PyObject *value = argument(&rules[i], &slots[i], i, given[2]);
    if (!value || PyList_Append(all, value) < 0) Py_DecRef(all), all = NULL;
    Py_DecRef(value);
  }
  return all || PyErr_Occurred() ? all : Py_NewRef(Py_None);
}

/* store_answer(rules, slots, outputs, answer) tells whether it has. `outputs` has the slot of each part of the answer. */
PyObject *fortlane_store_answer(PyObject *module, PyObject *const *given, Py_ssize_t unused) {
  const rule *rules = (const rule *)PyBytes_AsString(given[0]);
  const fortlane_slot *slots = PyLong_AsVoidPtr(given[1]);
  PyObject *outputs = given[2], *answer = given[3];
  Py_ssize_t count = PyTuple_Size(outputs);
  int is_stored = count <= 1 || (PyTuple_Check(answer) && PyTuple_Size(answer) == count);
  for (Py_ssize_t n = 0; is_stored && n < count; n++) {
    long i = PyLong_AsLong(PyTuple_GetItem(outputs, n));
    scalar value = {.f8 = {0, 0}};
    is_stored = take_scalar(&rules[i], count > 1 ? PyTuple_GetItem(answer, n) : answer, &value);
    if (is_stored && slots[i].address) memcpy(slots[i].address, &value, rules[i].bytes);
  }
  return PyBool_FromLong(is_stored);
}
