libcore_la_SOURCES += fallback/gloo/address.c fallback/gloo/gloo.c fallback/gloo/gloo.h \
	fallback/gloo/interfaces.c fallback/gloo/interfaces.h \
	fallback/gloo/plugin.h \
	fallback/gloo/probe.c fallback/gloo/probe.h \
	fallback/gloo/room.c fallback/gloo/room.h
EXTRA_DIST += fallback/gloo/plugin.map

if HAVE_LIBGLOO
lib_LTLIBRARIES += libcollshim-gloo.la
libcollshim_gloo_la_SOURCES = fallback/gloo/transport.cpp
libcollshim_gloo_la_LIBADD = $(GLOO_LIBS)
libcollshim_gloo_la_LDFLAGS = $(PLUGIN_LDFLAGS) \
	-Wl,--version-script=$(srcdir)/fallback/gloo/plugin.map
EXTRA_libcollshim_gloo_la_DEPENDENCIES = fallback/gloo/plugin.map
endif
