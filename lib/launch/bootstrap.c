#include "lib/launch/bootstrap.h"

#include "base/clock.h"
#include "base/error.h"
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
        cs_text_add(text, reached ? "rank 0 to hear from all ranks" : "rank 0");
    }
    cs_text_add(text, " %s", bootstrap->place);
    if (round->trouble[0]) {
        cs_text_add(text, " (%s)", round->trouble);
    }
}

collshim_status cs_bootstrap_check_time(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                                        double *seconds) {
    double now = cs_now();
    double deadline = round->deadline + (bootstrap->rank && round->arrived[0] ? grace_seconds : 0);
    if (now >= deadline || now >= round->warn_at) {
        char awaited[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(awaited, sizeof awaited);
        describe_wait(bootstrap, round, &text);
        if (now >= deadline) {
            return cs_error(COLLSHIM_ERROR_TIMEOUT,
                            "start-up timed out after %.1f s waiting for %s. All %d ranks must "
                            "start, and name the same place to meet.",
                            now - round->start, awaited, bootstrap->size);
        }
        cs_log(CS_LOG_WARN, "start-up of rank %d is still waiting after %.1f s for %s",
               bootstrap->rank, now - round->start, awaited);
        round->warn_at = INFINITY;
    }
    *seconds = fmin(deadline, round->warn_at) - now;
    return COLLSHIM_OK;
}

double cs_bootstrap_pause(int attempt) {
    return fmin(1e-3 * attempt, 0.25);
}

cs_bootstrap_request cs_bootstrap_request_for(const cs_bootstrap *bootstrap,
                                              const cs_bootstrap_round *round) {
    uint64_t patience_ms = (uint64_t)(1e3 * fmax(round->deadline - cs_now(), 0));
    return (cs_bootstrap_request){CS_BOOTSTRAP_MAGIC, bootstrap->job, bootstrap->rank,
                                  bootstrap->size,    round->bytes,   patience_ms};
}

static const char *objection(const cs_bootstrap *bootstrap, const cs_bootstrap_round *round,
                             const cs_bootstrap_request *request) {
    if (request->job != bootstrap->job) {
        return "it belongs to another job";
    }
    if (request->size != bootstrap->size) {
        return "WORLD_SIZE must be the same on all ranks";
    }
    if (request->rank < 0 || request->rank >= bootstrap->size) {
        return "there is no such rank";
    }
    if (round->arrived[request->rank]) {
        return "another process has that RANK";
    }
    return request->bytes != round->bytes ? "it runs another version of collshim" : NULL;
}

bool cs_bootstrap_admits(const cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                         const cs_bootstrap_request *request, cs_bootstrap_reply *refusal) {
    const char *reason = objection(bootstrap, round, request);
    if (reason) {
        *refusal = (cs_bootstrap_reply){CS_BOOTSTRAP_MAGIC, COLLSHIM_ERROR_LAUNCH, ""};
        snprintf(refusal->message, sizeof refusal->message,
                 "rank 0 of %d turned away a process that came as rank %d of %d: %s",
                 bootstrap->size, request->rank, request->size, reason);
        memcpy(round->trouble, refusal->message, sizeof round->trouble);
    }
    return !reason;
}

void cs_bootstrap_arrive(cs_bootstrap_round *round, const cs_bootstrap_request *request) {
    round->arrived[request->rank] = true;
    round->absent--;
    round->deadline = fmin(round->deadline, cs_now() + 1e-3 * (double)request->patience_ms);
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

    cs_bootstrap_reply reply = {CS_BOOTSTRAP_MAGIC, status, ""};
    if (status != COLLSHIM_OK) {
        cs_text text = cs_text_in(reply.message, sizeof reply.message);
        cs_text_add(&text, "%s", collshim_last_error());
    }
    round->deadline = fmax(round->deadline, cs_now() + grace_seconds);
    collshim_status told = COLLSHIM_OK;
    for (int rank = 1; rank < bootstrap->size; rank++) {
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
    double now = cs_now();
    cs_bootstrap_round round = {.mine = mine,
                                .all = all,
                                .bytes = bytes,
                                .start = now,
                                .deadline = now + timeout,
                                .warn_at = now + bootstrap->warn_after,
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
