/* What this host knows of its addresses and routes. Nothing here sends a packet to a peer. */
#ifndef CS_FALLBACK_GLOO_INTERFACES_H
#define CS_FALLBACK_GLOO_INTERFACES_H

#include "base/text.h"

#include <netinet/in.h>
#include <string.h>

/* A numeric address, or empty for none. Never link-local, as a scope means nothing elsewhere. */
typedef struct cs_ip {
    char text[INET6_ADDRSTRLEN];
} cs_ip;

/* IPv4 comes first wherever both would do. */
typedef enum cs_ip_family { CS_IPV4, CS_IPV6, CS_IP_FAMILIES } cs_ip_family;

static inline cs_ip_family cs_ip_family_of(const cs_ip *address) {
    return strchr(address->text, ':') ? CS_IPV6 : CS_IPV4;
}

static inline bool cs_ip_equal(const cs_ip *a, const cs_ip *b) {
    return strcmp(a->text, b->text) == 0;
}

static inline bool cs_ip_is_loopback(const cs_ip *address) {
    return strncmp(address->text, "127.", 4) == 0 || strcmp(address->text, "::1") == 0;
}

/* Port 0 is any. Returns the length, or 0 if `address` is none. */
socklen_t cs_ip_socket_address(const cs_ip *address, int port, struct sockaddr_storage *result);

/* The address from which this host would reach `destination`, if it has a route. */
cs_ip cs_ip_toward(const cs_ip *destination);

/* The first address of `host` that is not loopback or a wildcard, and that has a route. */
cs_ip cs_ip_of_host(const char *host, cs_ip_family family);

cs_ip cs_ip_of_interface(const char *name, cs_ip_family family);

/* This host's addresses but for loopback, the likeliest to lead to other hosts first. */
void cs_ip_list_own(cs_ip *addresses, int capacity);

/* Adds "lo 127.0.0.1, eth0 192.0.2.7". */
void cs_ip_describe_interfaces(cs_text *text);

#endif
