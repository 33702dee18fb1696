/* The ABI of Open MPI 3 to 5: libmpi.so.40. */
#ifndef MPI_ABI_OPEN_MPI_H
#define MPI_ABI_OPEN_MPI_H

typedef struct ompi_communicator_t *MPI_Comm;
typedef struct ompi_datatype_t *MPI_Datatype;
typedef struct ompi_errhandler_t *MPI_Errhandler;
typedef struct ompi_group_t *MPI_Group;
typedef struct ompi_op_t *MPI_Op;
typedef struct ompi_request_t *MPI_Request;
typedef struct MPI_Status MPI_Status;

/* A predefined handle is the address of one of the library's objects. */
extern struct ompi_object ompi_mpi_comm_null, ompi_mpi_comm_world, ompi_mpi_comm_self,
    ompi_mpi_errors_are_fatal, ompi_mpi_errors_return, ompi_request_null;
extern struct ompi_object ompi_mpi_op_null, ompi_mpi_op_sum, ompi_mpi_op_min, ompi_mpi_op_max,
    ompi_mpi_op_prod, ompi_mpi_op_land, ompi_mpi_op_lor, ompi_mpi_op_lxor, ompi_mpi_op_band,
    ompi_mpi_op_bor, ompi_mpi_op_bxor, ompi_mpi_op_minloc, ompi_mpi_op_maxloc;
extern struct ompi_object ompi_mpi_datatype_null, ompi_mpi_byte, ompi_mpi_c_bool, ompi_mpi_int8_t,
    ompi_mpi_uint8_t, ompi_mpi_int16_t, ompi_mpi_uint16_t, ompi_mpi_int32_t, ompi_mpi_uint32_t,
    ompi_mpi_int64_t, ompi_mpi_uint64_t, ompi_mpi_float, ompi_mpi_double, ompi_mpi_c_float_complex,
    ompi_mpi_c_double_complex, ompi_mpi_char, ompi_mpi_signed_char, ompi_mpi_short, ompi_mpi_int,
    ompi_mpi_long, ompi_mpi_long_long_int, ompi_mpi_unsigned_char, ompi_mpi_unsigned_short,
    ompi_mpi_unsigned, ompi_mpi_unsigned_long, ompi_mpi_unsigned_long_long, ompi_mpi_aint,
    ompi_mpi_offset, ompi_mpi_count, ompi_mpi_cxx_bool, ompi_mpi_cxx_cplex, ompi_mpi_cxx_dblcplex,
    ompi_mpi_integer, ompi_mpi_integer1, ompi_mpi_integer2, ompi_mpi_integer4, ompi_mpi_integer8,
    ompi_mpi_real, ompi_mpi_real4, ompi_mpi_real8, ompi_mpi_dblprec, ompi_mpi_cplex,
    ompi_mpi_complex8, ompi_mpi_complex16, ompi_mpi_dblcplex;
int OMPI_C_MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void *, void *, void *, int *);

#define MPI_COMM_NULL ((MPI_Comm)&ompi_mpi_comm_null)
#define MPI_COMM_WORLD ((MPI_Comm)&ompi_mpi_comm_world)
#define MPI_COMM_SELF ((MPI_Comm)&ompi_mpi_comm_self)
#define MPI_ERRORS_ARE_FATAL ((MPI_Errhandler)&ompi_mpi_errors_are_fatal)
#define MPI_ERRORS_RETURN ((MPI_Errhandler)&ompi_mpi_errors_return)
#define MPI_REQUEST_NULL ((MPI_Request)&ompi_request_null)

#define MPI_OP_NULL ((MPI_Op)&ompi_mpi_op_null)
#define MPI_SUM ((MPI_Op)&ompi_mpi_op_sum)
#define MPI_MIN ((MPI_Op)&ompi_mpi_op_min)
#define MPI_MAX ((MPI_Op)&ompi_mpi_op_max)
#define MPI_PROD ((MPI_Op)&ompi_mpi_op_prod)
#define MPI_LAND ((MPI_Op)&ompi_mpi_op_land)
#define MPI_LOR ((MPI_Op)&ompi_mpi_op_lor)
#define MPI_LXOR ((MPI_Op)&ompi_mpi_op_lxor)
#define MPI_BAND ((MPI_Op)&ompi_mpi_op_band)
#define MPI_BOR ((MPI_Op)&ompi_mpi_op_bor)
#define MPI_BXOR ((MPI_Op)&ompi_mpi_op_bxor)
#define MPI_MINLOC ((MPI_Op)&ompi_mpi_op_minloc)
#define MPI_MAXLOC ((MPI_Op)&ompi_mpi_op_maxloc)

#define MPI_DATATYPE_NULL ((MPI_Datatype)&ompi_mpi_datatype_null)
#define MPI_BYTE ((MPI_Datatype)&ompi_mpi_byte)
#define MPI_C_BOOL ((MPI_Datatype)&ompi_mpi_c_bool)
#define MPI_INT8_T ((MPI_Datatype)&ompi_mpi_int8_t)
#define MPI_UINT8_T ((MPI_Datatype)&ompi_mpi_uint8_t)
#define MPI_INT16_T ((MPI_Datatype)&ompi_mpi_int16_t)
#define MPI_UINT16_T ((MPI_Datatype)&ompi_mpi_uint16_t)
#define MPI_INT32_T ((MPI_Datatype)&ompi_mpi_int32_t)
#define MPI_UINT32_T ((MPI_Datatype)&ompi_mpi_uint32_t)
#define MPI_INT64_T ((MPI_Datatype)&ompi_mpi_int64_t)
#define MPI_UINT64_T ((MPI_Datatype)&ompi_mpi_uint64_t)
#define MPI_FLOAT ((MPI_Datatype)&ompi_mpi_float)
#define MPI_DOUBLE ((MPI_Datatype)&ompi_mpi_double)
#define MPI_C_FLOAT_COMPLEX ((MPI_Datatype)&ompi_mpi_c_float_complex)
#define MPI_C_DOUBLE_COMPLEX ((MPI_Datatype)&ompi_mpi_c_double_complex)
#define MPI_CHAR ((MPI_Datatype)&ompi_mpi_char)
#define MPI_SIGNED_CHAR ((MPI_Datatype)&ompi_mpi_signed_char)
#define MPI_SHORT ((MPI_Datatype)&ompi_mpi_short)
#define MPI_INT ((MPI_Datatype)&ompi_mpi_int)
#define MPI_LONG ((MPI_Datatype)&ompi_mpi_long)
#define MPI_LONG_LONG ((MPI_Datatype)&ompi_mpi_long_long_int)
#define MPI_UNSIGNED_CHAR ((MPI_Datatype)&ompi_mpi_unsigned_char)
#define MPI_UNSIGNED_SHORT ((MPI_Datatype)&ompi_mpi_unsigned_short)
#define MPI_UNSIGNED ((MPI_Datatype)&ompi_mpi_unsigned)
#define MPI_UNSIGNED_LONG ((MPI_Datatype)&ompi_mpi_unsigned_long)
#define MPI_UNSIGNED_LONG_LONG ((MPI_Datatype)&ompi_mpi_unsigned_long_long)
#define MPI_AINT ((MPI_Datatype)&ompi_mpi_aint)
#define MPI_OFFSET ((MPI_Datatype)&ompi_mpi_offset)
#define MPI_COUNT ((MPI_Datatype)&ompi_mpi_count)
#define MPI_CXX_BOOL ((MPI_Datatype)&ompi_mpi_cxx_bool)
#define MPI_CXX_FLOAT_COMPLEX ((MPI_Datatype)&ompi_mpi_cxx_cplex)
#define MPI_CXX_DOUBLE_COMPLEX ((MPI_Datatype)&ompi_mpi_cxx_dblcplex)
#define MPI_INTEGER ((MPI_Datatype)&ompi_mpi_integer)
#define MPI_INTEGER1 ((MPI_Datatype)&ompi_mpi_integer1)
#define MPI_INTEGER2 ((MPI_Datatype)&ompi_mpi_integer2)
#define MPI_INTEGER4 ((MPI_Datatype)&ompi_mpi_integer4)
#define MPI_INTEGER8 ((MPI_Datatype)&ompi_mpi_integer8)
#define MPI_REAL ((MPI_Datatype)&ompi_mpi_real)
#define MPI_REAL4 ((MPI_Datatype)&ompi_mpi_real4)
#define MPI_REAL8 ((MPI_Datatype)&ompi_mpi_real8)
#define MPI_DOUBLE_PRECISION ((MPI_Datatype)&ompi_mpi_dblprec)
#define MPI_COMPLEX ((MPI_Datatype)&ompi_mpi_cplex)
#define MPI_COMPLEX8 ((MPI_Datatype)&ompi_mpi_complex8)
#define MPI_COMPLEX16 ((MPI_Datatype)&ompi_mpi_complex16)
#define MPI_DOUBLE_COMPLEX ((MPI_Datatype)&ompi_mpi_dblcplex)

#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN
#define MPI_ANY_SOURCE (-1)
#define MPI_UNDEFINED (-32766)
#define MPI_ERR_OTHER 16
#define MPI_TAG_UB 0
#define MPI_MAX_ERROR_STRING 256
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3

#endif
