#include "lib/api/terms.h"

#include "lib/shm/distance.h"

#include <stdlib.h>

/* What has to be the same on all ranks, and what this one would like. */
typedef struct terms {
    uint64_t version;
    uint64_t backend;
    uint64_t forced_chunk;
    uint64_t forced_algorithms;
    uint64_t chunk;
    uint64_t distance_matters;
    cs_identity identity;
} terms;

static collshim_status differ(const cs_job *job, const char *what, const char *first,
                              const bool *others) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    cs_text_add(&text, "%s must be the same on all ranks, but rank 0 has %s and ", what, first);
    cs_text_add_ranks(&text, others, job->control.size);
    return cs_error(COLLSHIM_ERROR_LAUNCH, "%s something else", message);
}

/* Marks the ranks whose `field` is not rank 0's. */
static bool any_other(const cs_job *job, const terms *all, size_t field, bool *others) {
    bool any = false;
    for (int rank = 0; rank < job->control.size; rank++) {
        any |= others[rank] =
            memcmp((const char *)&all[rank] + field, (const char *)all + field, sizeof(uint64_t));
    }
    return any;
}

/* A rendezvous that the program passed, such as a store, may have let in another job's ranks. */
static collshim_status refuse_strangers(const cs_job *job, const terms *all, bool *strangers) {
    const char *difference = NULL;
    for (int rank = 0; rank < job->control.size; rank++) {
        const char *found = cs_identity_difference(&all->identity, &all[rank].identity);
        strangers[rank] = found;
        difference = difference ? difference : found;
    }
    if (!difference) {
        return COLLSHIM_OK;
    }
    char ranks[CS_MESSAGE_BYTES / 2];
    cs_text text = cs_text_in(ranks, sizeof ranks);
    cs_text_add_ranks(&text, strangers, job->control.size);
    return cs_error(
        COLLSHIM_ERROR_LAUNCH,
        "%s came from another job than rank 0, since the %s differs. " CS_JOINING_ADVICE, ranks,
        difference);
}

static collshim_status compare_terms(cs_job *job, const terms *all, bool *others) {
    if (any_other(job, all, offsetof(terms, version), others)) {
        return differ(job, "collshim's version", "one", others);
    }
    CS_TRY(refuse_strangers(job, all, others));
    if (any_other(job, all, offsetof(terms, backend), others)) {
        return differ(job, "COLLSHIM_BACKEND", collshim_backend_name(all->backend), others);
    }
    if (any_other(job, all, offsetof(terms, forced_chunk), others)) {
        return differ(job, "COLLSHIM_CHUNK", all->forced_chunk ? "one size" : "none", others);
    }
    if (any_other(job, all, offsetof(terms, forced_algorithms), others)) {
        return differ(job, "COLLSHIM_ALGORITHM", all->forced_algorithms ? "one choice" : "none",
                      others);
    }
    job->terms.distance_matters = true;
    for (int rank = 0; rank < job->control.size; rank++) {
        job->terms.shape.chunk = cs_min(job->terms.shape.chunk, all[rank].chunk);
        job->terms.distance_matters &= all[rank].distance_matters != 0;
    }
    return COLLSHIM_OK;
}

collshim_status cs_agree_on_terms(cs_job *job, const collshim_rendezvous *rendezvous) {
    job->terms.shape.chunk = cs_chunk_bytes(job->settings.chunk);
    terms mine = {COLLSHIM_VERSION_MAJOR << 20 | COLLSHIM_VERSION_MINOR << 10 |
                      COLLSHIM_VERSION_PATCH,
                  job->settings.avoid_mpi ? COLLSHIM_BACKEND_SHM_GLOO : job->settings.backend,
                  job->settings.chunk,
                  cs_forced_fingerprint(&job->forced),
                  job->terms.shape.chunk,
                  cs_distance_matters(),
                  job->identity};
    terms *all = malloc((size_t)job->control.size * (sizeof *all + sizeof(bool)));
    if (!all) {
        return cs_no_memory();
    }
    collshim_status status =
        rendezvous->exchange(rendezvous->context, &mine, all, sizeof mine, job->settings.timeout);
    if (status == COLLSHIM_OK) {
        status = compare_terms(job, all, (bool *)(all + job->control.size));
    }
    free(all);
    return status;
}
