#include "fallback/gloo/interface.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>

namespace cs_gloo {
namespace {

struct Interface {
    std::string name;
    std::string address;
};

// What a rank tells the others.
struct Card {
    char network[64]; // equal between ranks that have the same loopback interface
    char address[64];
    char problem[192]; // empty unless GLOO_SOCKET_IFNAME cannot be honoured
    bool named;        // by GLOO_SOCKET_IFNAME
};

using Resolved = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// The first item of a variable that may be a list.
std::string first_item(const char *variable) {
    const char *value = std::getenv(variable);
    std::string text = value ? value : "";
    const char *separators = ", \t\r\n";
    text.erase(0, text.find_first_not_of(separators));
    return text.substr(0, text.find_first_of(separators));
}

bool is_loopback(const std::string &address) {
    return address.rfind("127.", 0) == 0 || address == "::1";
}

std::string numeric(const sockaddr *address) {
    char text[NI_MAXHOST] = "";
    getnameinfo(address, sizeof(sockaddr_storage), text, sizeof text, nullptr, 0, NI_NUMERICHOST);
    return text;
}

Resolved resolve(const std::string &host) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_DGRAM;
    addrinfo *found = nullptr;
    return {getaddrinfo(host.c_str(), "9", &hints, &found) == 0 ? found : nullptr, freeaddrinfo};
}

// IPv4 comes first, so that ranks that have both families agree on one.
std::vector<Interface> list_interfaces() {
    std::vector<Interface> interfaces;
    ifaddrs *first = nullptr;
    getifaddrs(&first);
    std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    for (int family : {AF_INET, AF_INET6}) {
        for (const ifaddrs *each = first; each; each = each->ifa_next) {
            if (each->ifa_addr && each->ifa_addr->sa_family == family && each->ifa_flags & IFF_UP) {
                std::string address = numeric(each->ifa_addr);
                if (address.find('%') == std::string::npos) { // not link-local
                    interfaces.push_back({each->ifa_name, address});
                }
            }
        }
    }
    return interfaces;
}

// Connecting a datagram socket only consults the routing table; nothing is sent.
std::string address_that_reaches(const addrinfo &destination) {
    sockaddr_storage own{};
    socklen_t length = sizeof own;
    int probe = socket(destination.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return "";
    }
    bool routed = connect(probe, destination.ai_addr, destination.ai_addrlen) == 0 &&
                  getsockname(probe, reinterpret_cast<sockaddr *>(&own), &length) == 0;
    close(probe);
    return routed ? numeric(reinterpret_cast<sockaddr *>(&own)) : "";
}

// The address that faces MASTER_ADDR, which is known to work, or else the host name's, or else any.
std::string outward_address(const std::vector<Interface> &interfaces) {
    char own_name[NI_MAXHOST] = "";
    gethostname(own_name, sizeof own_name - 1);
    for (const std::string &host : {first_item("MASTER_ADDR"), std::string(own_name)}) {
        Resolved resolved = host.empty() ? Resolved(nullptr, freeaddrinfo) : resolve(host);
        for (const Interface &interface : interfaces) {
            for (const addrinfo *each = resolved.get(); each; each = each->ai_next) {
                if (!is_loopback(interface.address) &&
                    interface.address == address_that_reaches(*each)) {
                    return interface.address;
                }
            }
        }
    }
    auto any = std::find_if(interfaces.begin(), interfaces.end(),
                            [](const Interface &each) { return !is_loopback(each.address); });
    return any == interfaces.end() ? "127.0.0.1" : any->address;
}

// Empty if it cannot be told.
std::string network_identity() {
    std::string boot;
    struct stat space {};
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    bool known = !boot.empty() && stat("/proc/self/ns/net", &space) == 0;
    return known ? boot + ":" + std::to_string(space.st_ino) : "";
}

template <size_t capacity> void fill(char (&field)[capacity], const std::string &text) {
    std::snprintf(field, capacity, "%s", text.c_str());
}

Card own_card() {
    Card card{};
    std::string wanted = first_item("GLOO_SOCKET_IFNAME");
    fill(card.network, network_identity());
    card.named = !wanted.empty();
    if (card.named) {
        std::string choices;
        for (const Interface &interface : list_interfaces()) {
            if (interface.name == wanted) {
                fill(card.address, interface.address);
                return card;
            }
            choices += (choices.empty() ? "" : ", ") + interface.name + " " + interface.address;
        }
        fill(card.problem, "GLOO_SOCKET_IFNAME is \"" + wanted + "\", but it has only " + choices);
    }
    return card;
}

} // namespace

std::vector<std::string> choose_addresses(const Peers &peers) {
    Card own = own_card();
    std::vector<Card> cards = peers.exchange(own);
    bool spread = std::any_of(cards.begin(), cards.end(), [&](const Card &card) {
        return std::string(card.network) != own.network;
    });
    bool named =
        std::any_of(cards.begin(), cards.end(), [](const Card &card) { return card.named; });
    if (!own.named) {
        bool local = !spread && !named && own.network[0];
        fill(own.address, local ? "127.0.0.1" : outward_address(list_interfaces()));
    }

    std::vector<std::string> addresses;
    for (const Card &card : peers.exchange(own)) {
        std::string rank = "rank " + std::to_string(addresses.size());
        if (card.problem[0]) {
            throw Failure(COLLSHIM_ERROR_LAUNCH, "on " + rank + ", " + card.problem);
        }
        if (spread && is_loopback(card.address)) {
            throw Failure(
                COLLSHIM_ERROR_LAUNCH,
                "the job spans hosts, but " + rank + " offers only " + card.address +
                    ". Set GLOO_SOCKET_IFNAME to an interface that the others can reach.");
        }
        addresses.emplace_back(card.address);
    }
    return addresses;
}

} // namespace cs_gloo
