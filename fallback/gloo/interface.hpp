// Chooses the address that Gloo listens on.
#ifndef CS_GLOO_INTERFACE_HPP
#define CS_GLOO_INTERFACE_HPP

#include <collshim/backend.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace cs_gloo {

struct Failure : std::runtime_error {
    Failure(collshim_status reason, const std::string &message)
        : std::runtime_error(message), status(reason) {}
    collshim_status status;
};

// A rendezvous that throws.
struct Peers {
    int rank;
    int size;
    const collshim_rendezvous &rendezvous;
    double timeout;

    template <typename Item> std::vector<Item> exchange(const Item &mine) const {
        std::vector<Item> all(size);
        collshim_status status =
            rendezvous.exchange(rendezvous.context, &mine, all.data(), sizeof mine, timeout);
        if (status != COLLSHIM_OK) {
            throw Failure(status, collshim_last_error());
        }
        return all;
    }
};

// Every rank's numeric address. Called by all ranks; if one has none that could work, all throw.
std::vector<std::string> choose_addresses(const Peers &peers);

} // namespace cs_gloo

#endif
