// The part of the c10d backend that owns a library group.
#pragma once

#include "forming.hpp"
#include "work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include <shared_mutex>

namespace collshim_torch {

// Here and in Backend, a method that only some releases of torch declare is not marked `override`.
class Group : public c10d::Backend {
public:
    explicit Group(collshim_group *group)
        : c10d::Backend(collshim_group_rank(group), collshim_group_size(group)), group_(group),
          options_(c10::make_intrusive<Options>("collshim")) {
        collshim_group_info info{sizeof info};
        if (collshim_query_group(group, &info) == COLLSHIM_OK) {
            options_->timeout = milliseconds(static_cast<int64_t>(info.timeout * 1000));
        }
    }

    ~Group() override {
        collshim_group_destroy(group_);
    }

    // Runs `use(group)`, which shutdown() on another thread will wait for.
    template <typename Use> auto with_handle(Use use) {
        std::shared_lock lock(lifetime_);
        if (group_ == nullptr) {
            fail("the process group has been destroyed");
        }
        return use(group_);
    }

    const std::string getBackendName() const override {
        return options_->backend;
    }

    c10::intrusive_ptr<Options> getBackendOptions() {
        return options_;
    }

    void setTimeout(milliseconds timeout) {
        with_handle(
            [&](auto *group) { check(collshim_group_set_timeout(group, seconds(timeout))); });
        options_->timeout = timeout;
    }

    void setSequenceNumberForGroup() override {}

    uint64_t getSequenceNumberForGroup() override {
        return calls_;
    }

    // DDP's logger asks for it. As on Gloo, there is no device timer to turn on.
    void enableCollectivesTiming() override {}

#ifdef COLLSHIM_TORCH_SPLITS
    bool supportsSplitting() const override {
        return true;
    }

    // Every rank of this group calls it, and only the members take part.
    AnyBackend split(const Forming::StorePtr & /*store*/, const std::vector<int> &ranks,
                     const c10::intrusive_ptr<Options> &options) override {
        if (std::ranges::find(ranks, rank_) == ranks.end()) {
            return nullptr;
        }
        AnyBackend part = Forming::split(*this, ranks, options ? *options : *options_);
        static_cast<Group &>(*part).name_events(event_prefix_);
        return part;
    }

    // The ranks may come from several worlds, so they make a new one.
    AnyBackend merge(const Forming::StorePtr &store, const c10::intrusive_ptr<Options> &options,
                     const int &rank, const int &size) override {
        if (!store) {
            fail("a merge needs a store");
        }
        return Forming::merge(store, rank, size, options ? *options : *options_);
    }
#endif

    void abort() {
        abort_because(nullptr);
    }

    void abort_because(const char *reason) {
        std::shared_lock lock(lifetime_);
        if (group_ != nullptr) {
            collshim_group_abort(group_, reason);
        }
    }

    // An error here belongs to some pending call, and the library has logged it.
    void shutdown() {
        std::unique_lock lock(lifetime_);
        collshim_group *group = std::exchange(group_, nullptr);
        lock.unlock();
        collshim_group_destroy(group);
    }

    // Called before the group's first call. "gloo" makes "gloo:all_reduce" and so on.
    void name_events(std::string prefix) {
        event_prefix_ = std::move(prefix);
    }

    bool has_pending_work() const {
        return pending_.use_count() > 1;
    }

    const Callbacks &callbacks() const {
        return callbacks_;
    }

protected:
    Callbacks callbacks_;
    std::string event_prefix_ = "collshim";
    std::atomic<uint64_t> calls_ = 0;
    std::shared_ptr<HookOrder> pending_ = std::make_shared<HookOrder>(); // shared with each Work

private:
    std::shared_mutex lifetime_;
    collshim_group *group_;
    c10::intrusive_ptr<Options> options_;
};

} // namespace collshim_torch
