EXTRA_DIST += tests/cluster/as-user tests/cluster/by-hand tests/cluster/enter-host tests/cluster/small-shm \
	tests/cluster/odd-networks tests/cluster/two-node-slurm \
	tests/cluster/two-hosts tests/cluster/with-slurm tests/cluster/without-mpi
EXTRA_DIST += tests/launch/communicator.c tests/launch/slurm-cases tests/launch/traces-v1 \
	tests/launch/v1.tuning

check_PROGRAMS += tests/launch/meet tests/launch/rank
tests_launch_meet_LDADD = libcore.la
tests_launch_rank_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_launch_rank_LDADD = libcollshim.la $(MPI_LIBS)
tests_launch_rank_LDFLAGS = -no-install

check_PROGRAMS += tests/launch/sums
tests_launch_sums_LDADD = libcollshim.la
tests_launch_sums_LDFLAGS = -no-install

check_PROGRAMS += tests/launch/rigged_tune
tests_launch_rigged_tune_SOURCES = tests/launch/rigged_tune.c tools/arguments.c tools/output.c \
	tools/tune/destination.c tools/tune/search.c tools/tune/trial.c tools/tune/tune.c
tests_launch_rigged_tune_LDADD = libcollshim.la
tests_launch_rigged_tune_LDFLAGS = -no-install -Wl,--wrap=clock_gettime,--wrap=collshim_gather

check_PROGRAMS += tests/launch/stumble
tests_launch_stumble_LDADD = libcollshim.la
tests_launch_stumble_LDFLAGS = -no-install -export-dynamic

if HAVE_CRITERION
TESTS += tests/launch/test_launch
check_PROGRAMS += tests/launch/test_launch
tests_launch_test_launch_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_launch_test_launch_LDADD = tests/support/libjob.la libcore.la
tests_launch_test_launch_SOURCES = \
	tests/launch/any_mpi.c \
	tests/launch/discovery.c \
	tests/launch/doctor.c \
	tests/launch/info.c \
	tests/launch/launchers.c \
	tests/launch/layers.c \
	tests/launch/log.c \
	tests/launch/needs.h \
	tests/launch/networks.c \
	tests/launch/plan.c \
	tests/launch/rendezvous.c \
	tests/launch/settings.c \
	tests/launch/stages.c \
	tests/launch/surroundings.c \
	tests/launch/trace.c \
	tests/launch/tune.c \
	tests/launch/tuning.c \
	tests/launch/variables.c tests/launch/variables.h
endif

EXTRA_DIST += tests/fuzz/node_list.c tests/fuzz/rendezvous.c tests/fuzz/run tests/fuzz/settings.c \
	tests/fuzz/target.h tests/fuzz/trace.c tests/fuzz/tuning.c
