// Calls the operators' kernels straight from Python. The way through torch.ops takes longer than a
// small collective does.
#pragma once

#include "binding.hpp"
#include "operators.hpp"

#include <ATen/PythonTorchFunctionTLS.h>

namespace collshim_torch {

// Each call returns false, having done nothing, unless its arguments are ordinary and nothing such
// as a tracer watches the dispatcher. The caller then uses the operator. The last argument is the
// address of a backend that the caller keeps alive.
class Direct {
public:
    static void define(PyObject *module) {
        tensor_type_ = python::checked(PyObject_GetAttrString(module, "tensor_type"));
        cdata_ = python::checked(PyUnicode_InternFromString("_cdata"));
        Binding::define<call_all_reduce>(module, "all_reduce");
        Binding::define<call_all_gather>(module, "all_gather");
        Binding::define<call_reduce_scatter>(module, "reduce_scatter");
    }

private:
    // (tensor, op, backend)
    static python::Object call_all_reduce(python::Arguments given) {
        const char *op = python::to_text(given[1]);
        auto kernel = [op](auto &...first) { all_reduce(first..., op); };
        return call(given[2], kernel, unpack(given[0]));
    }

    // (output, input, backend)
    static python::Object call_all_gather(python::Arguments given) {
        return call(given[2], all_gather, unpack(given[0]), unpack(given[1]));
    }

    // (output, input, op, backend)
    static python::Object call_reduce_scatter(python::Arguments given) {
        const char *op = python::to_text(given[2]);
        auto kernel = [op](auto &...first) { reduce_scatter(first..., op); };
        return call(given[3], kernel, unpack(given[0]), unpack(given[1]));
    }

    template <typename Kernel, typename... Each>
    static python::Object call(PyObject *address, Kernel kernel, const Each &...tensors) {
        auto *backend = dynamic_cast<Backend *>(python::to_pointer<c10d::Backend>(address));
        bool ordinary = backend != nullptr && !is_watched() && (tensors.defined() && ...);
        if (ordinary) {
            python::WithoutGil others_may_run;
            kernel(*backend, tensors...);
        }
        return python::own(PyBool_FromLong(ordinary));
    }

    static bool is_watched() {
        c10::DispatchKeySet included = c10::impl::tls_local_dispatch_key_set().included_;
        return (included | c10::default_included_set) != c10::default_included_set ||
               at::impl::torch_function_mode_enabled();
    }

    // Undefined for anything but a dense CPU tensor.
    static at::Tensor unpack(PyObject *object) {
        if (python::own(PyObject_Type(object)).get() != tensor_type_) {
            return {};
        }
        python::Object address = python::own(PyObject_GetAttr(object, cdata_));
        auto *impl = python::to_pointer<c10::TensorImpl>(address.get());
        constexpr c10::DispatchKeySet ordinary(
            {c10::DispatchKey::CPU, c10::DispatchKey::AutogradCPU,
             c10::DispatchKey::ADInplaceOrView, c10::DispatchKey::AutocastCPU});
        if ((impl->key_set() | ordinary) != ordinary) {
            return {};
        }
        return at::Tensor(
            c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(impl));
    }

    static inline PyObject *tensor_type_, *cdata_;
};

} // namespace collshim_torch
