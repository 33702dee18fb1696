/* One rank of a job, in a program that links no MPI: unlinked SCENARIO... */
#include "tests/scenarios/scenario.h"

static collshim_status init(member *self, collshim_config config, collshim_group **world) {
    (void)self;
    return collshim_init(&config, world);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    scenarios_run(&(member){.init = init}, argv + 1, (const scenario *[]){NULL});
    return 0;
}
