bin_PROGRAMS += bench/collshim-bench
bench_collshim_bench_LDADD = libcollshim.la -ldl -lm
bench_collshim_bench_SOURCES = \
	bench/bench.h \
	bench/contenders/collshim.c \
	bench/contenders/contenders.h \
	bench/contenders/floor.c \
	bench/data.c bench/data.h \
	bench/json.c \
	bench/main.c \
	bench/measure.c bench/measure.h \
	bench/mpi/loader.c bench/mpi/loader.h \
	bench/operations.c bench/operations.h \
	bench/options.h \
	bench/options/inert.c bench/options/inert.h \
	bench/options/names.c bench/options/names.h \
	bench/options/parse.c bench/options/parse.h \
	bench/options/rivals.c bench/options/rivals.h \
	bench/options/values.c bench/options/values.h \
	bench/report.h \
	bench/support.h \
	bench/table.c

# One source, built for each MPI ABI. It finds MPI and collshim among the global symbols.
BENCH_MPI_FILES = bench/mpi/plugin.c bench/mpi/plugin.h

lib_LTLIBRARIES += libcollshim-bench-openmpi.la
libcollshim_bench_openmpi_la_SOURCES = $(BENCH_MPI_FILES)
libcollshim_bench_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_OPEN_MPI
libcollshim_bench_openmpi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

lib_LTLIBRARIES += libcollshim-bench-mpich.la
libcollshim_bench_mpich_la_SOURCES = $(BENCH_MPI_FILES)
libcollshim_bench_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) -DFOR_MPICH
libcollshim_bench_mpich_la_LDFLAGS = $(PLUGIN_LDFLAGS)

lib_LTLIBRARIES += libcollshim-bench-standard.la
libcollshim_bench_standard_la_SOURCES = $(BENCH_MPI_FILES)
libcollshim_bench_standard_la_LDFLAGS = $(PLUGIN_LDFLAGS)

EXTRA_DIST += bench/compare.py bench/figures.py bench/jobs.py bench/matches.py bench/plot.py \
	bench/results.py bench/run bench/tables.py bench/targets.py \
	bench/peers/install bench/peers/oneccl.cpp bench/peers/ucc.c \
	docs/performance.md docs/performance.svg
