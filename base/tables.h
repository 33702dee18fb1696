/* The one table each of types, reductions and operations. */
#ifndef CS_BASE_TABLES_H
#define CS_BASE_TABLES_H

#include <collshim.h>

enum { CS_DTYPES = COLLSHIM_FLOAT8_E5M2 + 1, CS_REDOPS = COLLSHIM_PREMUL_SUM + 1 };

typedef enum cs_kind { CS_TRUTH, CS_INTEGER, CS_HALF, CS_REAL, CS_COMPLEX, CS_FLOAT8 } cs_kind;

typedef struct cs_type {
    const char *name;
    size_t size;
    cs_kind kind;
} cs_type;

/* Collectives that the library makes on behalf of other calls follow the public ones. */
enum {
    CS_PUBLIC_OPERATIONS = COLLSHIM_OP_RECV + 1,
    CS_OP_BUFFER_CREATE = CS_PUBLIC_OPERATIONS,
    CS_OP_TO_MPI_COMM,
    CS_OP_COUNT_EXCHANGE,
    CS_OP_MAKE_EAGER,
    CS_OP_CHECK_CALL,
    CS_OPERATIONS
};

typedef struct cs_operation {
    const char *name;
    collshim_operation pattern; /* see cs_call */
    bool reduces;
    bool rooted;
    bool listed;  /* its parts come as a list of tensors */
    bool derived; /* MPI process groups lack it, so it is built from its pattern */
} cs_operation;

static inline bool cs_is_transfer(int operation) {
    return operation == COLLSHIM_OP_SEND || operation == COLLSHIM_OP_RECV;
}

extern const cs_type cs_types[CS_DTYPES];
extern const cs_operation cs_operations[CS_OPERATIONS];

#endif
