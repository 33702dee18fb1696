# One source, built for each MPI ABI.
MPI_PLUGIN_FILES = lib/mpi/plugin/plugin.c lib/mpi/plugin/plugin.h
noinst_HEADERS = mpi_abi/mpi.h mpi_abi/mpich.h mpi_abi/open_mpi.h mpi_abi/profiling.h \
	mpi_abi/routines.h mpi_abi/standard.h

lib_LTLIBRARIES += libcollshim-mpi-openmpi.la
libcollshim_mpi_openmpi_la_SOURCES = $(MPI_PLUGIN_FILES)
libcollshim_mpi_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_OPEN_MPI
libcollshim_mpi_openmpi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

lib_LTLIBRARIES += libcollshim-mpi-mpich.la
libcollshim_mpi_mpich_la_SOURCES = $(MPI_PLUGIN_FILES)
libcollshim_mpi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_MPICH
libcollshim_mpi_mpich_la_LDFLAGS = $(PLUGIN_LDFLAGS)

lib_LTLIBRARIES += libcollshim-mpi-standard.la
libcollshim_mpi_standard_la_SOURCES = $(MPI_PLUGIN_FILES)
libcollshim_mpi_standard_la_LDFLAGS = $(PLUGIN_LDFLAGS)
