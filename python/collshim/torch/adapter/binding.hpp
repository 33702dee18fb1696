// Makes Python functions of C++ ones, and passes backends and errors between the two languages.
#pragma once

#include "python.hpp"

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/custom_class.h>

#include <bit>

namespace collshim_torch {

using AnyBackend = c10::intrusive_ptr<c10d::Backend>;

// Without libtorch_python, only a TorchScript class can cross over. Backend is none, so it travels
// in a ProcessGroup; _adapter.py has the other half. These are no operators, which a mode of the
// dispatcher, such as FakeTensorMode, would intercept.
struct Carrier : torch::CustomClassHolder {
    static int64_t unpack(const c10::intrusive_ptr<c10d::ProcessGroup> &carrier) {
        return reinterpret_cast<intptr_t>(carrier->getBackend(at::kCPU).get());
    }

    static c10::intrusive_ptr<c10d::ProcessGroup> pack(int64_t address) {
        auto *backend = std::bit_cast<c10d::Backend *>(address);
        auto carrier = c10::make_intrusive<c10d::ProcessGroup>(0, 1);
        carrier->setBackend(at::kCPU, c10d::ProcessGroup::CUSTOM,
                            AnyBackend::reclaim_copy(backend));
        return carrier;
    }
};

class Binding {
public:
    using Function = python::Object (*)(python::Arguments);

    // `given` is _adapter.py's namespace. What is taken from it is kept for good.
    static void start(PyObject *given) {
        error_type_ = python::checked(PyObject_GetAttrString(given, "error_type"));
        address_of_ = python::checked(PyObject_GetAttrString(given, "address_of"));
        backend_at_ = python::checked(PyObject_GetAttrString(given, "backend_at"));
        static auto once = torch::class_<Carrier>("collshim", "Carrier")
                               .def_static("unpack", Carrier::unpack)
                               .def_static("pack", Carrier::pack);
        define<due_exception_or>(given, "due_exception_or");
    }

    template <Function function> static void define(PyObject *module, const char *name) {
        auto call = [](PyObject *, PyObject *const *arguments, ssize_t count) {
            return translating([&] { return function({arguments, static_cast<size_t>(count)}); });
        };
        static PyMethodDef method{name, call, fast_call, nullptr};
        python::Object made = python::own(PyCFunction_NewEx(&method, nullptr, nullptr));
        python::checked(PyObject_SetAttrString(module, name, made.get()), -1);
    }

    // A Python function that calls `target`, which must outlast its use.
    template <typename Target> static python::Object borrow(Target &target) {
        auto call = [](PyObject *self, PyObject *const *arguments, ssize_t count) {
            return translating([&] {
                return (*python::to_pointer<Target>(self))({arguments, static_cast<size_t>(count)});
            });
        };
        static PyMethodDef method{"callback", call, fast_call, nullptr};
        python::Object address = python::own(PyLong_FromVoidPtr(&target));
        return python::own(PyCFunction_NewEx(&method, address.get(), nullptr));
    }

    static AnyBackend to_backend(PyObject *object) {
        python::Object address = python::own(PyObject_CallFunction(address_of_, "O", object));
        return AnyBackend::reclaim_copy(python::to_pointer<c10d::Backend>(address.get()));
    }

    static python::Object from_backend(c10d::Backend &backend) {
        return python::own(PyObject_CallFunction(backend_at_, "N", PyLong_FromVoidPtr(&backend)));
    }

    // Null, with Python's exception set, if `body` throws.
    template <typename Body> static PyObject *translating(Body body) {
        try {
            return body().release();
        } catch (const python::Raised &) {
            return nullptr;
        } catch (const c10::DistBackendError &error) {
            PyErr_SetString(error_type_, error.what_without_backtrace());
        } catch (const std::bad_alloc &) {
            PyErr_NoMemory();
        } catch (const std::exception &error) {
            PyErr_SetString(PyExc_RuntimeError, error.what());
        }
        return nullptr;
    }

private:
    // (make, returns_it) -> a function that runs the signal handlers that are due and then `make`.
    // It raises what a handler raises, or else returns it. Python code could not catch that.
    static python::Object due_exception_or(python::Arguments given) {
        static bool returns_it = python::to_int(given[1]) != 0;
        auto call = +[](PyObject *make, PyObject *arguments, PyObject *keywords) -> PyObject * {
            if (Py_MakePendingCalls() == 0) {
                return PyObject_Call(make, arguments, keywords);
            }
            return returns_it ? python::take_exception().release() : nullptr;
        };
        static PyMethodDef method{"__new__", std::bit_cast<decltype(method.function)>(call),
                                  with_keywords, nullptr};
        return python::own(PyCFunction_NewEx(&method, given[0], nullptr));
    }

    static constexpr int fast_call = 0x80;    // METH_FASTCALL
    static constexpr int with_keywords = 0x3; // METH_VARARGS | METH_KEYWORDS
    static inline PyObject *error_type_, *address_of_, *backend_at_;
};

} // namespace collshim_torch
