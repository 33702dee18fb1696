/* Finds out whether a TCP connection can be made. No byte is sent over it, and none is accepted:
 * the kernel completes it, even for a process that is busy or stopped. */
#ifndef CS_FALLBACK_GLOO_PROBE_H
#define CS_FALLBACK_GLOO_PROBE_H

#include "fallback/gloo/interfaces.h"

typedef struct cs_listener {
    cs_ip address;
    int port;
} cs_listener;

enum { CS_PROBES = 2 };

/* Listens at `own->address`, and fills in the port. Returns the socket, or -1 with errno set. */
int cs_probe_listen(cs_listener *own);

/* Tries all at once. Each of `errors` is 0 or an errno value. */
void cs_probe(const cs_listener targets[CS_PROBES], double seconds, int errors[CS_PROBES]);

#endif
