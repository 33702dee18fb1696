// Sends that wait for their data to leave a device, and the later ones that may not overtake them.
#pragma once

#include "python.hpp"
#include "work.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <future>

namespace collshim_torch {

// Stands for a Work that does not exist yet.
class DeferredSend : public CallWork {
public:
    // `interrupt` fails the group. The profiler's event lasts until the send has started.
    DeferredSend(Ticket ticket, const char *title, const Tensors &shown,
                 std::function<void()> interrupt)
        : CallWork(ticket, c10d::OpType::SEND, title, shown), interrupt_(std::move(interrupt)) {}

    template <typename Start> void start_by(Start start) {
        WorkPtr work;
        std::exception_ptr error = error_of([&] { work = start(); });
        finish(); // first: once the waiter goes on, it may end the profiler that this writes to
        if (error) {
            promise_.set_exception(error);
        } else {
            promise_.set_value(std::move(work));
        }
        // A callback may wait for a later send.
        Completions::instance().run([started = started_] { started->markCompleted(); });
    }

    bool isCompleted() override {
        return has_started(milliseconds(0)) && (exception() || work_.get()->isCompleted());
    }

    bool isSuccess() const override {
        return !exception();
    }

    std::exception_ptr exception() const override {
        try {
            return has_started(milliseconds(0)) ? work_.get()->exception() : nullptr;
        } catch (const std::exception &) {
            return std::current_exception();
        }
    }

    bool wait(milliseconds timeout) override {
        constexpr milliseconds step(100);
        for (milliseconds left = timeout == kNoTimeout ? milliseconds::max() : timeout;
             !has_started(std::min(left, step)); left -= step) {
            if (left <= step) {
                fail_pending(timeout);
            }
            hear_signals();
        }
        return work_.get()->wait(timeout);
    }

    Tensors result() override {
        return {};
    }

    c10::intrusive_ptr<Future> getFuture() override {
        return started_->thenAsync([work = work_](Future &) { return work.get()->getFuture(); },
                                   c10::ListType::ofTensors());
    }

private:
    bool has_started(milliseconds timeout) const {
        return work_.wait_for(timeout) == std::future_status::ready;
    }

    void hear_signals() const {
        if (syscall(SYS_gettid) != getpid()) {
            return;
        }
        python::WithGil gil;
        if (PyErr_CheckSignals() != 0) {
            interrupt_();
            fail(python::take_message());
        }
    }

    std::function<void()> interrupt_;
    std::promise<WorkPtr> promise_;
    std::shared_future<WorkPtr> work_ = promise_.get_future();
    c10::intrusive_ptr<Future> started_ = c10::make_intrusive<Future>(c10::NoneType::get());
};

class Outbox {
public:
    using Start = std::function<WorkPtr()>;

    bool is_empty() const {
        return length_ == 0;
    }

    // `start` may block, and keeps this outbox alive.
    WorkPtr add(const c10::intrusive_ptr<DeferredSend> &work, Start start) {
        std::lock_guard lock(mutex_);
        line_.push_back({std::move(start), work});
        if (length_++ == 0) {
            Completions::instance().run([this] { serve(); });
        }
        return work;
    }

    void wait_until_empty() const {
        for (size_t length = length_; length > 0; length = length_) {
            length_.wait(length);
        }
    }

private:
    struct Send {
        Start start;
        c10::intrusive_ptr<DeferredSend> work;
    };

    void serve() {
        for (bool more = true; more;) {
            std::unique_lock lock(mutex_);
            Send send = std::move(line_.front());
            line_.pop_front();
            lock.unlock();
            send.work->start_by(send.start);
            lock.lock();
            more = --length_ > 0;
            length_.notify_all();
            lock.unlock(); // dropping the send may end the outbox
        }
    }

    std::mutex mutex_;
    std::deque<Send> line_;
    std::atomic<size_t> length_ = 0; // with the one that is being started
};

} // namespace collshim_torch
