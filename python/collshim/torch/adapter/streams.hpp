// A device's streams and events, through c10's interface for any device, which needs no toolkit.
#pragma once

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <mutex>
#include <unordered_map>

namespace collshim_torch {

// From torch's pool, which reuses a block only once the copies that name it have run.
inline at::Tensor pinned_empty(int64_t count, at::ScalarType type) {
    return at::empty({count}, at::TensorOptions(type).pinned_memory(true));
}

inline c10::Stream current_stream(c10::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

inline c10::Stream pool_stream(c10::Device device, bool urgent = true) {
    c10::DeviceGuard selected(device);
    return c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, urgent);
}

// The end of a stream's work so far. Each use selects its device, since on a thread of ours CUDA
// would otherwise open a context on GPU 0.
class Event {
public:
    explicit Event(c10::Stream stream)
        : device_(stream.device()), event_(new c10::Event(stream.device_type())) {
        c10::DeviceGuard selected(device_);
        event_->record(stream);
    }

    bool has_happened() const {
        c10::DeviceGuard selected(device_);
        return event_->query();
    }

    // Has `stream` wait for it.
    void hold(c10::Stream stream) const {
        c10::DeviceGuard selected(device_);
        event_->block(stream);
    }

private:
    struct Destroy {
        void operator()(c10::Event *event) const noexcept {
            c10::OptionalDeviceGuard selected;
            try {
                selected.reset_device(event->device());
            } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): its call has said so
            }
            delete event;
        }
    };

    c10::Device device_;
    std::unique_ptr<c10::Event, Destroy> event_;
};

// An out-of-tree device need not have streams, events or pinned memory, and only trying tells.
inline bool can_stage_on(c10::Device device) {
    try {
        Event tried(pool_stream(device));
        pinned_empty(1, at::kByte);
        return true;
    } catch (const c10::Error &) {
        return false;
    }
}

// Other devices, such as `lazy` and `mps`, have no pool of streams.
inline bool has_streams(const at::Tensor &tensor) {
    if (tensor.is_privateuseone()) {
        static const bool can_stage = can_stage_on(tensor.device());
        return can_stage;
    }
    return tensor.is_cuda() || tensor.is_xpu();
}

// Keeps the allocator from reusing the tensor's memory before the stream is done with it.
inline void record_stream(const at::Tensor &tensor, c10::Stream stream) {
    c10::impl::VirtualGuardImpl(stream.device_type())
        .recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

// One stream on each device, taken from torch's pool when it is first needed.
class SideStreams {
public:
    c10::Stream on(c10::Device device) {
        std::lock_guard lock(mutex_);
        auto found = streams_.find(device);
        return found != streams_.end()
                   ? found->second
                   : streams_.emplace(device, pool_stream(device)).first->second;
    }

private:
    std::mutex mutex_;
    std::unordered_map<c10::Device, c10::Stream> streams_;
};

// Has `devices` run on streams of the pool, so that what is recorded there does not wait for the
// work of the default stream.
inline c10::MultiStreamGuard on_pool_streams(const std::vector<c10::Device> &devices) {
    std::vector<c10::Stream> streams;
    for (c10::Device device : devices) {
        streams.push_back(pool_stream(device, /*urgent=*/false));
    }
    return c10::MultiStreamGuard(streams);
}

// For a thread of ours that is about to complete a future. torch's own guards go back to the
// thread's device, which at first is GPU 0.
inline void select_first_of(const std::vector<c10::Device> &devices) {
    if (!devices.empty()) {
        c10::impl::VirtualGuardImpl(devices[0].type()).setDevice(devices[0]);
    }
}

} // namespace collshim_torch
