/* Flags of nccl-tests that change nothing here. Each takes the values that say what happens on a
 * CPU anyway, and refuses the others. */
#ifndef BENCH_INERT_H
#define BENCH_INERT_H

#include <stddef.h>

typedef struct inert_flag {
    char letter;
    const char *name;
    size_t least, most;
    const char *advice; /* for any other value; NULL if nccl-tests has no other */
} inert_flag;

enum { INERT_FLAGS = 15 };
extern const inert_flag inert_flags[INERT_FLAGS];

/* Does nothing for a letter that is not in the table. */
void check_inert_flag(int letter, const char *flag, const char *value);

#endif
