#include "fallback/pipeline.h"

#include "base/staging.h"
#include "base/try.h"
#include "fallback/agreement.h"
#include "fallback/rounds.h"

static bool arrived(const cs_pipeline *pipeline, const cs_flight *flight) {
    return !flight->pending && flight->round == pipeline->rounds;
}

static collshim_status advance(const cs_pipeline *pipeline, cs_flight *flight) {
    CS_TRY(cs_flight_poll(pipeline->net, flight));
    while (!flight->pending && flight->round < pipeline->rounds) {
        CS_TRY(pipeline->start_round(pipeline, flight, flight->round++));
    }
    return COLLSHIM_OK;
}

/* Whether a piece is one of every part. Otherwise the parts are taken as one whole. */
static bool cuts_parts(const cs_pipeline *pipeline) {
    return pipeline->total == pipeline->call->largest;
}

static collshim_status collect(const cs_pipeline *pipeline, cs_flight *flight, size_t index) {
    flight->offset = index * pipeline->piece;
    flight->piece = pipeline->piece;
    flight->round = 0;
    CS_TRY(cuts_parts(pipeline) ? cs_await_input(pipeline->call, flight->offset, flight->piece)
                                : cs_await_input(pipeline->call, 0, SIZE_MAX));
    return pipeline->collect ? pipeline->collect(pipeline, flight) : COLLSHIM_OK;
}

/* Keeps the pieces from `oldest` to before `end` moving, until the oldest has arrived. */
static collshim_status await(const cs_pipeline *pipeline, size_t oldest, size_t end) {
    cs_network *net = pipeline->net;
    for (cs_wait wait = {0};;) {
        for (size_t index = oldest; index < end; index++) {
            CS_TRY(advance(pipeline, &net->flights[index % CS_FLIGHTS]));
        }
        if (arrived(pipeline, &net->flights[oldest % CS_FLIGHTS])) {
            return COLLSHIM_OK;
        }
        CS_TRY(net->hooks.pause(net->hooks.context, &wait));
    }
}

collshim_status cs_pipeline_run(const cs_pipeline *pipeline) {
    cs_flight *flights = pipeline->net->flights;
    if (!pipeline->call->agreed) {
        CS_TRY(cs_agree(pipeline->net, pipeline->call));
    }
    size_t pieces = cs_divide_up(pipeline->total, pipeline->piece);
    for (size_t oldest = 0, end = 0; oldest < pieces; oldest++) {
        for (; end < cs_min(oldest + CS_FLIGHTS, pieces); end++) {
            CS_TRY(collect(pipeline, &flights[end % CS_FLIGHTS], end));
            CS_TRY(advance(pipeline, &flights[end % CS_FLIGHTS]));
        }
        CS_TRY(await(pipeline, oldest, end));
        if (pipeline->deliver) {
            CS_TRY(pipeline->deliver(pipeline, &flights[oldest % CS_FLIGHTS]));
            if (cuts_parts(pipeline)) {
                cs_report_output(pipeline->call, oldest * pipeline->piece, pipeline->piece);
            }
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_pipeline_gather_round(const cs_pipeline *pipeline, cs_flight *flight,
                                         int round) {
    return cs_all_gather_round(pipeline->net, flight, round);
}

collshim_status cs_pipeline_all_gather(cs_pipeline pipeline, size_t gathered) {
    cs_network *net = pipeline.net;
    if (!cs_rides_in_agreement(pipeline.total, pipeline.piece, gathered)) {
        pipeline.start_round = cs_pipeline_gather_round;
        pipeline.rounds = cs_leads(net) ? cs_log_rounds(net) : 0;
        return cs_pipeline_run(&pipeline);
    }
    uint32_t flags = 0;
    CS_TRY(collect(&pipeline, &net->flights[0], 0));
    CS_TRY(cs_agree_between_nodes(net, pipeline.call, true, &flags));
    return pipeline.deliver(&pipeline, &net->flights[0]);
}

collshim_status cs_pipeline_join_rails(const cs_pipeline *pipeline, cs_flight *flight) {
    const cs_call *call = pipeline->call;
    cs_network *net = pipeline->net;
    cs_side shares =
        cs_shares_of_rails(net, call->recv.view, flight, cs_piece_bytes(pipeline, flight));
    bool keeps = cs_flows(call, call->root, net->rank); /* a broadcast's root only reads */
    cs_call step = {.pattern = COLLSHIM_OP_ALL_GATHER,
                    .largest = shares.each,
                    .send = cs_whole(cs_view_of(flight->out), 0, shares.sizes[net->place]),
                    .recv = keeps ? shares : cs_whole(cs_view_of(NULL), 0, 0)};
    if (call->pattern == COLLSHIM_OP_REDUCE) {
        step.pattern = COLLSHIM_OP_GATHER;
        step.root = cs_place_in_node(net->layout, call->root);
    }
    return cs_on_node(net, call, step);
}
