/* Calls a compiled kernel from Python in well under a microsecond.
 *
 * This file is compiled once and serves every kernel. It admits only calls that are plainly in
 * order, and hands any other to the Python checker (arguments.py), which either runs it or says
 * what is wrong. entry.py describes the words, and generates each kernel's `admit` and `enter`.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

enum { MAX_PARAMS = 64, MAX_RANK = 8, MAX_WORDS = MAX_PARAMS * (1 + 2 * MAX_RANK) };

/* caller.py fills these in. */
typedef struct {
    int64_t kind; /* control: 'n' size, 'x' other integer, '?' bool. Buffer: its dtype's kind. */
    int64_t itemsize; /* 0 for control */
    int64_t rank, alignment, is_written, is_window;
} Param;

typedef struct {
    int (*admit)(int64_t *words, int infer);
    int (*enter)(const int64_t *words);
    int64_t n_params, n_sizes;
    Param params[];
} Table;

/* The `self` of a bound caller is a tuple of these. */
enum { TABLE, DTYPES, SCALAR_TYPES, NDARRAY, CHECKED_CALL, REPORT_FAILURE, LOCK, N_FIELDS };

typedef union {
    double f64;
    float f32;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
} Scalar;

/* How numpy's arrays begin, in its stable ABI. The buffer protocol would double a call's cost. */
typedef struct {
    PyObject_HEAD
    char *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    unsigned flags;
} Array;

#define WRITEABLE 0x400u
#define WARNS_ON_WRITE 0x80000000u

typedef struct {
    uintptr_t start, end;
    int is_written;
} Held;

static int as_integer(PyObject *arg, int64_t *value) {
    int overflow;
    if (PyBool_Check(arg) || !PyIndex_Check(arg)) return 0;
    *value = PyLong_AsLongLongAndOverflow(arg, &overflow);
    return !overflow && !(*value == -1 && PyErr_Occurred());
}

static int take_control(const Param *p, PyObject *arg, int64_t *word) {
    if (p->kind != '?') return as_integer(arg, word);
    *word = arg == Py_True;
    return PyBool_Check(arg);
}

static int take_number(const Param *p, PyObject *arg, PyObject *scalar_type, Scalar *out) {
    int64_t n, bits = 8 * p->itemsize;
    if ((PyObject *)Py_TYPE(arg) == scalar_type) {
        Py_buffer view;
        if (PyObject_GetBuffer(arg, &view, PyBUF_SIMPLE) < 0) return 0;
        int fits = view.len == p->itemsize;
        if (fits) memcpy(out, view.buf, view.len);
        PyBuffer_Release(&view);
        return fits;
    }
    int is_integer = PyLong_CheckExact(arg) && as_integer(arg, &n);
    if (p->kind == 'f' && bits > 16 && (is_integer || PyFloat_Check(arg))) {
        if (bits == 64) out->f64 = is_integer ? (double)n : PyFloat_AS_DOUBLE(arg);
        else out->f32 = is_integer ? (float)n : (float)PyFloat_AS_DOUBLE(arg);
        return 1;
    }
    if (!is_integer) return 0;
    if (p->kind == 'u') {
        if (n < 0 || (bits < 64 && n >> bits)) return 0;
    } else if (p->kind != 'i' || (n < 0 ? ~n : n) >> (bits - 1)) {
        return 0;
    }
    if (bits == 8) out->i8 = (int8_t)n;
    else if (bits == 16) out->i16 = (int16_t)n;
    else if (bits == 32) out->i32 = (int32_t)n;
    else out->i64 = n;
    return 1;
}

/* Does each axis step over all that the shorter steps span? Then no two elements coincide. */
static int is_nested(int rank, const int64_t *strides, const int64_t *extents) {
    for (int k = 0; k < rank; k++) {
        int64_t span = 0, step = llabs(strides[k]);
        for (int j = 0; j < rank; j++)
            if (j != k && llabs(strides[j]) <= step) span += llabs(strides[j]) * (extents[j] - 1);
        if (extents[k] > 1 && step <= span) return 0;
    }
    return 1;
}

static int take_array(const Param *p, const Array *array, Held *held, int64_t *words) {
    int64_t *strides = words + 1, *extents = strides + p->rank, dense = 1;
    int shift = __builtin_ctzll(p->itemsize);
    if (p->rank && array->rank != p->rank) return 0;
    for (int k = 0; !p->rank && k < array->rank; k++)
        if (array->shape[k] != 1) return 0;
    if (p->is_written && (array->flags & (WRITEABLE | WARNS_ON_WRITE)) != WRITEABLE) return 0;
    if ((uintptr_t)array->data & (p->alignment - 1)) return 0;
    words[0] = (intptr_t)array->data;
    held->start = (uintptr_t)array->data;
    held->end = held->start + p->itemsize;
    held->is_written = p->is_written;
    for (int k = p->rank - 1; k >= 0; k--) {
        int64_t extent = array->shape[k], step = extent == 1 ? dense << shift : array->strides[k];
        if (extent < 1 || step & (p->itemsize - 1)) return 0;
        strides[k] = step >> shift;
        extents[k] = extent;
        if (!p->is_window && strides[k] != dense) return 0;
        *(step < 0 ? &held->start : &held->end) += step * (extent - 1);
        dense *= extent;
    }
    return !(p->is_written && p->is_window) || is_nested(p->rank, strides, extents);
}

static int are_apart(const Held *held, int count) {
    for (const Held *a = held; a < held + count; a++)
        for (const Held *b = held; b < a; b++)
            if ((a->is_written || b->is_written) && a->start < b->end && b->start < a->end)
                return 0;
    return 1;
}

static int call_method(PyObject *object, const char *name) {
    PyObject *result = PyObject_CallMethod(object, name, NULL);
    Py_XDECREF(result);
    return result != NULL;
}

static PyObject *run(PyObject *self, const Table *table, const int64_t *words) {
    PyObject *lock = PyTuple_GET_ITEM(self, LOCK);
    int status;
    if (lock != Py_None && !call_method(lock, "acquire")) return NULL;
    Py_BEGIN_ALLOW_THREADS
    status = table->enter(words);
    Py_END_ALLOW_THREADS
    if (lock != Py_None && !call_method(lock, "release")) return NULL;
    if (status) return PyObject_CallFunction(PyTuple_GET_ITEM(self, REPORT_FAILURE), "i", status);
    Py_RETURN_NONE;
}

static PyObject *call(PyObject *self, PyObject *const *args, Py_ssize_t n_args, PyObject *names) {
    const Table *table = (const Table *)PyByteArray_AS_STRING(PyTuple_GET_ITEM(self, TABLE));
    PyObject *dtypes = PyTuple_GET_ITEM(self, DTYPES);
    PyObject *scalar_types = PyTuple_GET_ITEM(self, SCALAR_TYPES);
    int64_t words[MAX_WORDS], *word = words;
    Scalar scalars[MAX_PARAMS];
    Held held[MAX_PARAMS];
    int n_held = 0, infer = n_args != table->n_params;
    int ok = !names && table->n_params <= MAX_PARAMS
             && (!infer || n_args == table->n_params - table->n_sizes);

    PyObject *const *next = args;
    for (int k = 0; ok && k < table->n_params; k++) {
        const Param *p = &table->params[k];
        if (infer && p->kind == 'n') {
            *word++ = 0;
            continue;
        }
        PyObject *arg = *next++;
        if (!p->itemsize) {
            ok = take_control(p, arg, word);
        } else if (PyObject_TypeCheck(arg, (PyTypeObject *)PyTuple_GET_ITEM(self, NDARRAY))) {
            const Array *array = (const Array *)arg;
            ok = p->rank <= MAX_RANK
                 && PyObject_RichCompareBool(array->dtype, PyTuple_GET_ITEM(dtypes, k), Py_EQ) == 1
                 && take_array(p, array, &held[n_held++], word);
        } else {
            ok = !p->rank && !p->is_written && p->alignment <= (int64_t)sizeof(Scalar)
                 && take_number(p, arg, PyTuple_GET_ITEM(scalar_types, k), &scalars[k]);
            *word = (intptr_t)&scalars[k];
        }
        if (ok) word += 1 + 2 * p->rank;
    }
    ok = ok && are_apart(held, n_held) && table->admit(words, infer);

    if (ok) return run(self, table, words);
    PyErr_Clear();
    return PyObject_Vectorcall(PyTuple_GET_ITEM(self, CHECKED_CALL), args, n_args, names);
}

static PyMethodDef call_method_def = {
    "call", (PyCFunction)(void (*)(void))call, METH_FASTCALL | METH_KEYWORDS, NULL};

static PyObject *bind(PyObject *module, PyObject *fields) {
    (void)module;
    if (PyTuple_GET_SIZE(fields) != N_FIELDS) return PyErr_Format(PyExc_TypeError, "bad fields");
    return PyCFunction_New(&call_method_def, fields);
}

static PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "lw_caller", .m_size = -1, .m_methods = methods};

__attribute__((visibility("default"))) PyObject *PyInit_lw_caller(void) {
    return PyModule_Create(&definition);
}
