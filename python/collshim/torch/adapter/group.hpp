// The part of the c10d backend that owns a library group.
#pragma once

#include "forming.hpp"
#include "work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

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
            fail(awaits_members_ ? "the process group has no members until it is reconfigured"
                                 : "the process group has been destroyed");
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
        return part_of(ranks, false, options);
    }

    bool supportsShrinking() const {
        return true;
    }

    // Only the ranks that stay call it, and the others may be dead.
    AnyBackend shrink(const std::vector<int64_t> &excluded, int /*flags*/,
                      const c10::intrusive_ptr<Options> &options) {
        std::vector<int> ranks;
        for (int rank = 0; rank < size_; rank++) {
            if (std::ranges::find(excluded, rank) == excluded.end()) {
                ranks.push_back(rank);
            }
        }
        return part_of(ranks, true, options);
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

#ifdef C10D_BACKEND_HAS_RECONFIGURE
    // With a size, the group has no members yet, and only says that it has that place.
    void keep_store(Forming::StorePtr store, int rank, int size) {
        store_ = std::move(store);
        if (size > 0) {
            rank_ = rank;
            size_ = size;
            awaits_members_ = true;
        }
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
        awaits_members_ = false;
        store_.reset(); // or its port would stay taken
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
#ifdef C10D_BACKEND_HAS_RECONFIGURE
    // The ranks may come from several worlds, or from none, so they make a new one.
    void replace_members(const std::string &name, int rank, int size, milliseconds timeout) {
        if (!store_) {
            fail("a process group that was split, merged, shrunk or destroyed has no store in "
                 "which to meet, so it cannot be reconfigured");
        }
        Options options(options_->backend, timeout);
        AnyBackend fresh = Forming::merge(c10::make_intrusive<c10d::PrefixStore>(name, store_),
                                          rank, size, options);
        if (has_pending_work()) {
            abort_because("it was reconfigured");
        }
        {
            std::unique_lock lock(lifetime_);
            std::swap(group_, static_cast<Group &>(*fresh).group_);
            rank_ = rank;
            size_ = size;
            awaits_members_ = false;
        }
        setTimeout(options_->timeout);
    }
#endif

    Callbacks callbacks_;
    std::string event_prefix_ = "collshim";
    std::atomic<uint64_t> calls_ = 0;
    std::shared_ptr<HookOrder> pending_ = std::make_shared<HookOrder>(); // shared with each Work

private:
#ifdef COLLSHIM_TORCH_SPLITS
    AnyBackend part_of(const std::vector<int> &ranks, bool salvages,
                       const c10::intrusive_ptr<Options> &options) {
        AnyBackend part = Forming::split(*this, ranks, salvages, options ? *options : *options_);
        static_cast<Group &>(*part).name_events(event_prefix_);
        return part;
    }
#endif

    bool awaits_members_ = false;
    c10::intrusive_ptr<c10d::Store> store_;
    std::shared_mutex lifetime_;
    collshim_group *group_;
    c10::intrusive_ptr<Options> options_;
};

} // namespace collshim_torch
