// Gloo cannot withdraw a transfer, and destroying its buffer stalls the whole connection once the
// peer matches it. So a transfer that is abandoned stays posted until the transport disconnects.
#include "fallback/gloo/plugin.h"

#include <gloo/common/error.h>
#include <gloo/transport/tcp/device.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace cs_gloo {
namespace {

using gloo::transport::Address;
using gloo::transport::UnboundBuffer;

// A wait that times out closes every connection, so the library keeps the deadlines instead.
constexpr std::chrono::hours forever(24 * 365 * 100);

// All ranks have just met when they connect, so a longer wait is in vain.
constexpr double longest_connect_seconds = 60;

// Beside one for each peer: the event loop's three, and those that Gloo holds for a moment.
constexpr int spare_descriptors = 5;

constexpr uint64_t probe_slot = UINT64_MAX; // above every tag

std::atomic<const cs_gloo_host *> library_functions;

const cs_gloo_host &library() {
    return *library_functions;
}

struct Failure : std::runtime_error {
    Failure(collshim_status reason, const std::string &message)
        : std::runtime_error(message), status(reason) {}
    collshim_status status;
};

void check(collshim_status status) {
    if (status != COLLSHIM_OK) {
        throw Failure(status, library().last_error());
    }
}

struct Message {
    bool is_send;
    int peer;
    int tag;
    void *data;
    size_t bytes;
};

struct Transfer {
    explicit Transfer(const Message &what) : message(what) {}
    const Message message;
    std::mutex mutex; // guards `buffer` against interrupt()
    std::unique_ptr<UnboundBuffer> buffer;
    bool over = false; // Gloo is done with it
};

struct Transport {
    std::shared_ptr<gloo::transport::Context> context;
    std::mutex mutex;
    std::vector<int> sources; // the peers that are not known to be lost
    std::list<std::unique_ptr<Transfer>> abandoned;
};

template <typename Action> collshim_status guarded(const Action &action) {
    try {
        action();
        return COLLSHIM_OK;
    } catch (const Failure &failure) {
        return library().set_error(failure.status, failure.what());
    } catch (const std::bad_alloc &) {
        return library().set_error(COLLSHIM_ERROR_NO_MEMORY, "out of memory in Gloo");
    } catch (const gloo::IoException &error) {
        return library().set_error(COLLSHIM_ERROR_PEER_LOST, error.what());
    } catch (const std::exception &error) {
        return library().set_error(COLLSHIM_ERROR_SYSTEM, error.what());
    }
}

// A rendezvous that throws.
struct Peers : cs_peers {
    int rank;

    template <typename Item> std::vector<Item> exchange(const Item &mine) const {
        std::vector<Item> all(size);
        check(cs_peers_exchange(this, &mine, all.data(), sizeof mine));
        return all;
    }

    // The step, and the wait for the other ranks to finish theirs, share one timeout.
    template <typename Step> void together(const Step &step) const {
        auto start = std::chrono::steady_clock::now();
        collshim_status status = guarded(step);
        std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
        cs_peers rest{size, rendezvous, std::max(timeout - spent.count(), timeout / 4)};
        check(library().peers_agree(&rest, status));
    }
};

// Every rank's, so that a failure to connect can name both ends.
std::vector<std::string> choose_addresses(const Peers &peers) {
    std::array<char, COLLSHIM_ADDRESS_BYTES> own{};
    check(library().choose_address(peers.size, peers.rendezvous, peers.timeout,
                                   std::getenv("MASTER_ADDR"), own.data(), own.size()));
    std::vector<std::string> addresses;
    for (const auto &address : peers.exchange(own)) {
        addresses.emplace_back(address.data());
    }
    return addresses;
}

// Each pair of ranks has its own address. They are swapped in batches, to bound the memory.
std::vector<std::vector<char>> swap_pair_addresses(gloo::transport::Context &context,
                                                   const Peers &peers) {
    constexpr int batch_size = 16;
    struct Batch {
        size_t length;
        char addresses[batch_size][Address::kMaxByteSize];
    };
    std::vector<std::vector<char>> theirs;
    for (int first = 0; first < peers.size; first += batch_size) {
        Batch mine{};
        for (int peer = first; peer < std::min(first + batch_size, peers.size); peer++) {
            if (peer != peers.rank) {
                std::vector<char> address = context.getPair(peer)->address().bytes();
                mine.length = std::min<size_t>(address.size(), Address::kMaxByteSize);
                std::copy_n(address.data(), mine.length, mine.addresses[peer - first]);
            }
        }
        std::vector<Batch> batches = peers.exchange(mine);
        if (first <= peers.rank && peers.rank < first + batch_size) {
            for (const Batch &batch : batches) {
                const char *address = batch.addresses[peers.rank - first];
                theirs.emplace_back(address,
                                    address + std::min(batch.length, sizeof *batch.addresses));
            }
        }
    }
    return theirs;
}

// The device's thread inherits the mask. A handler that ran there could wait for that very thread.
std::shared_ptr<gloo::transport::Device> create_device(const std::string &host) {
    struct Mask {
        sigset_t previous{};
        ~Mask() {
            pthread_sigmask(SIG_SETMASK, &previous, nullptr);
        }
    } mask;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &mask.previous);
    try {
        return gloo::transport::tcp::CreateDevice(host.c_str());
    } catch (const std::system_error &error) {
        throw Failure(COLLSHIM_ERROR_SYSTEM,
                      std::string("Gloo cannot start its thread: ") + error.what() +
                          ". Raise the limit on processes, `ulimit -u`, or the container's.");
    }
}

std::shared_ptr<gloo::transport::Context> listen_at(const std::string &host, const Peers &peers) {
    check(library().require_descriptors(peers.size - 1 + spare_descriptors));
    auto context = create_device(host)->createContext(peers.rank, peers.size);
    // Half the timeout is left for telling the others. Gloo waits five times as long as it is told.
    double seconds = std::min(peers.timeout / 2, longest_connect_seconds) / 5;
    context->setTimeout(std::chrono::milliseconds(1 + static_cast<int>(1e3 * seconds)));
    for (int peer = 0; peer < peers.size; peer++) {
        if (peer != peers.rank) {
            context->createPair(peer);
        }
    }
    return context;
}

void connect_pair(gloo::transport::Pair &pair, const std::vector<char> &address,
                  const std::string &ends) {
    try {
        pair.connect(address);
    } catch (const gloo::Exception &error) {
        throw Failure(COLLSHIM_ERROR_LAUNCH,
                      "Gloo cannot connect " + ends + ", though all ranks are alive. Open the " +
                          "firewall between them, or set GLOO_SOCKET_IFNAME to an interface on " +
                          "which all hosts reach each other. Gloo said: " + error.what());
    }
}

void connect_all(Transport &transport, const Peers &peers) {
    std::vector<std::string> hosts = choose_addresses(peers);
    std::shared_ptr<gloo::transport::Context> context;
    peers.together([&] { context = listen_at(hosts[peers.rank], peers); });
    std::vector<std::vector<char>> addresses = swap_pair_addresses(*context, peers);
    peers.together([&] {
        for (int peer = 0; peer < peers.size; peer++) {
            if (peer != peers.rank) {
                connect_pair(*context->getPair(peer), addresses[peer],
                             "from " + hosts[peers.rank] + " to rank " + std::to_string(peer) +
                                 " at " + hosts[peer]);
                transport.sources.push_back(peer);
            }
        }
    });
    transport.context = context;
}

// Forgets the peers whose connection has closed, and returns whether there were any.
bool drop_lost_sources(Transport &transport) {
    auto is_lost = [&](int peer) {
        try {
            transport.context->createUnboundBuffer(nullptr, 0)->recv(peer, probe_slot, 0, 0);
            return false;
        } catch (const gloo::IoException &) {
            return true;
        }
    };
    std::vector<int> &sources = transport.sources;
    size_t before = sources.size();
    sources.erase(std::remove_if(sources.begin(), sources.end(), is_lost), sources.end());
    return sources.size() < before;
}

// A peer that offered a message and then died must not deafen this rank to the others.
void receive_from_any(Transport &transport, Transfer &transfer) {
    std::lock_guard<std::mutex> lock(transport.mutex);
    for (;;) {
        try {
            transfer.buffer->recv(transport.sources, transfer.message.tag);
            return;
        } catch (const gloo::IoException &) {
            if (!drop_lost_sources(transport)) {
                throw;
            }
        }
    }
}

void post(Transport &transport, Transfer &transfer) {
    const Message &message = transfer.message;
    transfer.buffer = transport.context->createUnboundBuffer(message.data, message.bytes);
    if (message.is_send) {
        transfer.buffer->send(message.peer, message.tag);
    } else if (message.peer != COLLSHIM_ANY_SOURCE) {
        transfer.buffer->recv(message.peer, message.tag);
    } else {
        receive_from_any(transport, transfer);
    }
}

collshim_status start(void *context, const Message &message, void **started) {
    return guarded([&] {
        auto transfer = std::make_unique<Transfer>(message);
        post(*static_cast<Transport *>(context), *transfer);
        *started = transfer.release();
    });
}

// Returns false if interrupted.
bool finish(Transport &transport, Transfer &transfer) {
    for (;;) {
        try {
            return transfer.message.is_send ? transfer.buffer->waitSend(nullptr, forever)
                                            : transfer.buffer->waitRecv(nullptr, forever);
        } catch (const gloo::IoException &) {
            std::lock_guard<std::mutex> lock(transfer.mutex);
            transfer.over = true;
            if (transfer.message.peer != COLLSHIM_ANY_SOURCE) {
                throw;
            }
            post(transport, transfer); // the peer that it had matched is lost; others may send
            transfer.over = false;
        }
    }
}

collshim_status connect(void *context, int rank, int size, const collshim_rendezvous *rendezvous,
                        double timeout) {
    return guarded([&] {
        connect_all(*static_cast<Transport *>(context), Peers{{size, rendezvous, timeout}, rank});
    });
}

void disconnect(void *context) {
    auto &transport = *static_cast<Transport *>(context);
    transport.abandoned.clear();
    transport.context.reset();
}

collshim_status send(void *context, int peer, int tag, const void *buffer, size_t bytes,
                     void **transfer) {
    return start(context, {true, peer, tag, const_cast<void *>(buffer), bytes}, transfer);
}

collshim_status recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                     void **transfer) {
    return start(context, {false, peer, tag, buffer, bytes}, transfer);
}

collshim_status wait(void *context, void *handle) {
    auto &transfer = *static_cast<Transfer *>(handle);
    return guarded([&] {
        if (!finish(*static_cast<Transport *>(context), transfer)) {
            throw Failure(COLLSHIM_ERROR_CANCELLED, "the wait for Gloo was interrupted");
        }
        transfer.over = true;
    });
}

void interrupt(void * /*context*/, void *handle) {
    auto &transfer = *static_cast<Transfer *>(handle);
    std::lock_guard<std::mutex> lock(transfer.mutex);
    transfer.buffer->abortWaitRecv();
    transfer.buffer->abortWaitSend();
}

bool release(void *context, void *handle) {
    auto &transport = *static_cast<Transport *>(context);
    std::unique_ptr<Transfer> transfer(static_cast<Transfer *>(handle));
    bool safe = transfer->over;
    if (!safe) {
        guarded([&] {
            std::lock_guard<std::mutex> lock(transport.mutex);
            transport.abandoned.push_back(std::move(transfer));
        });
    }
    return safe;
}

collshim_status create(const cs_gloo_host *host, collshim_transport *transport) {
    library_functions = host;
    *transport = collshim_transport{};
    transport->struct_size = sizeof *transport;
    transport->max_tag = INT32_MAX;
    transport->connect = connect;
    transport->disconnect = disconnect;
    transport->send = send;
    transport->recv = recv;
    transport->wait = wait;
    transport->interrupt = interrupt;
    transport->release = release;
    transport->resumable = true;
    return guarded([&] { transport->context = new Transport; });
}

void destroy(void *context) {
    delete static_cast<Transport *>(context);
}

} // namespace
} // namespace cs_gloo

extern "C" const cs_gloo_plugin collshim_gloo_plugin = {CS_GLOO_PLUGIN_VERSION, cs_gloo::create,
                                                        cs_gloo::destroy};
