/* How a call's output lies over its input. */
#ifndef CS_API_OVERLAP_H
#define CS_API_OVERLAP_H

#include "base/call.h"

typedef enum cs_overlap {
    CS_APART,
    CS_IN_PLACE, /* only in ways that every algorithm allows for */
    CS_ALIASED   /* or possibly so: strided tensors are judged by their outer bounds */
} cs_overlap;

/* `listed` says that the parts of a side are its tensors. */
cs_overlap cs_overlap_of(const cs_call *call, int rank, int size, bool listed);

#endif
