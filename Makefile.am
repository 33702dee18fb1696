ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off $(WARNINGS) -Wstrict-prototypes
AM_CXXFLAGS = -std=c++17 -pthread $(WARNINGS)

# Plug-ins are installed beside the library, which looks for them there.
PLUGIN_LDFLAGS = -module -avoid-version

include_HEADERS = include/collshim.h
pkginclude_HEADERS = include/collshim/backend.h include/collshim/mpi.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = collshim.pc

# Each folder's Makefile.inc adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE README.md docs/algorithms.md docs/architecture.md docs/c-api.md \
	docs/installing.md docs/networks.md docs/testing.md docs/troubleshooting.md

include lib/Makefile.inc
include lib/channel/Makefile.inc
include lib/control/Makefile.inc
include lib/p2p/Makefile.inc
include lib/kernels/Makefile.inc
include lib/launch/Makefile.inc
include lib/mpi/plugin/Makefile.inc
include fallback/gloo/Makefile.inc
include preload/Makefile.inc
include xla/Makefile.inc
include tools/Makefile.inc
include bench/Makefile.inc
include examples/Makefile.inc
include python/Makefile.inc
include packaging/Makefile.inc
include tests/Makefile.inc
include tests/launch/Makefile.inc
include tests/kernels/Makefile.inc
include tests/bench/Makefile.inc
include tests/release/Makefile.inc
include scripts/Makefile.inc
