// Counts the collectives whose futures have yet to run their callbacks.
#pragma once

#include <atomic>
#include <memory>

namespace collshim_torch {

// A callback may make further calls, so no group that it could use may end before it has run.
class Callbacks {
public:
    // They are expected until the last copy of the result is dropped.
    std::shared_ptr<void> expect() const {
        ++*in_group_;
        ++in_all_groups_;
        return {nullptr, [in_group = in_group_](void *) {
                    for (Count *count : {in_group.get(), &in_all_groups_}) {
                        --*count;
                        count->notify_all();
                    }
                }};
    }

    void await() const {
        await_zero(*in_group_);
    }

    static void await_all() {
        await_zero(in_all_groups_);
    }

    // A forked child has none of the threads that would run them.
    static void forget_all() {
        in_all_groups_ = 0;
    }

    // A callback that destroys a group must not wait for itself.
    static inline thread_local bool run_on_this_thread = false;

private:
    using Count = std::atomic<int>;

    static void await_zero(const Count &count) {
        for (int left = count; left > 0 && !run_on_this_thread; left = count) {
            count.wait(left);
        }
    }

    static inline Count in_all_groups_ = 0;
    std::shared_ptr<Count> in_group_ = std::make_shared<Count>(0);
};

} // namespace collshim_torch
