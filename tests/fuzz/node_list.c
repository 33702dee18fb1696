/* The input is a Slurm list of hosts. */
#include "lib/launch/slurm.h"
#include "tests/fuzz/target.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char host[16];
    cs_value list = {(const char *)data, (int)strnlen((const char *)data, size)};
    if (cs_slurm_first_host(list, host, sizeof host)) {
        assert(host[0] && !strpbrk(host, "[],"));
    }
    return 0;
}
