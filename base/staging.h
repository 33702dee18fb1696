/* Keeps a call in step with the copies that bring its input from a device and take its output
 * there. Each function acts on one piece of every part, and does nothing for a call that is not
 * staged. */
#ifndef CS_BASE_STAGING_H
#define CS_BASE_STAGING_H

#include "base/call.h"

#include <collshim/backend.h>

typedef struct cs_staging {
    collshim_staging hooks;
    int ranks;
} cs_staging;

collshim_status cs_staging_poll(const cs_call *call, size_t offset, size_t piece, bool *arrived);
collshim_status cs_staging_await(const cs_call *call, size_t offset, size_t piece);
void cs_staging_report(const cs_call *call, size_t offset, size_t piece);

/* Call it before the piece is read. */
static inline collshim_status cs_await_input(const cs_call *call, size_t offset, size_t piece) {
    return __builtin_expect(!call->staging, 1) ? COLLSHIM_OK
                                               : cs_staging_await(call, offset, piece);
}

/* Call it once the piece is final. Leaving that out only costs the overlap. */
static inline void cs_report_output(const cs_call *call, size_t offset, size_t piece) {
    if (__builtin_expect(!!call->staging, 0)) {
        cs_staging_report(call, offset, piece);
    }
}

#endif
