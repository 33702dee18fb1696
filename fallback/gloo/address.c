/* Chooses the address that a rank listens on, for C and for PyTorch alike.
 *
 * The ranks draw up one list of destinations. For each in turn, every rank takes the address from
 * which it would reach that destination, so that all are on one network, and tries its neighbours
 * there. Every decision follows from what was exchanged, so all ranks take the same steps. */
#include "base/descriptors.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/process.h"
#include "base/try.h"
#include "fallback/gloo/probe.h"
#include "fallback/gloo/room.h"
#include "fallback/peers.h"

#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OFFERS = 6, MOST_DESTINATIONS = 2 * CS_IP_FAMILIES + OFFERS + 1 };

/* How long a probe may take: enough for two lost packets. */
static const double PATIENCE = 4;

static const cs_ip loopback = {"127.0.0.1"};

/* What a rank tells the others at the start. */
typedef struct card {
    uint64_t mark;
    char stack[64];              /* equal between ranks that have the same interfaces, or empty */
    cs_ip named[CS_IP_FAMILIES]; /* of the interface that GLOO_SOCKET_IFNAME names */
    cs_ip host[CS_IP_FAMILIES];  /* the caller's `host`, as this rank resolves it */
    cs_ip offers[OFFERS];        /* rank 0's own addresses */
} card;

/* What a rank tells the others of one destination, before it probes and after. */
typedef struct report {
    cs_listener own; /* the address is none if there is no route */
    int listen_error;
    int errors[CS_PROBES];
} report;

enum { PREVIOUS, NEXT };

typedef struct search {
    cs_peers peers;
    int rank;
    bool spread; /* over several hosts */
    card *cards;
    report *reports;
    cs_text tried;
} search;

/* ---- This rank ------------------------------------------------------------------------------- */

/* `list` may be NULL. An IPv6 address may be in brackets. */
static void first_item(const char *list, char item[NI_MAXHOST]) {
    const char *separators = ", \t\r\n[]";
    const char *start = list ? list + strspn(list, separators) : "";
    snprintf(item, NI_MAXHOST, "%.*s", (int)strcspn(start, separators), start);
}

static void identify_stack(card *mine) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file) {
        return;
    }
    char boot[40];
    struct stat space;
    if (fscanf(file, "%39s", boot) == 1 && stat("/proc/thread-self/ns/net", &space) == 0) {
        snprintf(mine->stack, sizeof mine->stack, "%s:%llu", boot,
                 (unsigned long long)space.st_ino);
    }
    fclose(file);
}

static bool is_named(const card *one) {
    return one->named[CS_IPV4].text[0] || one->named[CS_IPV6].text[0];
}

static collshim_status take_named_interface(card *mine) {
    char name[NI_MAXHOST];
    first_item(getenv("GLOO_SOCKET_IFNAME"), name);
    for (cs_ip_family family = CS_IPV4; name[0] && family < CS_IP_FAMILIES; family++) {
        mine->named[family] = cs_ip_of_interface(name, family);
    }
    if (!name[0] || is_named(mine)) {
        return COLLSHIM_OK;
    }
    char choices[400];
    cs_text text = cs_text_in(choices, sizeof choices);
    cs_ip_describe_interfaces(&text);
    return cs_error(COLLSHIM_ERROR_LAUNCH, "GLOO_SOCKET_IFNAME is \"%s\", but it has only %s", name,
                    choices);
}

/* ---- Destinations ---------------------------------------------------------------------------- */

typedef struct destinations {
    cs_ip list[MOST_DESTINATIONS];
    int count;
} destinations;

/* Returns whether there is an address. */
static bool add(destinations *all, const cs_ip *address) {
    bool known = !address->text[0];
    for (int i = 0; i < all->count; i++) {
        known |= cs_ip_equal(&all->list[i], address);
    }
    if (!known) {
        all->list[all->count++] = *address;
    }
    return address->text[0];
}

static bool are_apart(const card *a, const card *b) {
    return a->stack[0] && b->stack[0] && strcmp(a->stack, b->stack) != 0;
}

static destinations list_destinations(const search *s) {
    destinations all = {0};
    for (int family = 0; family < CS_IP_FAMILIES; family++) {
        for (int rank = 0; rank < s->peers.size && !add(&all, &s->cards[rank].named[family]);) {
            rank++;
        }
    }
    /* The host that they met at may know its own name as loopback, and need another rank's view. */
    for (int family = 0; family < CS_IP_FAMILIES; family++) {
        for (int rank = 0; rank < s->peers.size && !add(&all, &s->cards[rank].host[family]);) {
            rank++;
        }
    }
    for (int i = 0; i < OFFERS; i++) {
        add(&all, &s->cards[0].offers[i]);
    }
    if (all.count == 0 || (!s->spread && !is_named(&s->cards[0]))) {
        add(&all, &loopback);
    }
    return all;
}

/* ---- Trying one ------------------------------------------------------------------------------ */

typedef enum verdict { USELESS, ONE_WAY, BOTH_WAYS } verdict;

static int neighbour(const search *s, int rank, int side) {
    return (rank + (side == NEXT ? 1 : s->peers.size - 1)) % s->peers.size;
}

static cs_text *next_note(search *s) {
    cs_text_add(&s->tried, "%s", s->tried.length ? "; " : "");
    return &s->tried;
}

static bool all_listen(search *s, const cs_ip *destination) {
    for (int rank = 0; rank < s->peers.size; rank++) {
        const report *one = &s->reports[rank];
        const cs_ip *address = &one->own.address;
        int next = neighbour(s, rank, NEXT);
        if (!address->text[0]) {
            cs_text_add(next_note(s), "rank %d has no route to %s", rank, destination->text);
        } else if (s->spread && cs_ip_is_loopback(address)) {
            cs_text_add(next_note(s), "the job spans hosts, but rank %d offers only %s", rank,
                        address->text);
        } else if (one->listen_error) {
            cs_text_add(next_note(s), "rank %d cannot listen at %s (%s)", rank, address->text,
                        strerror(one->listen_error));
        } else if (are_apart(&s->cards[rank], &s->cards[next]) &&
                   cs_ip_equal(address, &s->reports[next].own.address)) {
            cs_text_add(next_note(s), "ranks %d and %d are on two hosts that both have %s", rank,
                        next, address->text);
        } else {
            continue;
        }
        return false;
    }
    return true;
}

static verdict judge_probes(search *s) {
    verdict result = BOTH_WAYS;
    for (int previous = s->peers.size - 1; previous >= 0; previous--) {
        int rank = neighbour(s, previous, NEXT);
        int back = s->reports[rank].errors[PREVIOUS];
        int forth = s->reports[previous].errors[NEXT];
        if (back && forth) {
            cs_text_add(next_note(s), "rank %d at %s cannot connect with rank %d at %s (%s)",
                        previous, s->reports[previous].own.address.text, rank,
                        s->reports[rank].own.address.text, strerror(forth));
            return USELESS;
        }
        result = back || forth ? ONE_WAY : result;
    }
    return result;
}

static collshim_status probe_neighbours(search *s, report *mine, double seconds, verdict *result) {
    cs_listener targets[] = {[PREVIOUS] = s->reports[neighbour(s, s->rank, PREVIOUS)].own,
                             [NEXT] = s->reports[neighbour(s, s->rank, NEXT)].own};
    cs_probe(targets, seconds, mine->errors);
    CS_TRY(cs_peers_exchange(&s->peers, mine, s->reports, sizeof *mine));
    *result = judge_probes(s);
    return COLLSHIM_OK;
}

static collshim_status try_destination(search *s, const cs_ip *destination, double seconds,
                                       verdict *result) {
    const card *own = &s->cards[s->rank];
    report mine = {0};
    mine.own.address =
        is_named(own) ? own->named[cs_ip_family_of(destination)] : cs_ip_toward(destination);
    int listener = cs_probe_listen(&mine.own);
    mine.listen_error = listener < 0 ? errno : 0;
    *result = USELESS;
    collshim_status status = cs_peers_exchange(&s->peers, &mine, s->reports, sizeof mine);
    if (status == COLLSHIM_OK && all_listen(s, destination)) {
        status = probe_neighbours(s, &mine, seconds, result);
    }
    if (listener >= 0) {
        close(listener);
    }
    return status;
}

/* A network that works one way only is the last resort: Gloo may happen to need no more. */
static collshim_status try_all(search *s, const destinations *all, cs_ip *chosen) {
    double patience = fmin(PATIENCE, s->peers.timeout / 2 / all->count);
    verdict best = USELESS;
    for (int i = 0; i < all->count && best != BOTH_WAYS; i++) {
        verdict result;
        CS_TRY(try_destination(s, &all->list[i], patience, &result));
        if (result > best) {
            best = result;
            *chosen = s->reports[s->rank].own.address;
        }
    }
    if (best == USELESS) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s. No network that was tried joins all ranks. Set GLOO_SOCKET_IFNAME to "
                        "an interface on which all hosts reach each other, and open it for TCP.",
                        s->tried.chars);
    }
    cs_log(CS_LOG_DEBUG, "rank %d takes the address %s%s%s", s->rank, chosen->text,
           s->tried.length ? ", since " : "", s->tried.chars);
    return COLLSHIM_OK;
}

/* ---- The search ------------------------------------------------------------------------------ */

/* A rank finds out which one it is by a mark that no other has. */
static collshim_status introduce(search *s, card *mine) {
    identify_stack(mine);
    collshim_status status = cs_require_descriptors(1 + CS_PROBES);
    CS_TRY(cs_peers_agree(&s->peers, status == COLLSHIM_OK ? take_named_interface(mine) : status));
    mine->mark = cs_random();
    CS_TRY(cs_peers_exchange(&s->peers, mine, s->cards, sizeof *mine));
    for (int rank = 0; rank < s->peers.size; rank++) {
        s->rank = s->cards[rank].mark == mine->mark ? rank : s->rank;
        s->spread |= are_apart(&s->cards[rank], &s->cards[0]);
    }
    return COLLSHIM_OK;
}

/* Names are looked up only now, since a job on one host should not wait for a name server. */
static collshim_status look_around(const search *s, const char *host, card *mine) {
    char name[NI_MAXHOST];
    first_item(host, name);
    for (cs_ip_family family = CS_IPV4; family < CS_IP_FAMILIES; family++) {
        mine->host[family] = cs_ip_of_host(name, family);
    }
    if (s->rank == 0) {
        cs_ip_list_own(mine->offers, OFFERS);
    }
    return cs_peers_exchange(&s->peers, mine, s->cards, sizeof *mine);
}

static collshim_status choose(search *s, const char *host, cs_ip *chosen) {
    card mine = {0};
    CS_TRY(introduce(s, &mine));
    int named = 0;
    int known = 0;
    for (int rank = 0; rank < s->peers.size; rank++) {
        named += is_named(&s->cards[rank]);
        known += s->cards[rank].stack[0] != '\0';
    }
    if (!s->spread && named == 0 && known == s->peers.size) {
        *chosen = loopback;
        return COLLSHIM_OK;
    }
    if (named < s->peers.size) {
        CS_TRY(look_around(s, host, &mine));
    }
    destinations all = list_destinations(s);
    return try_all(s, &all, chosen);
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
    CS_RESERVE_STANDARD_DESCRIPTORS();
    char tried[1200];
    search s = {.peers = {size, rendezvous, timeout},
                .cards = calloc((size_t)size, sizeof(card)),
                .reports = calloc((size_t)size, sizeof(report)),
                .tried = cs_text_in(tried, sizeof tried)};
    cs_ip chosen;
    collshim_status status = s.cards && s.reports ? choose(&s, host, &chosen) : cs_no_memory();
    free(s.cards);
    free(s.reports);
    if (status == COLLSHIM_OK) {
        snprintf(address, capacity, "%s", chosen.text);
    }
    return status;
}
