#include "lib/launch/bootstrap.h"

#include "base/error.h"
#include "base/interruption.h"
#include "base/text.h"
#include "base/try.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long past its deadline a rank that has reached rank 0 waits to hear who is absent. */
static const double grace_seconds = 2;

static void describe_wait(const cs_bootstrap *bootstrap, const cs_bootstrap_round *round,
                          cs_text *text) {
    bool *absent = bootstrap->rank == 0 ? malloc((size_t)bootstrap->size * sizeof *absent) : NULL;
    if (absent) {
        for (int rank = 0; rank < bootstrap->size; rank++) {
            absent[rank] = !round->arrived[rank];
        }
        cs_text_add_ranks(text, absent, bootstrap->size);
        free(absent);
    } else {
        bool reached = round->arrived[0];
        cs_text_add(text, reached ? "an answer from rank 0" : "rank 0");
    }
    cs_text_add(text, " %s", bootstrap->place);
    if (round->trouble[0]) {
        cs_text_add(text, " (%s)", round->trouble);
    }
}

collshim_status cs_bootstrap_check_time(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                                        double *seconds) {
    double now = cs_stopwatch_read(&round->deadline.watch);
    if (cs_interrupted(now)) {
        return cs_error(COLLSHIM_ERROR_ABORTED, "rank %d was interrupted during start-up",
                        bootstrap->rank);
    }
    double deadline =
        round->deadline.at + (bootstrap->rank && round->arrived[0] ? grace_seconds : 0);
    if (now >= deadline || now >= round->warn_at) {
        char awaited[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(awaited, sizeof awaited);
        describe_wait(bootstrap, round, &text);
        if (now >= deadline) {
            return cs_error(
                COLLSHIM_ERROR_TIMEOUT,
                "start-up timed out after %.1f s waiting for %s. All %d ranks must "
                "start, and name the same place to meet in MASTER_ADDR and MASTER_PORT, or in "
                "COLLSHIM_RENDEZVOUS_DIR. Raise the timeout (COLLSHIM_TIMEOUT) for a slow one.",
                now, awaited, bootstrap->size);
        }
        cs_log(CS_LOG_WARN, "start-up of rank %d is still waiting after %.1f s for %s",
               bootstrap->rank, now, awaited);
        round->warn_at = INFINITY;
    }
    *seconds = fmin(fmin(deadline, round->warn_at) - now, CS_LONGEST_SLEEP);
    return COLLSHIM_OK;
}

void cs_bootstrap_warn_by(cs_bootstrap_round *round, double seconds) {
    round->warn_at = isinf(round->warn_at) ? round->warn_at : fmin(round->warn_at, seconds);
}

double cs_bootstrap_pause(int attempt) {
    return fmin(1e-3 * attempt, CS_LONGEST_SLEEP);
}

cs_bootstrap_request cs_bootstrap_request_for(const cs_bootstrap *bootstrap,
                                              cs_bootstrap_round *round) {
    uint64_t patience_ms = (uint64_t)(1e3 * fmax(cs_deadline_left(&round->deadline), 0));
    return (cs_bootstrap_request){CS_BOOTSTRAP_MAGIC, bootstrap->rank, bootstrap->size,
                                  round->bytes,       patience_ms,     bootstrap->job};
}

collshim_status cs_bootstrap_lose(int rank) {
    return cs_error(COLLSHIM_ERROR_PEER_LOST, "rank %d was lost during start-up", rank);
}

collshim_status cs_bootstrap_dispute(const cs_bootstrap *bootstrap, int rank) {
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "two processes came as rank %d of %d %s. Give each its own RANK, and each job "
                    "its own MASTER_PORT, COLLSHIM_RENDEZVOUS_DIR or COLLSHIM_JOB_ID.",
                    rank, bootstrap->size, bootstrap->place);
}

static const char *objection(const cs_bootstrap *bootstrap, const cs_bootstrap_round *round,
                             const cs_bootstrap_request *request) {
    if (request->size != bootstrap->size) {
        return "WORLD_SIZE must be the same on all ranks";
    }
    if (request->rank < 0 || request->rank >= bootstrap->size) {
        return "there is no such rank";
    }
    return request->bytes != round->bytes ? "it runs another version of collshim" : NULL;
}

bool cs_bootstrap_admits(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                         const cs_bootstrap_request *request, cs_bootstrap_reply *refusal) {
    const char *difference = cs_identity_difference(&bootstrap->job, &request->job);
    const char *reason = objection(bootstrap, round, request);
    if (!difference && !reason && !round->arrived[request->rank]) {
        return true;
    }
    *refusal = (cs_bootstrap_reply){CS_BOOTSTRAP_MAGIC, COLLSHIM_ERROR_LAUNCH, !!difference, ""};
    cs_text text = cs_text_in(refusal->message, sizeof refusal->message);
    if (!difference && !reason) {
        round->disputed = request->rank;
        cs_bootstrap_dispute(bootstrap, request->rank);
        cs_text_add(&text, "%s", collshim_last_error());
        return false;
    }
    cs_text_add(&text,
                "rank 0 of %d turned away a process that came as rank %d of %d: ", bootstrap->size,
                request->rank, request->size);
    if (difference) {
        cs_text_add(&text, "it belongs to another job, since its %s differs. " CS_JOINING_ADVICE,
                    difference);
    } else {
        cs_text_add(&text, "%s", reason);
    }
    memcpy(round->trouble, refusal->message, sizeof round->trouble);
    return false;
}

void cs_bootstrap_arrive(cs_bootstrap_round *round, const cs_bootstrap_request *request) {
    round->arrived[request->rank] = true;
    round->absent--;
    double now = cs_stopwatch_read(&round->deadline.watch);
    round->deadline.at = fmin(round->deadline.at, now + 1e-3 * (double)request->patience_ms);
}

bool cs_bootstrap_reply_is_valid(const cs_bootstrap_reply *reply) {
    return reply->magic == CS_BOOTSTRAP_MAGIC && reply->status <= COLLSHIM_ERROR_SYSTEM &&
           memchr(reply->message, '\0', sizeof reply->message);
}

static collshim_status lead(cs_bootstrap *bootstrap, cs_bootstrap_round *round) {
    memmove(round->all, round->mine, round->bytes);
    round->arrived[0] = true;
    round->absent--;
    collshim_status status = bootstrap->medium->collect(bootstrap, round);

    cs_bootstrap_reply reply = {CS_BOOTSTRAP_MAGIC, status, false, ""};
    if (status != COLLSHIM_OK) {
        cs_text text = cs_text_in(reply.message, sizeof reply.message);
        cs_text_add(&text, "%s", collshim_last_error());
    }
    collshim_status told = COLLSHIM_OK;
    for (int rank = 1; rank < bootstrap->size; rank++) {
        double now = cs_stopwatch_read(&round->deadline.watch);
        round->deadline.at = fmax(round->deadline.at, now + grace_seconds);
        collshim_status answered = bootstrap->medium->answer(bootstrap, round, rank, &reply);
        told = answered == COLLSHIM_OK ? told : answered;
    }
    return status == COLLSHIM_OK ? told : cs_error(status, "%s", reply.message);
}

static collshim_status follow(cs_bootstrap *bootstrap, cs_bootstrap_round *round) {
    cs_bootstrap_reply reply;
    CS_TRY(bootstrap->medium->ask(bootstrap, round, &reply));
    return reply.status == COLLSHIM_OK
               ? COLLSHIM_OK
               : cs_error((collshim_status)reply.status, "%s", reply.message);
}

collshim_status cs_bootstrap_exchange(void *context, const void *mine, void *all, size_t bytes,
                                      double timeout) {
    cs_bootstrap *bootstrap = context;
    cs_bootstrap_round round = {.mine = mine,
                                .all = all,
                                .bytes = bytes,
                                .deadline = {.at = timeout},
                                .warn_at = bootstrap->warn_after,
                                .disputed = -1,
                                .arrived = calloc((size_t)bootstrap->size, sizeof(bool)),
                                .absent = bootstrap->size};
    if (!round.arrived) {
        return cs_no_memory();
    }
    collshim_status status =
        bootstrap->rank == 0 ? lead(bootstrap, &round) : follow(bootstrap, &round);
    free(round.arrived);
    return status;
}
