# Tests of internals link the convenience library; everything else links libcollshim.la.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS) $(HWLOC_CFLAGS)
libcore_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition -fno-plt
libcore_la_LIBADD = $(MPI_LIBS) $(HWLOC_LIBS) -lm
libcore_la_SOURCES = \
	fallback/agreement.c fallback/agreement.h \
	fallback/broadcast.c \
	base/call.h \
	fallback/compositions.h \
	fallback/gather.c \
	fallback/native.c \
	fallback/network.c fallback/network.h \
	fallback/pairwise.c \
	fallback/pipeline.c fallback/pipeline.h \
	base/reduction.h \
	fallback/reductions.c \
	fallback/rounds.c fallback/rounds.h \
	base/sizes.h \
	base/try.h \
	base/view.c base/view.h \
	lib/alone.c lib/alone.h \
	base/clock.h \
	base/process.c base/process.h base/thread.c base/thread.h \
	lib/forming.c \
	lib/group.c lib/group.h \
	base/hash.c base/hash.h \
	lib/init.c \
	lib/job.c lib/job.h \
	lib/process.c lib/process.h \
	lib/queries.c \
	lib/service.c lib/service.h \
	base/sized.c base/sized.h \
	base/strands.h \
	base/tables.c base/tables.h \
	fallback/wait_threads.c fallback/wait_threads.h \
	base/backoff.c base/backoff.h \
	lib/calls/allocation.c \
	base/arena.c base/arena.h \
	lib/calls/collectives.c \
	lib/calls/describe.c lib/calls/describe.h \
	lib/calls/hosting.c lib/calls/hosting.h \
	lib/calls/overlap.c lib/calls/overlap.h \
	lib/calls/plan.c lib/calls/plan.h \
	lib/calls/queue.c lib/calls/queue.h \
	lib/calls/request.c lib/calls/request.h \
	lib/calls/run.c lib/calls/run.h \
	lib/calls/count_exchange.c lib/calls/count_exchange.h \
	lib/calls/tensors.c lib/calls/tensors.h \
	lib/calls/transfers.c \
	base/error.c base/error.h \
	lib/diagnostics/failure.c lib/diagnostics/failure.h \
	base/log.c base/log.h \
	base/recorder.c base/recorder.h \
	lib/diagnostics/roll_call.c lib/diagnostics/roll_call.h \
	base/text.c base/text.h \
	lib/diagnostics/trace.c lib/diagnostics/trace.h \
	lib/diagnostics/watchdog.c lib/diagnostics/watchdog.h \
	lib/mail/awaiting.c \
	lib/channel/channel.c lib/channel/channel.h \
	lib/mail/messages.c lib/mail/messages.h \
	lib/channel/packet.c lib/channel/packet.h \
	lib/channel/wire.c lib/channel/wire.h \
	lib/mpi/collectives.c \
	lib/mpi/communicators.c \
	lib/mpi/internal.h \
	lib/mpi/numbering.c \
	lib/mpi/runtime.c \
	lib/mpi/session.h \
	lib/mpi/transport.c \
	lib/shm/algorithms.h \
	lib/shm/buffers.c lib/shm/buffers.h \
	lib/shm/zero_copy.c \
	lib/shm/distance.c \
	lib/shm/distance.h \
	lib/shm/movement.c \
	lib/shm/node.c lib/shm/node.h \
	lib/shm/reductions.c \
	lib/shm/rings.c lib/shm/rings.h \
	lib/shm/segment.c lib/shm/segment.h \
	lib/shm/stream.c lib/shm/stream.h \
	lib/shm/steps.c lib/shm/steps.h \
	lib/topology/topology.c lib/topology/topology.h

lib_LTLIBRARIES = libcollshim.la
libcollshim_la_SOURCES =
libcollshim_la_LIBADD = libcore.la
# nodelete: the library has threads and an exit handler, so dlclose must not unmap it.
libcollshim_la_LDFLAGS = -version-info $(ABI_VERSION) -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/collshim.map
EXTRA_libcollshim_la_DEPENDENCIES = lib/collshim.map
EXTRA_DIST += lib/collshim.map
