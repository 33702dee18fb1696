/* The entry point for staged calls. */
#include "base/sized.h"
#include "lib/coll/staged.h"

collshim_status collshim_set_staging(const collshim_staging *staging) {
    collshim_staging given = {0};
    if (staging) {
        CS_TRY(cs_sized_read("collshim_staging", staging, &given, sizeof given));
        if (!given.begin || !given.test_input || !given.output_is_final || !given.end) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT, "set_staging: a function is NULL");
        }
    }
    cs_thread_staging = given;
    return COLLSHIM_OK;
}
