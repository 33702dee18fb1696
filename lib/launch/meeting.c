#include "lib/launch/meeting.h"

#include "fallback/try.h"
#include "lib/clock.h"
#include "lib/diagnostics/error.h"
#include "lib/diagnostics/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long past its deadline a rank that has reached rank 0 waits to hear who is absent. */
static const double grace_seconds = 2;

static void describe_wait(const cs_meeting *meeting, const cs_meeting_round *round, cs_text *text) {
    bool *absent = meeting->rank == 0 ? malloc((size_t)meeting->size * sizeof *absent) : NULL;
    if (absent) {
        for (int rank = 0; rank < meeting->size; rank++) {
            absent[rank] = !round->arrived[rank];
        }
        cs_text_add_ranks(text, absent, meeting->size);
        free(absent);
    } else {
        bool reached = round->arrived[0];
        cs_text_add(text, reached ? "rank 0 to hear from all ranks" : "rank 0");
    }
    cs_text_add(text, " %s", meeting->place);
    if (round->trouble[0]) {
        cs_text_add(text, " (%s)", round->trouble);
    }
}

collshim_status cs_meeting_check_time(const cs_meeting *meeting, cs_meeting_round *round,
                                      double *seconds) {
    double now = cs_now();
    double deadline = round->deadline + (meeting->rank && round->arrived[0] ? grace_seconds : 0);
    if (now >= deadline || now >= round->warn_at) {
        char awaited[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(awaited, sizeof awaited);
        describe_wait(meeting, round, &text);
        if (now >= deadline) {
            return cs_error(COLLSHIM_ERROR_TIMEOUT,
                            "start-up timed out after %.1f s waiting for %s. All %d ranks must "
                            "start, and name the same place to meet.",
                            now - round->start, awaited, meeting->size);
        }
        cs_log(CS_LOG_WARN, "start-up of rank %d is still waiting after %.1f s for %s",
               meeting->rank, now - round->start, awaited);
        round->warn_at = INFINITY;
    }
    *seconds = fmin(deadline, round->warn_at) - now;
    return COLLSHIM_OK;
}

double cs_meeting_pause(int attempt) {
    return fmin(1e-3 * attempt, 0.25);
}

cs_meeting_request cs_meeting_request_for(const cs_meeting *meeting,
                                          const cs_meeting_round *round) {
    uint64_t patience_ms = (uint64_t)(1e3 * fmax(round->deadline - cs_now(), 0));
    return (cs_meeting_request){CS_MEETING_MAGIC, meeting->job, meeting->rank,
                                meeting->size,    round->bytes, patience_ms};
}

static const char *objection(const cs_meeting *meeting, const cs_meeting_round *round,
                             const cs_meeting_request *request) {
    if (request->job != meeting->job) {
        return "it belongs to another job";
    }
    if (request->size != meeting->size) {
        return "WORLD_SIZE must be the same on all ranks";
    }
    if (request->rank < 0 || request->rank >= meeting->size) {
        return "there is no such rank";
    }
    if (round->arrived[request->rank]) {
        return "another process has that RANK";
    }
    return request->bytes != round->bytes ? "it runs another version of collshim" : NULL;
}

bool cs_meeting_admits(const cs_meeting *meeting, cs_meeting_round *round,
                       const cs_meeting_request *request, cs_meeting_reply *refusal) {
    const char *reason = objection(meeting, round, request);
    if (reason) {
        *refusal = (cs_meeting_reply){CS_MEETING_MAGIC, COLLSHIM_ERROR_LAUNCH, ""};
        snprintf(refusal->message, sizeof refusal->message,
                 "rank 0 of %d turned away a process that came as rank %d of %d: %s", meeting->size,
                 request->rank, request->size, reason);
        memcpy(round->trouble, refusal->message, sizeof round->trouble);
    }
    return !reason;
}

void cs_meeting_arrive(cs_meeting_round *round, const cs_meeting_request *request) {
    round->arrived[request->rank] = true;
    round->absent--;
    round->deadline = fmin(round->deadline, cs_now() + 1e-3 * (double)request->patience_ms);
}

bool cs_meeting_reply_is_valid(const cs_meeting_reply *reply) {
    return reply->magic == CS_MEETING_MAGIC && reply->status <= COLLSHIM_ERROR_SYSTEM &&
           memchr(reply->message, '\0', sizeof reply->message);
}

static collshim_status lead(cs_meeting *meeting, cs_meeting_round *round) {
    memmove(round->all, round->mine, round->bytes);
    round->arrived[0] = true;
    round->absent--;
    collshim_status status = meeting->medium->collect(meeting, round);

    cs_meeting_reply reply = {CS_MEETING_MAGIC, status, ""};
    if (status != COLLSHIM_OK) {
        cs_text text = cs_text_in(reply.message, sizeof reply.message);
        cs_text_add(&text, "%s", collshim_last_error());
    }
    round->deadline = fmax(round->deadline, cs_now() + grace_seconds);
    collshim_status told = COLLSHIM_OK;
    for (int rank = 1; rank < meeting->size; rank++) {
        collshim_status answered = meeting->medium->answer(meeting, round, rank, &reply);
        told = answered == COLLSHIM_OK ? told : answered;
    }
    return status == COLLSHIM_OK ? told : cs_error(status, "%s", reply.message);
}

static collshim_status follow(cs_meeting *meeting, cs_meeting_round *round) {
    cs_meeting_reply reply;
    CS_TRY(meeting->medium->ask(meeting, round, &reply));
    return reply.status == COLLSHIM_OK
               ? COLLSHIM_OK
               : cs_error((collshim_status)reply.status, "%s", reply.message);
}

collshim_status cs_meeting_exchange(void *context, const void *mine, void *all, size_t bytes,
                                    double timeout) {
    cs_meeting *meeting = context;
    double now = cs_now();
    cs_meeting_round round = {.mine = mine,
                              .all = all,
                              .bytes = bytes,
                              .start = now,
                              .deadline = now + timeout,
                              .warn_at = now + meeting->warn_after,
                              .arrived = calloc((size_t)meeting->size, sizeof(bool)),
                              .absent = meeting->size};
    if (!round.arrived) {
        return cs_no_memory();
    }
    collshim_status status = meeting->rank == 0 ? lead(meeting, &round) : follow(meeting, &round);
    free(round.arrived);
    return status;
}
