# Tests of internals link the convenience library; everything else links libcollshim.la.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
libcore_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition -fno-plt
libcore_la_LIBADD = $(HWLOC_LIBS) -ldl -lm
libcore_la_SOURCES = \
	base/arena.c base/arena.h \
	base/backoff.c base/backoff.h \
	base/call.h \
	base/clock.h \
	base/descriptors.c base/descriptors.h \
	base/error.c base/error.h \
	base/hash.c base/hash.h \
	base/index.c base/index.h \
	base/interruption.c base/interruption.h \
	base/limits.c base/limits.h \
	base/log.c base/log.h \
	base/pages.h \
	base/plugins.c base/plugins.h \
	base/pool.c base/pool.h \
	base/process.c base/process.h \
	base/recorder.c base/recorder.h \
	base/reduction.h \
	base/sized.c base/sized.h \
	base/sizes.h \
	base/spares.h \
	base/staging.c base/staging.h \
	base/strands.h \
	base/tables.c base/tables.h \
	base/text.c base/text.h \
	base/thread.c base/thread.h \
	base/try.h \
	base/view.c base/view.h \
	fallback/agreement.c fallback/agreement.h \
	fallback/barrier.c \
	fallback/broadcast.c \
	fallback/compositions.h \
	fallback/gather.c \
	fallback/native.c \
	fallback/network.c fallback/network.h \
	fallback/pairwise.c \
	fallback/pipeline.c fallback/pipeline.h \
	fallback/reductions.c \
	fallback/rounds.c fallback/rounds.h \
	fallback/any_source.c fallback/any_source.h \
	fallback/lookout.c fallback/lookout.h \
	fallback/peers.c fallback/peers.h \
	fallback/wait_threads.c fallback/wait_threads.h \
	lib/api/buffers.c \
	lib/api/closing.c lib/api/closing.h \
	lib/api/collectives.c \
	lib/api/communicators.c \
	lib/api/connect.c lib/api/connect.h \
	lib/api/describe.c lib/api/describe.h \
	lib/api/environment.c lib/api/environment.h \
	lib/api/exit.c lib/api/exit.h \
	lib/api/forming.c lib/api/forming.h \
	lib/api/group.c lib/api/group.h \
	lib/api/groups.c \
	lib/api/init.c lib/api/init.h \
	lib/api/interrupts.c \
	lib/api/job.c lib/api/job.h \
	lib/api/overlap.c lib/api/overlap.h \
	lib/api/planning.c \
	lib/api/queries.c \
	lib/api/repeats.c lib/api/repeats.h \
	lib/api/requests.c \
	lib/api/shrink.c \
	lib/api/staging.c \
	lib/api/standing_in.c \
	lib/api/submit.c lib/api/submit.h \
	lib/api/tensors.c lib/api/tensors.h \
	lib/api/terms.c lib/api/terms.h \
	lib/api/transfers.c \
	lib/api/tuning.c \
	lib/coll/algorithms.c lib/coll/algorithms.h \
	lib/coll/alone.c lib/coll/alone.h \
	lib/coll/costs.c lib/coll/costs.h \
	lib/coll/count_exchange.c lib/coll/count_exchange.h \
	lib/coll/deadlines.c lib/coll/deadlines.h \
	lib/coll/engine.h \
	lib/coll/execute.c lib/coll/execute.h \
	lib/coll/forced.c lib/coll/forced.h \
	lib/coll/hand_over.c lib/coll/hand_over.h \
	lib/coll/lanes.c lib/coll/lanes.h \
	lib/coll/outside.c lib/coll/outside.h \
	lib/coll/plan.c lib/coll/plan.h \
	lib/coll/queue.c lib/coll/queue.h \
	lib/coll/reduction.c lib/coll/reduction.h \
	lib/coll/rules.c lib/coll/rules.h \
	lib/coll/run.c lib/coll/run.h \
	lib/coll/setup.c lib/coll/setup.h \
	lib/coll/shape.c lib/coll/shape.h \
	lib/coll/staged.c lib/coll/staged.h \
	lib/coll/tuning.c lib/coll/tuning.h \
	lib/coll/tuning_file.c lib/coll/tuning_file.h \
	lib/coll/workers.c lib/coll/workers.h \
	lib/mpi/access.c lib/mpi/access.h \
	lib/mpi/collectives.c \
	lib/mpi/communicators.c \
	lib/mpi/funnel.c lib/mpi/funnel.h \
	lib/mpi/internal.h \
	lib/mpi/libraries.c lib/mpi/libraries.h \
	lib/mpi/loader.c lib/mpi/loader.h \
	lib/mpi/numbering.c \
	lib/mpi/places.c lib/mpi/places.h \
	lib/mpi/progress.c \
	lib/mpi/runtime.c \
	lib/mpi/search.c lib/mpi/search.h \
	lib/mpi/session.h \
	lib/mpi/start_up.c lib/mpi/start_up.h \
	lib/mpi/transport.c \
	lib/shm/algorithms.h \
	lib/shm/binding.c lib/shm/binding.h \
	lib/shm/buffers.c lib/shm/buffers.h \
	lib/shm/cells.c lib/shm/cells.h \
	lib/shm/chain.c \
	lib/shm/distance.c lib/shm/distance.h \
	lib/shm/flags.c lib/shm/flags.h \
	lib/shm/levels.c lib/shm/levels.h \
	lib/shm/mailboxes.c lib/shm/mailboxes.h \
	lib/shm/movement.c \
	lib/shm/node.c lib/shm/node.h \
	lib/shm/pair.c lib/shm/pair.h \
	lib/shm/pieces.h \
	lib/shm/reductions.c \
	lib/shm/rings.c lib/shm/rings.h \
	lib/shm/segment.c lib/shm/segment.h \
	lib/shm/steps.c lib/shm/steps.h \
	lib/shm/stream.c lib/shm/stream.h \
	lib/shm/tree.c \
	lib/shm/zero_copy.c \
	lib/topology/quota.c lib/topology/quota.h \
	lib/topology/topology.h
if HAVE_HWLOC
libcore_la_SOURCES += lib/topology/hwloc.c
else
libcore_la_SOURCES += lib/topology/flat.c
endif

lib_LTLIBRARIES = libcollshim.la
libcollshim_la_SOURCES =
libcollshim_la_LIBADD = libcore.la
# nodelete: the library has threads and an exit handler, so dlclose must not unmap it.
libcollshim_la_LDFLAGS = -version-info $(ABI_VERSION) -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/collshim.map
EXTRA_libcollshim_la_DEPENDENCIES = lib/collshim.map
EXTRA_DIST += lib/collshim.map
