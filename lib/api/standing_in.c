/* The entry points for a library that takes a program's calls to MPI. */
#include "base/sized.h"
#include "lib/api/submit.h"

void collshim_stand_in_for(const char *routine) {
    cs_thread_routine = routine;
}

collshim_status collshim_check_call(collshim_group *group, const collshim_outside_call *call) {
    collshim_outside_call outside;
    CS_TRY(cs_sized_read("collshim_outside_call", call, &outside, sizeof outside));
    bool rooted =
        outside.waits_as == COLLSHIM_OP_BROADCAST || outside.waits_as == COLLSHIM_OP_GATHER;
    if (!rooted && outside.waits_as != COLLSHIM_OP_BARRIER && !outside.test) {
        return cs_error(
            COLLSHIM_ERROR_ARGUMENT,
            "check_call: it needs a `test`, or to wait as a barrier, broadcast or gather");
    }
    outside.waits_as = outside.test ? COLLSHIM_OP_BARRIER : outside.waits_as;
    cs_arguments arguments = {CS_OP_CHECK_CALL, outside.dtype,
                              .root = outside.root == -1 ? 0 : outside.root, .outside = &outside};
    return cs_submit(group, &arguments, NULL);
}

collshim_status collshim_group_signature(collshim_group *group, uint64_t *signature) {
    CS_TRY(cs_group_check_handle(group, "group_signature"));
    if (!signature) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "group_signature: `signature` is NULL");
    }
    if (cs_queue_busy(&group->queue)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_signature: a collective is pending; wait for it first");
    }
    const cs_engine *engine = &group->engine;
    *signature = cs_uses_mailboxes(engine) ? engine->mail.signature : engine->uncompared.signature;
    return COLLSHIM_OK;
}
