lib_LTLIBRARIES += libcollshim-xla.la
libcollshim_xla_la_SOURCES = xla/wrapper.c
libcollshim_xla_la_LIBADD = libcollshim.la
libcollshim_xla_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,xla/unused.ld
EXTRA_libcollshim_xla_la_DEPENDENCIES = xla/unused.ld
EXTRA_DIST += xla/unused.txt
CLEANFILES += xla/unused.ld

xla/unused.ld: xla/unused.txt
	$(AM_V_GEN)$(MKDIR_P) xla && $(SED) -e '/^#/d' \
		-e 's/[A-Z][a-z][A-Za-z0-9_]*/MPIABI_& = unused_routine;/g' \
		-e 's/\(^\| \)\([A-Z0-9][A-Z0-9_]*\)\b/ MPIABI_\2 = unused_constant;/g' \
		-e 's/MPIABI_\(Query_[a-z]*_support\)/MPIXABI_\1/g' $(srcdir)/xla/unused.txt >$@
