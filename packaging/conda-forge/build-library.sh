#!/bin/bash
set -euo pipefail

autoreconf --install
# The MPI plug-ins are built all the same, and find the environment's MPI at run time.
# conda-forge has no libgloo.
./configure --prefix="$PREFIX" --libdir="$PREFIX/lib" --disable-dependency-tracking \
    --without-mpi --without-gloo --with-hwloc
make -j"$CPU_COUNT"
make install
rm "$PREFIX"/lib/libcollshim*.la
