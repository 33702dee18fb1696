AC_INIT([collshim], [0.1.0])
AC_CONFIG_SRCDIR([include/collshim.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl libtool's current:revision:age. It follows the ABI, not the package version.
AC_SUBST([ABI_VERSION], [0:0:0])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--with-mpi=MODULE],
    [pkg-config module of the MPI to use @<:@default: ompi-c, or else mpich@:>@])])
AS_CASE([$with_mpi],
  [no], [AC_MSG_ERROR([collshim cannot be built without MPI])],
  [''|yes], [PKG_CHECK_EXISTS([ompi-c], [with_mpi=ompi-c], [with_mpi=mpich])])
PKG_CHECK_MODULES([MPI], [$with_mpi], [],
  [AC_MSG_ERROR([MPI was not found. Install libopenmpi-dev, or add your MPI to PKG_CONFIG_PATH.])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2], [],
  [AC_MSG_ERROR([hwloc was not found. Install libhwloc-dev.])])

AC_ARG_WITH([gloo],
  [AS_HELP_STRING([--without-gloo], [leave out libgloo @<:@default: use it if found@:>@])],
  [], [with_gloo=check])
have_gloo=no
AS_IF([test "$with_gloo" != no], [
  AC_LANG_PUSH([C++])
  saved_LIBS=$LIBS
  LIBS="-lgloo $LIBS"
  AC_MSG_CHECKING([for libgloo])
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <gloo/transport/tcp/device.h>]],
      [[gloo::transport::tcp::CreateDevice("localhost");]])],
    [have_gloo=yes])
  AC_MSG_RESULT([$have_gloo])
  LIBS=$saved_LIBS
  AC_LANG_POP([C++])
])
AS_IF([test "$have_gloo" = yes], [AC_DEFINE([HAVE_LIBGLOO], [1], [Build the libgloo adapter.])],
  [test "$with_gloo" = yes], [AC_MSG_ERROR([libgloo was not found. Install libgloo-dev.])])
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
AC_MSG_NOTICE([MPI: $with_mpi; libgloo: $have_gloo; Criterion, for make check: $have_criterion])
