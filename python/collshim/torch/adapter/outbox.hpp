// Sends that wait for their data to leave a device, and the later ones that may not overtake them.
#pragma once

#include "work.hpp"

#include <future>

namespace collshim_torch {

// Stands for a Work that does not exist yet.
class DeferredSend : public CallWork {
public:
    explicit DeferredSend(Ticket ticket) : CallWork(ticket, c10d::OpType::SEND) {}

    template <typename Start> void start_by(Start start) {
        try {
            promise_.set_value(start());
        } catch (const std::exception &) {
            promise_.set_exception(std::current_exception());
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
        if (timeout != kNoTimeout && !has_started(timeout)) {
            fail_pending(timeout);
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

    // `start` keeps `download`, which may be null, and this outbox alive.
    WorkPtr add(Ticket ticket, const Staging *download, Start start) {
        auto work = c10::make_intrusive<DeferredSend>(ticket);
        std::lock_guard lock(mutex_);
        line_.push_back({download, std::move(start), work});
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
        const Staging *download;
        Start start;
        c10::intrusive_ptr<DeferredSend> work;
    };

    void serve() {
        for (bool more = true; more;) {
            std::unique_lock lock(mutex_);
            Send send = std::move(line_.front());
            line_.pop_front();
            lock.unlock();
            send.work->start_by([&] {
                // An event's own wait would spin, for as long as the device has earlier work.
                while (send.download != nullptr && !send.download->is_over()) {
                    std::this_thread::sleep_for(std::chrono::microseconds(50));
                }
                return send.start();
            });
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
