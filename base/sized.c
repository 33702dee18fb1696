#include "base/sized.h"

#include "base/error.h"
#include "base/try.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

static collshim_status common_size(const char *type, const void *theirs, size_t our_size,
                                   size_t *common) {
    if (!theirs) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the %s is NULL", type);
    }
    size_t their_size = *(const size_t *)theirs;
    if (their_size <= sizeof(size_t) || their_size > LARGEST_STRUCT ||
        their_size % sizeof(size_t)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "struct_size is %zu; set it to sizeof(%s)",
                        their_size, type);
    }
    *common = their_size < our_size ? their_size : our_size;
    return COLLSHIM_OK;
}

collshim_status cs_sized_read(const char *type, const void *theirs, void *ours, size_t our_size) {
    size_t common;
    CS_TRY(common_size(type, theirs, our_size, &common));
    memset(ours, 0, our_size);
    memcpy(ours, theirs, common);
    return COLLSHIM_OK;
}

collshim_status cs_sized_write(const char *type, void *theirs, const void *ours, size_t our_size) {
    size_t common;
    CS_TRY(common_size(type, theirs, our_size, &common));
    memcpy((char *)theirs + sizeof(size_t), (const char *)ours + sizeof(size_t),
           common - sizeof(size_t));
    return COLLSHIM_OK;
}
