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

// Other devices, such as `lazy` and `mps`, have no pool of streams.
inline bool has_streams(const at::Tensor &tensor) {
    return tensor.is_cuda() || tensor.is_xpu() || tensor.is_privateuseone();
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
    explicit Event(c10::Stream stream) : device_(stream.device()), event_(stream.device_type()) {
        c10::DeviceGuard selected(device_);
        event_.record(stream);
    }

    bool has_happened() const {
        c10::DeviceGuard selected(device_);
        return event_.query();
    }

    // Has `stream` wait for it.
    void hold(c10::Stream stream) const {
        c10::DeviceGuard selected(device_);
        event_.block(stream);
    }

private:
    c10::Device device_;
    c10::Event event_;
};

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

// Has `devices` run on streams of the pool, so that what is recorded there waits for nothing else.
inline c10::MultiStreamGuard on_pool_streams(const std::vector<c10::Device> &devices) {
    std::vector<c10::Stream> streams;
    for (c10::Device device : devices) {
        streams.push_back(pool_stream(device, /*urgent=*/false));
    }
    return c10::MultiStreamGuard(streams);
}

} // namespace collshim_torch
