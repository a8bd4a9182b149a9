/* `Entry` stands in front of a Python driver, and takes a call itself when every argument is already right.
   It converts nothing and reports nothing: in any doubt, the driver gets the call. */
#include "host.h"

#include <math.h>
#include <string.h>
#include <structmember.h>

#define MAX_ARGUMENTS 64
/* Vectorcall joined the limited interface in Python 3.12, unchanged. */
#define HAVE_VECTORCALL (1UL << 11)
#define ARGUMENT_COUNT(flagged) ((Py_ssize_t)((flagged) << 1 >> 1))

typedef fortlane_fast_call_rule rule;

typedef union {
  int32_t i4;
  int64_t i8;
  float f4;
  double f8;
} scalar;

typedef struct {
  PyObject_HEAD
  void *call;
  PyObject *driver;
  int64_t shim, settings;
  int count, returned, has_result;
  rule rules[MAX_ARGUMENTS];
} Entry;

/* The `_fast_call_args` of the containers whose locks a call holds. */
typedef struct {
  int count;
  PyObject *args[MAX_ARGUMENTS];
} locked;

#define FIELD(args, name) PyTuple_GetItem(args, FORTLANE_FAST_CALL_##name)

static PyObject *args_name;

static int take_scalar(const rule *r, PyObject *given, scalar *value) {
  int overflow = 0;
  long long whole = PyLong_CheckExact(given) ? PyLong_AsLongLongAndOverflow(given, &overflow) : 0;
  if (overflow) return 0;
  if (r->code == 'f') {
    if (!PyLong_CheckExact(given) && !PyFloat_Check(given)) return 0;
    double real = PyLong_CheckExact(given) ? whole : PyFloat_AsDouble(given);
    if (r->bytes == 8) value->f8 = real;
    else value->f4 = real;
    return r->bytes == 8 || !isinf(value->f4);
  }
  if (r->code == 'b' ? !PyBool_Check(given) : !PyLong_CheckExact(given)) return 0;
  if (r->code == 'b') whole = given == Py_True;
  if (r->bytes == 8) value->i8 = whole;
  else value->i4 = whole;
  return r->bytes == 8 || value->i4 == whole;
}

static PyObject *give_scalar(const rule *r, const scalar *value) {
  if (r->code == 'f') return PyFloat_FromDouble(r->bytes == 8 ? value->f8 : value->f4);
  int64_t whole = r->bytes == 8 ? value->i8 : value->i4;
  return r->code == 'b' ? PyBool_FromLong(whole != 0) : PyLong_FromLongLong(whole);
}

/* Tells whether an array's memory is not NumPy's own, so that it may be a module array. */
static int is_borrowed(PyArrayObject *array) {
  PyObject *base = PyArray_BASE(array);
  return base && (Py_TYPE(base) != fortlane_ndarray || is_borrowed((PyArrayObject *)base));
}

/* Returns the bytes that the array spans, or -1. */
static int64_t take_array(const rule *r, PyObject *given, fortlane_slot *slot) {
  PyArrayObject *array = (PyArrayObject *)given;
  int needed = NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_ALIGNED | (r->written ? NPY_ARRAY_WRITEABLE : 0);
  if (Py_TYPE(given) != fortlane_ndarray || (PyObject *)PyArray_DESCR(array) != r->type) return -1;
  if (PyArray_NDIM(array) != r->rank || (PyArray_FLAGS(array) & needed) != needed) return -1;
  if (r->may_alias && is_borrowed(array)) return -1;
  int64_t bytes = r->bytes;
  slot->address = PyArray_DATA(array);
  slot->rank = r->rank;
  for (int i = 0; i < r->rank; i++) bytes *= slot->extent[i] = PyArray_DIMS(array)[i];
  return bytes;
}

/* Takes the lock of runtime/particles/locks.py, and tells whether no other thread uses the container. */
static int lock_container(PyObject *args, locked *held) {
  PyObject *taken = PyObject_CallFunctionObjArgs(FIELD(args, ACQUIRE), Py_False, NULL);
  Py_DecRef(taken);
  if (taken != Py_True) return PyErr_Clear(), 0;
  Py_IncRef(held->args[held->count++] = args);
  return PyDict_Size(FIELD(args, SHARES)) == 0;
}

static void unlock_containers(locked *held) {
  for (int i = 0; i < held->count; i++) {
    Py_DecRef(PyObject_CallNoArgs(FIELD(held->args[i], RELEASE)));
    Py_DecRef(held->args[i]);
  }
}

/* Returns the bytes that an object spans, or -1. Its `_fast_call_args` is None if the driver must look at it. */
static int64_t take_object(const rule *r, PyObject *given, fortlane_slot *slot, locked *held) {
  int64_t bytes = -1;
  PyObject *args = PyObject_GetAttr(given, args_name);
  if (!args) PyErr_Clear();
  else if (PyTuple_Check(args) && PyTuple_Size(args) > FORTLANE_FAST_CALL_SHARES && FIELD(args, TYPE) == r->type) {
    slot->address = PyLong_AsVoidPtr(FIELD(args, ADDRESS));
    slot->extent[0] = PyLong_AsLongLong(FIELD(args, STRUCTURES));
    slot->extent[1] = PyLong_AsLongLong(FIELD(args, PARTICLES));
    if (FIELD(args, ACQUIRE) == Py_None || lock_container(args, held)) bytes = PyLong_AsLongLong(FIELD(args, BYTES));
  }
  Py_DecRef(args);
  return bytes;
}

/* Fills `by_dummy` with an argument for each dummy, or with NULL. */
static int bind_arguments(const Entry *self, PyObject *const *given, Py_ssize_t count, PyObject *names, PyObject **by_dummy) {
  Py_ssize_t next = 0, keywords = names ? PyTuple_Size(names) : 0, found = 0;
  for (int i = 0; i < self->count; i++) {
    const rule *r = &self->rules[i];
    by_dummy[i] = r->passed && next < count ? given[next++] : NULL;
    for (Py_ssize_t n = 0; n < keywords && r->passed && !by_dummy[i]; n++)
      if (PyTuple_GetItem(names, n) == r->name) by_dummy[i] = given[count + n], found++;
  }
  return next == count && found == keywords;
}

static int take_all(const Entry *self, PyObject *const *given, fortlane_slot *slots, scalar *values, locked *held) {
  struct {
    char *start, *end;
    int64_t written;
  } spans[MAX_ARGUMENTS], *next = spans;
  for (int i = 0; i < self->count; i++) {
    const rule *r = &self->rules[i];
    if (r->passed && (!given[i] || given[i] == Py_None)) {
      if (!r->optional || r->returned) return 0;
      memset(&slots[i], 0, sizeof *slots);
      continue;
    }
    if (!r->rank && r->code != 'o') {
      values[i].i8 = 0;
      slots[i].address = &values[i];
      if (r->passed && !take_scalar(r, given[i], &values[i])) return 0;
      continue;
    }
    int64_t bytes = r->rank ? take_array(r, given[i], &slots[i]) : take_object(r, given[i], &slots[i], held);
    if (bytes < 0) return 0;
    if (bytes == 0) continue;
    next->start = slots[i].address, next->end = next->start + bytes, next->written = r->written;
    for (typeof(next) other = spans; other < next; other++)
      if ((other->written | next->written) && other->start < next->end && next->start < other->end) return 0;
    next++;
  }
  return 1;
}

static PyObject *give_all(const Entry *self, const scalar *values) {
  if (!self->returned) return Py_NewRef(Py_None);
  PyObject *all = self->returned > 1 ? PyTuple_New(self->returned) : NULL;
  if (self->returned > 1 && !all) return NULL;
  /* A function's result has the last slot, and is returned first. */
  for (int n = 0, at = 0; n < self->count; n++) {
    int i = (n + self->count - self->has_result) % self->count;
    if (!self->rules[i].returned) continue;
    PyObject *value = give_scalar(&self->rules[i], &values[i]);
    if (!all || !value) return Py_DecRef(all), value;
    PyTuple_SetItem(all, at++, value);
  }
  return PyObject_CallMethod(self->driver, "_pack", "(N)", all);
}

static PyObject *delegate(Entry *self, PyObject *const *given, Py_ssize_t count, PyObject *names) {
  PyObject *positional = PyTuple_New(count), *keywords = PyDict_New(), *result = NULL;
  int ready = positional && keywords;
  for (Py_ssize_t i = 0; ready && i < count; i++) PyTuple_SetItem(positional, i, Py_NewRef(given[i]));
  for (Py_ssize_t i = 0; ready && names && i < PyTuple_Size(names); i++)
    ready = PyDict_SetItem(keywords, PyTuple_GetItem(names, i), given[count + i]) == 0;
  if (ready) result = PyObject_Call(self->driver, positional, keywords);
  Py_DecRef(positional);
  Py_DecRef(keywords);
  return result;
}

static PyObject *call(Entry *self, PyObject *const *given, size_t flagged, PyObject *names) {
  Py_ssize_t count = ARGUMENT_COUNT(flagged);
  fortlane_slot slots[self->count + 1];
  scalar values[MAX_ARGUMENTS];
  PyObject *by_dummy[MAX_ARGUMENTS];
  locked held;
  held.count = 0;
  int64_t status = FORTLANE_STATUS_BUSY;
  int is_watched = fortlane_flags.watchers | fortlane_flags.any_resident;
  if (!is_watched && bind_arguments(self, given, count, names, by_dummy) && take_all(self, by_dummy, slots, values, &held)) {
    PyThreadState *state = PyEval_SaveThread();
    /* The call that holds the library may have a callback that waits for one of these containers. */
    if (held.count) status = fortlane_call_if_free(self->shim, (int64_t)slots, self->settings, 0);
    else status = fortlane_call_unless_busy(self->shim, (int64_t)slots, self->settings);
    PyEval_RestoreThread(state);
  }
  unlock_containers(&held);
  if (status == FORTLANE_STATUS_OK) return give_all(self, values);
  /* A wrong shape is found before the kernel starts, so the driver can try again and name the argument. */
  if (status == FORTLANE_STATUS_SHAPE || status == FORTLANE_STATUS_BUSY) return delegate(self, given, count, names);
  return PyObject_CallMethod(self->driver, "_raise", NULL);
}

/* Entry(driver, shim, settings, rules, has_result) */
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  PyObject *driver, *rules;
  long long shim, settings;
  int has_result;
  /* Not "y#": built with the headers of Python 3.13, it fails in earlier ones. */
  if (!PyArg_ParseTuple(arguments, "OLLSp", &driver, &shim, &settings, &rules, &has_result)) return NULL;
  Py_ssize_t bytes = PyBytes_Size(rules);
  if (bytes > MAX_ARGUMENTS * (Py_ssize_t)sizeof(rule)) return Py_NewRef(driver);
  Entry *self = (Entry *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->call = call, self->driver = Py_NewRef(driver), self->shim = shim, self->settings = settings;
  self->count = bytes / sizeof(rule), self->has_result = has_result;
  memcpy(self->rules, PyBytes_AsString(rules), bytes);
  for (int i = 0; i < self->count; i++) self->returned += self->rules[i].returned;
  return (PyObject *)self;
}

static void destroy(Entry *self) {
  PyObject *type = (PyObject *)Py_TYPE((PyObject *)self);
  Py_DecRef(self->driver);
  PyObject_Free(self);
  Py_DecRef(type);
}

static PyObject *call_with_tuple(Entry *self, PyObject *arguments, PyObject *keywords) {
  return PyObject_Call(self->driver, arguments, keywords);
}

static PyObject *get_attribute(Entry *self, PyObject *name) { return PyObject_GetAttr(self->driver, name); }

static PyObject *represent(Entry *self) { return PyObject_Repr(self->driver); }

/* help() goes round get_attribute. */
static PyObject *document(Entry *self, void *unused) { return PyObject_GetAttrString(self->driver, "__doc__"); }

static PyObject *list_attributes(Entry *self, PyObject *unused) { return PyObject_Dir(self->driver); }

static PyMethodDef methods[] = {{"__dir__", (PyCFunction)list_attributes, METH_NOARGS}, {NULL}};
static PyGetSetDef properties[] = {{"__doc__", (getter)document}, {NULL}};
static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Entry, call), READONLY}, {NULL}};
static PyType_Slot behaviour[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_call, call_with_tuple},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_tp_getattro, get_attribute},
    {Py_tp_repr, represent},
    {0},
};
static PyType_Spec specification = {"fortlane.Entry", sizeof(Entry), 0, Py_TPFLAGS_DEFAULT | HAVE_VECTORCALL, behaviour};

int fortlane_add_entry(PyObject *module) {
  args_name = PyUnicode_InternFromString("_fast_call_args");
  PyObject *type = args_name ? PyType_FromSpec(&specification) : NULL;
  int status = type ? PyModule_AddObjectRef(module, "Entry", type) : -1;
  Py_DecRef(type);
  return status;
}
