! Compiled once for each of MPI's three interfaces. With an argument, rank 0 makes another call.
program bindings
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
  integer :: rank, ranks, error, i, total, one(1)
  integer, allocatable :: ones(:), offsets(:), each(:), every(:)
  double precision :: sums(3)
  complex :: z(1), product(1)
  logical :: mine, any

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  total = ranks * (ranks + 1) / 2
  ones = [(1, i = 1, ranks)]
  offsets = [(ranks - i, i = 1, ranks)]
  each = [(rank * 10 + i, i = 1, ranks)]
  every = ones

  sums = rank + 1
  if (command_argument_count() > 0 .and. rank == 0) call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_SUCCESS .or. .not. all(sums == total)) error stop 'Allreduce'

  z = (0, 1)
  call MPI_Reduce(z, product, 1, MPI_COMPLEX, MPI_PROD, 0, MPI_COMM_WORLD, error)
  if (rank == 0 .and. product(1) /= z(1)**ranks) error stop 'Reduce'

  mine = rank == 1
  call MPI_Allreduce(mine, any, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
  if (.not. any) error stop 'Allreduce of logicals'

  one = rank
  call MPI_Bcast(one, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
  if (one(1) /= 1) error stop 'Bcast'

  call MPI_Gather(each, 1, MPI_INTEGER, every, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  if (rank == 0 .and. every(2) /= 11) error stop 'Gather'

  call MPI_Scatter(each, 1, MPI_INTEGER, one, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
  if (one(1) /= 11 + rank) error stop 'Scatter'

  every(rank + 1) = rank + 5
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, every, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (.not. all(every == [(i + 4, i = 1, ranks)])) error stop 'Allgather'

  call MPI_Allgatherv(each, 1, MPI_INTEGER, every, ones, offsets, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (.not. all(every == offsets * 10 + 1)) error stop 'Allgatherv'

  call MPI_Alltoall(each, 1, MPI_INTEGER, every, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (every(2) /= 11 + rank) error stop 'Alltoall'

  call MPI_Alltoallv(each, ones, offsets, MPI_INTEGER, every, ones, offsets, MPI_INTEGER, &
                     MPI_COMM_WORLD, error)
  if (every(ranks) /= ranks - rank) error stop 'Alltoallv'

  call MPI_Reduce_scatter(each, one, ones, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
  if (one(1) /= ranks * 10 - 9 + rank) error stop 'Reduce_scatter'

  call MPI_Reduce_scatter_block(each, one, 1, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, error)
  if (one(1) /= rank + 1) error stop 'Reduce_scatter_block'

#ifdef USE_MPI_F08
  ! Only this interface may leave out the error, and here ranks differ in that.
  if (rank == 0) call MPI_Barrier(MPI_COMM_WORLD)
  if (rank /= 0) call MPI_Barrier(MPI_COMM_WORLD, error)
#else
  call MPI_Barrier(MPI_COMM_WORLD, error)
#endif
  call MPI_Finalize(error)
end program
