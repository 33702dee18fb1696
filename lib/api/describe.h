/* Validates a call's arguments, and fills in its record. */
#ifndef CS_API_DESCRIBE_H
#define CS_API_DESCRIBE_H

#include "lib/coll/engine.h"
#include "lib/p2p/messages.h"

/* The most general form of every entry point's arguments. */
typedef struct cs_arguments {
    int operation; /* an index of cs_operations */
    collshim_dtype dtype;
    collshim_redop redop;
    int root;             /* or the peer of a send or receive, whose buffer is `send` */
    const double *factor; /* NULL if the entry point takes none */
    const collshim_tensor *send;
    const collshim_tensor *recv;
    size_t tensors; /* on a side that is not a list */
    double timeout;
    /* Shared, since GCC clears a larger struct with an instruction that is slow to start. */
    union {
        struct {
            const size_t *send_counts;
            const size_t *recv_counts;
        };
        struct { /* of a send or receive */
            collshim_message_info *info;
            int tag;
            bool any_type;
        };
        const collshim_outside_call *outside; /* of check_call */
    };
} cs_arguments;

typedef union cs_any_request {
    collshim_request request;
    cs_collective collective;
    cs_message message;
} cs_any_request;

/* Free the request's arena even if this fails. */
collshim_status cs_describe(const cs_engine *engine, const cs_arguments *arguments,
                            cs_any_request *any);

#endif
