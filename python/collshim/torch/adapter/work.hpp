// c10d::Work over the library's requests.
#pragma once

#include "call_work.hpp"
#include "completions.hpp"
#include "hook_order.hpp"
#include "operands.hpp"

namespace collshim_torch {

struct Operation {
    c10d::OpType type;
    const char *title; // of its profiler event, or null for none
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
// thread. A completion thread is involved only for a future, a copy that delivers an output,
// or the profiler.
class Work : public CallWork {
public:
    // `order` is held until the call is known to be complete, so its group can count such calls.
    Work(Ticket ticket, Operation operation, std::shared_ptr<InFlight> call, milliseconds timeout,
         std::shared_ptr<HookOrder> order, Callbacks callbacks)
        : CallWork(ticket, operation.type, operation.title, call->operands.read()),
          call_(std::move(call)), timeout_(timeout), order_(order), pending_(std::move(order)),
          callbacks_(std::move(callbacks)) {}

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

    // A program that polls may use the result on any stream, so its copies must be over too.
    bool isCompleted() override {
        Staging *staging = call_->operands.staging();
        return has_concluded() && (staging == nullptr || staging->is_over());
    }

    // This wait's own timeout ends only the wait. The call's, or the group's, fails the group.
    bool wait(milliseconds timeout) override {
        if (timeout == kNoTimeout) {
            conclude(collshim_request_wait(call_->request, seconds(timeout_)));
        } else if (!completes_within(timeout)) {
            fail_pending(timeout);
        }
        hold_current_streams(); // after an error too
        if (future_deferred_) {
            resolve_future(); // callers may read its value next
            future_->wait();
        }
        // The base class throws the error, and tells functional collectives that this one is done.
        return c10d::Work::wait();
    }

    // The base class's wait() calls it with its lock held.
    void synchronize() override {
        if (has_concluded()) {
            hold_current_streams();
        }
        c10d::Work::synchronize();
    }

    int sourceRank() const override {
        return call_->message.source;
    }

    Tensors result() override {
        return call_->operands.written();
    }

    c10::intrusive_ptr<Future> getFuture() override {
        std::call_once(future_made_, [this] {
            future_ = future_of(result());
            if (has_concluded()) {
                resolve_future();
                return;
            }
            auto self = c10::intrusive_ptr<Work>::reclaim_copy(this);
            auto turn = HookOrder::take_turn(order_.lock());
            // A message may never be matched, and its future has no deadline.
            auto expected = c10d::isP2POp(retrieveOpType()) ? nullptr : callbacks_.expect();
            check(Completions::instance().after(call_->request, [self, turn, expected] {
                // A device that has failed fails the future below too.
                error_of([&] { select_first_of(self->future_->devices()); });
                self->has_concluded();
                self->resolve_future();
            }));
            future_deferred_ = true;
        });
        return future_;
    }

private:
    bool has_concluded() {
        return completes_within(milliseconds(0));
    }

    bool completes_within(milliseconds timeout) {
        if (is_concluded_) {
            return true;
        }
        bool done = false;
        collshim_status status =
            timeout.count() > 0 ? collshim_request_wait_for(call_->request, seconds(timeout), &done)
                                : collshim_request_test(call_->request, &done);
        if (done || status != COLLSHIM_OK) {
            conclude(status);
        }
        return is_concluded_;
    }

    void hold_current_streams() const {
        if (Staging *staging = call_->operands.staging()) {
            staging->hold_current_streams();
        }
    }

    void conclude(collshim_status status) {
        std::call_once(concluded_, [&] {
            std::exception_ptr error = error_of([&] {
                check(status);
                call_->operands.deliver();
            });
            if (Staging *staging = call_->operands.staging()) {
                std::exception_ptr of_device = error_of([&] { staging->close(); });
                error = error ? error : of_device;
                if (status == COLLSHIM_OK) {
                    staging->release_pinned_memory();
                }
            }
            pending_.reset();
            finish(error);
            is_concluded_ = true;
        });
    }

    void resolve_future() {
        if (resolving_.exchange(true)) {
            return;
        }
        if (std::exception_ptr error = exception()) {
            future_->setError(error);
            return;
        }
        complete_after(*future_, result(), [&] {
            if (!future_->devices().empty()) { // or this would hold the thread's default streams
                hold_current_streams();
            }
        });
    }

    std::shared_ptr<InFlight> call_;
    milliseconds timeout_;
    std::weak_ptr<HookOrder> order_;
    std::shared_ptr<void> pending_;
    Callbacks callbacks_;
    std::once_flag concluded_;
    std::atomic<bool> is_concluded_ = false;
    std::once_flag future_made_;
    std::atomic<bool> future_deferred_ = false; // to a completion thread
    std::atomic<bool> resolving_ = false;
    c10::intrusive_ptr<Future> future_;
};

} // namespace collshim_torch
