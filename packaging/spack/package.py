# To submit this: add Spack's licence header, the homepage, maintainers(), and a release's url and
# sha256, and drop manual_download. Until then, run `spack install --no-checksum collshim` in the
# folder where `make dist` left its archive.

from pathlib import Path

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Collshim(AutotoolsPackage):
    """A C library of collectives for CPU clusters. It uses shared memory inside a node, and MPI or
    Gloo between nodes."""

    url = f"file://{Path.cwd()}/collshim-0.2.0.tar.gz"
    manual_download = True

    license("MIT")

    version("0.2.0")

    variant("mpi", default=True, description="Record an MPI to load, rather than look for one")
    variant("gloo", default=False, description="Span nodes without MPI, over libgloo")
    variant("hwloc", default=True, description="Read the node's topology with hwloc")

    requires("platform=linux", msg="collshim runs only on Linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("mpi", when="+mpi", type=("build", "link", "run"))
    depends_on("gloo", when="+gloo")
    depends_on("hwloc@2:", when="+hwloc")

    sanity_check_is_file = ("bin/collshim", "include/collshim.h", "lib/libcollshim.so.0")

    def configure_args(self):
        return [
            f"--libdir={self.prefix.lib}",
            *self.with_or_without("mpi", activation_value=lambda _: self.spec["mpi"].mpicc),
            *self.with_or_without("gloo"),
            *self.with_or_without("hwloc"),
        ]

    def test_info(self):
        """load the library and describe the machine"""
        Executable(self.prefix.bin.collshim)("info")

    def test_bench(self):
        """run small collectives on one rank"""
        Executable(self.prefix.bin.join("collshim-bench"))("-e", "16")
