#include "fallback/gloo/interfaces.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

static const cs_ip none = {""};

static cs_ip numeric(const struct sockaddr *address) {
    cs_ip result = none;
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *four = (const void *)address;
        inet_ntop(AF_INET, &four->sin_addr, result.text, sizeof result.text);
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *six =
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
        if (IN6_IS_ADDR_V4MAPPED(six)) {
            inet_ntop(AF_INET, &six->s6_addr[12], result.text, sizeof result.text);
        } else if (!IN6_IS_ADDR_LINKLOCAL(six)) {
            inet_ntop(AF_INET6, six, result.text, sizeof result.text);
        }
    }
    return result;
}

socklen_t cs_ip_socket_address(const cs_ip *address, int port, struct sockaddr_storage *result) {
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
    *result = (struct sockaddr_storage){0};
    if (inet_pton(AF_INET, address->text, &four.sin_addr) == 1) {
        memcpy(result, &four, sizeof four);
        return sizeof four;
    }
    if (inet_pton(AF_INET6, address->text, &six.sin6_addr) == 1) {
        memcpy(result, &six, sizeof six);
        return sizeof six;
    }
    return 0;
}

/* Connecting a datagram socket only consults the routing table. */
cs_ip cs_ip_toward(const cs_ip *destination) {
    struct sockaddr_storage theirs;
    socklen_t length = cs_ip_socket_address(destination, 9, &theirs);
    int probe = length ? socket(theirs.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (probe < 0) {
        return none;
    }
    struct sockaddr_storage own = {0};
    bool routed = connect(probe, (struct sockaddr *)&theirs, length) == 0 &&
                  getsockname(probe, (struct sockaddr *)&own, &length) == 0;
    close(probe);
    return routed ? numeric((struct sockaddr *)&own) : none;
}

cs_ip cs_ip_of_host(const char *host, cs_ip_family family) {
    const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
    struct addrinfo *first;
    if (!host[0] || getaddrinfo(host, NULL, &hints, &first) != 0) {
        return none;
    }
    cs_ip found = none;
    for (const struct addrinfo *each = first; each && !found.text[0]; each = each->ai_next) {
        cs_ip address = numeric(each->ai_addr);
        cs_ip from = cs_ip_toward(&address); /* the way to a wildcard is over loopback */
        if (cs_ip_family_of(&address) == family && from.text[0] && !cs_ip_is_loopback(&from)) {
            found = address;
        }
    }
    freeaddrinfo(first);
    return found;
}

static struct ifaddrs *list_interfaces(void) {
    struct ifaddrs *first;
    return getifaddrs(&first) == 0 ? first : NULL;
}

static cs_ip address_of(const struct ifaddrs *interface) {
    return interface->ifa_addr && interface->ifa_flags & IFF_UP ? numeric(interface->ifa_addr)
                                                                : none;
}

cs_ip cs_ip_of_interface(const char *name, cs_ip_family family) {
    struct ifaddrs *first = list_interfaces();
    cs_ip found = none;
    for (const struct ifaddrs *each = first; each && !found.text[0]; each = each->ifa_next) {
        cs_ip address = address_of(each);
        if (strcmp(each->ifa_name, name) == 0 && cs_ip_family_of(&address) == family) {
            found = address;
        }
    }
    freeifaddrs(first);
    return found;
}

/* Bridges for containers and virtual machines seldom lead to another host. */
static bool is_unlikely(const struct ifaddrs *interface) {
    const char *bridges = "@(docker*|br-*|virbr*|lx[cd]br*|cni*|podman*)";
    return !(interface->ifa_flags & IFF_RUNNING) || interface->ifa_flags & IFF_LOOPBACK ||
           fnmatch(bridges, interface->ifa_name, FNM_EXTMATCH) == 0;
}

/* Puts it in the first empty place, unless it is in the list. */
static void add(cs_ip *addresses, int capacity, cs_ip address) {
    int place = 0;
    while (place < capacity && addresses[place].text[0] &&
           !cs_ip_equal(&addresses[place], &address)) {
        place++;
    }
    if (place < capacity && !cs_ip_is_loopback(&address)) {
        addresses[place] = address;
    }
}

void cs_ip_list_own(cs_ip *addresses, int capacity) {
    memset(addresses, 0, (size_t)capacity * sizeof *addresses);
    char name[NI_MAXHOST] = "";
    gethostname(name, sizeof name - 1);
    for (cs_ip_family family = CS_IPV4; family < CS_IP_FAMILIES; family++) {
        cs_ip named = cs_ip_of_host(name, family);
        add(addresses, capacity, cs_ip_toward(&named));
    }
    struct ifaddrs *first = list_interfaces();
    for (unsigned grade = 0; grade < 2 * CS_IP_FAMILIES; grade++) {
        for (const struct ifaddrs *each = first; each; each = each->ifa_next) {
            cs_ip address = address_of(each);
            if (is_unlikely(each) * CS_IP_FAMILIES + cs_ip_family_of(&address) == grade) {
                add(addresses, capacity, address);
            }
        }
    }
    freeifaddrs(first);
}

void cs_ip_describe_interfaces(cs_text *text) {
    struct ifaddrs *first = list_interfaces();
    const char *separator = "";
    for (const struct ifaddrs *each = first; each; each = each->ifa_next) {
        cs_ip address = address_of(each);
        if (address.text[0]) {
            cs_text_add(text, "%s%s %s", separator, each->ifa_name, address.text);
            separator = ", ";
        }
    }
    freeifaddrs(first);
}
