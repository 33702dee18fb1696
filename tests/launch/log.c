#include "base/log.h"

#include <criterion/criterion.h>
#include <sys/socket.h>
#include <unistd.h>

/* Or the lines of ranks that speak at once would mix. */
Test(log, a_long_line_is_one_write) {
    int ends[2];
    char written[2000];
    cr_assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    cr_assert(dup2(ends[0], STDERR_FILENO) == STDERR_FILENO);
    cs_log(CS_LOG_ERROR, "%1000d", 1);
    cr_expect_eq(read(ends[1], written, sizeof written), sizeof "collshim: " + 1000);
}
