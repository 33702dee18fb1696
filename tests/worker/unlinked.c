/* One rank of a job, in a program that links no MPI: unlinked [--with-handlers] SCENARIO...
 * With --with-handlers it first takes the signals that MPI's own libraries like to take. */
#include "tests/scenarios/scenario.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const int taken[] = {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};

static void give_up(int number) {
    _exit(number);
}

static collshim_status init(member *self, collshim_config config, collshim_group **world) {
    (void)self;
    return collshim_init(&config, world);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    bool with_handlers = strcmp(argv[1], "--with-handlers") == 0;
    for (size_t i = 0; with_handlers && i < LENGTH(taken); i++) {
        CHECK(signal(taken[i], give_up) != SIG_ERR);
    }
    scenarios_run(&(member){.init = init}, argv + 1 + with_handlers, (const scenario *[]){NULL});
    for (size_t i = 0; with_handlers && i < LENGTH(taken); i++) {
        CHECK_THAT(signal(taken[i], give_up) == give_up, "signal %d has another handler", taken[i]);
    }
    return 0;
}
