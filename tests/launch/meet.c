/* A rank that uses the built-in rendezvous alone. usage: meet [MEETINGS [ROUNDS]] */
#include "base/error.h"
#include "base/try.h"
#include "lib/launch/launch.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 64, MOST_BYTES = 300000 };

static unsigned char byte_of(int rank, int round, size_t position) {
    return (unsigned char)(101 * (size_t)rank + 13 * (size_t)round + position % 251);
}

static collshim_status exchange(const collshim_rendezvous *rendezvous, const cs_launch *launch,
                                int round, double timeout) {
    static const size_t sizes[] = {8, 0, MOST_BYTES, 1};
    static unsigned char mine[MOST_BYTES];
    static unsigned char all[MOST_RANKS * MOST_BYTES];
    size_t bytes = sizes[round % 4];
    for (size_t i = 0; i < bytes; i++) {
        mine[i] = byte_of(launch->rank, round, i);
    }
    CS_TRY(rendezvous->exchange(rendezvous->context, mine, all, bytes, timeout));
    for (size_t i = 0; i < (size_t)launch->size * bytes; i++) {
        if (all[i] != byte_of((int)(i / bytes), round, i % bytes)) {
            return cs_error(COLLSHIM_ERROR_MISMATCH, "byte %zu of round %d is wrong", i, round);
        }
    }
    return COLLSHIM_OK;
}

static collshim_status meet(cs_launch *launch, long rounds) {
    collshim_config config = {.struct_size = sizeof config};
    cs_settings settings;
    collshim_rendezvous rendezvous;
    CS_TRY(cs_settings_read(&config, &settings));
    CS_TRY(cs_launch_discover(&config, &settings, (cs_mpi_state){0}, launch));
    CS_TRY(cs_rendezvous_open(launch, &settings, &rendezvous));
    collshim_status status = COLLSHIM_OK;
    for (int round = 0; round < rounds && status == COLLSHIM_OK; round++) {
        status = exchange(&rendezvous, launch, round, settings.timeout);
    }
    cs_rendezvous_close(&rendezvous);
    return status;
}

int main(int argc, char **argv) {
    long meetings = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 4;
    cs_launch launch = {0};
    for (long i = 0; i < meetings; i++) {
        if (meet(&launch, rounds) != COLLSHIM_OK) {
            printf("rank %d failed: %s\n", launch.rank, collshim_last_error());
            return 1;
        }
    }
    printf("rank %d of %d met\n", launch.rank, launch.size);
    return 0;
}
