# Criterion programs start jobs and judge their output. The programs that are the ranks
# need no Criterion.
AM_TESTS_ENVIRONMENT = export CRITERION_JOBS=$${CRITERION_JOBS:-1};
EXTRA_DIST += tests/support/algorithms tests/support/environment.sh tests/support/planned \
	tests/inject-faults tests/long tests/other-mpi tests/sanitize tests/survive-faults

check_LTLIBRARIES += tests/support/libreference.la
tests_support_libreference_la_SOURCES = tests/support/reference.c tests/support/reference.h
tests_support_libreference_la_LIBADD = -lm

check_LTLIBRARIES += tests/libscenarios.la
tests_libscenarios_la_LIBADD = tests/support/libreference.la
tests_libscenarios_la_SOURCES = \
	tests/scenarios/arguments.c tests/scenarios/backlogs.c tests/scenarios/causes.c \
	tests/scenarios/blocking.c tests/scenarios/concurrency.c tests/scenarios/conformance.c \
	tests/scenarios/aborts.c tests/scenarios/departures.c tests/scenarios/forming.c \
	tests/scenarios/waits.c tests/scenarios/waits.h \
	tests/scenarios/deadlines.c tests/scenarios/groups.c tests/scenarios/messages.c \
	tests/scenarios/eager.c tests/scenarios/lanes.c tests/scenarios/outside.c \
	tests/scenarios/overlaps.c \
	tests/scenarios/mismatch.c tests/scenarios/program.c tests/scenarios/program.h \
	tests/scenarios/requests.c tests/scenarios/results.c \
	tests/scenarios/shrinking.c tests/scenarios/staging.c \
	tests/scenarios/scenario.c tests/scenarios/scenario.h \
	tests/trial/check.c tests/trial/check.h tests/trial/issue.c tests/trial/random.h \
	tests/trial/run.h tests/trial/trial.c tests/trial/trial.h tests/trial/values.c \
	tests/trial/device.c tests/trial/view.c tests/trial/view.h

check_PROGRAMS += tests/worker/worker
tests_worker_worker_SOURCES = tests/worker/faults.c tests/worker/interop.c tests/worker/main.c \
	tests/worker/beside_mpi.c tests/worker/limits.c tests/worker/random_faults.c \
	tests/worker/many_groups.c tests/worker/stalls.c tests/worker/stops.c tests/worker/survival.c \
	tests/worker/process.c tests/worker/sizes.c tests/worker/stacks.c tests/worker/worker.h
tests_worker_worker_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_worker_worker_LDFLAGS = -no-install
tests_worker_worker_LDADD = tests/libscenarios.la libcollshim.la $(MPI_LIBS)

check_PROGRAMS += tests/worker/unlinked
tests_worker_unlinked_LDFLAGS = -no-install
tests_worker_unlinked_LDADD = tests/libscenarios.la libcollshim.la

# Linked statically, to name each thread's node and to make allocations fail.
check_PROGRAMS += tests/simulator/simulator
tests_simulator_simulator_SOURCES = tests/simulator/costs.c tests/simulator/fabric.c tests/simulator/fabric.h \
	tests/simulator/coherence.c tests/simulator/main.c tests/simulator/plan_costs.c \
	tests/simulator/ballots.c tests/simulator/ballots.h tests/simulator/repeats.c \
	tests/simulator/shrink_faults.c \
	tests/simulator/scarcity.c tests/simulator/simulator.h tests/simulator/streams.c
tests_simulator_simulator_LDFLAGS = -no-install -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=aligned_alloc,--wrap=strdup,--wrap=mmap,--wrap=pthread_create \
	-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock,--wrap=cs_service_start \
	-Wl,--wrap=memcpy,--wrap=cs_stream,--wrap=cs_fetch,--wrap=cs_flag_post,--wrap=cs_flag_await
tests_simulator_simulator_LDADD = tests/libscenarios.la libcore.la

if HAVE_CRITERION
check_LTLIBRARIES += tests/support/libjob.la
tests_support_libjob_la_SOURCES = tests/support/job.c tests/support/job.h
tests_support_libjob_la_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) \
	-DTEST_SOURCE_DIR='"$(abs_top_srcdir)"' -DTEST_BUILD_DIR='"$(abs_top_builddir)"'
tests_support_libjob_la_LIBADD = $(CRITERION_LIBS)

TESTS += tests/suite/suite
check_PROGRAMS += tests/suite/suite
tests_suite_suite_SOURCES = tests/suite/conformance.c tests/suite/failure.c tests/suite/main.c \
	tests/suite/beside_mpi.c tests/suite/blocking.c tests/suite/load.c tests/suite/plans.c \
	tests/suite/recovery.c tests/suite/status.c \
	tests/suite/machines.c lib/topology/quota.c \
	tests/suite/platform.c tests/suite/platform.h tests/suite/simulated.c tests/suite/support.c
tests_suite_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_suite_suite_LDFLAGS = -no-install
tests_suite_suite_LDADD = libcollshim.la \
	tests/support/libjob.la tests/support/libreference.la -lm
else
check-local:
	@echo 'make check needs Criterion (libcriterion-dev). Install it, and run configure again.' >&2
	@exit 1
endif
