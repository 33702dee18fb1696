// torch's element types and reductions in the library's terms.
#pragma once

#include "error.hpp"

#include <torch/csrc/distributed/c10d/Types.hpp>

#include <ATen/ATen.h>
#include <optional>

namespace collshim_torch {

using Tensors = std::vector<at::Tensor>;

struct Reduction {
    collshim_redop redop;
    double factor = 1;
};

inline double premultiplier(const c10d::ReduceOp &op) {
    const auto *given = dynamic_cast<const c10d::NCCLPreMulSumSupplement *>(op.supplement_.get());
    if (given == nullptr) {
        fail("PREMUL_SUM needs a factor");
    }
    return given->tensor_factor.defined() ? given->tensor_factor.item<double>()
                                          : given->double_factor;
}

inline Reduction reduction_of(const c10d::ReduceOp &op) {
    switch (op.op_) {
    case c10d::ReduceOp::SUM:
        return {COLLSHIM_SUM};
    case c10d::ReduceOp::AVG:
        return {COLLSHIM_AVG};
    case c10d::ReduceOp::PRODUCT:
        return {COLLSHIM_PRODUCT};
    case c10d::ReduceOp::MIN:
        return {COLLSHIM_MIN};
    case c10d::ReduceOp::MAX:
        return {COLLSHIM_MAX};
    case c10d::ReduceOp::BAND:
        return {COLLSHIM_BAND};
    case c10d::ReduceOp::BOR:
        return {COLLSHIM_BOR};
    case c10d::ReduceOp::BXOR:
        return {COLLSHIM_BXOR};
    case c10d::ReduceOp::PREMUL_SUM:
        return {COLLSHIM_PREMUL_SUM, premultiplier(op)};
    default:
        fail("unknown reduction ", static_cast<int>(op.op_));
    }
}

inline Reduction reduction_of(Reduction already) {
    return already;
}

inline std::optional<collshim_dtype> dtype_of(at::ScalarType type) {
    static constexpr std::pair<at::ScalarType, collshim_dtype> dtypes[] = {
        {at::kFloat, COLLSHIM_FLOAT32},
        {at::kBFloat16, COLLSHIM_BFLOAT16},
        {at::kHalf, COLLSHIM_FLOAT16},
        {at::kDouble, COLLSHIM_FLOAT64},
        {at::kLong, COLLSHIM_INT64},
        {at::kInt, COLLSHIM_INT32},
        {at::kShort, COLLSHIM_INT16},
        {at::kChar, COLLSHIM_INT8},
        {at::kUInt64, COLLSHIM_UINT64},
        {at::kUInt32, COLLSHIM_UINT32},
        {at::kUInt16, COLLSHIM_UINT16},
        {at::kByte, COLLSHIM_UINT8},
        {at::kBool, COLLSHIM_BOOL},
        {at::kComplexFloat, COLLSHIM_COMPLEX64},
        {at::kComplexDouble, COLLSHIM_COMPLEX128},
        {at::kFloat8_e4m3fn, COLLSHIM_FLOAT8_E4M3},
        {at::kFloat8_e5m2, COLLSHIM_FLOAT8_E5M2},
    };
    for (const auto &[known, dtype] : dtypes) {
        if (known == type) {
            return dtype;
        }
    }
    return std::nullopt;
}

// A type that the library has no name for still moves, as integers of its size.
inline collshim_dtype moved_dtype_of(at::ScalarType type) {
    if (auto dtype = dtype_of(type)) {
        return *dtype;
    }
    return *dtype_of(c10::elementSize(type) == 1   ? at::kByte
                     : c10::elementSize(type) == 2 ? at::kUInt16
                     : c10::elementSize(type) == 4 ? at::kUInt32
                                                   : at::kUInt64);
}

} // namespace collshim_torch
