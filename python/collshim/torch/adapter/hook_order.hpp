// Keeps the collectives of DDP's Python communication hooks in one order on all ranks.
#pragma once

#include "python.hpp"

#include <torch/csrc/autograd/graph_task.h>

#include <atomic>
#include <memory>

namespace collshim_torch {

// A hook such as PowerSGD issues collectives from a future's callbacks, while the backward pass
// goes on to issue those of the next bucket, and which comes first would differ from rank to rank.
// So when Python takes a future during a backward pass, the pass issues its next collective on that
// group only once the future's callbacks have run. It keeps computing until then.
// A rank that has joined has no backward pass, so _join.py runs its hooks in an empty one.
class HookOrder {
public:
    // Null outside a hook. The turn lasts until the last copy of the result is dropped.
    static std::shared_ptr<void> take_turn(const std::shared_ptr<HookOrder> &order) {
        if (!order || !in_backward_pass() || !PyGILState_Check()) {
            return nullptr;
        }
        order->turns_++;
        return {nullptr, [order](void *) {
                    order->turns_--;
                    order->turns_.notify_all();
                }};
    }

    void wait_for_earlier_hooks() const {
        for (int turns = turns_; turns > 0 && in_backward_pass(); turns = turns_) {
            turns_.wait(turns);
        }
    }

private:
    static bool in_backward_pass() {
        return torch::autograd::get_current_graph_task_id() != -1;
    }

    std::atomic<int> turns_ = 0;
};

} // namespace collshim_torch
