/* What the two built-in rendezvous share. Both are a star: in each round every other rank sends
 * rank 0 a request with its bytes, and gets back a reply with all ranks' bytes or with an error. */
#ifndef CS_LAUNCH_BOOTSTRAP_H
#define CS_LAUNCH_BOOTSTRAP_H

#include "lib/launch/identity.h"
#include "lib/launch/socket.h"

#define CS_BOOTSTRAP_MAGIC UINT64_C(0x326d6968736c6f63) /* "colshim2" */

enum { CS_REFUSAL_BYTES = 512 };

typedef struct cs_bootstrap_request {
    uint64_t magic;
    int32_t rank;
    int32_t size;
    uint64_t bytes;       /* that follow */
    uint64_t patience_ms; /* until the sender's deadline, so that it is told who is absent */
    cs_identity job;
} cs_bootstrap_request;

/* On success all ranks' bytes follow. */
typedef struct cs_bootstrap_reply {
    uint64_t magic;
    uint32_t status;
    uint32_t to_stranger;
    char message[CS_REFUSAL_BYTES];
} cs_bootstrap_reply;

typedef struct cs_bootstrap_round {
    const void *mine;
    char *all;
    size_t bytes; /* of one rank */
    cs_deadline deadline;
    double warn_at; /* on the deadline's stopwatch */
    bool *arrived;  /* by rank; other ranks than 0 note only whether they have reached it */
    int absent;
    int disputed;                   /* a rank that two processes have claimed, or -1 */
    char trouble[CS_REFUSAL_BYTES]; /* the last thing seen that may explain an absence */
} cs_bootstrap_round;

typedef struct cs_bootstrap cs_bootstrap;

typedef struct cs_bootstrap_medium {
    /* Rank 0: takes in requests until no rank is absent. */
    collshim_status (*collect)(cs_bootstrap *bootstrap, cs_bootstrap_round *round);
    /* Rank 0: tells one rank. That a rank cannot be told is for the next round to report. */
    collshim_status (*answer)(cs_bootstrap *bootstrap, cs_bootstrap_round *round, int rank,
                              const cs_bootstrap_reply *reply);
    /* Other ranks: sends the request, and waits for a well-formed reply. */
    collshim_status (*ask)(cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                           cs_bootstrap_reply *reply);
    void (*close)(cs_bootstrap *bootstrap);
} cs_bootstrap_medium;

/* The first member of each medium's own struct. */
struct cs_bootstrap {
    const cs_bootstrap_medium *medium;
    int rank;
    int size;
    cs_identity job;
    double warn_after;
    char place[320]; /* for messages: "at HOST:PORT" or "in FOLDER" */
};

/* `common` is complete but for its medium and place. `hosts` are those that rank 0 may be on, with
 * commas between them, in a string that the bootstrap frees. */
collshim_status cs_bootstrap_over_tcp(const cs_bootstrap *common, char *hosts, int port,
                                      cs_bootstrap **bootstrap);
collshim_status cs_bootstrap_in_folder(const cs_bootstrap *common, const char *folder,
                                       cs_bootstrap **bootstrap);

/* The `exchange` of a collshim_rendezvous whose context is a cs_bootstrap. */
collshim_status cs_bootstrap_exchange(void *context, const void *mine, void *all, size_t bytes,
                                      double timeout);

/* Reports a stall once, and fails past the deadline. Otherwise stores the seconds that the caller
 * may sleep before it asks again. */
collshim_status cs_bootstrap_check_time(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                                        double *seconds);

/* Brings that report forward, unless it has been made. */
void cs_bootstrap_warn_by(cs_bootstrap_round *round, double seconds);

/* The seconds to sleep before looking again for what has not come yet. The first is zero. */
double cs_bootstrap_pause(int attempt);

cs_bootstrap_request cs_bootstrap_request_for(const cs_bootstrap *bootstrap,
                                              cs_bootstrap_round *round);

collshim_status cs_bootstrap_lose(int rank);

/* The error of every rank, once two processes have claimed `rank`. */
collshim_status cs_bootstrap_dispute(const cs_bootstrap *bootstrap, int rank);

/* Whether a request with the right magic belongs to this round. If not, fills in `refusal`. */
bool cs_bootstrap_admits(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                         const cs_bootstrap_request *request, cs_bootstrap_reply *refusal);

/* Counts an admitted request whose bytes are in place. */
void cs_bootstrap_arrive(cs_bootstrap_round *round, const cs_bootstrap_request *request);

bool cs_bootstrap_reply_is_valid(const cs_bootstrap_reply *reply);

#endif
