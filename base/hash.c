#include "base/hash.h"

#include "base/clock.h"

#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t cs_hash_text(uint64_t hash, const char *text) {
    do {
        hash = cs_hash(hash, (unsigned char)*text);
    } while (*text++);
    return hash;
}

uint64_t cs_random(void) {
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value) {
        return value;
    }
    /* Names only have to be unlikely to repeat. */
    return cs_hash(cs_hash(1, (uint64_t)syscall(SYS_gettid)), (uint64_t)(1e9 * cs_now()));
}
