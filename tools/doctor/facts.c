#include "tools/doctor/facts.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Empty unless the address is IPv4 or IPv6. */
static void write_numeric(const struct sockaddr *address, char text[NI_MAXHOST]) {
    text[0] = '\0';
    if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
        getnameinfo(address, sizeof(struct sockaddr_storage), text, NI_MAXHOST, NULL, 0,
                    NI_NUMERICHOST);
    }
}

static void read_interfaces(rank_facts *facts) {
    const char *wanted = getenv("GLOO_SOCKET_IFNAME");
    sscanf(wanted ? wanted : "", " %31[^, \t\r\n]", facts->gloo_interface);
    struct ifaddrs *first;
    if (getifaddrs(&first) != 0) {
        return;
    }
    for (const struct ifaddrs *each = first; each; each = each->ifa_next) {
        char address[NI_MAXHOST];
        write_numeric(each->ifa_addr, address);
        if (!address[0] || strchr(address, '%') || !(each->ifa_flags & IFF_UP)) {
            continue;
        }
        facts->has_gloo_interface |= strcmp(each->ifa_name, facts->gloo_interface) == 0;
        size_t used = strlen(facts->interfaces);
        if (!(each->ifa_flags & IFF_LOOPBACK)) {
            snprintf(facts->interfaces + used, sizeof facts->interfaces - used, "%s%s %.46s",
                     used ? ", " : "", each->ifa_name, address);
        }
    }
    freeifaddrs(first);
}

static bool resolves_to_loopback(const char *host) {
    struct addrinfo *found;
    char address[NI_MAXHOST];
    if (getaddrinfo(host, NULL, NULL, &found) != 0) {
        return false;
    }
    write_numeric(found->ai_addr, address);
    freeaddrinfo(found);
    return strncmp(address, "127.", 4) == 0 || strcmp(address, "::1") == 0;
}

void gather_own_facts(rank_facts *facts) {
    memset(facts, 0, sizeof *facts);
    gethostname(facts->host, sizeof facts->host - 1);
    facts->name_is_loopback = resolves_to_loopback(facts->host);
    read_interfaces(facts);

    sched_getaffinity(0, sizeof facts->cpus, facts->cpus.sets);
    facts->machine_cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    const char *variable = getenv("OMP_NUM_THREADS");
    long threads = variable ? strtol(variable, NULL, 10) : 0;
    facts->threads = threads > 0 && threads <= INT32_MAX ? (int)threads : 0;

    struct statvfs shm;
    if (access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &shm) == 0) {
        facts->shm_is_writable = true;
        facts->shm_free_bytes = (uint64_t)shm.f_bavail * shm.f_frsize;
    }
}

bool on_same_host(const rank_facts *a, const rank_facts *b) {
    return strcmp(a->host, b->host) == 0 && strcmp(a->interfaces, b->interfaces) == 0;
}

int cpu_count(const cpu_mask *mask) {
    return CPU_COUNT_S(sizeof *mask, mask->sets);
}
