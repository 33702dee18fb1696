// c10d's old form of a call, in which a rank gives several tensors of one shape where others give
// one. Each first takes the value that the rank contributes, and the call then runs on them all.
#pragma once

#include "error.hpp"
#include "types.hpp"

namespace collshim_torch {

inline void check_alike(const Tensors &tensors) {
    if (tensors.empty()) {
        fail("this operation takes a tensor, and the list is empty");
    }
    for (const at::Tensor &tensor : tensors) {
        if (tensor.sizes() != tensors[0].sizes() || tensor.dtype() != tensors[0].dtype() ||
            tensor.layout() != tensors[0].layout()) {
            fail("the tensors of one rank must have one shape and type");
        }
    }
}

inline void fill_all(const Tensors &tensors, const at::Tensor &value) {
    at::AutoDispatchBelowADInplaceOrView not_part_of_any_graph;
    for (const at::Tensor &tensor : tensors) {
        tensor.copy_(value);
    }
}

inline at::Tensor combine(const at::Tensor &a, const at::Tensor &b, collshim_redop redop) {
    switch (redop) {
    case COLLSHIM_PRODUCT:
        return a * b;
    case COLLSHIM_MIN:
        return at::minimum(a, b);
    case COLLSHIM_MAX:
        return at::maximum(a, b);
    case COLLSHIM_BAND:
        return a & b;
    case COLLSHIM_BOR:
        return a | b;
    case COLLSHIM_BXOR:
        return a ^ b;
    default:
        return a + b;
    }
}

inline void reduce_locally(const Tensors &tensors, collshim_redop redop) {
    check_alike(tensors);
    at::NoGradGuard no_grad;
    at::Tensor value = tensors[0];
    for (size_t i = 1; i < tensors.size(); i++) {
        value = combine(value, tensors[i].to(value.device()), redop);
    }
    fill_all(tensors, value);
}

} // namespace collshim_torch
