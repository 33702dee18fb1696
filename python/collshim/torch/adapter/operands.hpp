// Describes one call's tensors in the library's terms.
#pragma once

#include "staging.hpp"
#include "types.hpp"

#include <functional>

namespace collshim_torch {

// Holds a call's tensors until it completes. The library reads and writes strided CPU tensors where
// they are. One on a device with streams goes through Staging. Any other, such as a lazily
// conjugated view, is copied at once, and deliver() copies it back.
class Operands {
public:
    using List = c10::SmallVector<collshim_tensor, 4>;

    collshim_tensor input(const at::Tensor &tensor, int64_t parts = 1) {
        inputs_.push_back(tensor);
        return add(tensor, {.read = true, .parts = parts});
    }

    // The result of the call, which may read it, write it or both.
    collshim_tensor output(const at::Tensor &tensor, Access access = {.written = true}) {
        outputs_.push_back(tensor);
        return add(tensor, access);
    }

    List inputs(at::TensorList tensors, int64_t parts = 1) {
        List list;
        for (const at::Tensor &tensor : tensors) {
            list.push_back(input(tensor, parts));
        }
        return list;
    }

    List outputs(at::TensorList tensors, Access access = {.written = true}) {
        List list;
        for (const at::Tensor &tensor : tensors) {
            list.push_back(output(tensor, access));
        }
        if (tensors.size() > 1 && !std::ranges::all_of(tensors, addressable)) {
            check_unseen(tensors, /*written=*/true); // for the warning of overlap
        }
        return list;
    }

    // One output as `parts` equal runs of elements.
    List output_parts(const at::Tensor &tensor, int64_t parts) {
        admit(tensor);
        if (tensor.numel() % parts != 0) {
            fail("an output of ", tensor.numel(), " elements does not split over ", parts,
                 " ranks");
        }
        outputs_.push_back(tensor);
        check_unseen(tensor, /*written=*/true);
        at::Tensor dense = addressable(tensor) && tensor.is_contiguous()
                               ? tensor
                               : stand_in(tensor, {.written = true});
        const auto *start = static_cast<const char *>(dense.data_ptr());
        List list;
        for (int64_t part = 0; part < parts; part++) {
            list.push_back(
                collshim_dense(start + part * dense.nbytes() / parts, dense.numel() / parts));
        }
        return list;
    }

    // Several outputs as one run of elements.
    collshim_tensor joined_outputs(const Tensors &parts, const at::Tensor &like) {
        for (const at::Tensor &part : parts) {
            admit(part);
            if (part.numel() != like.numel()) {
                fail("an output has ", part.numel(), " elements, and its input ", like.numel());
            }
            outputs_.push_back(part);
        }
        check_unseen(parts, /*written=*/true);
        int64_t count = std::ssize(parts) * like.numel();
        at::Tensor joined = std::ranges::any_of(parts, has_streams) ? pinned_empty(count, type_)
                                                                    : at::empty({count}, type_);
        for (int64_t i = 0; i < std::ssize(parts); i++) {
            link(parts[i], joined.narrow(0, i * like.numel(), like.numel()), {.written = true});
        }
        return describe(joined);
    }

    // Adds a step to deliver().
    void then(std::function<void()> step) {
        steps_.push_back(std::move(step));
    }

    collshim_dtype moved_dtype() const {
        return moved_dtype_of(type_);
    }

    collshim_dtype reduced_dtype() const {
        if (auto dtype = dtype_of(type_)) {
            return *dtype;
        }
        fail("tensors of type ", type_, " can be moved, but not reduced");
    }

    // Null unless some element lies on a device with streams.
    Staging *staging() const {
        return staging_.get();
    }

    // Finishes the outputs of a call that succeeded.
    void deliver() const {
        if (has_steps()) {
            at::AutoDispatchBelowADInplaceOrView not_part_of_any_graph;
            for (const auto &step : steps_) {
                step();
            }
        }
    }

    bool has_steps() const {
        return !steps_.empty();
    }

    Tensors read() const {
        return inputs_.empty() ? written() : Tensors(inputs_.begin(), inputs_.end());
    }

    Tensors written() const {
        return {outputs_.begin(), outputs_.end()};
    }

private:
    collshim_tensor add(const at::Tensor &tensor, Access access) {
        admit(tensor);
        if (addressable(tensor)) {
            return describe(tensor);
        }
        check_unseen(tensor, access.written);
        return describe(stand_in(tensor, access));
    }

    void admit(const at::Tensor &tensor) {
        if (tensor.layout() != at::kStrided || tensor.is_nested()) {
            fail("this operation takes dense tensors; only all_reduce takes a sparse COO one");
        }
        if (std::exchange(has_type_, true) && tensor.scalar_type() != type_) {
            fail("the tensors of one call must have one type, not ", type_, " and ",
                 tensor.scalar_type());
        }
        type_ = tensor.scalar_type();
        if (tensor.has_storage()) {
            storages_.push_back(tensor.storage());
        }
    }

    static bool addressable(const at::Tensor &tensor) {
        return tensor.is_cpu() && !tensor.is_conj() && !tensor.is_neg();
    }

    // The call will only see their stand-ins.
    void check_unseen(at::TensorList tensors, bool written) const {
        List list;
        for (const at::Tensor &tensor : tensors) {
            if (tensor.is_cpu() || has_streams(tensor)) {
                list.push_back(describe(tensor));
            }
        }
        check(collshim_check_tensors(list.data(), list.size(), moved_dtype(), written));
    }

    at::Tensor stand_in(const at::Tensor &tensor, Access access) {
        at::AutoDispatchBelowADInplaceOrView not_part_of_any_graph;
        // A copy starts with the old values, which a short message leaves.
        at::Tensor host = has_streams(tensor)
                              ? pinned_empty(tensor.numel(), type_)
                              : tensor.to(at::kCPU, type_, /*non_blocking=*/false, /*copy=*/true,
                                          at::MemoryFormat::Contiguous);
        if (!has_streams(tensor)) {
            storages_.push_back(host.storage());
        }
        link(tensor, host, access);
        return host;
    }

    void link(const at::Tensor &tensor, const at::Tensor &host, Access access) {
        if (tensor.numel() == 0) {
            return;
        }
        // While the call is pending, the program may give its tensor another shape or storage.
        at::Tensor fixed = tensor.is_cpu() || has_streams(tensor) ? tensor.variable_data() : tensor;
        if (has_streams(tensor)) {
            staging_ = staging_ ? std::move(staging_) : std::make_unique<Staging>();
            staging_->add(fixed, host, access);
        } else if (access.written) {
            then([fixed, host] { fixed.copy_(host.view(fixed.sizes())); });
        }
    }

    static collshim_tensor describe(const at::Tensor &tensor) {
        // A storage that was resized to nothing may keep an address.
        size_t bytes = tensor.unsafeGetTensorImpl()->unsafe_storage().nbytes();
        size_t offset = tensor.storage_offset() * tensor.itemsize();
        void *data = bytes > 0 ? tensor.data_ptr() : nullptr;
        collshim_tensor described =
            tensor.is_contiguous()
                ? collshim_dense(data, tensor.numel())
                : collshim_strided(data, static_cast<int>(tensor.dim()), tensor.sizes().data(),
                                   tensor.strides().data());
        described.storage_offset = offset;
        described.storage_bytes = bytes;
        return described;
    }

    at::ScalarType type_ = at::kByte;
    bool has_type_ = false;
    c10::SmallVector<at::Tensor, 2> inputs_;
    c10::SmallVector<at::Tensor, 2> outputs_;
    c10::SmallVector<c10::Storage, 2> storages_; // a tensor lets go of its own when .data is set
    std::vector<std::function<void()>> steps_;
    std::unique_ptr<Staging> staging_;
};

} // namespace collshim_torch
