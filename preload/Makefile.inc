# An error handler in C++ may throw through these frames.
PRELOAD_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fexceptions -fno-plt

lib_LTLIBRARIES += libcollshim-pmpi.la
libcollshim_pmpi_la_SOURCES = preload/exports.c preload/linker.c preload/linker.h \
	preload/routines.h
libcollshim_pmpi_la_CFLAGS = $(PRELOAD_CFLAGS)
libcollshim_pmpi_la_LDFLAGS = $(PLUGIN_LDFLAGS)
libcollshim_pmpi_la_LIBADD = -ldl

# One source, built for each MPI ABI.
PRELOAD_PLUGIN_FILES = \
	preload/plugin/call.c preload/plugin/call.h \
	preload/plugin/communicators.c preload/plugin/communicators.h \
	preload/plugin/datatypes.c preload/plugin/datatypes.h \
	preload/plugin/errors.c preload/plugin/errors.h \
	preload/plugin/large_counts.c preload/plugin/large_counts.h \
	preload/plugin/packing.c preload/plugin/packing.h \
	preload/plugin/plugin.c \
	preload/plugin/report.c preload/plugin/report.h \
	preload/plugin/route.c preload/plugin/route.h \
	preload/plugin/serve.c preload/plugin/serve.h \
	preload/plugin/settings.c preload/plugin/settings.h

lib_LTLIBRARIES += libcollshim-pmpi-openmpi.la
libcollshim_pmpi_openmpi_la_SOURCES = $(PRELOAD_PLUGIN_FILES)
libcollshim_pmpi_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_OPEN_MPI
libcollshim_pmpi_openmpi_la_CFLAGS = $(PRELOAD_CFLAGS)
libcollshim_pmpi_openmpi_la_LDFLAGS = $(PLUGIN_LDFLAGS)
libcollshim_pmpi_openmpi_la_LIBADD = libcollshim.la -ldl

lib_LTLIBRARIES += libcollshim-pmpi-mpich.la
libcollshim_pmpi_mpich_la_SOURCES = $(PRELOAD_PLUGIN_FILES)
libcollshim_pmpi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_MPICH
libcollshim_pmpi_mpich_la_CFLAGS = $(PRELOAD_CFLAGS)
libcollshim_pmpi_mpich_la_LDFLAGS = $(PLUGIN_LDFLAGS)
libcollshim_pmpi_mpich_la_LIBADD = libcollshim.la -ldl

lib_LTLIBRARIES += libcollshim-pmpi-standard.la
libcollshim_pmpi_standard_la_SOURCES = $(PRELOAD_PLUGIN_FILES)
libcollshim_pmpi_standard_la_CFLAGS = $(PRELOAD_CFLAGS)
libcollshim_pmpi_standard_la_LDFLAGS = $(PLUGIN_LDFLAGS)
libcollshim_pmpi_standard_la_LIBADD = libcollshim.la -ldl

EXTRA_DIST += bench/preload.c docs/mpi-programs.md
