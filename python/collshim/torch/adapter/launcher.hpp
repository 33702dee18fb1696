// The part of the c10d backend that starts calls on its group.
#pragma once

#include "batch.hpp"
#include "outbox.hpp"
#include "reconfigurable.hpp"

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

class Launcher : public Reconfigurable {
public:
    explicit Launcher(collshim_group *group) : Reconfigurable(group) {
        collshim_group_info info{sizeof info};
        is_mock_ = collshim_query_group(group, &info) == COLLSHIM_OK &&
                   info.backend == COLLSHIM_BACKEND_MOCK;
    }

    void shutdown() {
        outbox_.wait_until_empty();
        Group::shutdown();
    }

    void startCoalescing() override {
        std::lock_guard lock(batch_mutex_);
        batch_.emplace();
    }

    WorkPtr endCoalescing() override {
        std::lock_guard lock(batch_mutex_);
        auto works = std::exchange(batch_, std::nullopt).value_or(std::vector<WorkPtr>{});
        return c10::make_intrusive<Batch>(ticket(calls_), c10d::OpType::COALESCED,
                                          std::move(works));
    }

protected:
    Ticket ticket(uint64_t number, milliseconds timeout = c10d::kUnsetTimeout) {
        return {rank_, number, timeout.count() > 0 ? timeout : getBackendOptions()->timeout};
    }

    std::string event_name(const char *title) const {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
        if (!c10d::get_comm_profiling_name().empty()) {
            return c10d::get_comm_profiling_name();
        }
#endif
        return event_prefix_ + std::strchr(title, ':');
    }

    // `start(group, request)` makes the library call. A synchronous operation has no Work, as with
    // NCCL, and unless it has a timeout of its own it is one blocking call on this thread.
    template <typename Opts, typename Start>
    WorkPtr run(Operation operation, const Opts &opts, Operands &operands, Start start) {
        pending_->wait_for_earlier_hooks();
        Staging *staging = operands.staging();
        if (staging != nullptr) {
            staging->follow_current_streams(side_streams_, is_mock_);
        }
        auto staged = [&](auto *group, collshim_request **request) {
            StagingScope scope(staging);
            return start(group, request);
        };
        if (!wants_work(opts) && seconds(opts.timeout) == 0) {
            run_blocking(operation, operands, staged);
            return nullptr;
        }
        auto call = std::make_shared<InFlight>();
        call->operands = std::move(operands);
        WorkPtr work = enlist(launch(operation, call, opts.timeout, staged));
        // As on Gloo, a later change of the group's timeout leaves this call's alone.
        check(collshim_request_set_timeout(call->request, seconds(opts.timeout)));
        if (wants_work(opts)) {
            return work;
        }
        work->wait();
        return nullptr;
    }

    // Runs `each(first, count)` for every run of tensors of one type, as a call has only one.
    template <typename Each> WorkPtr by_type(const Tensors &tensors, Each each) {
        auto differ = [](const at::Tensor &a, const at::Tensor &b) {
            return a.scalar_type() != b.scalar_type();
        };
        if (std::ranges::adjacent_find(tensors, differ) == tensors.end()) {
            return each(0, tensors.size());
        }
        std::vector<WorkPtr> works;
        for (size_t first = 0, end = 1; first < tensors.size(); end++) {
            if (end == tensors.size() || differ(tensors[first], tensors[end])) {
                if (WorkPtr work = each(first, end - first)) {
                    works.push_back(work);
                }
                first = end;
            }
        }
        if (works.empty()) {
            return nullptr;
        }
        return c10::make_intrusive<Batch>(ticket(calls_), c10d::OpType::COALESCED, works);
    }

    template <typename Start>
    WorkPtr run_send(Operation operation, const std::shared_ptr<InFlight> &call, Start start) {
        Staging *staging = call->operands.staging();
        if (staging == nullptr && outbox_.is_empty()) {
            return enlist(launch(operation, call, c10d::kUnsetTimeout, start));
        }
        if (staging != nullptr) {
            staging->follow_current_streams(send_streams_);
            staging->download();
            staging->close();
        }
        auto self = c10::intrusive_ptr<Launcher>::reclaim_copy(this);
        auto work = c10::make_intrusive<DeferredSend>(
            ticket(calls_ + 1), event_name(operation.title).c_str(), call->operands.read(),
            [weak = c10::weak_intrusive_ptr<Launcher>(self)] {
                if (auto group = weak.lock()) {
                    group->abort_because("it was interrupted");
                }
            });
        return enlist(outbox_.add(work, [=, timeout = work->getTimeout(), pending = pending_] {
            if (staging != nullptr) {
                self->await_download(*staging, timeout);
            }
            return self->launch({operation.type, nullptr}, call, c10d::kUnsetTimeout, start);
        }));
    }

    template <typename Start>
    WorkPtr run_receive(Operation operation, const std::shared_ptr<InFlight> &call, Start start) {
        if (Staging *staging = call->operands.staging()) {
            staging->follow_current_streams(receive_streams_, is_mock_);
            if (is_mock_) {
                staging->download();
            }
            call->operands.then([staging, message = &call->message] {
                staging->upload_first(static_cast<int64_t>(message->count));
            });
        }
        return enlist(launch(operation, call, c10d::kUnsetTimeout, start));
    }

private:
    // An event's own wait would spin, and hear neither the deadline nor the group's failure.
    void await_download(const Staging &staging, milliseconds timeout) {
        auto start = std::chrono::steady_clock::now();
        while (!staging.is_over()) {
            if (std::chrono::duration_cast<milliseconds>(std::chrono::steady_clock::now() - start) >
                timeout) {
                abort_because(
                    "Timed out: its device's stream did not reach a send within the timeout");
            }
            with_handle([](auto *group) { check(collshim_group_status(group)); });
            std::this_thread::sleep_for(std::chrono::microseconds(50));
        }
    }

    template <typename Start>
    WorkPtr launch(Operation operation, const std::shared_ptr<InFlight> &call, milliseconds timeout,
                   Start start) {
        with_handle([&](auto *group) { check(start(group, &call->request)); });
        std::string title; // the profiler copies it
        if (operation.title != nullptr) {
            title = event_name(operation.title);
            operation.title = title.c_str();
        }
        auto work = c10::make_intrusive<Work>(ticket(++calls_, timeout), operation, call, timeout,
                                              pending_, callbacks_);
        work->started();
        return work;
    }

    WorkPtr enlist(WorkPtr work) {
        std::lock_guard lock(batch_mutex_);
        if (batch_) {
            batch_->push_back(work);
        }
        return work;
    }

    template <typename Start>
    void run_blocking(Operation operation, const Operands &operands, Start start) {
        at::RecordFunction event(at::RecordScope::USER_SCOPE);
        std::vector<c10::IValue> shown;
        if (event.isActive()) {
            event._setAsync(); // as the events of every c10d::Work are
            std::ranges::copy(operands.read(), std::back_inserter(shown));
            event.before(event_name(operation.title),
                         c10::ArrayRef<const c10::IValue>(shown.data(), shown.size()));
        }
        collshim_status status = with_handle([&](auto *group) { return start(group, nullptr); });
        if (Staging *staging = operands.staging()) {
            staging->close();
            staging->hold_current_streams();
        }
        check(status);
        calls_++;
        operands.deliver();
    }

    bool is_mock_ = false;
    SideStreams side_streams_;
    // A message must not wait behind a collective, nor a send behind a receive.
    SideStreams send_streams_;
    SideStreams receive_streams_;
    Outbox outbox_;
    std::mutex batch_mutex_;
    std::optional<std::vector<WorkPtr>> batch_;
};

} // namespace collshim_torch
