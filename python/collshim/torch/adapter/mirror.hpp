// A device tensor's stand-in in pinned memory, and the copies between the two, piece by piece.
#pragma once

#include "streams.hpp"

#include <optional>

namespace collshim_torch {

// Copies go on the current stream, and do not block.
class Mirror {
public:
    Mirror(at::Tensor device, at::Tensor host)
        : device_(std::move(device)), host_(std::move(host)), count_(host_.numel()),
          piece_(is_plain() ? std::max(smallest_piece_bytes / host_.element_size(),
                                       (count_ + most_pieces - 1) / most_pieces)
                            : count_),
          pieces_((count_ + piece_ - 1) / piece_) {}

    const at::Tensor &device() const {
        return device_;
    }

    size_t pieces() const {
        return pieces_.size();
    }

    // Whether its elements lie on the device as they do on the host.
    bool is_plain() const {
        return device_.is_contiguous() && !device_.is_conj() && !device_.is_neg();
    }

    // How far into its part the library is when it first reads the piece.
    int64_t first_need(size_t piece, int64_t parts) const {
        int64_t part = std::max<int64_t>(count_ / parts, 1);
        int64_t within = start_of(piece) % part;
        return within + length_of(piece) > part ? 0 : within;
    }

    void download(size_t piece) {
        check_storage();
        if (is_plain()) {
            slice(host_, piece).copy_(slice(device_, piece), /*non_blocking=*/true);
        } else { // left to copy_, a conjugate would be taken on the host before the data is there
            host_.view(device_.sizes())
                .copy_(device_.resolve_conj().resolve_neg(), /*non_blocking=*/true);
        }
        pieces_[piece].arrival = Event(current_stream(device_.device()));
    }

    bool has_arrived(size_t offset, size_t bytes) {
        for (size_t piece = offset / piece_bytes(); piece * piece_bytes() < offset + bytes;
             piece++) {
            std::optional<Event> &arrival = pieces_[piece].arrival;
            if (arrival && !arrival->has_happened()) {
                return false;
            }
            arrival.reset();
        }
        return true;
    }

    // Calls `whole(piece)` for each piece that these bytes complete.
    template <typename Whole> void mark_final(size_t offset, size_t bytes, Whole whole) {
        for (size_t end = std::min(offset + bytes, host_.nbytes()); offset < end;) {
            size_t piece = offset / piece_bytes();
            size_t stop = std::min(end, (piece + 1) * piece_bytes());
            pieces_[piece].final_bytes += stop - offset;
            if (pieces_[piece].final_bytes == length_of(piece) * host_.itemsize()) {
                whole(piece);
            }
            offset = stop;
        }
    }

    // Does nothing the second time.
    void upload(size_t piece) {
        if (std::exchange(pieces_[piece].is_up, true)) {
            return;
        }
        check_storage();
        if (is_plain()) {
            slice(device_, piece).copy_(slice(host_, piece), /*non_blocking=*/true);
        } else {
            device_.copy_(host_.view(device_.sizes()), /*non_blocking=*/true);
        }
    }

    // The other elements keep their values.
    void upload_first(int64_t count) const {
        check_storage();
        at::Tensor dense = is_plain() ? device_ : device_.resolve_conj().resolve_neg().contiguous();
        dense.view(-1).narrow(0, 0, count).copy_(host_.narrow(0, 0, count), /*non_blocking=*/true);
        if (!is_plain()) {
            device_.copy_(dense);
        }
    }

private:
    // Starting a copy costs about as much as moving a tenth of the smallest piece.
    static constexpr int64_t smallest_piece_bytes = 1 << 20;
    static constexpr int64_t most_pieces = 32;

    struct Piece {
        std::optional<Event> arrival; // until it is known to have happened
        size_t final_bytes = 0;
        bool is_up = false;
    };

    void check_storage() const {
        if (device_.storage().data() != storage_ || device_.storage().nbytes() != storage_bytes_) {
            throw std::runtime_error("a tensor's storage was resized while its call was pending");
        }
    }

    int64_t start_of(size_t piece) const {
        return static_cast<int64_t>(piece) * piece_;
    }

    int64_t length_of(size_t piece) const {
        return std::min(piece_, count_ - start_of(piece));
    }

    size_t piece_bytes() const {
        return piece_ * host_.itemsize();
    }

    at::Tensor slice(const at::Tensor &whole, size_t piece) const {
        return whole.view(-1).narrow(0, start_of(piece), length_of(piece));
    }

    at::Tensor device_;
    const void *storage_ = device_.storage().data();
    size_t storage_bytes_ = device_.storage().nbytes();
    at::Tensor host_; // flat, and not empty
    int64_t count_;
    int64_t piece_; // elements
    std::vector<Piece> pieces_;
};

} // namespace collshim_torch
