#ifndef CS_BASE_TRY_H
#define CS_BASE_TRY_H

#include <collshim.h>

/* Returns from the enclosing function if `call` fails. */
#define CS_TRY(call)                                                                               \
    do {                                                                                           \
        collshim_status tried = (call);                                                            \
        if (__builtin_expect(tried != COLLSHIM_OK, 0)) {                                           \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#endif
