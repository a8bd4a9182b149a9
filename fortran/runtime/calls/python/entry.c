/* `Entry` stands in front of a Python driver, and takes a call itself when every argument is already right.
   It converts nothing and reports nothing: in any doubt, the driver gets the call. */
#include "points.h"

#include <structmember.h>

#define MAX_ARGUMENTS 64
/* Vectorcall joined the limited interface in Python 3.12, unchanged. */
#define HAVE_VECTORCALL (1UL << 11)
#define ARGUMENT_COUNT(flagged) ((Py_ssize_t)((flagged) << 1 >> 1))

/* These are in every Python, though not in the limited interface. */
PyThreadState *PyInterpreterState_ThreadHead(PyInterpreterState *), *PyThreadState_Next(PyThreadState *);

typedef struct {
  PyObject_HEAD
  void *call;
  PyObject *driver, *receiver, *packed;
  PyObject *make; /* what makes the result, if that is an object */
  PyInterpreterState *interpreter; /* NULL if the routine may need Python, so that a call must let go of the GIL */
  int64_t shim, settings;
  int count, returned, has_result;
  int passed; /* how many dummies take an argument, if those come first; else -1 */
  const rule *rules; /* in `packed` */
  uint64_t spread;   /* of a map's loop, a bit for each dummy that has an element for each point */
  int needs_arrays;  /* whether such a loop leaves a call with scalars alone to the driver */
} Entry;

/* The `_fast_call_args` of the containers whose locks a call holds. */
typedef struct {
  int count;
  PyObject *args[MAX_ARGUMENTS];
} locked;

/* The results of a map, each with a reference. */
typedef struct {
  int count;
  PyObject *arrays[MAX_ARGUMENTS];
} results;

static PyObject *variable_name;

/* Returns what owns an array's memory, unless NumPy does. Only then may it be a module array. */
static PyObject *lender(PyArrayObject *array) {
  PyObject *base = PyArray_BASE(array);
  return base && PyArray_Check(base) ? lender((PyArrayObject *)base) : base;
}

/* Tells whether an array may be one of the rule's `aliases`. It finds the variable as `base_of` in memory.py does. */
static int may_be_alias(const rule *r, PyArrayObject *array) {
  PyObject *base = r->aliases ? lender(array) : NULL;
  if (base && PyTuple_CheckExact(base)) base = lender((PyArrayObject *)PyTuple_GetItem(base, 0));
  if (!base) return 0;
  PyObject *variable = PyObject_GetAttr(base, variable_name);
  int found = variable ? PySet_Contains(r->aliases, variable) : 0;
  return PyErr_Clear(), Py_DecRef(variable), found != 0;
}

/* Returns the bytes that the array spans, or -1. */
static int64_t take_array(const rule *r, PyObject *given, fortlane_slot *slot) {
  PyArrayObject *array = (PyArrayObject *)given;
  int needed = NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_ALIGNED | (r->written ? NPY_ARRAY_WRITEABLE : 0);
  if (!is_array_for(r, given) || (PyArray_FLAGS(array) & needed) != needed) return -1;
  if (may_be_alias(r, array) || !has_plain_values(r, array)) return -1;
  int64_t bytes = r->bytes;
  int rank = PyArray_NDIM(array);
  slot->address = PyArray_DATA(array);
  if (rank != r->rank) { /* a flat array stands for an assumed-size one, and any array for `x(*)` */
    if (!r->assumed_size || !rank || (rank > 1 && r->rank > 1)) return -1;
    for (int i = 0; i < r->rank; i++) slot->extent[i] = i ? 1 : PyArray_SIZE(array);
    return slot->rank = 1, bytes * slot->extent[0];
  }
  slot->rank = rank;
  for (int i = 0; i < r->rank; i++) bytes *= slot->extent[i] = PyArray_DIMS(array)[i];
  return bytes;
}

/* It is only read. Its copy lies in a part of the slot that a scalar does not use. */
static int take_short_string(const rule *r, PyObject *given, fortlane_slot *slot) {
  int64_t size = take_string(given, slot->address = slot->stride, sizeof slot->stride);
  slot->length = r->bytes < 0 ? size : r->bytes;
  return 0 <= size && size <= slot->length && slot->length <= (int64_t)sizeof slot->stride;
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

static int has_type(const rule *r, PyObject *args) {
  PyObject *ancestors = FIELD(args, ANCESTORS);
  for (Py_ssize_t i = 0; r->polymorphic && i < PyTuple_Size(ancestors); i++)
    if (PyTuple_GetItem(ancestors, i) == r->type) return 1;
  return FIELD(args, TYPE) == r->type;
}

/* Returns the bytes that an object spans, or -1. */
static int64_t take_object(const rule *r, PyObject *given, fortlane_slot *slot, locked *held) {
  int64_t bytes = -1;
  PyObject *args = fast_call_args(given);
  if (args && has_type(r, args)) {
    slot->rank = 0;
    if (r->polymorphic) slot->tag = PyLong_AsLongLong(FIELD(args, TAG));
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
    by_dummy[i] = r->receiver ? self->receiver : r->passed && next < count ? given[next++] : NULL;
    for (Py_ssize_t n = 0; n < keywords && (r->passed || self->spread >> i & 1) && !by_dummy[i]; n++)
      if (PyTuple_GetItem(names, n) == r->name) by_dummy[i] = given[count + n], found++;
  }
  return next == count && found == keywords;
}

/* Takes an operand of a map, or takes or makes a result. Returns the bytes that it spans, or -1. */
static int64_t take_spread(const Entry *self, const rule *r, PyObject *given, fortlane_slot *slot, scalar *value,
                           points *all, results *made) {
  if (r->returned && (!given || given == Py_None)) {
    if ((self->needs_arrays && !all->first) || !(given = new_points(r, all))) return -1;
    made->arrays[made->count++] = given;
  } else if (PyArray_CheckExact(given) && PyArray_NDIM((PyArrayObject *)given)) {
    if (r->aliases && lender((PyArrayObject *)given)) return -1;
    if (r->returned) made->arrays[made->count++] = Py_NewRef(given);
  } else {
    *value = (scalar){.f8 = {0, 0}};
    slot->address = value, slot->rank = slot->extent[0] = 1;
    return !r->returned && take_scalar(r, given, value) ? 0 : -1;
  }
  return take_points(r, (PyArrayObject *)given, slot, all);
}

/* Returns the bytes that the arguments span, or -1. */
static int64_t take_all(const Entry *self, PyObject *const *given, fortlane_slot *slots, scalar *values, locked *held,
                        results *made) {
  points all = {NULL, ANY_ORDER};
  struct {
    char *start, *end;
    int64_t written;
  } spans[MAX_ARGUMENTS], *next = spans;
  int64_t total = 0;
  for (int i = 0; i < self->count; i++) {
    const rule *r = &self->rules[i];
    if (r->passed ? !given[i] || given[i] == Py_None : r->optional) {
      if (!r->optional || r->returned) return -1;
      memset(&slots[i], 0, sizeof *slots);
      continue;
    }
    if (r->tag) slots[i].tag = r->tag, slots[i].rank = 0;
    if (r->code == 'S') {
      if (!take_short_string(r, given[i], &slots[i])) return -1;
      continue;
    }
    if (r->make || !r->code) continue;
    if (!r->rank && r->code != 'o') {
      values[i] = (scalar){.f8 = {0, 0}};
      slots[i].address = &values[i];
      if (r->passed && !take_scalar(r, given[i], &values[i])) return -1;
      continue;
    }
    int64_t bytes = self->spread >> i & 1 ? take_spread(self, r, given[i], &slots[i], &values[i], &all, made)
                    : r->rank             ? take_array(r, given[i], &slots[i])
                                          : take_object(r, given[i], &slots[i], held);
    if (bytes < 0) return -1;
    if (bytes == 0) continue;
    next->start = slots[i].address, next->end = next->start + bytes, next->written = r->written;
    for (typeof(next) other = spans; other < next; other++)
      if ((other->written | next->written) && other->start < next->end && next->start < other->end) return -1;
    next++, total += bytes;
  }
  return total;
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

/* Gives up the references to a map's results. Those of a single point become scalars. */
static PyObject *give_results(const Entry *self, const results *made) {
  if (made->count == 1) return PyArray_Return((PyArrayObject *)made->arrays[0]);
  PyObject *all = PyTuple_New(made->count);
  for (int i = 0; i < made->count; i++) {
    PyObject *value = PyArray_Return((PyArrayObject *)made->arrays[i]);
    if (all && value) PyTuple_SetItem(all, i, value);
    else Py_DecRef(value), Py_DecRef(all), all = NULL;
  }
  return all ? PyObject_CallMethod(self->driver, "_pack", "(N)", all) : NULL;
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

/* To let go of the GIL costs more than a short call, and is of no use while Python has no other thread. */
static int may_keep_gil(const Entry *self, int64_t bytes) {
  if (!self->interpreter || bytes > SHORT_BYTES || fortlane_flags.verifying) return 0;
  return !PyThreadState_Next(PyInterpreterState_ThreadHead(self->interpreter));
}

/* Returns a new object for a function's result, and puts it into the last slot. */
static PyObject *new_result(const Entry *self, fortlane_slot *slots) {
  PyObject *object = PyObject_CallNoArgs(self->make), *address = object ? PyObject_GetAttrString(object, "_address") : NULL;
  if (!address) return Py_DecRef(object), NULL;
  slots[self->count - 1].address = PyLong_AsVoidPtr(address);
  return Py_DecRef(address), object;
}

static PyObject *call(Entry *self, PyObject *const *given, size_t flagged, PyObject *names) {
  Py_ssize_t count = ARGUMENT_COUNT(flagged);
  fortlane_slot slots[self->count + 1];
  scalar values[MAX_ARGUMENTS];
  PyObject *by_dummy[MAX_ARGUMENTS];
  locked held;
  results made;
  held.count = made.count = 0;
  int64_t status = FORTLANE_STATUS_BUSY;
  int is_watched = fortlane_flags.watchers | fortlane_flags.any_resident;
  int is_in_order = !names && count == self->passed;
  int is_bound = !is_watched && (is_in_order || bind_arguments(self, given, count, names, by_dummy));
  int64_t bytes = is_bound ? take_all(self, is_in_order ? given : by_dummy, slots, values, &held, &made) : -1;
  PyObject *object = NULL;
  if (bytes >= 0 && self->make && !(object = new_result(self, slots))) return NULL;
  if (bytes >= 0 && may_keep_gil(self, bytes)) status = fortlane_call_if_free(self->shim, (int64_t)slots, self->settings, 1);
  else if (bytes >= 0) {
    PyThreadState *state = PyEval_SaveThread();
    /* The call that holds the library may have a callback that waits for one of these containers. */
    if (held.count) status = fortlane_call_if_free(self->shim, (int64_t)slots, self->settings, 0);
    else status = fortlane_call_unless_busy(self->shim, (int64_t)slots, self->settings);
    PyEval_RestoreThread(state);
  }
  unlock_containers(&held);
  if (status == FORTLANE_STATUS_OK) return object ? object : made.count ? give_results(self, &made) : give_all(self, values);
  for (int i = 0; i < made.count; i++) Py_DecRef(made.arrays[i]);
  /* A wrong shape or length is found before the kernel starts, so the driver can try again and name the argument. */
  int has_run = status != FORTLANE_STATUS_SHAPE && status != FORTLANE_STATUS_LENGTH && status != FORTLANE_STATUS_BUSY;
  /* The object is passed on, since its final procedure would replace the failure, or run once too often. */
  if (has_run) return PyObject_CallMethod(self->driver, "_raise", "(N)", object ?: Py_NewRef(Py_None));
  if (object) Py_DecRef(PyObject_CallMethod(object, "_discard", NULL)), Py_DecRef(object);
  return PyErr_Occurred() ? NULL : delegate(self, given, count, names);
}

/* Entry(driver, shim, settings, rules, has_result, needs_python, receiver[, spread, needs_arrays]) */
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  PyObject *driver, *rules, *receiver;
  long long shim, settings;
  unsigned long long spread = 0;
  int has_result, needs_python, needs_arrays = 0;
  /* Not "y#": built with the headers of Python 3.13, it fails in earlier ones. */
  if (!PyArg_ParseTuple(arguments, "OLLSppO|Kp", &driver, &shim, &settings, &rules, &has_result, &needs_python, &receiver,
                        &spread, &needs_arrays))
    return NULL;
  Py_ssize_t bytes = PyBytes_Size(rules);
  if (bytes > MAX_ARGUMENTS * (Py_ssize_t)sizeof(rule)) return Py_NewRef(driver);
  Entry *self = (Entry *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->call = call, self->shim = shim, self->settings = settings, self->has_result = has_result;
  self->driver = Py_NewRef(driver), self->receiver = Py_NewRef(receiver), self->packed = Py_NewRef(rules);
  self->spread = spread, self->needs_arrays = needs_arrays;
  self->interpreter = needs_python ? NULL : PyInterpreterState_Get();
  self->count = bytes / sizeof(rule), self->rules = (const rule *)PyBytes_AsString(rules);
  for (int i = 0; i < self->count; i++) {
    const rule *r = &self->rules[i];
    self->returned += r->returned, self->make = r->make;
    if (r->passed) self->passed = self->passed == i && !r->receiver ? i + 1 : -1;
  }
  if (spread) self->passed = -1; /* a result may be given too */
  return (PyObject *)self;
}

static void destroy(Entry *self) {
  PyObject *type = (PyObject *)Py_TYPE((PyObject *)self);
  Py_DecRef(self->driver);
  Py_DecRef(self->receiver);
  Py_DecRef(self->packed);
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
  variable_name = PyUnicode_InternFromString("variable");
  PyObject *type = variable_name ? PyType_FromSpec(&specification) : NULL;
  int status = type ? PyModule_AddObjectRef(module, "Entry", type) : -1;
  Py_DecRef(type);
  return status;
}
