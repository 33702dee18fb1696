AC_INIT([collshim], [0.1.0])
AC_CONFIG_SRCDIR([include/collshim.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl libtool's current:revision:age. It follows the ABI, not the package version.
AC_SUBST([ABI_VERSION], [1:0:1])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

dnl The library links no MPI. This one is for collshim-bench and the tests, and is the first to be
dnl looked for at run time. Each family whose headers are found gets a plug-in.
AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--with-mpi=MODULE],
    [pkg-config module of the default MPI, or no @<:@default: ompi-c, or else mpich@:>@])])
AS_CASE([$with_mpi], [''|yes], [PKG_CHECK_EXISTS([ompi-c], [with_mpi=ompi-c], [with_mpi=mpich])])
have_open_mpi=no have_mpich=no default_family=CS_OPEN_MPI
AS_IF([test "$with_mpi" != no], [
  PKG_CHECK_MODULES([MPI], [$with_mpi], [],
    [AC_MSG_ERROR([MPI was not found. Install libopenmpi-dev, add your MPI to PKG_CONFIG_PATH, or use --without-mpi.])])
  PKG_CHECK_EXISTS([ompi-c], [have_open_mpi=yes OPEN_MPI_CFLAGS=`$PKG_CONFIG --cflags ompi-c`])
  PKG_CHECK_EXISTS([mpich], [have_mpich=yes MPICH_CFLAGS=`$PKG_CONFIG --cflags-only-I mpich`])
  saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $MPI_CFLAGS"
  AC_CHECK_DECL([OPEN_MPI], [have_open_mpi=yes OPEN_MPI_CFLAGS=$MPI_CFLAGS],
    [have_mpich=yes MPICH_CFLAGS=$MPI_CFLAGS default_family=CS_MPICH], [[#include <mpi.h>]])
  CPPFLAGS=$saved_CPPFLAGS
  dnl Lets dlopen find an MPI that lies outside the system's folders.
  for flag in $MPI_LIBS; do
    AS_CASE([$flag], [-Wl,*], [MPI_RPATH="$MPI_RPATH $flag"])
  done
])
AC_DEFINE_UNQUOTED([DEFAULT_MPI_FAMILY], [$default_family], [The MPI to look for first.])
AC_SUBST([OPEN_MPI_CFLAGS])
AC_SUBST([MPICH_CFLAGS])
AC_SUBST([MPI_RPATH])
AM_CONDITIONAL([HAVE_MPI], [test "$with_mpi" != no])
AM_CONDITIONAL([HAVE_OPEN_MPI], [test "$have_open_mpi" = yes])
AM_CONDITIONAL([HAVE_MPICH], [test "$have_mpich" = yes])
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
AC_MSG_NOTICE([MPI: $with_mpi; plug-ins for Open MPI: $have_open_mpi, for MPICH: $have_mpich])
AC_MSG_NOTICE([libgloo: $have_gloo; Criterion, for make check: $have_criterion])
