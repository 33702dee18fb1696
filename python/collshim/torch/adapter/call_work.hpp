// What every Work of the adapter has in common.
#pragma once

#include "error.hpp"
#include "streams.hpp"
#include "types.hpp"

#include <torch/csrc/distributed/c10d/Work.hpp>

namespace collshim_torch {

using Future = c10::ivalue::Future;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using std::chrono::milliseconds;

// Zero, which the library reads as "the group's timeout", for an unset one.
inline double seconds(milliseconds timeout) {
    return timeout.count() > 0 ? std::chrono::duration<double>(timeout).count() : 0;
}

// One that names its devices orders the streams of whoever waits for it.
inline c10::intrusive_ptr<Future> future_of(const Tensors &result) {
    std::vector<c10::Device> devices;
    for (const at::Tensor &tensor : result) {
        if (has_streams(tensor) && !tensor.is_sparse()) {
            devices.push_back(tensor.device());
        }
    }
    return c10::make_intrusive<Future>(c10::ListType::ofTensors(), std::move(devices));
}

// Completes `future` on streams that `hold()` has had wait for the result, or else fails it. After
// some errors, every later use of a device throws.
template <typename Hold> void complete_after(Future &future, const Tensors &result, Hold hold) {
    std::exception_ptr error = error_of([&] {
        auto streams = on_pool_streams(future.devices());
        hold();
        future.markCompleted(result);
    });
    if (error) {
        future.setErrorIfNeeded(error);
    }
}

[[noreturn]] inline void fail_pending(milliseconds timeout) {
    fail(
        "Timed out waiting ", timeout.count(),
        "ms. Operation timed out for this wait alone: after its timeout the call is still pending, "
        "and may be waited for again.");
}

// A call's place in its group.
struct Ticket {
    int rank;
    uint64_t number;
    milliseconds timeout; // its own, or else the group's when it was made
};

// Only some releases of torch declare the last two methods.
class CallWork : public c10d::Work {
public:
    CallWork(Ticket ticket, c10d::OpType type, const char *title = nullptr,
             const std::optional<Tensors> &shown = std::nullopt)
        : c10d::Work(ticket.rank, type, title, shown), ticket_(ticket) {}

    uint64_t getSequencenumber() const override {
        return ticket_.number;
    }

    milliseconds getTimeout() const {
        return ticket_.timeout;
    }

    c10::intrusive_ptr<Future> getFutureResult() {
        constexpr int success = 0, communication_error = 2; // of c10d::WorkResult
        return getFuture()->then(
            [](Future &done) {
                return c10::IValue(done.hasError() ? communication_error : success);
            },
            c10::IntType::get());
    }

private:
    Ticket ticket_;
};

} // namespace collshim_torch
