libcore_la_SOURCES += fallback/gloo/address.c fallback/gloo/gloo.h \
	fallback/gloo/interfaces.c fallback/gloo/interfaces.h \
	fallback/gloo/probe.c fallback/gloo/probe.h \
	fallback/gloo/room.c fallback/gloo/room.h

# A library of its own, so that without libgloo nothing is compiled or linked as C++.
if HAVE_LIBGLOO
noinst_LTLIBRARIES += fallback/gloo/libadapter.la
fallback_gloo_libadapter_la_SOURCES = fallback/gloo/gloo.cpp
# Named here because libtool drops -lstdc++ from a C++ library, and the programs link as C.
libcore_la_LIBADD += fallback/gloo/libadapter.la -lgloo -lstdc++
endif
