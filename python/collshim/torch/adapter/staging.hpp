// Orders the copies of one call's device tensors.
//
// The caller only records an event. When the call's turn comes, the thread that runs it has a side
// stream wait for that event and download every input. The library takes each piece as it lands,
// and each piece of output goes up as soon as it is final. A group has one side stream on a device,
// so an upload cannot overtake a download of the same memory, and a call sees what the calls before
// it wrote even if nobody waited for those, as with NCCL.
#pragma once

#include "error.hpp"
#include "mirror.hpp"

#include <collshim/backend.h>

#include <deque>
#include <map>

namespace collshim_torch {

struct Access {
    bool read = false;
    bool written = false;
    int64_t parts = 1; // of an input that the library reads side by side
};

class Staging {
public:
    void add(const at::Tensor &tensor, const at::Tensor &host, Access access) {
        Entry &entry = entries_.emplace_back(Mirror(tensor, host), access);
        by_address_[static_cast<const char *>(host.const_data_ptr())] = &entry;
    }

    // On the caller's thread. A group that may leave outputs unwritten needs their old values.
    void follow_current_streams(SideStreams &streams, bool needs_old_values = false) {
        needs_old_values_ = needs_old_values;
        for (const Entry &entry : entries_) {
            c10::Device device = entry.mirror.device().device();
            if (!routes_.contains(device)) {
                routes_.emplace(device, Route{streams.on(device), Event(current_stream(device))});
            }
            record_stream(entry.mirror.device(), routes_.at(device).stream);
        }
    }

    collshim_staging hooks() {
        return {sizeof(collshim_staging),
                this,
                [](void *self) { return guarded(self, [](Staging &staging) { staging.begin(); }); },
                [](void *self, const void *data, size_t bytes, bool *arrived) {
                    return guarded(self, [&](Staging &staging) {
                        auto [entry, offset] = staging.find(data);
                        *arrived = staging.streams_got_here() &&
                                   (entry == nullptr || entry->mirror.has_arrived(offset, bytes));
                    });
                },
                [](void *self, const void *data, size_t bytes) {
                    guarded(self, [&](Staging &staging) { staging.upload_early(data, bytes); });
                },
                [](void *self) { return guarded(self, [](Staging &staging) { staging.end(); }); }};
    }

    // A send's one step, and the first of a receive that needs old values.
    void download() {
        at::AutoDispatchBelowADInplaceOrView not_part_of_any_graph;
        begin();
    }

    // A receive's last step.
    void upload_first(int64_t count) {
        if (!begun_) {
            begin();
        }
        auto streams = on_side_streams();
        entries_.front().mirror.upload_first(count);
    }

    // Marks the end of the copies. After a failure, some may still be under way.
    void close() {
        for (auto &[device, route] : routes_) {
            if (begun_ && !route.done) {
                route.done = Event(route.stream);
            }
        }
    }

    // The program may hold a Work for long, and the pool wants its memory back.
    void release_pinned_memory() {
        std::lock_guard lock(mutex_);
        by_address_.clear();
        entries_.clear();
    }

    // The next two are for after close().
    bool is_over() const {
        return std::ranges::all_of(routes_, [](const auto &entry) {
            return !entry.second.done || entry.second.done->has_happened();
        });
    }

    void hold_current_streams() const {
        for (const auto &[device, route] : routes_) {
            if (route.done) {
                route.done->hold(current_stream(device));
            }
        }
    }

private:
    struct Entry {
        Entry(Mirror made, Access how) : mirror(std::move(made)), access(how) {}
        Mirror mirror;
        Access access;
    };

    struct Route {
        c10::Stream stream;
        Event ready; // the caller's earlier work
        std::optional<Event> done = std::nullopt;
    };

    // An error is kept, since one of the hooks cannot return it.
    template <typename Body> static collshim_status guarded(void *context, Body body) noexcept {
        auto &self = *static_cast<Staging *>(context);
        std::lock_guard lock(self.mutex_);
        try {
            at::AutoDispatchBelowADInplaceOrView not_part_of_any_graph;
            if (self.error_.empty()) {
                body(self);
                return COLLSHIM_OK;
            }
        } catch (const c10::Error &error) {
            self.error_ = c10::str("a device copy failed: ", error.what_without_backtrace());
        } catch (const std::exception &error) {
            self.error_ = c10::str("a device copy failed: ", error.what());
        }
        return collshim_set_error(COLLSHIM_ERROR_SYSTEM, self.error_.c_str());
    }

    c10::MultiStreamGuard on_side_streams() const {
        std::vector<c10::Stream> streams;
        for (const auto &[device, route] : routes_) {
            streams.push_back(route.stream);
        }
        return c10::MultiStreamGuard(streams);
    }

    void begin() {
        begun_ = true;
        for (const auto &[device, route] : routes_) {
            route.ready.hold(route.stream);
        }
        std::multimap<int64_t, std::pair<Mirror *, size_t>> by_need;
        for (auto &[mirror, access] : entries_) {
            for (size_t piece = 0; (access.read || needs_old_values_) && piece < mirror.pieces();
                 piece++) {
                by_need.emplace(mirror.first_need(piece, access.parts), std::pair(&mirror, piece));
            }
        }
        auto streams = on_side_streams();
        for (auto [need, next] : by_need) {
            next.first->download(next.second);
        }
        if (needs_old_values_) {
            for (const auto &[device, route] : routes_) {
                route.stream.synchronize();
            }
        }
        uploads_early_ = outputs_are_apart();
    }

    // The call's deadline covers only its first input, which may be on the host.
    bool streams_got_here() {
        got_here_ = got_here_ || std::ranges::all_of(routes_, [](const auto &entry) {
                        return entry.second.ready.has_happened();
                    });
        return got_here_;
    }

    // Those that may not be go up at the end, in the order of their list.
    bool outputs_are_apart() const {
        std::multimap<const char *, size_t> extents;
        for (const auto &[mirror, access] : entries_) {
            if (access.written && !mirror.is_plain()) {
                return false;
            }
            if (access.written) {
                extents.emplace(static_cast<const char *>(mirror.device().const_data_ptr()),
                                mirror.device().nbytes());
            }
        }
        return std::ranges::adjacent_find(extents, [](const auto &low, const auto &high) {
                   return low.first + low.second > high.first;
               }) == extents.end();
    }

    void upload_early(const void *data, size_t bytes) {
        auto [entry, offset] = find(data);
        if (uploads_early_ && entry != nullptr && entry->access.written) {
            entry->mirror.mark_final(offset, bytes, [this, mirror = &entry->mirror](size_t piece) {
                auto streams = on_side_streams();
                mirror->upload(piece);
            });
        }
    }

    void end() {
        auto streams = on_side_streams();
        for (auto &[mirror, access] : entries_) {
            for (size_t piece = 0; access.written && piece < mirror.pieces(); piece++) {
                mirror.upload(piece);
            }
        }
        close();
    }

    // Null for a tensor of the call that is on the host.
    std::pair<Entry *, size_t> find(const void *data) const {
        const auto *address = static_cast<const char *>(data);
        auto after = by_address_.upper_bound(address);
        if (after == by_address_.begin()) {
            return {};
        }
        auto [start, entry] = *std::prev(after);
        auto offset = static_cast<size_t>(address - start);
        return {offset < entry->mirror.device().nbytes() ? entry : nullptr, offset};
    }

    std::deque<Entry> entries_;
    std::map<const char *, Entry *> by_address_; // on the host
    std::unordered_map<c10::Device, Route> routes_;
    bool needs_old_values_ = false;
    std::mutex mutex_; // a call's lanes run on several threads
    bool begun_ = false;
    bool got_here_ = false;
    bool uploads_early_ = false;
    std::string error_;
};

// Stages the collective that this thread starts meanwhile.
class StagingScope {
public:
    explicit StagingScope(Staging *staging) : is_set_(staging != nullptr) {
        if (is_set_) {
            collshim_staging hooks = staging->hooks();
            check(collshim_set_staging(&hooks));
        }
    }

    StagingScope(const StagingScope &) = delete;

    ~StagingScope() {
        if (is_set_) {
            collshim_set_staging(nullptr);
        }
    }

private:
    bool is_set_;
};

} // namespace collshim_torch
