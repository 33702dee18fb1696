"""Puts the C library and its commands in the wheel, and `configure` in the sdist."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

AUTOTOOLS = {
    "autoreconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "pkg-config": "pkg-config",
}


def require(packages: dict[str, str], otherwise: str) -> None:
    if missing := [package for tool, package in packages.items() if not shutil.which(tool)]:
        raise SystemExit(
            f"collshim cannot be built without {', '.join(missing)}. Load a module, or install "
            f"from conda-forge or the system's packages; or install {otherwise} instead."
        )


def run(command: list[str], folder: Path) -> None:
    if subprocess.run(command, cwd=folder, check=False).returncode != 0:
        raise SystemExit(f"collshim cannot be built: {command[0]} failed, as shown above.")


def files_in(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("*") if path.is_file()}


def prepare_sources(root: Path, sources: Path) -> set[Path]:
    """Copies them, since `root` may be read-only or hold a build, and returns what is generated."""
    if (root / "PKG-INFO").exists():  # an sdist
        shutil.copytree(root, sources, copy_function=shutil.copy)
        now = time.time()
        for file in files_in(sources):  # or make would find `configure` out of date
            os.utime(file, (now, now))
        return set()
    require(AUTOTOOLS, "its wheel or its sdist")
    for included in SdistBuilder(str(root)).recurse_included_files():
        copy = sources / included.distribution_path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(included.path, copy)
    copied = files_in(sources)
    run(["autoreconf", "--install"], sources)
    shutil.rmtree(sources / "autom4te.cache", ignore_errors=True)
    return files_in(sources) - copied


def build(sources: Path, destination: Path) -> None:
    compiler = os.environ.get("CC", "").strip() or "cc"
    require({"make": "make", compiler.split()[0]: f"a C compiler ({compiler})"}, "its wheel")
    # An MPI that merely happens to be here must not come before the environment's own.
    names_mpi = os.environ.get("MPICC") or "mpi" in Path(compiler).name
    options = ["--disable-dependency-tracking", *([] if names_mpi else ["--without-mpi"])]
    options += ["--prefix=/usr", "--libdir=/usr/lib"]  # a site's defaults may choose lib64
    if "CFLAGS" not in os.environ:
        options.append("CFLAGS=-O2")  # without the default's -g, which would only be stripped
    run(["./configure", *options], sources)
    # The quoting carries $ORIGIN through make and the shell.
    ldflags = os.environ.get("LDFLAGS", "") + " -Wl,-rpath,'$$ORIGIN/../lib'"
    jobs = len(os.sched_getaffinity(0))
    variables = [f"LDFLAGS={ldflags}", f"DESTDIR={destination}"]
    run(["make", f"-j{jobs}", *variables, "install-strip"], sources)


def collect(installed: Path, native: Path) -> None:
    for folder in "bin", "include", "lib/cmake":
        shutil.copytree(installed / folder, native / folder)
    for library in installed / "lib/libcollshim.so.0", *installed.glob("lib/libcollshim-*.so"):
        shutil.copy2(library, native / "lib")  # wheels hold no links
    # Where the package will lie is not known yet.
    described = (
        (installed / "lib/pkgconfig/collshim.pc")
        .read_text()
        .replace("=/usr", "=${pcfiledir}/../..")
    )
    (native / "lib/pkgconfig").mkdir()
    (native / "lib/pkgconfig/collshim.pc").write_text(
        described.replace("-lcollshim", "-l:libcollshim.so.0")
    )


class NativeBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        sources = scratch / "sources"
        generated = prepare_sources(Path(self.root), sources)
        if self.target_name == "sdist":
            for file in generated:
                build_data["force_include"][str(file)] = str(file.relative_to(sources))
            return

        build(sources, scratch / "installed")
        if version == "editable":
            native = Path(self.root, "python/collshim/_native")
            shutil.rmtree(native, ignore_errors=True)
        else:
            native = scratch / "native"
            build_data["force_include"][str(native)] = "collshim/_native"
        collect(scratch / "installed/usr", native)

        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
