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
    ompi_mpi_op_bor, ompi_mpi_op_bxor;
extern struct ompi_object ompi_mpi_datatype_null, ompi_mpi_byte, ompi_mpi_c_bool, ompi_mpi_int8_t,
    ompi_mpi_uint8_t, ompi_mpi_int16_t, ompi_mpi_uint16_t, ompi_mpi_int32_t, ompi_mpi_uint32_t,
    ompi_mpi_int64_t, ompi_mpi_uint64_t, ompi_mpi_float, ompi_mpi_double, ompi_mpi_c_float_complex,
    ompi_mpi_c_double_complex;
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

#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN
#define MPI_ANY_SOURCE (-1)
#define MPI_TAG_UB 0
#define MPI_MAX_ERROR_STRING 256
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3

#endif
