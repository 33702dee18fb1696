// c10d::Work over the library's requests.
#pragma once

#include "completions.hpp"
#include "hook_order.hpp"
#include "operands.hpp"

#include <torch/csrc/distributed/c10d/Work.hpp>

namespace collshim_torch {

using Future = c10::ivalue::Future;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using std::chrono::milliseconds;

// Zero, which the library reads as "the group's timeout", for an unset one.
inline double seconds(milliseconds timeout) {
    return timeout.count() > 0 ? std::chrono::duration<double>(timeout).count() : 0;
}

inline c10::intrusive_ptr<Future> tensor_list_future() {
    return c10::make_intrusive<Future>(c10::ListType::ofTensors());
}

struct Operation {
    c10d::OpType type;
    const char *title; // of its profiler event
};

// What the library may touch until a request completes.
struct InFlight {
    Operands operands;
    collshim_request *request = nullptr;
    collshim_message_info message{sizeof message, -1, 0};

    ~InFlight() {
        collshim_request_destroy(request);
    }
};

// Whoever first sees the request complete finishes the work, so waiting and polling need no other
// thread. A completion thread is involved only for a future, a staged output or the profiler.
class Work : public c10d::Work {
public:
    // `order` is held until the call is known to be complete, so its group can count such calls.
    Work(int rank, Operation operation, std::shared_ptr<InFlight> call, milliseconds timeout,
         std::shared_ptr<HookOrder> order)
        : c10d::Work(rank, operation.type, operation.title, call->operands.read()),
          call_(std::move(call)), timeout_(timeout), order_(order), pending_(std::move(order)) {}

    // Testing the request here would make the library take its error as seen.
    ~Work() override {
        if (!completed_) {
            Completions::instance().keep(call_->request, [call = call_, pending = pending_] {});
        }
    }

    // Called once the request exists.
    void started() {
        if (call_->operands.has_steps() || recordFunctionEndCallback_) {
            getFuture();
        }
    }

    bool isCompleted() override {
        bool done = false;
        collshim_status status = collshim_request_test(call_->request, &done);
        if (done || status != COLLSHIM_OK) {
            conclude(status);
        }
        return c10d::Work::isCompleted();
    }

    bool wait(milliseconds timeout) override {
        conclude(collshim_request_wait(call_->request,
                                       seconds(timeout == kNoTimeout ? timeout_ : timeout)));
        if (future_deferred_) {
            resolve_future(); // callers may read its value next
            future_->wait();
        }
        // The base class throws the error, and tells functional collectives that this one is done.
        return c10d::Work::wait();
    }

    int sourceRank() const override {
        return call_->message.source;
    }

    Tensors result() override {
        return call_->operands.written();
    }

    c10::intrusive_ptr<Future> getFuture() override {
        std::call_once(future_made_, [this] {
            future_ = tensor_list_future();
            if (isCompleted()) {
                resolve_future();
                return;
            }
            auto self = c10::intrusive_ptr<Work>::reclaim_copy(this);
            auto turn = HookOrder::take_turn(order_.lock());
            check(Completions::instance().after(call_->request, [self, turn] {
                self->isCompleted();
                self->resolve_future();
            }));
            future_deferred_ = true;
        });
        return future_;
    }

private:
    void conclude(collshim_status status) {
        std::call_once(concluded_, [&] {
            std::exception_ptr error;
            try {
                check(status);
                call_->operands.deliver();
            } catch (...) {
                error = std::current_exception();
            }
            pending_.reset();
            finish(error);
        });
    }

    void resolve_future() {
        if (resolving_.exchange(true)) {
            return;
        }
        if (std::exception_ptr error = exception()) {
            future_->setError(error);
        } else {
            future_->markCompleted(result());
        }
    }

    std::shared_ptr<InFlight> call_;
    milliseconds timeout_;
    std::weak_ptr<HookOrder> order_;
    std::shared_ptr<void> pending_;
    std::once_flag concluded_;
    std::once_flag future_made_;
    std::atomic<bool> future_deferred_ = false; // to a completion thread
    std::atomic<bool> resolving_ = false;
    c10::intrusive_ptr<Future> future_;
};

// Several works as one. With none it is complete from the start.
class Batch : public c10d::Work {
public:
    Batch(int rank, std::vector<WorkPtr> works, Tensors result = {})
        : c10d::Work(rank, c10d::OpType::COALESCED), works_(std::move(works)),
          result_(std::move(result)) {}

    bool isCompleted() override {
        return std::ranges::all_of(works_, [](auto &work) { return work->isCompleted(); });
    }

    bool isSuccess() const override {
        return !exception();
    }

    std::exception_ptr exception() const override {
        auto failed = std::ranges::find_if(works_, [](auto &work) { return !work->isSuccess(); });
        return failed == works_.end() ? nullptr : (*failed)->exception();
    }

    bool wait(milliseconds timeout) override {
        return std::ranges::all_of(works_, [&](auto &work) { return work->wait(timeout); });
    }

    Tensors result() override {
        Tensors all = result_;
        for (const WorkPtr &work : works_) {
            std::ranges::copy(work->result(), std::back_inserter(all));
        }
        return all;
    }

    c10::intrusive_ptr<Future> getFuture() override {
        c10::List<c10::intrusive_ptr<Future>> futures(
            c10::FutureType::create(c10::ListType::ofTensors()));
        for (const WorkPtr &work : works_) {
            futures.push_back(work->getFuture());
        }
        return c10::collectAll(futures)->then(
            [tensors = result()](Future &all) {
                all.value(); // throws the first error
                return c10::IValue(tensors);
            },
            c10::ListType::ofTensors());
    }

private:
    std::vector<WorkPtr> works_;
    Tensors result_;
};

} // namespace collshim_torch
