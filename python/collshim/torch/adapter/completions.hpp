// The threads that run what follows a completed request.
#pragma once

#include "callbacks.hpp"

#include <collshim.h>
#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace collshim_torch {

// A future's callback may wait for the GIL, or for another collective, and freeing a tensor may
// need the GIL too. So none of that runs on the library's threads, and here one thread always
// stays free for the next completion. They are never joined: a callback may never return.
class Completions {
public:
    using Task = std::function<void()>;

    static Completions &instance() {
        static Completions *completions = [] {
            // A forked child has none of the threads, and one of them may have held the mutex.
            pthread_atfork(nullptr, nullptr, [] {
                completions = new Completions;
                Callbacks::forget_all();
            });
            return new Completions;
        }();
        return *completions;
    }

    // `task` must not throw.
    void run(Task task) {
        start();
        post(new Task(std::move(task)));
    }

    // Runs `task`, which must not throw, once `request` has completed.
    collshim_status after(collshim_request *request, Task task) {
        start();
        auto owned = std::make_unique<Task>(std::move(task));
        collshim_status status = collshim_request_on_completion(request, post, owned.get());
        if (status == COLLSHIM_OK) {
            static_cast<void>(owned.release());
        }
        return status;
    }

    // Keeps what `holder` has captured until `request` has completed. If it already has, that is
    // freed on this thread, since at exit no other may take the GIL.
    void keep(collshim_request *request, Task holder) {
        struct Kept {
            Task holder;
            std::atomic<bool> other_is_done = false;
        };
        auto completed = [](void *argument) {
            if (auto *kept = static_cast<Kept *>(argument); kept->other_is_done.exchange(true)) {
                post(new Task([kept] { delete kept; }));
            }
        };
        start();
        auto *kept = new Kept{std::move(holder)};
        if (collshim_request_on_completion(request, completed, kept) != COLLSHIM_OK ||
            kept->other_is_done.exchange(true)) {
            delete kept;
        }
    }

    void wait_until_idle() {
        std::unique_lock lock(mutex_);
        idle_.wait(lock, [&] { return queue_.empty() && busy_ == 0; });
    }

private:
    Completions() = default;

    void start() {
        std::call_once(started_, [this] {
            std::lock_guard lock(mutex_);
            add_thread();
        });
    }

    static void post(void *task) {
        Completions &self = instance();
        {
            std::lock_guard lock(self.mutex_);
            self.queue_.emplace_back(static_cast<Task *>(task));
        }
        self.posted_.notify_one();
    }

    void add_thread() {
        std::thread([this] { serve(); }).detach();
        threads_++;
    }

    [[noreturn]] void serve() {
        Callbacks::run_on_this_thread = true;
        std::unique_lock lock(mutex_);
        while (true) {
            posted_.wait(lock, [&] { return !queue_.empty(); });
            std::unique_ptr<Task> task = std::move(queue_.front());
            queue_.pop_front();
            if (++busy_ == threads_ && threads_ < max_threads) {
                add_thread();
            }
            lock.unlock();
            (*task)();
            task.reset();
            lock.lock();
            if (--busy_ == 0) {
                idle_.notify_all();
            }
        }
    }

    // A burst of completions that all wait for the GIL must not use up the process's threads.
    static constexpr int max_threads = 256;

    std::once_flag started_;
    std::mutex mutex_;
    std::condition_variable posted_;
    std::condition_variable idle_;
    std::deque<std::unique_ptr<Task>> queue_;
    int threads_ = 0;
    int busy_ = 0;
};

} // namespace collshim_torch
