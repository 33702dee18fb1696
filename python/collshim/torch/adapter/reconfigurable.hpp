// c10d's reconfigure: the program gathers each member's handle, and the group gets those members.
#pragma once

#include "batch.hpp"
#include "group.hpp"

#include <random>

namespace collshim_torch {

class Reconfigurable : public Group {
public:
    using Group::Group;

#ifdef C10D_BACKEND_HAS_RECONFIGURE
    bool supportsReconfigure() const override {
        return true;
    }

    // The rank comes first, so that a set of handles keeps the old order.
    c10d::ReconfigureHandle get_reconfigure_handle() const override {
        std::string rank = std::to_string(rank_);
        return prefix + std::string(rank_digits - rank.size(), '0') + rank + ":" + name_;
    }

    WorkPtr reconfigure(const c10d::ReconfigureOptions &opts) override {
        std::vector<std::string> handles = in_order(opts);
        auto own = std::ranges::find(handles, get_reconfigure_handle());
        if (own == handles.end()) {
            fail("this process's handle is not among those to reconfigure with");
        }
        milliseconds timeout = opts.timeout.value_or(getBackendOptions()->timeout);
        replace_members("reconfigure/" + std::to_string(opts.uuid),
                        static_cast<int>(own - handles.begin()), static_cast<int>(handles.size()),
                        timeout);
        return c10::make_intrusive<Batch>(Ticket{rank_, calls_, timeout}, c10d::OpType::UNKNOWN,
                                          std::vector<WorkPtr>{});
    }

private:
    static constexpr const char *prefix = "collshim:";
    static constexpr size_t rank_digits = 10;

    static std::vector<std::string> in_order(const c10d::ReconfigureOptions &opts) {
        auto listed = std::visit(
            [](const auto &all) { return std::vector<std::string>(all.begin(), all.end()); },
            opts.handles);
        std::vector<std::string> sorted = listed;
        std::ranges::sort(sorted);
        if (auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
            fail("the handle '", *twice, "' is listed twice");
        }
        for (const std::string &handle : sorted) {
            if (!handle.starts_with(prefix)) {
                fail("'", handle, "' is not the handle of a collshim process group");
            }
        }
        return std::holds_alternative<std::vector<std::string>>(opts.handles) ? listed : sorted;
    }

    static std::string random_name() {
        std::random_device source;
        return std::to_string(std::uniform_int_distribution<uint64_t>()(source));
    }

    std::string name_ = random_name();
#endif
};

} // namespace collshim_torch
