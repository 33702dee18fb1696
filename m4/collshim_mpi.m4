dnl Finds the MPIs that configure is given. The library links none of them: it looks for their
dnl libraries at run time. The tests link the first.

dnl COLLSHIM_UNWRAP(VARIABLE): where CC or CXX is an MPI's wrapper, takes the compiler behind it, and
dnl sets collshim_wrapped to the wrapper's flags. The wrapper would link its MPI into everything.
AC_DEFUN([COLLSHIM_UNWRAP], [
collshim_wrapped=
AS_IF([test -n "$$1" && collshim_ask_wrapper "$$1"], [
  AC_MSG_NOTICE([$1 is an MPI's wrapper around $collshim_compiler])
  $1=$collshim_compiler collshim_wrapped="$mpi_cflags|$mpi_libs"])
])

dnl Call it before AC_PROG_CC.
AC_DEFUN([COLLSHIM_MPI_WRAPPERS], [
# Splits what the wrapper would run into collshim_compiler, mpi_cflags and mpi_libs. Given flags
# and no file, that of Open MPI would add nothing.
collshim_ask_wrapper() {
  collshim_shown=`$[]1 -show conftest.o 2>&AS_MESSAGE_LOG_FD </dev/null` || return 1
  AS_CASE([$collshim_shown], [*' -lmpi'*], [], [return 1])
  collshim_compiler= mpi_cflags= mpi_libs=
  eval "set -- $collshim_shown" # Intel's quotes its folders
  while test $[]# -gt 0; do
    AS_CASE([$[]1],
      [conftest.o], [],
      [-I*|-D*|-pthread], [mpi_cflags="$mpi_cflags $[]1"],
      [-L*|-l*|-Wl,*], [mpi_libs="$mpi_libs $[]1"],
      [-Xlinker], [shift; mpi_libs="$mpi_libs -Wl,$[]1"],
      [collshim_compiler="${collshim_compiler:+$collshim_compiler }$[]1"])
    shift
  done
}
COLLSHIM_UNWRAP([CXX])
COLLSHIM_UNWRAP([CC])
])

AC_DEFUN([COLLSHIM_MPI], [
AC_ARG_VAR([MPICC], [the C compiler wrapper of an MPI to look for at run time])
AC_ARG_VAR([MPI_CFLAGS], [compiler flags of an MPI that has no wrapper])
AC_ARG_VAR([MPI_LIBS], [linker flags of an MPI that has no wrapper])
AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--with-mpi=LIST],
    [MPIs to look for at run time: wrappers, prefixes or pkg-config modules, with commas between
     them @<:@default: that of CC and MPICC, or else of mpicc@:>@])
AS_HELP_STRING([--without-mpi], [look for none now; every plug-in is built all the same])])

# Sets mpi_cflags and mpi_libs from a prefix, a wrapper or a pkg-config module.
collshim_describe_mpi() {
  if test -d "$[]1/include"; then
    collshim_ask_wrapper "$[]1/bin/mpicc" && return
    mpi_cflags="-I$[]1/include" mpi_libs="-L$[]1/lib -L$[]1/lib64 -L$[]1/lib/release -lmpi"
  elif collshim_ask_wrapper "$[]1" || collshim_ask_wrapper "mpicc.$[]1"; then
    :
  elif test -n "$PKG_CONFIG" && $PKG_CONFIG --exists "$[]1"; then
    mpi_cflags=`$PKG_CONFIG --cflags "$[]1"` mpi_libs=`$PKG_CONFIG --libs "$[]1"`
  else
    mpi_cflags= mpi_libs= # a compiler such as Cray's needs none
    test "$[]1" = "$CC"
  fi
}

# Links a program with those flags, and notes the library that the linker took.
collshim_add_mpi() {
  AC_LANG_CONFTEST([AC_LANG_PROGRAM([[#include <mpi.h>
#if !defined OPEN_MPI && !defined MPICH_VERSION && !defined MPICH_NAME && !defined MPI_ABI_VERSION
#error this MPI has neither the ABI of Open MPI, nor that of MPICH, nor the standard one
#endif]], [[int flag; return MPI_Initialized(&flag);]])])
  $CC $mpi_cflags $CPPFLAGS $CFLAGS conftest.c -o conftest $mpi_libs $LDFLAGS \
    -Wl,--trace-symbol=MPI_Initialized,--allow-shlib-undefined >conftest.out 2>&1
  collshim_status=$?
  cat conftest.out >&AS_MESSAGE_LOG_FD
  mpi_library=`$SED -n 's/^\(.*: \)*\(.*\): .*definition of MPI_Init.*/\2/p' conftest.out | $SED 1q`
  rm -f conftest conftest.c conftest.out
  test $collshim_status = 0 || return 1
  # The link named libmpi.so may be missing on a compute node.
  mpi_soname=`$OBJDUMP -p "$mpi_library" | $SED -n 's/^ *SONAME *//p'`
  test -n "$mpi_soname" || return 1
  mpi_folder=`AS_DIRNAME(["$(readlink -f "$mpi_library")"])`
  mpi_library=$mpi_folder/$mpi_soname
  if test -z "$configured_mpis"; then
    MPI_CFLAGS=$mpi_cflags MPI_LIBS="$mpi_libs -Wl,-rpath,$mpi_folder"
  fi
  AS_CASE([:$configured_mpis:], [*:"$mpi_library":*], [],
    [configured_mpis=${configured_mpis:+$configured_mpis:}$mpi_library])
}

collshim_require_mpi() {
  AC_MSG_CHECKING([for the MPI of $[]1])
  AS_IF([collshim_add_mpi], [AC_MSG_RESULT([$mpi_library])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([$[]1 does not lead to a shared MPI library that a program can link. config.log says why.])])
}

collshim_require_named_mpi() {
  collshim_describe_mpi "$[]1" ||
    AC_MSG_ERROR([$[]1 is no MPI's compiler wrapper, prefix or pkg-config module. Load your MPI's module, give the path of its mpicc, or use --without-mpi.])
  collshim_require_mpi "$[]1"
}

configured_mpis=
AS_IF([test "$with_mpi" != no], [
  AS_IF([test -n "$MPI_LIBS"],
    [mpi_cflags=$MPI_CFLAGS mpi_libs=$MPI_LIBS; collshim_require_mpi MPI_LIBS])
  AS_IF([test "$with_mpi" != yes],
    [for mpi in `AS_ECHO(["$with_mpi"]) | tr , ' '`; do collshim_require_named_mpi "$mpi"; done])
  AS_IF([test -n "$collshim_wrapped"],
    [mpi_cflags=${collshim_wrapped%|*} mpi_libs=${collshim_wrapped@%:@*|}; collshim_require_mpi CC])
  AS_IF([test -n "$MPICC"], [collshim_require_named_mpi "$MPICC"])
  AS_IF([test -z "$configured_mpis"], [
    AC_MSG_CHECKING([for an MPI])
    for mpi in "$CC" mpicc mpiicx mpiicc ompi-c mpich; do
      collshim_describe_mpi "$mpi" && collshim_add_mpi && break
    done
    AC_MSG_RESULT([${configured_mpis:-none}])])
  AS_IF([test "$with_mpi" = yes && test -z "$configured_mpis"],
    [AC_MSG_ERROR([no MPI was found. Load its module, or name its wrapper: MPICC=/path/to/mpicc.])])
])
AC_DEFINE_UNQUOTED([CONFIGURED_MPIS], ["$configured_mpis"], [MPI libraries, with colons between.])
])
