/* `Variable` is an attribute of a module, a COMMON block or an object. It reads or assigns the Fortran variable itself
   when there is nothing to wait for and nothing to convert. In any doubt, runtime/data/members.py does. */
#include "views.h"

typedef struct {
  PyObject_HEAD
  PyObject *name;
  PyObject *views; /* the arrays that Python has made, by where they lie; under None if that never changes */
  fortlane_fast_variable place;
  rule rule;
} Variable;

static PyTypeObject *variable_type;

/* Takes the library's lock, and finds the address of the object, which is 0 for a module. */
static int enter(const Variable *self, PyObject *owner, char **address) {
  if (fortlane_flags.any_resident || !fortlane_lock_if_free()) return 0;
  *address = NULL;
  if (!self->place.is_member) return 1;
  PyObject *args = fast_call_args(owner);
  if (!args) return fortlane_unlock(), 0;
  *address = PyLong_AsVoidPtr(FIELD(args, ADDRESS));
  return Py_DecRef(args), 1;
}

/* Returns the array that shows the variable as it lies now, None if it is not allocated, or NULL. */
static PyObject *current_view(const Variable *self, char *object) {
  if (!self->place.probe) return Py_XNewRef(PyDict_GetItem(self->views, Py_None));
  fortlane_slot slots[2], *found = &slots[1];
  slots[0].address = object, slots[0].length = FORTLANE_OPERATION_DESCRIBE, slots[0].tag = self->place.number;
  found->address = NULL;
  if (fortlane_call(self->place.probe, (int64_t)slots, 0) != FORTLANE_STATUS_OK) return NULL;
  if (!found->address) return Py_NewRef(Py_None);
  if (self->place.is_pointer && !fortlane_is_mapped((int64_t)found->address)) return NULL;
  return spare_view(self->views, 0, found);
}

static PyObject *fetch(const Variable *self, PyObject *owner, char *object) {
  if (self->rule.code == 'S') return give_string(object + self->place.offset, self->rule.bytes);
  if (!self->rule.rank && self->rule.code != 'o') {
    scalar value;
    memcpy(&value, object + self->place.offset, self->rule.bytes);
    return give_scalar(&self->rule, &value);
  }
  PyObject *view = current_view(self, object);
  if (!view || !PyArray_CheckExact(view)) return view;
  PyObject *made = self->place.probe ? pinned((PyArrayObject *)view, owner) : PyArray_View((PyArrayObject *)view, NULL, NULL);
  return Py_DecRef(view), made;
}

static int store(const Variable *self, char *object, PyObject *given) {
  const rule *r = &self->rule;
  if (r->code == 'S') return take_string(given, object + self->place.offset, r->bytes) >= 0;
  scalar value = {.f8 = {0, 0}};
  int is_array = r->rank && is_array_for(r, given), status = 0;
  if (!is_array && !take_scalar(r, given, &value)) return 0;
  if (!r->rank) return memcpy(object + self->place.offset, &value, r->bytes), 1;
  PyArrayObject *view = (PyArrayObject *)current_view(self, object), *source = (PyArrayObject *)given;
  if (view && (PyObject *)view != Py_None && PyArray_IS_F_CONTIGUOUS(view) && PyArray_SIZE(view) * r->bytes <= SHORT_BYTES) {
    char *start = PyArray_DATA(view), *end = start + PyArray_SIZE(view) * r->bytes;
    status = !is_array || (PyArray_IS_F_CONTIGUOUS(source) && PyArray_SAMESHAPE(view, source));
    if (status && is_array) memmove(start, PyArray_DATA(source), end - start);
    else if (status) for (; start < end; start += r->bytes) memcpy(start, &value, r->bytes);
  }
  return Py_DecRef((PyObject *)view), status;
}

static PyObject *get(Variable *self, PyObject *owner, PyObject *type) {
  if (!owner) return Py_NewRef((PyObject *)self);
  PyObject *value = NULL;
  char *object;
  if (enter(self, owner, &object)) value = fetch(self, owner, object), fortlane_unlock();
  return value || PyErr_Occurred() ? value : PyObject_CallMethod(owner, "__getattr__", "O", self->name);
}

/* __setattr__(owner, name, value) */
static PyObject *set(PyObject *owner, PyObject *const *given, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "__setattr__ takes a name and a value");
  Variable *self = (Variable *)PyObject_GetAttr((PyObject *)Py_TYPE(owner), given[0]);
  int is_stored = 0;
  char *object;
  if (!self) PyErr_Clear();
  else if (Py_TYPE((PyObject *)self) == variable_type && self->rule.written && enter(self, owner, &object))
    is_stored = store(self, object, given[1]), fortlane_unlock();
  Py_DecRef((PyObject *)self);
  return is_stored ? Py_NewRef(Py_None) : PyObject_CallMethod(owner, "_assign", "OO", given[0], given[1]);
}

/* Variable(name, views, place, rule) */
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  PyObject *name, *views, *place, *packed;
  if (!PyArg_ParseTuple(arguments, "UO!SS", &name, &PyDict_Type, &views, &place, &packed)) return NULL;
  Variable *self = (Variable *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->name = Py_NewRef(name), self->views = Py_NewRef(views);
  memcpy(&self->place, PyBytes_AsString(place), sizeof self->place);
  memcpy(&self->rule, PyBytes_AsString(packed), sizeof self->rule);
  return (PyObject *)self;
}

static void destroy(Variable *self) {
  Py_DecRef(self->name);
  Py_DecRef(self->views);
  PyObject_Free(self);
  Py_DecRef((PyObject *)variable_type);
}

static PyType_Slot behaviour[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_descr_get, get}, {0}};
static PyType_Spec specification = {"fortlane.Variable", sizeof(Variable), 0, Py_TPFLAGS_DEFAULT, behaviour};
static PyMethodDef assignment = {"__setattr__", (PyCFunction)set, METH_FASTCALL};

int fortlane_add_variable(PyObject *module) {
  variable_type = (PyTypeObject *)PyType_FromSpec(&specification);
  PyObject *method = variable_type ? PyDescr_NewMethod(&PyBaseObject_Type, &assignment) : NULL;
  int status = method ? PyModule_AddObjectRef(module, "set_variable", method) : -1;
  Py_DecRef(method);
  return status < 0 ? status : PyModule_AddObjectRef(module, "Variable", (PyObject *)variable_type);
}
