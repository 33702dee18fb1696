# Tests of internals link the convenience library; everything else links libcollshim.la.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS) $(HWLOC_CFLAGS)
libcore_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition -fno-plt
libcore_la_LIBADD = $(MPI_LIBS) $(HWLOC_LIBS) -lm
libcore_la_SOURCES = \
	fallback/agreement.c fallback/agreement.h \
	fallback/broadcast.c \
	fallback/call.h \
	fallback/compositions.h \
	fallback/gather.c \
	fallback/native.c \
	fallback/network.c fallback/network.h \
	fallback/pairwise.c \
	fallback/pipeline.c fallback/pipeline.h \
	fallback/reduction.h \
	fallback/reductions.c \
	fallback/rounds.c fallback/rounds.h \
	fallback/sizes.h \
	fallback/try.h \
	fallback/view.c fallback/view.h \
	lib/alone.c lib/alone.h \
	lib/clock.h \
	lib/forming.c \
	lib/group.c lib/group.h \
	lib/hash.c lib/hash.h \
	lib/init.c \
	lib/job.c lib/job.h \
	lib/process.c lib/process.h \
	lib/queries.c \
	lib/service.c lib/service.h \
	lib/sized.c lib/sized.h \
	lib/strands.h \
	lib/tables.c lib/tables.h \
	lib/waiters.c lib/waiters.h \
	lib/waiting.c lib/waiting.h \
	lib/calls/allocation.c \
	lib/calls/arena.c lib/calls/arena.h \
	lib/calls/collectives.c \
	lib/calls/describe.c lib/calls/describe.h \
	lib/calls/hosting.c lib/calls/hosting.h \
	lib/calls/overlap.c lib/calls/overlap.h \
	lib/calls/plan.c lib/calls/plan.h \
	lib/calls/queue.c lib/calls/queue.h \
	lib/calls/request.c lib/calls/request.h \
	lib/calls/run.c lib/calls/run.h \
	lib/calls/survey.c lib/calls/survey.h \
	lib/calls/tensors.c lib/calls/tensors.h \
	lib/calls/transfers.c \
	lib/diagnostics/error.c lib/diagnostics/error.h \
	lib/diagnostics/failure.c lib/diagnostics/failure.h \
	lib/diagnostics/log.c lib/diagnostics/log.h \
	lib/diagnostics/recorder.c lib/diagnostics/recorder.h \
	lib/diagnostics/roll_call.c lib/diagnostics/roll_call.h \
	lib/diagnostics/text.c lib/diagnostics/text.h \
	lib/diagnostics/trace.c lib/diagnostics/trace.h \
	lib/diagnostics/watchdog.c lib/diagnostics/watchdog.h \
	lib/mail/awaiting.c \
	lib/mail/mail.c lib/mail/mail.h \
	lib/mail/messages.c lib/mail/messages.h \
	lib/mail/packet.c lib/mail/packet.h \
	lib/mail/wire.c lib/mail/wire.h \
	lib/mpi/collectives.c \
	lib/mpi/communicators.c \
	lib/mpi/internal.h \
	lib/mpi/numbering.c \
	lib/mpi/runtime.c \
	lib/mpi/session.h \
	lib/mpi/transport.c \
	lib/shm/algorithms.h \
	lib/shm/buffers.c lib/shm/buffers.h \
	lib/shm/direct.c \
	lib/shm/distance.c \
	lib/shm/distance.h \
	lib/shm/movement.c \
	lib/shm/node.c lib/shm/node.h \
	lib/shm/reductions.c \
	lib/shm/rings.c lib/shm/rings.h \
	lib/shm/segment.c lib/shm/segment.h \
	lib/shm/stream.c lib/shm/stream.h \
	lib/shm/team.c lib/shm/team.h \
	lib/topology/topology.c lib/topology/topology.h

lib_LTLIBRARIES = libcollshim.la
libcollshim_la_SOURCES =
libcollshim_la_LIBADD = libcore.la
# nodelete: the library has threads and an exit handler, so dlclose must not unmap it.
libcollshim_la_LDFLAGS = -version-info $(ABI_VERSION) -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/collshim.map
EXTRA_libcollshim_la_DEPENDENCIES = lib/collshim.map
EXTRA_DIST += lib/collshim.map
