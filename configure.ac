AC_INIT([collshim], [0.2.0])
AC_CONFIG_SRCDIR([include/collshim.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl libtool's current:revision:age. It follows the ABI, not the package version.
AC_SUBST([ABI_VERSION], [1:0:1])

COLLSHIM_MPI_WRAPPERS
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG([], [PKG_CONFIG=])

COLLSHIM_MPI

AC_ARG_WITH([hwloc],
  [AS_HELP_STRING([--without-hwloc], [leave out hwloc @<:@default: use it if found@:>@])])
have_hwloc=no
AS_IF([test "$with_hwloc" != no], [PKG_CHECK_MODULES([HWLOC], [hwloc >= 2], [have_hwloc=yes], [:])])
AS_IF([test "$have_hwloc" = yes], [AC_DEFINE([HAVE_HWLOC], [1], [Read the machine's shape.])],
  [test "$with_hwloc" = yes],
  [AC_MSG_ERROR([hwloc 2 was not found. Put the folder of its hwloc.pc on PKG_CONFIG_PATH.])])
AM_CONDITIONAL([HAVE_HWLOC], [test "$have_hwloc" = yes])

AC_ARG_VAR([GLOO_LIBS], [linker flags for libgloo @<:@-lgloo@:>@])
: "${GLOO_LIBS:=-lgloo}"
AC_ARG_WITH([gloo],
  [AS_HELP_STRING([--without-gloo], [leave out libgloo @<:@default: use it if found@:>@])],
  [], [with_gloo=check])
have_gloo=no
AS_IF([test "$with_gloo" != no], [
  AC_LANG_PUSH([C++])
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string>]])],
    [gloo_advice="libgloo was not found. Name its folders in CPPFLAGS and LDFLAGS."],
    [gloo_advice="libgloo needs a C++ compiler, which CXX selects."])
  saved_LIBS=$LIBS
  LIBS="$GLOO_LIBS -pthread $LIBS"
  AC_MSG_CHECKING([for libgloo])
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <gloo/transport/tcp/device.h>]],
      [[gloo::transport::tcp::CreateDevice("localhost");]])],
    [have_gloo=yes])
  AC_MSG_RESULT([$have_gloo])
  LIBS=$saved_LIBS
  AC_LANG_POP([C++])
])
AS_IF([test "$have_gloo" = yes], [AC_DEFINE([HAVE_LIBGLOO], [1], [The libgloo plug-in is built.])],
  [test "$with_gloo" = yes], [AC_MSG_ERROR([$gloo_advice])])
AM_CONDITIONAL([HAVE_LIBGLOO], [test "$have_gloo" = yes])

PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wundef"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile collshim.pc])
AC_OUTPUT
AC_MSG_NOTICE([MPI: ${configured_mpis:-whichever is found at run time; make check needs one now}])
AC_MSG_NOTICE([hwloc: $have_hwloc; libgloo: $have_gloo; Criterion, for make check: $have_criterion])
AS_IF([test "$have_hwloc" = no && test "$with_hwloc" != no],
  [AC_MSG_WARN([without hwloc, a node of several packages or caches will be slower.])])
