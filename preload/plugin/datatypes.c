#include "preload/plugin/datatypes.h"

#include <stdatomic.h>
#include <string.h>

/* Its MPI_Count is long in some MPIs and long long in others. */
int PMPI_Type_size_x(MPI_Datatype, int64_t *);

/* The standard's classes of types, which decide the reductions that are defined. */
enum {
    SIGNED = 1 << 0,
    UNSIGNED = 1 << 1,
    OTHER_INTEGER = 1 << 2, /* Fortran's, and those of all languages */
    REAL = 1 << 3,
    COMPLEX = 1 << 4,
    TRUTH = 1 << 5,
    BYTE = 1 << 6,
    TEXT = 1 << 7,
    INTEGERS = SIGNED | UNSIGNED | OTHER_INTEGER
};

/* The commonest first. Fortran's sizes depend on how MPI was built, so MPI is asked for each. */
static struct predefined {
    MPI_Datatype handle;
    unsigned class;
    _Atomic int size;
    _Atomic int dtype; /* or -1; set before `size` */
} table[] = {
#define ROW(name, kind)                                                                            \
    { .handle = MPI_##name, .class = (kind) }
    ROW(DOUBLE, REAL),
    ROW(INT, SIGNED),
    ROW(BYTE, BYTE),
    ROW(FLOAT, REAL),
    ROW(CHAR, TEXT),
    ROW(DOUBLE_PRECISION, REAL),
    ROW(INTEGER, OTHER_INTEGER),
    ROW(LONG, SIGNED),
    ROW(LONG_LONG, SIGNED),
    ROW(UNSIGNED, UNSIGNED),
    ROW(UNSIGNED_LONG, UNSIGNED),
    ROW(UNSIGNED_LONG_LONG, UNSIGNED),
    ROW(INT64_T, SIGNED),
    ROW(UINT64_T, UNSIGNED),
    ROW(INT32_T, SIGNED),
    ROW(UINT32_T, UNSIGNED),
    ROW(REAL, REAL),
    ROW(REAL8, REAL),
    ROW(REAL4, REAL),
    ROW(DOUBLE_COMPLEX, COMPLEX),
    ROW(COMPLEX, COMPLEX),
    ROW(COMPLEX16, COMPLEX),
    ROW(COMPLEX8, COMPLEX),
    ROW(C_DOUBLE_COMPLEX, COMPLEX),
    ROW(C_FLOAT_COMPLEX, COMPLEX),
    ROW(CXX_DOUBLE_COMPLEX, COMPLEX),
    ROW(CXX_FLOAT_COMPLEX, COMPLEX),
    ROW(C_BOOL, TRUTH),
    ROW(CXX_BOOL, TRUTH),
    ROW(UNSIGNED_CHAR, UNSIGNED),
    ROW(SIGNED_CHAR, SIGNED),
    ROW(SHORT, SIGNED),
    ROW(UNSIGNED_SHORT, UNSIGNED),
    ROW(INT8_T, SIGNED),
    ROW(UINT8_T, UNSIGNED),
    ROW(INT16_T, SIGNED),
    ROW(UINT16_T, UNSIGNED),
    ROW(INTEGER8, OTHER_INTEGER),
    ROW(INTEGER4, OTHER_INTEGER),
    ROW(INTEGER2, OTHER_INTEGER),
    ROW(INTEGER1, OTHER_INTEGER),
    ROW(AINT, OTHER_INTEGER),
    ROW(OFFSET, OTHER_INTEGER),
    ROW(COUNT, OTHER_INTEGER)};

static const struct operator{
    MPI_Op handle;
    const char *name;
    collshim_redop redop;
    unsigned classes;
}
operators[] = {
    {MPI_SUM, "sum", COLLSHIM_SUM, INTEGERS | REAL | COMPLEX},
    {MPI_MAX, "max", COLLSHIM_MAX, INTEGERS | REAL},
    {MPI_MIN, "min", COLLSHIM_MIN, INTEGERS | REAL},
    {MPI_LOR, "lor", COLLSHIM_MAX, SIGNED | UNSIGNED | TRUTH},
    {MPI_LAND, "land", COLLSHIM_MIN, SIGNED | UNSIGNED | TRUTH},
    {MPI_LXOR, "lxor", COLLSHIM_BXOR, SIGNED | UNSIGNED | TRUTH},
    {MPI_PROD, "product", COLLSHIM_PRODUCT, INTEGERS | REAL | COMPLEX},
    {MPI_BOR, "bor", COLLSHIM_BOR, INTEGERS | BYTE},
    {MPI_BAND, "band", COLLSHIM_BAND, INTEGERS | BYTE},
    {MPI_BXOR, "bxor", COLLSHIM_BXOR, INTEGERS | BYTE},
    {MPI_MINLOC, "minloc", COLLSHIM_MIN, 0},
    {MPI_MAXLOC, "maxloc", COLLSHIM_MAX, 0},
    {MPI_OP_NULL, "a user's reduction", COLLSHIM_SUM, 0},
};

static size_t ask_size(MPI_Datatype handle) {
    int64_t size = 0;
    PMPI_Type_size_x(handle, &size);
    return size > 0 ? (size_t)size : 0;
}

static int find_dtype(unsigned class, size_t size) {
    static const struct {
        unsigned classes;
        unsigned size;
        collshim_dtype dtype;
    } dtypes[] = {{REAL, 8, COLLSHIM_FLOAT64},
                  {REAL, 4, COLLSHIM_FLOAT32},
                  {SIGNED | OTHER_INTEGER, 4, COLLSHIM_INT32},
                  {SIGNED | OTHER_INTEGER, 8, COLLSHIM_INT64},
                  {UNSIGNED, 8, COLLSHIM_UINT64},
                  {UNSIGNED, 4, COLLSHIM_UINT32},
                  {COMPLEX, 16, COLLSHIM_COMPLEX128},
                  {COMPLEX, 8, COLLSHIM_COMPLEX64},
                  {UNSIGNED | BYTE | TRUTH, 1, COLLSHIM_UINT8},
                  {UNSIGNED, 2, COLLSHIM_UINT16},
                  {SIGNED | OTHER_INTEGER, 2, COLLSHIM_INT16},
                  {SIGNED | OTHER_INTEGER, 1, COLLSHIM_INT8}};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        if (dtypes[i].classes & class && dtypes[i].size == size) {
            return (int)dtypes[i].dtype;
        }
    }
    return -1;
}

void read_datatype(MPI_Datatype handle, datatype *type) {
    type->handle = handle;
    type->predefined = NULL;
    type->size = 0;
    if (handle == MPI_DATATYPE_NULL) {
        return;
    }
    for (struct predefined *row = table; row < table + sizeof table / sizeof *table; row++) {
        if (row->handle == handle) {
            type->predefined = row;
            type->size = (size_t)row->size;
            if (!type->size) {
                type->size = ask_size(handle);
                row->dtype = find_dtype(row->class, type->size);
                row->size = (int)type->size;
            }
            return;
        }
    }
    type->size = ask_size(handle);
}

ptrdiff_t extent_of(const datatype *type) {
    long lower, extent = (long)type->size;
    if (!type->predefined) {
        PMPI_Type_get_extent(type->handle, &lower, &extent);
    }
    return extent;
}

/* A type with no gaps may still permute its bytes, as one that transposes a matrix does. Packing
 * bytes that all differ shows that. A longer type is taken not to be dense. */
bool is_dense(const datatype *type, MPI_Comm comm) {
    if (type->predefined || !type->size) {
        return true;
    }
    unsigned char numbered[UINT8_MAX + 1], packed[sizeof numbered];
    long lower = 0, span = 0;
    PMPI_Type_get_true_extent(type->handle, &lower, &span);
    if (type->size > sizeof numbered || lower != 0 || (size_t)span != type->size ||
        extent_of(type) != span) {
        return false;
    }
    for (size_t i = 0; i < type->size; i++) {
        numbered[i] = (unsigned char)i;
    }
    int position = 0;
    return PMPI_Pack(numbered, 1, type->handle, packed, sizeof packed, &position, comm) == 0 &&
           memcmp(numbered, packed, type->size) == 0;
}

void read_reduction(MPI_Op op, const datatype *type, mpi_reduction *reduction) {
    const struct operator* row = operators;
    while (row->handle != op && row->handle != MPI_OP_NULL) {
        row++;
    }
    int dtype = type->predefined && row->handle == op ? type->predefined->dtype : -1;
    reduction->name = row->name;
    reduction->redop = row->redop;
    reduction->is_logical = row->classes & TRUTH;
    reduction->is_served = dtype >= 0 && row->classes & type->predefined->class;
    reduction->dtype = dtype >= 0 ? (collshim_dtype)dtype : COLLSHIM_UINT8;
}
