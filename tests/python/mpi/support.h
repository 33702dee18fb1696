/* For the plain MPI programs in this folder, which know nothing of collshim. */
#ifndef TESTS_MPI_SUPPORT_H
#define TESTS_MPI_SUPPORT_H

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);                \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

static int rank, size;

typedef struct named_case {
    const char *name;
    void (*run)(void);
} named_case;

#define CASE(name)                                                                                 \
    { #name, name }

/* Gives the communicator as much use as earns it a group. */
static inline MPI_Comm well_used(MPI_Comm comm) {
    for (int i = 0; i < 260; i++) {
        MPI_Barrier(comm);
    }
    return comm;
}

/* Runs the cases that the arguments name, or all. THREAD_MULTIPLE=1 asks for that level. */
static inline int run_cases(int argc, char **argv, const named_case *cases, int count) {
    int asked = getenv("THREAD_MULTIPLE") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given, level;
    MPI_Init_thread(&argc, &argv, asked, &given);
    MPI_Query_thread(&level);
    EXPECT(given == asked && level == asked);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < count; i++) {
        bool wanted = argc == 1;
        for (int word = 1; word < argc; word++) {
            wanted |= strcmp(argv[word], cases[i].name) == 0;
        }
        if (wanted) {
            cases[i].run();
            printf("passed %s;\n", cases[i].name);
            fflush(stdout);
        }
    }
    return MPI_Finalize();
}

#endif
