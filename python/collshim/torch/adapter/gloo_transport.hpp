// PyTorch's own Gloo as the library's transport. It is held as a c10d::Backend, because torch may
// ship no Gloo headers.
#pragma once

#include "work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include <collshim/backend.h>
#include <string_view>
#include <typeinfo>

namespace collshim_torch {

// Without its header, gloo::IoException is known only by its mangled name.
inline bool is_closed_connection(const std::exception &error) {
    return std::string_view(typeid(error).name()) == "N4gloo11IoExceptionE";
}

// Exceptions may not cross into C.
template <typename Body> collshim_status catching(collshim_status on_error, Body body) noexcept {
    try {
        body();
        return COLLSHIM_OK;
    } catch (const c10::Error &error) {
        return collshim_set_error(on_error, error.what_without_backtrace());
    } catch (const std::bad_alloc &) {
        return collshim_set_error(COLLSHIM_ERROR_NO_MEMORY, "out of memory in torch's Gloo");
    } catch (const std::exception &error) {
        return collshim_set_error(is_closed_connection(error) ? COLLSHIM_ERROR_PEER_LOST : on_error,
                                  error.what());
    }
}

// The library's `context` is a heap-allocated GlooTransport. It belongs to the library from a
// successful `connect` on, and until then to whoever holds `owner`.
class GlooTransport {
public:
    using Connect = std::function<c10::intrusive_ptr<c10d::Backend>(
        int rank, int size, const collshim_rendezvous &rendezvous, double timeout)>;

    static collshim_transport describe(std::unique_ptr<GlooTransport> &owner,
                                       Connect connect_gloo) {
        owner = std::make_unique<GlooTransport>();
        owner->owner_ = &owner;
        owner->connect_gloo_ = std::move(connect_gloo);
        collshim_transport transport{sizeof transport, owner.get(), INT_MAX};
        transport.connect = connect;
        transport.disconnect = [](void *context) { delete &of(context); };
        transport.send = send;
        transport.recv = recv;
        transport.wait = wait;
        transport.interrupt = [](void *, void *transfer) { transfer_of(transfer).work->abort(); };
        transport.release = release;
        transport.resumable = true;
        return transport;
    }

private:
    struct Transfer {
        WorkPtr work;
        bool over = false; // completed, or failed with its connection
    };

    static GlooTransport &of(void *context) {
        return *static_cast<GlooTransport *>(context);
    }

    static Transfer &transfer_of(void *transfer) {
        return *static_cast<Transfer *>(transfer);
    }

    static Tensors as_tensors(const void *buffer, size_t bytes) {
        return {
            at::from_blob(const_cast<void *>(buffer), {static_cast<int64_t>(bytes)}, at::kByte)};
    }

    static collshim_status connect(void *context, int rank, int size,
                                   const collshim_rendezvous *rendezvous, double timeout) {
        return catching(COLLSHIM_ERROR_LAUNCH, [&] {
            GlooTransport &self = of(context);
            self.gloo_ =
                std::exchange(self.connect_gloo_, nullptr)(rank, size, *rendezvous, timeout);
            static_cast<void>(self.owner_->release());
        });
    }

    static collshim_status send(void *context, int peer, int tag, const void *buffer, size_t bytes,
                                void **transfer) {
        return catching(COLLSHIM_ERROR_SYSTEM, [&] {
            Tensors message = as_tensors(buffer, bytes);
            *transfer = new Transfer{of(context).gloo_->send(message, peer, tag)};
        });
    }

    static collshim_status recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                void **transfer) {
        return catching(COLLSHIM_ERROR_SYSTEM, [&] {
            Tensors message = as_tensors(buffer, bytes);
            c10d::Backend &gloo = *of(context).gloo_;
            *transfer = new Transfer{peer == COLLSHIM_ANY_SOURCE ? gloo.recvAnysource(message, tag)
                                                                 : gloo.recv(message, peer, tag)};
        });
    }

    // A Gloo wait that times out closes every connection, so the library keeps the deadlines.
    static collshim_status wait(void * /*context*/, void *transfer) {
        constexpr std::chrono::years forever{10};
        Transfer &awaited = transfer_of(transfer);
        collshim_status status =
            catching(COLLSHIM_ERROR_SYSTEM, [&] { awaited.over = awaited.work->wait(forever); });
        if (status != COLLSHIM_OK) {
            awaited.over = status == COLLSHIM_ERROR_PEER_LOST;
        } else if (!awaited.over) {
            return collshim_set_error(COLLSHIM_ERROR_CANCELLED, "the transfer was interrupted");
        }
        return status;
    }

    // Gloo cannot withdraw a transfer, and stops reading a connection that brings data for one that
    // was destroyed. So an abandoned transfer stays posted until the connections close.
    static bool release(void *context, void *transfer) {
        std::unique_ptr<Transfer> released(&transfer_of(transfer));
        if (!released->over) {
            std::lock_guard lock(of(context).abandoned_mutex_);
            of(context).abandoned_.push_back(released->work);
        }
        return released->over;
    }

    std::unique_ptr<GlooTransport> *owner_ = nullptr;
    Connect connect_gloo_;
    c10::intrusive_ptr<c10d::Backend> gloo_;
    std::mutex abandoned_mutex_;
    std::vector<WorkPtr> abandoned_;
};

} // namespace collshim_torch
