// The few CPython functions that the adapter calls. They are declared here, and no object is looked
// into, so that one binary serves every Python from 3.10 on and compiles without Python's headers.
#pragma once

#include <c10/util/python_stub.h>
#include <sys/types.h>

#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

extern "C" {

struct PyMethodDef {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *const *arguments, ssize_t count);
    int flags;
    const char *doc;
};

// All of these belong to the stable ABI.
extern PyObject *PyExc_Exception, *PyExc_RuntimeError;
int Py_AddPendingCall(int (*)(void *), void *);
int Py_MakePendingCalls();
void Py_DecRef(PyObject *);
PyObject *Py_BuildValue(const char *, ...);
PyObject *PyBool_FromLong(long);
int PyBytes_AsStringAndSize(PyObject *, char **, ssize_t *);
PyObject *PyBytes_FromStringAndSize(const char *, ssize_t);
int PyCallable_Check(PyObject *);
PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *self, PyObject *module);
int PyErr_CheckSignals();
void PyErr_Clear();
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
int PyErr_GivenExceptionMatches(PyObject *, PyObject *);
PyObject *PyErr_NoMemory();
void PyErr_NormalizeException(PyObject **, PyObject **, PyObject **);
PyObject *PyErr_Occurred();
void PyErr_SetObject(PyObject *, PyObject *);
void PyErr_SetString(PyObject *, const char *);
void PyEval_RestoreThread(void *);
void *PyEval_SaveThread();
double PyFloat_AsDouble(PyObject *);
int PyGILState_Ensure();
void PyGILState_Release(int);
long PyLong_AsLong(PyObject *);
void *PyLong_AsVoidPtr(PyObject *);
PyObject *PyLong_FromVoidPtr(void *);
PyObject *PyObject_Call(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_Str(PyObject *);
PyObject *PyObject_Type(PyObject *);
const char *PyUnicode_AsUTF8AndSize(PyObject *, ssize_t *);
PyObject *PyUnicode_InternFromString(const char *);

// This one does not, but every CPython since 3.4 exports it, and nothing there does its job.
int PyGILState_Check();
}

namespace collshim_torch::python {

// Thrown while Python's own exception is set.
struct Raised {};

struct DecRef {
    void operator()(PyObject *object) const {
        Py_DecRef(object);
    }
};

using Object = std::unique_ptr<PyObject, DecRef>;
using Arguments = std::span<PyObject *const>;

// `failure` is the result by which a function may be reporting an exception.
template <typename Value> Value checked(Value result, Value failure = {}) {
    if (result == failure && PyErr_Occurred() != nullptr) {
        throw Raised{};
    }
    return result;
}

inline Object own(PyObject *new_reference) {
    return Object(checked(new_reference));
}

inline Object none() {
    return own(Py_BuildValue(""));
}

inline Object from_bytes(std::string_view bytes) {
    return own(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
}

inline std::string_view to_bytes(PyObject *object) {
    char *data = nullptr;
    ssize_t size = 0;
    checked(PyBytes_AsStringAndSize(object, &data, &size), -1);
    return {data, static_cast<size_t>(size)};
}

inline const char *to_text(PyObject *object) {
    return checked(PyUnicode_AsUTF8AndSize(object, nullptr));
}

inline int to_int(PyObject *object) {
    long value = checked(PyLong_AsLong(object), -1L);
    if (value != static_cast<int>(value)) {
        throw std::out_of_range(std::to_string(value) + " is out of range");
    }
    return static_cast<int>(value);
}

inline double to_double(PyObject *object) {
    return checked(PyFloat_AsDouble(object), -1.0);
}

template <typename Target> Target *to_pointer(PyObject *address) {
    return static_cast<Target *>(checked(PyLong_AsVoidPtr(address)));
}

// Clears the exception that is set, and returns it.
inline Object take_exception() {
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Object others[] = {Object(type), Object(traceback)};
    return Object(value);
}

// Has the main thread raise it as it would a signal handler's.
inline void raise_later(Object exception) {
    auto raise = [](void *argument) {
        Object due(static_cast<PyObject *>(argument));
        PyErr_SetObject(Object(PyObject_Type(due.get())).get(), due.get());
        return -1;
    };
    Py_AddPendingCall(raise, exception.release());
}

// Clears the exception that is set, and returns its message. KeyboardInterrupt and SystemExit are
// no errors of the call, so they come again.
inline std::string take_message() {
    Object exception = take_exception();
    if (PyErr_GivenExceptionMatches(exception.get(), PyExc_Exception) == 0) {
        raise_later(std::move(exception));
        return "this rank was interrupted";
    }
    Object message(PyObject_Str(exception.get()));
    const char *text = message ? PyUnicode_AsUTF8AndSize(message.get(), nullptr) : nullptr;
    PyErr_Clear();
    return text == nullptr ? "an exception that cannot be shown" : text;
}

class WithGil {
public:
    WithGil() = default;
    WithGil(const WithGil &) = delete;
    ~WithGil() {
        PyGILState_Release(state_);
    }

private:
    int state_ = PyGILState_Ensure();
};

class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil &) = delete;
    // At exit, Python may end a daemon thread here by unwinding it.
    ~WithoutGil() noexcept(false) {
        PyEval_RestoreThread(thread_);
    }

private:
    void *thread_ = PyEval_SaveThread();
};

} // namespace collshim_torch::python
