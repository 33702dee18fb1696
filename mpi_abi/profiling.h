/* The routines that the preloaded library calls, by the names that no profiler takes. The ABI's
 * types must come first. */
#ifndef MPI_ABI_PROFILING_H
#define MPI_ABI_PROFILING_H

int PMPI_Add_error_class(int *);
int PMPI_Add_error_code(int, int *);
int PMPI_Add_error_string(int, const char *);
int PMPI_Comm_call_errhandler(MPI_Comm, int);

int PMPI_Comm_create_keyval(int (*)(MPI_Comm, int, void *, void *, void *, int *),
                            int (*)(MPI_Comm, int, void *, void *), int *, void *);
int PMPI_Comm_set_attr(MPI_Comm, int, void *);
int PMPI_Comm_get_attr(MPI_Comm, int, void *, int *);
int PMPI_Comm_rank(MPI_Comm, int *);
int PMPI_Comm_size(MPI_Comm, int *);
int PMPI_Comm_remote_size(MPI_Comm, int *);
int PMPI_Comm_test_inter(MPI_Comm, int *);
int PMPI_Comm_group(MPI_Comm, MPI_Group *);
int PMPI_Group_translate_ranks(MPI_Group, int, const int *, MPI_Group, int *);
int PMPI_Group_free(MPI_Group *);

int PMPI_Type_create_hindexed(int, const int *, const long *, MPI_Datatype, MPI_Datatype *);
int PMPI_Type_commit(MPI_Datatype *);
int PMPI_Type_free(MPI_Datatype *);
int PMPI_Type_get_extent(MPI_Datatype, long *, long *);
int PMPI_Type_get_true_extent(MPI_Datatype, long *, long *);
int PMPI_Pack(const void *, int, MPI_Datatype, void *, int, int *, MPI_Comm);
int PMPI_Unpack(const void *, int, int *, void *, int, MPI_Datatype, MPI_Comm);

int PMPI_Test(MPI_Request *, int *, MPI_Status *);
int PMPI_Allreduce(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);

#endif
