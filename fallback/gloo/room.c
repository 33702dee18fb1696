#include "fallback/gloo/room.h"

#include "base/error.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

collshim_status cs_require_descriptors(int count) {
    int *files = calloc((size_t)count, sizeof *files);
    if (!files) {
        return cs_no_memory();
    }
    int opened = 0;
    while (opened < count && (files[opened] = open("/", O_PATH | O_CLOEXEC)) >= 0) {
        opened++;
    }
    int error = errno;
    for (int i = 0; i < opened; i++) {
        close(files[i]);
    }
    free(files);
    return opened == count
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_SYSTEM,
                          "connecting takes %d more descriptors, and only %d can be had: %s.%s",
                          count, opened, strerror(error), cs_limit_advice(error));
}
