/* Validates a collective's arguments, and fills in its record. */
#ifndef CS_DESCRIBE_H
#define CS_DESCRIBE_H

#include "lib/calls/request.h"

/* The most general form of every entry point's arguments. */
typedef struct cs_arguments {
    int operation; /* an index of cs_operations */
    collshim_dtype dtype;
    collshim_redop redop;
    int root;
    const double *factor; /* NULL if the entry point takes none */
    const collshim_tensor *send;
    const collshim_tensor *recv;
    size_t tensors; /* on a side that is not a list */
    const size_t *send_counts;
    const size_t *recv_counts;
    double timeout;
} cs_arguments;

collshim_status cs_describe(const collshim_group *group, const cs_arguments *arguments,
                            collshim_request *request);

collshim_status cs_check_dtype(collshim_dtype dtype);
collshim_status cs_check_rank(const collshim_group *group, const char *name, int rank);

#endif
