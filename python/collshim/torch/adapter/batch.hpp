// The Work of an operation that takes several calls of the library, or none that is still pending.
#pragma once

#include "call_work.hpp"

namespace collshim_torch {

class Batch : public CallWork {
public:
    Batch(Ticket ticket, c10d::OpType type, std::vector<WorkPtr> works, Tensors result = {})
        : CallWork(ticket, type), works_(std::move(works)), result_(std::move(result)) {}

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

    void synchronize() override {
        for (const WorkPtr &work : works_) {
            work->synchronize();
        }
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
        auto joined = future_of(result());
        c10::collectAll(futures)->addCallback([joined, futures, tensors = result()](Future &) {
            complete_after(*joined, tensors, [&] {
                for (c10::intrusive_ptr<Future> future : futures) {
                    future->waitAndThrow(); // only orders the streams, if all went well
                }
            });
        });
        return joined;
    }

private:
    std::vector<WorkPtr> works_;
    Tensors result_;
};

} // namespace collshim_torch
