// The part of the c10d backend that starts calls on its group.
#pragma once

#include "group.hpp"

#include <torch/csrc/api/include/torch/version.h>

#include <ATen/record_function.h>

namespace collshim_torch {

// Before torch 2.8, callers expect a Work from every operation.
template <typename Opts> bool wants_work([[maybe_unused]] const Opts &opts) {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 8
    return true;
#else
    return opts.asyncOp;
#endif
}

// Stands for c10d's options in a call that blocks under every release of torch.
struct Blocking {
    Reduction reduceOp{COLLSHIM_SUM};
    static constexpr milliseconds timeout = c10d::kUnsetTimeout;
};

inline bool wants_work(const Blocking & /*opts*/) {
    return false;
}

class Launcher : public Group {
public:
    using Group::Group;

    void startCoalescing() override {
        std::lock_guard lock(batch_mutex_);
        batch_.emplace();
    }

    WorkPtr endCoalescing() override {
        std::lock_guard lock(batch_mutex_);
        auto works = std::exchange(batch_, std::nullopt).value_or(std::vector<WorkPtr>{});
        return c10::make_intrusive<Batch>(rank_, std::move(works));
    }

protected:
    // `start(group, request)` makes the library call. A synchronous operation has no Work, as with
    // NCCL, and unless it has a timeout of its own it is one blocking call on this thread.
    template <typename Opts, typename Start>
    WorkPtr run(Operation operation, const Opts &opts, Operands &operands, Start start) {
        pending_->wait_for_earlier_hooks();
        if (!wants_work(opts) && seconds(opts.timeout) == 0) {
            run_blocking(operation, operands, start);
            return nullptr;
        }
        auto call = std::make_shared<InFlight>();
        call->operands = std::move(operands);
        WorkPtr work = launch(operation, call, opts.timeout, start);
        if (wants_work(opts)) {
            return work;
        }
        work->wait();
        return nullptr;
    }

    template <typename Start>
    WorkPtr launch(Operation operation, const std::shared_ptr<InFlight> &call, milliseconds timeout,
                   Start start) {
        with_handle([&](auto *group) { check(start(group, &call->request)); });
        calls_++;
        auto work = c10::make_intrusive<Work>(rank_, operation, call, timeout, pending_);
        work->started();
        std::lock_guard lock(batch_mutex_);
        if (batch_) {
            batch_->push_back(work);
        }
        return work;
    }

private:
    template <typename Start>
    void run_blocking(Operation operation, const Operands &operands, Start start) {
        at::RecordFunction event(at::RecordScope::USER_SCOPE);
        std::vector<c10::IValue> shown;
        if (event.isActive()) {
            event._setAsync(); // as the events of every c10d::Work are
            std::ranges::copy(operands.read(), std::back_inserter(shown));
            event.before(operation.title,
                         c10::ArrayRef<const c10::IValue>(shown.data(), shown.size()));
        }
        with_handle([&](auto *group) { check(start(group, nullptr)); });
        calls_++;
        operands.deliver();
    }

    std::mutex batch_mutex_;
    std::optional<std::vector<WorkPtr>> batch_;
};

} // namespace collshim_torch
