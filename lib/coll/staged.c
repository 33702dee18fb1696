#include "lib/coll/staged.h"

#include "base/staging.h"
#include "lib/coll/deadlines.h"

_Thread_local collshim_staging cs_thread_staging;

collshim_status cs_staged_adopt(const cs_engine *engine, cs_collective *collective) {
    cs_staging *staging = cs_arena_take(&collective->request.arena, sizeof *staging);
    if (!staging) {
        return cs_no_memory();
    }
    *staging = (cs_staging){cs_thread_staging, engine->group->size};
    collective->call.staging = staging;
    return COLLSHIM_OK;
}

/* The device may first have any amount of earlier work, so this wait is under the call's deadline.
 * It covers all that is read outside the algorithms' loops over pieces. */
static collshim_status await_start(cs_engine *engine, const cs_collective *collective) {
    cs_call call = collective->call;
    bool copies_input = collective->copies == CS_COPIES_INPUT;
    call.send.view = copies_input ? collective->original : call.send.view;
    size_t bytes = copies_input || engine->group->alone ? SIZE_MAX : CS_MAIL_BYTES;
    for (cs_wait wait = {0};;) {
        bool arrived;
        CS_TRY(cs_staging_poll(&call, 0, bytes, &arrived));
        if (arrived) {
            return COLLSHIM_OK;
        }
        CS_TRY(cs_pause_on_network(engine, &wait));
    }
}

collshim_status cs_staged_run(cs_engine *engine, cs_collective *collective,
                              collshim_status (*move_data)(cs_engine *, cs_collective *)) {
    const collshim_staging *hooks = &collective->call.staging->hooks;
    CS_TRY(hooks->begin(hooks->context));
    CS_TRY(await_start(engine, collective));
    CS_TRY(move_data(engine, collective));
    return hooks->end(hooks->context);
}
