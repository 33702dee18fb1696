# One source, built for each MPI ABI. The library looks for the plug-ins beside itself.
MPI_PLUGIN_FILES = lib/mpi/plugin/plugin.c lib/mpi/plugin/plugin.h
MPI_PLUGIN_FLAGS = -module -avoid-version

lib_LTLIBRARIES += libcollshim-mpi-standard.la
libcollshim_mpi_standard_la_SOURCES = $(MPI_PLUGIN_FILES) lib/mpi/plugin/standard_abi.h
libcollshim_mpi_standard_la_CPPFLAGS = $(AM_CPPFLAGS) -DCS_STANDARD_ABI
libcollshim_mpi_standard_la_LDFLAGS = $(MPI_PLUGIN_FLAGS)

if HAVE_OPEN_MPI
lib_LTLIBRARIES += libcollshim-mpi-openmpi.la
libcollshim_mpi_openmpi_la_SOURCES = $(MPI_PLUGIN_FILES)
libcollshim_mpi_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPEN_MPI_CFLAGS)
libcollshim_mpi_openmpi_la_LDFLAGS = $(MPI_PLUGIN_FLAGS)
endif

if HAVE_MPICH
lib_LTLIBRARIES += libcollshim-mpi-mpich.la
libcollshim_mpi_mpich_la_SOURCES = $(MPI_PLUGIN_FILES)
libcollshim_mpi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
libcollshim_mpi_mpich_la_LDFLAGS = $(MPI_PLUGIN_FLAGS)
endif
