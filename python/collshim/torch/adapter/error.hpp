// Turns the library's statuses into torch.distributed.DistBackendError.
#pragma once

#include <c10/util/Exception.h>
#include <collshim.h>

namespace collshim_torch {

// Built without a C++ backtrace, which futures would copy into the Python message.
template <typename... Parts> [[noreturn]] void fail(const Parts &...parts) {
    throw c10::DistBackendError(c10::str("collshim: ", parts...));
}

inline void check(collshim_status status) {
    if (status != COLLSHIM_OK) {
        fail(collshim_last_error());
    }
}

// What `step` throws, or null.
template <typename Step> std::exception_ptr error_of(Step step) {
    try {
        step();
        return nullptr;
    } catch (const std::exception &) {
        return std::current_exception();
    }
}

} // namespace collshim_torch
