/* Where an MPI may be installed. docs/launching.md gives the order. */
#ifndef CS_MPI_PLACES_H
#define CS_MPI_PLACES_H

#include "lib/mpi/libraries.h"

/* The MPI's own launcher, or its daemon, that this process descends from. */
typedef struct cs_mpi_launcher {
    char program[PATH_MAX]; /* "" if there is none */
    cs_mpi_family family;
} cs_mpi_launcher;

void cs_mpi_find_launcher(cs_mpi_launcher *launcher);

typedef struct cs_mpi_place {
    const char *folder; /* NULL for wherever the dynamic linker looks */
    const char *name;   /* NULL unless one file is meant */
    const char *reason; /* for taking an MPI from here */
    bool of_launcher;
} cs_mpi_place;

/* Returns true to end the search. */
typedef bool cs_mpi_visitor(const cs_mpi_place *place, void *context);

/* Visits the places that exist, from the likeliest. One may come up twice. */
bool cs_mpi_visit_places(const cs_mpi_launcher *launcher, cs_mpi_visitor *visit, void *context);

#endif
