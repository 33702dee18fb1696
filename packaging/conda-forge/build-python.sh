#!/bin/bash
set -euo pipefail

# The build hook would compile a second copy of the library. Links to libcollshim's take its place.
# Its commands also stay, since conda packs no file that a dependency owns.
HATCH_BUILD_NO_HOOKS=true "$PYTHON" -m pip install . -vv --no-deps --no-build-isolation
native=$SP_DIR/collshim/_native
mkdir -p "$native"/{bin,include/collshim,lib}
ln -sr "$PREFIX/include/collshim.h" "$native/include"
ln -sr "$PREFIX"/include/collshim/*.h "$native/include/collshim"
ln -sr "$PREFIX"/lib/libcollshim-*.so "$native/lib"
# Not ln -r, which would follow this one to the full version.
ln -s "$(realpath --relative-to="$native/lib" "$PREFIX/lib")/libcollshim.so.0" "$native/lib"
ln -sr "$PREFIX"/bin/collshim{,-bench} "$native/bin"
