"""Builds the C library and its commands with autotools, and puts them in the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

DEBIAN_PACKAGES = {
    "autoreconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "pkg-config": "pkg-config",
    "make": "make",
    os.environ.get("CC", "cc").split()[0]: "gcc",
    os.environ.get("CXX", "c++").split()[0]: "g++",
}


def check_tools() -> None:
    missing = [package for tool, package in DEBIAN_PACKAGES.items() if not shutil.which(tool)]
    if missing:
        raise SystemExit(f"collshim cannot be built yet. Run: apt install {' '.join(missing)}")


def copy_sources(root: str, destination: Path) -> None:
    """A copy, because the checkout may be read-only or hold a configured build of its own."""
    for file in SdistBuilder(root).recurse_included_files():
        copy = destination / file.distribution_path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file.path, copy)


def build(sources: Path, destination: Path) -> None:
    # The quoting carries $ORIGIN through make and the shell.
    ldflags = os.environ.get("LDFLAGS", "") + " -Wl,-rpath,'$$ORIGIN/../lib'"
    jobs = len(os.sched_getaffinity(0))
    folders = ["--prefix=/usr", "--libdir=/usr/lib"]  # a site's defaults may choose lib64
    for command in (
        ["autoreconf", "--install"],
        # libtorch exports Gloo's symbols itself, in another version than libgloo's.
        ["./configure", "--without-gloo", *folders, "--disable-dependency-tracking"],
        ["make", f"-j{jobs}", f"LDFLAGS={ldflags}", f"DESTDIR={destination}", "install-strip"],
    ):
        if subprocess.run(command, cwd=sources, check=False).returncode != 0:
            raise SystemExit(f"collshim cannot be built: {command[0]} failed, as shown above.")


def collect(installed: Path, native: Path) -> None:
    shutil.copytree(installed / "bin", native / "bin")
    shutil.copytree(installed / "include", native / "include")
    (native / "lib").mkdir()
    shutil.copy2(installed / "lib/libcollshim.so.0", native / "lib")  # wheels hold no links
    for plugin in installed.glob("lib/libcollshim-mpi-*.so"):
        shutil.copy2(plugin, native / "lib")


class NativeBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        check_tools()
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        copy_sources(self.root, scratch / "sources")
        build(scratch / "sources", scratch / "installed")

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
