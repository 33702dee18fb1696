/* In a shared folder, each rank holds a lock on a file of its own for as long as it is starting.
 * That shows a rank that two processes claim, and one that has died. On a file system without
 * locks, neither shows. */
#ifndef CS_LAUNCH_CLAIMS_H
#define CS_LAUNCH_CLAIMS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct cs_claims {
    int folder;
    uint64_t job;
    int rank;
    int own; /* the open file, or -1 */
} cs_claims;

/* Returns false if a live process has the rank, which then finds its claim disputed. */
bool cs_claim_stake(cs_claims *claims);
void cs_claim_drop(cs_claims *claims);

bool cs_claim_is_held(const cs_claims *claims, int rank);
bool cs_claim_is_disputed(const cs_claims *claims, int rank);

/* Removes the file of a rank that has died. */
void cs_claim_clear(const cs_claims *claims, int rank);

/* Whether a process of another job is starting in the folder. */
bool cs_claims_show_stranger(const cs_claims *claims);

#endif
