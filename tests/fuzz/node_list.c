/* The input is a Slurm list of hosts. */
#include "lib/launch/host_list.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cs_value list = {(const char *)data, (int)strnlen((const char *)data, size)};
    char *hosts = cs_host_list_expand(list);
    assert(!hosts || (hosts[0] && !strpbrk(hosts, "[]") && !strstr(hosts, ",,")));
    free(hosts);
    return 0;
}
