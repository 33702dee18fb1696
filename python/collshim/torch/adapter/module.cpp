// What Python calls. The adapter is one translation unit, since torch's headers take most of the
// time that a user waits for it to compile.
#include "direct.hpp"
#include "gloo_transport.hpp"
#include "pool.hpp"

#include <unistd.h>

namespace collshim_torch {
namespace {

using python::Arguments;
using python::Object;

std::mutex adopted_mutex; // a free-threaded Python has no GIL to guard the list
std::vector<c10::weak_intrusive_ptr<Backend>> adopted;
std::atomic<pid_t> adopter; // a forked child has none of its parent's groups

Object adopt(collshim_group *group) {
    auto backend = c10::make_intrusive<Backend>(group);
    {
        std::lock_guard lock(adopted_mutex);
        std::erase_if(adopted,
                      [](const auto &weak) { return adopter != getpid() || weak.expired(); });
        adopted.emplace_back(backend);
        adopter = getpid();
    }
    return Binding::from_backend(*backend);
}

BackendPtr to_ours(const AnyBackend &any) {
    auto backend = c10::dynamic_intrusive_pointer_cast<Backend>(any);
    if (!backend) {
        fail("the process group has another backend");
    }
    return backend;
}

// (error: str), which is empty at a normal exit. Ends every pending call and its callbacks while
// Python can still run them. Idle groups stay usable for the exit handlers that follow.
Object settle(Arguments given) {
    const char *error = python::to_text(given[0]);
    if (adopter == getpid()) {
        std::unique_lock lock(adopted_mutex);
        auto groups = adopted;
        lock.unlock();
        python::WithoutGil callbacks_may_run;
        if (*error == '\0') {
            Callbacks::await_all();
        }
        for (const auto &weak : groups) {
            if (BackendPtr backend = weak.lock()) {
                if (*error != '\0') {
                    backend->abort_because(error);
                }
                if (backend->has_pending_work()) {
                    backend->shutdown();
                }
            }
        }
        Completions::instance().wait_until_idle();
    }
    return python::none();
}

// (backend), or () for every group.
Object await_callbacks(Arguments given) {
    BackendPtr backend = given.empty() ? nullptr : to_ours(Binding::to_backend(given[0]));
    if (adopter == getpid()) {
        python::WithoutGil callbacks_may_run;
        backend ? backend->callbacks().await() : Callbacks::await_all();
    }
    return python::none();
}

// Calls Python from inside the library. Its exception becomes a message, with no traceback. A
// callback of ctypes would instead lose a KeyboardInterrupt, and return an arbitrary status.
template <typename Call> auto call_python(Call call) {
    python::WithGil gil;
    try {
        return call();
    } catch (const python::Raised &) {
        throw std::runtime_error(python::take_message());
    }
}

// `exchange(mine: bytes, timeout: float) -> bytes` as the library's rendezvous.
collshim_rendezvous to_rendezvous(PyObject *exchange) {
    auto call = [](void *context, const void *mine, void *all, size_t bytes, double timeout) {
        return catching(COLLSHIM_ERROR_TIMEOUT, [&] {
            call_python([&] {
                Object message = python::from_bytes({static_cast<const char *>(mine), bytes});
                Object gathered = python::own(PyObject_CallFunction(
                    static_cast<PyObject *>(context), "Od", message.get(), timeout));
                std::ranges::copy(python::to_bytes(gathered.get()), static_cast<char *>(all));
            });
        });
    };
    return {sizeof(collshim_rendezvous), exchange, call};
}

// The reverse, for a transport that connects where torch has no store yet.
auto to_exchange(const collshim_rendezvous &rendezvous, int size) {
    return [&rendezvous, size](Arguments given) {
        std::string_view mine = python::to_bytes(given[0]);
        double timeout = python::to_double(given[1]);
        std::string all(mine.size() * size, '\0');
        {
            python::WithoutGil others_may_run;
            if (rendezvous.exchange(rendezvous.context, mine.data(), all.data(), mine.size(),
                                    timeout) != COLLSHIM_OK) {
                throw std::runtime_error(collshim_last_error());
            }
        }
        return python::from_bytes(all);
    };
}

// (size, exchange, timeout, host) -> str. Called inside the library's `connect`, whose caller puts
// "collshim: " before an error.
Object choose_address(Arguments given) {
    int size = python::to_int(given[0]);
    collshim_rendezvous rendezvous = to_rendezvous(given[1]);
    double timeout = python::to_double(given[2]);
    const char *host = python::to_text(given[3]);
    char address[COLLSHIM_ADDRESS_BYTES];
    {
        python::WithoutGil others_may_run;
        if (collshim_choose_address(size, &rendezvous, timeout, host, address, sizeof address) !=
            COLLSHIM_OK) {
            throw std::runtime_error(collshim_last_error());
        }
    }
    return python::own(Py_BuildValue("s", address));
}

// `connect(exchange, timeout) -> Backend` as the transport's way to Gloo.
GlooTransport::Connect to_connect(PyObject *connect) {
    return [connect](int /*rank*/, int size, const collshim_rendezvous &peers, double timeout) {
        return call_python([&] {
            auto exchange = to_exchange(peers, size);
            Object gloo = python::own(
                PyObject_CallFunction(connect, "Od", Binding::borrow(exchange).get(), timeout));
            return Binding::to_backend(gloo.get());
        });
    };
}

// (rank, size, timeout, exchange or None, connect) -> Backend
Object create_world(Arguments given) {
    collshim_rendezvous rendezvous = to_rendezvous(given[3]);
    std::unique_ptr<GlooTransport> unconnected;
    collshim_transport transport = GlooTransport::describe(unconnected, to_connect(given[4]));

    collshim_config config{sizeof config};
    config.rank = python::to_int(given[0]);
    config.size = python::to_int(given[1]);
    config.timeout = python::to_double(given[2]);
    config.rendezvous = PyCallable_Check(given[3]) ? &rendezvous : nullptr;
    config.transport = &transport;
    config.run_in_parallel = run_on_torch_threads;
    collshim_group *world = nullptr;
    {
        python::WithoutGil others_may_run;
        check(collshim_init(&config, &world));
    }
    return adopt(world);
}

// As on Gloo, the survivors of a failure can make groups. Some may hear of it only meanwhile.
// An abort may be Ctrl-C.
collshim_status create_or_salvage(collshim_group *parent, const std::vector<int> &ranks,
                                  double timeout, bool salvages, collshim_group **group) {
    auto count = static_cast<int>(ranks.size());
    if (!salvages && collshim_group_status(parent) == COLLSHIM_OK) {
        collshim_status status = collshim_group_create(parent, ranks.data(), count, timeout, group);
        bool news_came = status != COLLSHIM_OK && status != COLLSHIM_ERROR_ABORTED &&
                         !std::string_view(collshim_last_error()).starts_with("group_create");
        if (!news_came) {
            return status;
        }
    }
    return collshim_group_salvage(parent, ranks.data(), count, timeout, group);
}

// (parent, timeout, salvages, *ranks) -> Backend
Object create_subgroup(Arguments given) {
    BackendPtr parent = to_ours(Binding::to_backend(given[0]));
    double timeout = python::to_double(given[1]);
    bool salvages = python::to_int(given[2]) != 0;
    std::vector<int> ranks;
    std::ranges::transform(given.subspan(3), std::back_inserter(ranks), python::to_int);
    collshim_group *group = nullptr;
    {
        python::WithoutGil others_may_run;
        parent->with_handle([&](auto *handle) {
            check(create_or_salvage(handle, ranks, timeout, salvages, &group));
        });
    }
    return adopt(group);
}

// (the address of a collshim_group, or 0 for one that is to be reconfigured) -> Backend
Object adopt_group(Arguments given) {
    return adopt(python::to_pointer<collshim_group>(given[0]));
}

#ifdef C10D_BACKEND_HAS_RECONFIGURE
// (backend, the address of a store, rank, size)
Object keep_store(Arguments given) {
    to_ours(Binding::to_backend(given[0]))
        ->keep_store(Forming::StorePtr::reclaim_copy(python::to_pointer<c10d::Store>(given[1])),
                     python::to_int(given[2]), python::to_int(given[3]));
    return python::none();
}
#endif

// (the address of a backend of ours) -> that of its collshim_group
Object handle(Arguments given) {
    auto any = AnyBackend::reclaim_copy(python::to_pointer<c10d::Backend>(given[0]));
    return python::own(to_ours(any)->with_handle(PyLong_FromVoidPtr));
}

// (backend, milliseconds), for the releases of torch in which Python cannot reach it.
Object set_timeout(Arguments given) {
    auto timeout = static_cast<int64_t>(python::to_double(given[1]));
    to_ours(Binding::to_backend(given[0]))->setTimeout(milliseconds(timeout));
    return python::none();
}

// (name, backend)
Object name_group(Arguments given) {
    GroupNames::add(python::to_text(given[0]), to_ours(Binding::to_backend(given[1])));
    return python::none();
}

// (prefix, backend)
Object name_events(Arguments given) {
    to_ours(Binding::to_backend(given[1]))->name_events(python::to_text(given[0]));
    return python::none();
}

} // namespace

// The one exported function. It adds the others to `module`.
extern "C" [[gnu::visibility("default")]] PyObject *collshim_adapter_start(PyObject *module) {
    return Binding::translating([&] {
        Binding::start(module);
        Binding::define<adopt_group>(module, "adopt");
        Binding::define<await_callbacks>(module, "await_callbacks");
        Binding::define<choose_address>(module, "choose_address");
        Binding::define<create_world>(module, "create_world");
        Binding::define<create_subgroup>(module, "create_subgroup");
        Binding::define<Forming::start>(module, "form_with");
        Binding::define<handle>(module, "handle");
#ifdef C10D_BACKEND_HAS_RECONFIGURE
        Binding::define<keep_store>(module, "keep_store");
#endif
        Binding::define<name_events>(module, "name_events");
        Binding::define<name_group>(module, "name_group");
        Binding::define<set_timeout>(module, "set_timeout");
        Binding::define<settle>(module, "settle");
        Direct::define(module);
        return python::none();
    });
}

} // namespace collshim_torch
