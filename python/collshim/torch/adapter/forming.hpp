// Hands c10d's split and merge to Python, which makes every other group too.
#pragma once

#include "binding.hpp"

#include <torch/csrc/api/include/torch/version.h>

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
#define COLLSHIM_TORCH_SPLITS 1
#endif

namespace collshim_torch {

class Forming {
public:
    // (split, merge), as _backend.py defines them. They are kept for good.
    static python::Object start(python::Arguments given) {
        split_ = python::checked(Py_BuildValue("O", given[0]));
        merge_ = python::checked(Py_BuildValue("O", given[1]));
#ifdef COLLSHIM_TORCH_SPLITS
        static auto once = torch::class_<StoreCarrier>("collshim", "StoreCarrier")
#ifdef C10D_BACKEND_HAS_RECONFIGURE
                               .def_static("unpack", unpack)
#endif
                               .def_static("pack", pack);
#endif
        return python::none();
    }

#ifdef COLLSHIM_TORCH_SPLITS
    using StorePtr = c10::intrusive_ptr<c10d::Store>;
    using Options = c10d::Backend::Options;

    static AnyBackend split(c10d::Backend &parent, const std::vector<int> &ranks, bool salvages,
                            const Options &options) {
        std::string listed = c10::Join(" ", ranks);
        return backend_from([&] {
            return PyObject_CallFunction(split_, "OssLsi", Binding::from_backend(parent).get(),
                                         options.group_name.c_str(), description_in(options),
                                         milliseconds_in(options), listed.c_str(),
                                         static_cast<int>(salvages));
        });
    }

    static AnyBackend merge(const StorePtr &store, int rank, int size, const Options &options) {
        return backend_from([&] {
            return PyObject_CallFunction(merge_, "NssLii", PyLong_FromVoidPtr(store.get()),
                                         options.group_name.c_str(), description_in(options),
                                         milliseconds_in(options), rank, size);
        });
    }

private:
    // A store crosses over as a backend does, in a ProcessGroup.
    struct StoreCarrier : torch::CustomClassHolder {};

    static c10::intrusive_ptr<c10d::ProcessGroup> pack(int64_t address) {
        auto store = StorePtr::reclaim_copy(std::bit_cast<c10d::Store *>(address));
        return c10::make_intrusive<c10d::ProcessGroup>(std::move(store), 0, 1);
    }

#ifdef C10D_BACKEND_HAS_RECONFIGURE
    static int64_t unpack(const c10::intrusive_ptr<c10d::ProcessGroup> &carrier) {
        return reinterpret_cast<intptr_t>(carrier->getStore().get());
    }
#endif

    static const char *description_in([[maybe_unused]] const auto &options) {
        if constexpr (requires { options.group_desc; }) {
            return options.group_desc.c_str();
        }
        return "";
    }

    static long long milliseconds_in(const Options &options) {
        return options.timeout.count();
    }

    // The caller is torch's C++, which knows nothing of an exception that is set in Python.
    template <typename Call> static AnyBackend backend_from(Call call) {
        python::WithGil gil;
        try {
            return Binding::to_backend(python::own(call()).get());
        } catch (const python::Raised &) {
            throw c10::DistBackendError(python::take_message());
        }
    }
#endif

private:
    static inline PyObject *split_, *merge_;
};

} // namespace collshim_torch
