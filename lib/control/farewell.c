#include "lib/control/farewell.h"

#include "lib/control/absences.h"

#include <math.h>
#include <stdlib.h>

/* How long peers that are owed nothing may stay silent. */
static const double PATIENCE = 5;
static const double SHORT_PATIENCE = 0.5;

void cs_farewell_answer(cs_control *control, const cs_packet *farewell) {
    control->tainted |= farewell->value;
    control->channel.endpoints[farewell->source].presence = CS_DEPARTED;
    cs_packet reply = {.kind = CS_FAREWELL, .value = control->tainted};
    cs_channel_post(&control->channel, farewell->source, &reply, NULL, 0);
}

static bool all_departed(const cs_control *control) {
    for (int peer = 0; peer < control->size; peer++) {
        if (peer != control->rank && control->channel.endpoints[peer].presence == CS_PRESENT) {
            return false;
        }
    }
    return !cs_channel_busy(&control->channel);
}

/* A peer behind a funneled transport may be in a call of MPI that waits for this rank. What MPI
 * has taken it delivers, since the program finalizes it. */
static bool is_still_owed(const cs_control *control, const cs_endpoint *endpoint) {
    bool left_to_mpi = control->funneled && endpoint->place < 0 && !endpoint->in_flight;
    return endpoint->owed && endpoint->presence == CS_PRESENT && !left_to_mpi;
}

/* Adds the ranks that may lack a message, if there are any. With `only_lost`, those that do. */
static int add_creditors(cs_text *text, const cs_control *control, bool only_lost) {
    bool *chosen = calloc((size_t)control->size, sizeof *chosen);
    int count = 0;
    for (int peer = 0; chosen && peer < control->size; peer++) {
        const cs_endpoint *endpoint = &control->channel.endpoints[peer];
        count += chosen[peer] =
            only_lost ? endpoint->owed && endpoint->bereft && endpoint->presence == CS_LOST
                      : is_still_owed(control, endpoint);
    }
    if (count) {
        cs_text_add(text, "messages that rank %d sent may not have arrived: ", control->rank);
        cs_text_add_ranks(text, chosen, control->size);
    }
    free(chosen);
    return count;
}

static double patience(const cs_control *control) {
    double usual = control->tainted || control->funneled ? SHORT_PATIENCE : PATIENCE;
    bool given_up_on = control->doubted_until > control->world_calls;
    for (int peer = 0; peer < control->size; peer++) {
        if (is_still_owed(control, &control->channel.endpoints[peer])) {
            return given_up_on ? cs_patience_for(control->size)
                               : fmax(control->delivery_timeout, cs_patience_for(control->size));
        }
    }
    return usual;
}

static void warn(const cs_control *control, double silence) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    if (add_creditors(&text, control, false)) {
        cs_text_add_silent(&text, control);
        cs_log(CS_LOG_WARN, "leaving the job is still waiting after %.1f s, since %s.", silence,
               message);
    }
}

/* Returns the seconds of silence after which it gave up, or 0. */
static double await_answers(cs_control *control) {
    bool warned = false;
    for (cs_wait wait = {0}; !all_departed(control);) {
        double silence = cs_control_poll(control, &wait);
        if (control->channel.moved) {
            wait = (cs_wait){0};
        } else if (silence > patience(control) || wait.interrupted) {
            return silence;
        } else if (!warned && silence > control->settings->warn_after) {
            warned = true;
            warn(control, silence);
        }
    }
    return 0;
}

/* A peer's loss may show before the fate of each message that was on its way there. */
static void settle_doubts(cs_control *control) {
    cs_wait wait = {0};
    for (cs_endpoint *lost; (lost = cs_channel_in_doubt(&control->channel));) {
        if (cs_control_poll(control, &wait) > SHORT_PATIENCE) {
            lost->bereft = true;
        }
    }
}

collshim_status cs_farewell_say(cs_control *control) {
    for (int peer = 0; peer < control->size; peer++) {
        if (peer != control->rank) {
            cs_packet farewell = {.kind = CS_FAREWELL, .value = control->tainted};
            cs_channel_post(&control->channel, peer, &farewell, NULL, 0);
        }
    }
    double silence = await_answers(control);
    if (silence > 0) {
        control->tainted = true;
        control->doubted_until = CS_FOR_GOOD;
    }
    settle_doubts(control);

    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    int lost = add_creditors(&text, control, true);
    if (lost) {
        cs_text_add_lost(&text, lost);
        return cs_error(COLLSHIM_ERROR_PEER_LOST, "%s.", message);
    }
    if (add_creditors(&text, control, false)) {
        cs_text_add_silent(&text, control);
        return cs_error(COLLSHIM_ERROR_TIMEOUT, "leaving the job timed out after %.1f s, and %s.",
                        silence, message);
    }
    return COLLSHIM_OK;
}
