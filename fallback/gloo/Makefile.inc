# A library of its own, so that without libgloo nothing is compiled or linked as C++.
libcore_la_SOURCES += fallback/gloo/gloo.h

if HAVE_LIBGLOO
noinst_LTLIBRARIES += fallback/gloo/libadapter.la
fallback_gloo_libadapter_la_SOURCES = fallback/gloo/gloo.cpp \
	fallback/gloo/interface.cpp fallback/gloo/interface.hpp
# Named here because libtool drops -lstdc++ from a C++ library, and the programs link as C.
libcore_la_LIBADD += fallback/gloo/libadapter.la -lgloo -lstdc++
endif
