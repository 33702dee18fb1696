/* Chooses the address that Gloo listens on, for libgloo and for PyTorch's Gloo alike. */
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/try.h"

#include <collshim/backend.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A numeric address, or empty for none. */
typedef struct ip_address {
    char text[COLLSHIM_ADDRESS_BYTES];
} ip_address;

/* What a rank tells the others. */
typedef struct card {
    char network[64];  /* equal between ranks that have the same loopback interface */
    char problem[192]; /* empty unless GLOO_SOCKET_IFNAME cannot be honoured */
    ip_address own;
    ip_address host; /* the caller's `host`, as this rank resolves it */
    bool named;      /* by GLOO_SOCKET_IFNAME */
} card;

typedef struct peers {
    const collshim_rendezvous *rendezvous;
    double timeout;
    int size;
    card *cards; /* as of the last exchange */
} peers;

static const ip_address none = {""};
static const ip_address loopback = {"127.0.0.1"};

/* IPv4 comes first, so that ranks that have both families agree on one. */
static const int families[] = {AF_INET, AF_INET6};
enum { FAMILIES = sizeof families / sizeof *families };

/* `list` may be NULL. */
static void first_item(const char *list, char item[NI_MAXHOST]) {
    const char *separators = ", \t\r\n";
    const char *start = list ? list + strspn(list, separators) : "";
    snprintf(item, NI_MAXHOST, "%.*s", (int)strcspn(start, separators), start);
}

static bool is_loopback(const ip_address *address) {
    return strncmp(address->text, "127.", 4) == 0 || strcmp(address->text, "::1") == 0;
}

static bool is_outward(const ip_address *address) {
    return address->text[0] && !is_loopback(address);
}

/* None for a link-local address, whose scope means nothing on another host. */
static ip_address numeric(const struct sockaddr *address) {
    ip_address result = none;
    int failed = getnameinfo(address, sizeof(struct sockaddr_storage), result.text,
                             sizeof result.text, NULL, 0, NI_NUMERICHOST);
    return failed || strchr(result.text, '%') ? none : result;
}

static ip_address address_of(const struct ifaddrs *interface, int family) {
    bool usable = interface->ifa_addr && interface->ifa_addr->sa_family == family &&
                  interface->ifa_flags & IFF_UP;
    return usable ? numeric(interface->ifa_addr) : none;
}

/* The address of the interface called `name`, or for NULL of the first that is not loopback. Those
 * that are passed over are listed in `others`, unless that is NULL. */
static ip_address find_interface(const char *name, cs_text *others) {
    struct ifaddrs *first;
    if (getifaddrs(&first) != 0) {
        return none;
    }
    ip_address found = none;
    for (int i = 0; i < FAMILIES; i++) {
        for (const struct ifaddrs *each = first; each && !found.text[0]; each = each->ifa_next) {
            ip_address address = address_of(each, families[i]);
            if (name ? strcmp(each->ifa_name, name) == 0 : is_outward(&address)) {
                found = address;
            } else if (others && address.text[0]) {
                cs_text_add(others, "%s%s %s", others->length ? ", " : "", each->ifa_name,
                            address.text);
            }
        }
    }
    freeifaddrs(first);
    return found;
}

/* Connecting a datagram socket only consults the routing table; nothing is sent. */
static ip_address source_toward(const struct addrinfo *destination) {
    int probe = socket(destination->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return none;
    }
    struct sockaddr_storage own = {0};
    socklen_t length = sizeof own;
    bool routed = connect(probe, destination->ai_addr, destination->ai_addrlen) == 0 &&
                  getsockname(probe, (struct sockaddr *)&own, &length) == 0;
    close(probe);
    return routed ? numeric((struct sockaddr *)&own) : none;
}

typedef struct route {
    ip_address from;
    ip_address to;
} route;

/* Both ends are none unless there is a way to `host` that is not over loopback. */
static route route_to(const char *host) {
    route found = {none, none};
    const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
    struct addrinfo *first;
    if (!host[0] || getaddrinfo(host, "9", &hints, &first) != 0) {
        return found;
    }
    for (int i = 0; i < FAMILIES; i++) {
        for (const struct addrinfo *each = first; each && !found.to.text[0]; each = each->ai_next) {
            ip_address from = each->ai_family == families[i] ? source_toward(each) : none;
            if (is_outward(&from)) {
                found = (route){from, numeric(each->ai_addr)};
            }
        }
    }
    freeaddrinfo(first);
    return found;
}

/* The host's name is only a first guess, as it often resolves to loopback. */
static ip_address default_address(void) {
    char name[NI_MAXHOST] = "";
    gethostname(name, sizeof name - 1);
    ip_address address = route_to(name).from;
    if (!address.text[0]) {
        address = find_interface(NULL, NULL);
    }
    return address.text[0] ? address : loopback;
}

/* Leaves `network` empty if it cannot be told. */
static void identify_network(card *mine) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file) {
        return;
    }
    char boot[40];
    struct stat space;
    if (fscanf(file, "%39s", boot) == 1 && stat("/proc/self/ns/net", &space) == 0) {
        snprintf(mine->network, sizeof mine->network, "%s:%llu", boot,
                 (unsigned long long)space.st_ino);
    }
    fclose(file);
}

static void take_named_interface(card *mine) {
    char name[NI_MAXHOST];
    first_item(getenv("GLOO_SOCKET_IFNAME"), name);
    mine->named = name[0];
    if (!mine->named) {
        return;
    }
    char choices[sizeof mine->problem];
    cs_text others = cs_text_in(choices, sizeof choices);
    mine->own = find_interface(name, &others);
    if (!mine->own.text[0]) {
        cs_text problem = cs_text_in(mine->problem, sizeof mine->problem);
        cs_text_add(&problem, "GLOO_SOCKET_IFNAME is \"%s\", but it has only %s", name, choices);
    }
}

static collshim_status exchange(const peers *all, const card *mine) {
    return all->rendezvous->exchange(all->rendezvous->context, mine, all->cards, sizeof *mine,
                                     all->timeout);
}

/* The one address that all ranks turn toward, so that they end up on one network. The host that
 * they met at may know its own name as loopback, so it needs another rank's view. */
static ip_address common_destination(const peers *all) {
    for (int i = 0; i < FAMILIES; i++) {
        for (int rank = 0; rank < all->size; rank++) {
            const ip_address *host = &all->cards[rank].host;
            if (host->text[0] && (strchr(host->text, ':') ? AF_INET6 : AF_INET) == families[i]) {
                return *host;
            }
        }
    }
    for (int rank = 0; rank < all->size; rank++) {
        if (is_outward(&all->cards[rank].own)) {
            return all->cards[rank].own;
        }
    }
    return none;
}

/* Called by all ranks or none. One whose interface was named keeps it, and only gives its view. */
static collshim_status turn_outward(const peers *all, const char *host, card *mine) {
    char name[NI_MAXHOST];
    first_item(host, name);
    route known = route_to(name);
    mine->host = known.to;
    if (mine->named) {
        return exchange(all, mine);
    }
    mine->own = known.from.text[0] ? known.from : default_address();
    CS_TRY(exchange(all, mine));
    ip_address destination = common_destination(all);
    route common = route_to(destination.text);
    if (common.from.text[0]) {
        mine->own = common.from;
    }
    return COLLSHIM_OK;
}

static collshim_status refuse_unusable(const peers *all, bool spread) {
    for (int rank = 0; rank < all->size; rank++) {
        const card *theirs = &all->cards[rank];
        if (theirs->problem[0]) {
            return cs_error(COLLSHIM_ERROR_LAUNCH, "on rank %d, %s", rank, theirs->problem);
        }
        if (spread && is_loopback(&theirs->own)) {
            return cs_error(COLLSHIM_ERROR_LAUNCH,
                            "the job spans hosts, but rank %d offers only %s. Set "
                            "GLOO_SOCKET_IFNAME to an interface that the others can reach.",
                            rank, theirs->own.text);
        }
    }
    return COLLSHIM_OK;
}

static collshim_status choose(const peers *all, const char *host, card *mine) {
    identify_network(mine);
    take_named_interface(mine);
    CS_TRY(exchange(all, mine));
    bool spread = false;
    int named = 0;
    for (int rank = 0; rank < all->size; rank++) {
        spread |= strcmp(all->cards[rank].network, mine->network) != 0;
        named += all->cards[rank].named;
    }
    if (!spread && named == 0 && mine->network[0]) {
        mine->own = loopback;
        return COLLSHIM_OK;
    }
    if (named < all->size) {
        CS_TRY(turn_outward(all, host, mine));
        CS_TRY(exchange(all, mine));
    }
    return refuse_unusable(all, spread);
}

collshim_status collshim_choose_address(int size, const collshim_rendezvous *rendezvous,
                                        double timeout, const char *host, char *address,
                                        size_t capacity) {
    CS_ENTER_LIBRARY();
    if (size < 1 || !rendezvous || !rendezvous->exchange || !address ||
        capacity < COLLSHIM_ADDRESS_BYTES) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "collshim_choose_address needs the size and the rendezvous that `connect` "
                        "was given, and room for %d bytes",
                        COLLSHIM_ADDRESS_BYTES);
    }
    peers all = {rendezvous, timeout, size, calloc((size_t)size, sizeof(card))};
    if (!all.cards) {
        return cs_no_memory();
    }
    card mine = {0};
    collshim_status status = choose(&all, host, &mine);
    free(all.cards);
    if (status == COLLSHIM_OK) {
        snprintf(address, capacity, "%s", mine.own.text);
    }
    return status;
}
