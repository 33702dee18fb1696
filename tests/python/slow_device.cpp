// A device for torch whose streams are threads, and whose copies to and from the host are slow. Any
// wait that is missing then gives a wrong value. Memory is spoiled when it is allocated, and again
// as soon as CUDA's allocator could reuse it. Other operators run on the CPU, and block.
#include <torch/library.h>

#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>

namespace {

constexpr auto type = c10::DeviceType::PrivateUse1;
constexpr auto copy_time = std::chrono::milliseconds(3);
constexpr int spoiled = 0x7b;
constexpr int pool_size = 32;      // streams, after the default one
const c10::Device device(type, 0); // NOLINT(cert-err58-cpp): the index is valid

// ---- Streams and events -------------------------------------------------------------------------

class Queue {
public:
    static Queue &of(c10::StreamId id) {
        static auto *queues = new Queue[1 + pool_size]; // their threads outlive main()
        return queues[id];
    }

    void add(std::function<void()> task) {
        std::call_once(started_, [this] { std::thread([this] { serve(); }).detach(); });
        std::lock_guard lock(mutex_);
        tasks_.push_back(std::move(task));
        added_++;
        changed_.notify_all();
    }

    size_t added() {
        std::lock_guard lock(mutex_);
        return added_;
    }

    bool has_done(size_t count) {
        std::lock_guard lock(mutex_);
        return done_ >= count;
    }

    void wait_for(size_t count) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return done_ >= count; });
    }

private:
    [[noreturn]] void serve() {
        std::unique_lock lock(mutex_);
        while (true) {
            changed_.wait(lock, [&] { return !tasks_.empty(); });
            auto task = std::move(tasks_.front());
            tasks_.pop_front();
            lock.unlock();
            task();
            task = nullptr;
            lock.lock();
            done_++;
            changed_.notify_all();
        }
    }

    std::once_flag started_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> tasks_;
    size_t added_ = 0;
    size_t done_ = 0;
};

struct Event {
    explicit Event(c10::StreamId stream) : queue(&Queue::of(stream)), count(queue->added()) {}

    void wait() const {
        queue->wait_for(count);
    }

    Queue *queue;
    size_t count;
};

thread_local c10::StreamId current = 0;

// ---- Memory -------------------------------------------------------------------------------------

struct Books {
    std::mutex mutex;
    std::condition_variable opened;
    std::map<std::string, int64_t> counts;
    std::set<int64_t> open_gates;
    std::atomic<int64_t> gated_download = -1;
    std::atomic<int64_t> download_gate = -1;
    std::atomic<bool> is_broken = false; // as after an illegal access
    std::map<const char *, size_t> pinned;
    std::multimap<size_t, char *> spare_pinned;
} &books = *new Books; // NOLINT(cert-err58-cpp): streams use it until the process ends

int64_t count(const std::string &what, size_t amount = 1) {
    std::lock_guard lock(books.mutex);
    return books.counts[what] += static_cast<int64_t>(amount);
}

// Stops the current stream until the gate is opened.
void stop_at(int64_t gate) {
    Queue::of(current).add([gate] {
        std::unique_lock lock(books.mutex);
        books.opened.wait(lock, [&] { return books.open_gates.contains(gate); });
    });
}

struct Block {
    std::shared_ptr<std::string> memory; // shared with copies, so a late one only gets wrong data
    c10::StreamId stream = current;
    std::set<c10::StreamId> users = {};
};

Block *block_of(const at::Tensor &tensor) {
    return static_cast<Block *>(tensor.storage().data_ptr().get_context());
}

// Whether the allocator would wait for the current stream before it reused the block.
bool is_known_user(const Block &block) {
    std::lock_guard lock(books.mutex);
    return block.stream == current || block.users.contains(current);
}

void free_block(void *context) {
    std::unique_ptr<Block> block(static_cast<Block *>(context));
    if (block->users.empty()) {
        Queue::of(block->stream).add([memory = block->memory] {
            std::ranges::fill(*memory, spoiled);
        });
    }
}

struct DeviceAllocator : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
        auto *block = new Block{std::make_shared<std::string>(bytes, spoiled)};
        return {bytes > 0 ? block->memory->data() : nullptr, block, free_block, device};
    }

    void copy_data(void *to, const void *from, size_t bytes) const override {
        default_copy_data(to, from, bytes);
    }
} device_allocator;

struct PinnedAllocator : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
        std::lock_guard lock(books.mutex);
        auto spare = books.spare_pinned.find(bytes);
        bool is_new = spare == books.spare_pinned.end();
        char *memory = is_new ? new char[bytes] : books.spare_pinned.extract(spare).mapped();
        books.counts["pinned blocks"] += is_new;
        books.pinned[memory] = bytes;
        std::fill_n(memory, bytes, spoiled);
        auto give_back = [](void *freed) {
            std::lock_guard lock(books.mutex);
            books.spare_pinned.emplace(books.pinned[static_cast<char *>(freed)],
                                       static_cast<char *>(freed));
        };
        return {memory, memory, give_back, at::kCPU};
    }

    void copy_data(void *to, const void *from, size_t bytes) const override {
        default_copy_data(to, from, bytes);
    }
} pinned_allocator;

bool is_pinned(const void *storage) {
    std::lock_guard lock(books.mutex);
    return books.pinned.contains(static_cast<const char *>(storage));
}

// ---- torch's interfaces -------------------------------------------------------------------------

struct Guard : c10::impl::NoOpDeviceGuardImpl<type> {
    c10::Device exchangeDevice(c10::Device /*to*/) const override {
        return device;
    }

    c10::Device getDevice() const override {
        return device;
    }

    c10::Stream getStream(c10::Device /*on*/) const noexcept override {
        return c10::Stream(c10::Stream::UNSAFE, device, current);
    }

    c10::Stream getDefaultStream(c10::Device /*on*/) const override {
        return c10::Stream(c10::Stream::DEFAULT, device);
    }

    // As with CUDA, each priority has a pool of its own.
    c10::Stream getStreamFromGlobalPool(c10::Device /*on*/, bool urgent) const override {
        TORCH_CHECK(std::getenv("SLOW_DEVICE_HAS_NO_POOL") == nullptr, "there is no pool");
        static std::atomic<int> taken[2];
        int half = pool_size / 2;
        return c10::Stream(c10::Stream::UNSAFE, device, 1 + urgent * half + taken[urgent]++ % half);
    }

    c10::Stream getNewStream(c10::Device on, int priority) const override {
        return getStreamFromGlobalPool(on, priority < 0);
    }

    c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
        return c10::Stream(c10::Stream::UNSAFE, device, std::exchange(current, stream.id()));
    }

    void record(void **event, const c10::Stream &stream, c10::DeviceIndex /*on*/,
                c10::EventFlag /*flag*/) const override {
        TORCH_CHECK(!books.is_broken, "the device is broken");
        delete static_cast<Event *>(std::exchange(*event, new Event(stream.id())));
    }

    void block(void *event, const c10::Stream &stream) const override {
        Queue::of(stream.id()).add([awaited = *static_cast<Event *>(event)] { awaited.wait(); });
    }

    bool queryEvent(void *event) const override {
        return static_cast<Event *>(event)->queue->has_done(static_cast<Event *>(event)->count);
    }

    void synchronizeEvent(void *event) const override {
        static_cast<Event *>(event)->wait();
    }

    void destroyEvent(void *event, c10::DeviceIndex /*on*/) const noexcept override {
        delete static_cast<Event *>(event);
    }

    void synchronizeStream(const c10::Stream &stream) const override {
        Event(stream.id()).wait();
    }

    void recordDataPtrOnStream(const c10::DataPtr &data, const c10::Stream &stream) const override {
        std::lock_guard lock(books.mutex);
        static_cast<Block *>(data.get_context())->users.insert(stream.id());
    }
};

struct Hooks : at::PrivateUse1HooksInterface {
    bool isBuilt() const override {
        return true;
    }

    bool isAvailable() const override {
        return true;
    }

    bool hasPrimaryContext(c10::DeviceIndex /*on*/) const override {
        return true;
    }

    bool isPinnedPtr(const void *data) const override {
        return is_pinned(data);
    }

    c10::Allocator *getPinnedMemoryAllocator() const override {
        return &pinned_allocator;
    }

    void resizePrivateUse1Bytes(const c10::Storage &storage, size_t bytes) const override {
        TORCH_CHECK(bytes == 0 || storage.nbytes() == 0, "only freeing and allocating are offered");
        storage.set_data_ptr_noswap(device_allocator.allocate(bytes));
        storage.set_nbytes(bytes);
    }
};

// ---- Operators ----------------------------------------------------------------------------------

// The same elements as a CPU tensor, which keeps a host's storage but not a device's.
at::Tensor on_host(const at::Tensor &tensor) {
    std::shared_ptr<void> memory = std::make_shared<c10::Storage>(tensor.storage());
    if (!tensor.is_cpu()) {
        memory = block_of(tensor)->memory;
    }
    at::Tensor alias = at::from_blob(
        tensor.data_ptr(), tensor.sizes(), tensor.strides(), [memory](void *) {},
        tensor.options().device(at::kCPU), at::Device(at::kCPU));
    alias._set_conj(tensor.is_conj());
    alias._set_neg(tensor.is_neg());
    return alias;
}

at::Tensor copy_from(const at::Tensor &from, const at::Tensor &to, bool non_blocking) {
    bool crosses = from.is_cpu() || to.is_cpu();
    bool pageable = crosses && !is_pinned((from.is_cpu() ? from : to).storage().data());
    if (crosses) {
        count(pageable ? "pageable" : to.is_cpu() ? "down" : "up", to.nbytes());
    }
    if (crosses && !pageable) {
        if (count(to.is_cpu() ? "downloads" : "uploads") - 1 == books.gated_download &&
            to.is_cpu()) {
            stop_at(books.download_gate);
        }
        count(current == 0 ? "on the default stream" : "on other streams");
        count("unknown to the allocator", !is_known_user(*block_of(to.is_cpu() ? from : to)));
    }
    Queue::of(current).add([from = on_host(from), to = on_host(to), slow = crosses && !pageable] {
        std::this_thread::sleep_for(copy_time * slow);
        at::AutoDispatchBelowADInplaceOrView outside_any_graph;
        to.copy_(from);
    });
    if (pageable || (crosses && !non_blocking)) {
        Event(current).wait();
    }
    return to;
}

constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*on*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
    return at::detail::empty_generic(sizes, &device_allocator, keys, c10::dtype_or_default(dtype),
                                     format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*on*/, std::optional<bool> /*pinned*/) {
    return at::detail::empty_strided_generic(sizes, strides, &device_allocator, keys,
                                             c10::dtype_or_default(dtype));
}

at::Tensor copy_from_and_resize(const at::Tensor &from, const at::Tensor &to) {
    if (from.sizes() != to.sizes()) {
        at::Tensor resized = to.new_empty(from.sizes());
        to.unsafeGetTensorImpl()->set_storage_keep_dtype(resized.storage());
        to.unsafeGetTensorImpl()->set_sizes_contiguous(from.sizes());
    }
    return copy_from(from, to, false);
}

void record_stream(at::Tensor &tensor, c10::Stream stream) {
    Guard().recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

void on_cpu(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
    at::native::cpu_fallback(op, stack);
}

} // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
    c10::SetAllocator(type, &device_allocator);
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    library.impl("empty.memory_format", empty);
    library.impl("empty_strided", empty_strided);
    library.impl("_copy_from", copy_from);
    library.impl("_copy_from_and_resize", copy_from_and_resize);
    library.impl("record_stream", record_stream);
    library.impl("as_strided", at::native::as_strided_tensorimpl);
    library.impl("view", at::native::view);
    library.impl("_reshape_alias", at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
    library.fallback(torch::CppFunction::makeFromBoxedFunction<on_cpu>());
}

// Or resolving a lazy view would copy it, and that copy would resolve it first.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
    library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY(slow, library) {
    library.def("stop_at", stop_at);
    library.def("stop_after_download", [](int64_t number, int64_t gate) {
        books.gated_download = number;
        books.download_gate = gate;
    });
    library.def("open", [](int64_t gate) {
        std::lock_guard lock(books.mutex);
        books.open_gates.insert(gate);
        books.opened.notify_all();
    });
    library.def("set_broken", [](bool is_broken) { books.is_broken = is_broken; });
    library.def("count", [](const std::string &what) { return count(what, 0); });
}
