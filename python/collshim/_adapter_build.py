"""The PyTorch adapter's file names and compile command, for a torch package folder on disk.

It imports neither torch nor collshim, so that it can also build the adapters that a wheel ships:

usage: python _adapter_build.py TORCH_FOLDER NATIVE_FOLDER

That compiles against TORCH_FOLDER/{version.py,include,lib} and NATIVE_FOLDER/{include,lib} into
NATIVE_FOLDER/adapters, with CXX, CXXFLAGS, LDFLAGS and LIBS, and prints the adapter's path.
"""

import hashlib
import os
import platform
import re
import runpy
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent / "torch/adapter"

# pytorch.org's builds of one release share their C++ interface. Others have no such suffix.
OFFICIAL_VERSION = re.compile(r"(\d+\.\d+\.\d+)\+(cpu|cu\d+|rocm[\d.]+|xpu)")
SHIPPED_NAME = re.compile(r"torch-(\d+\.\d+\.\d+)-shipped-\w+\.so")
# c10::detail::torchCheckFail, where its std::string is the one from before C++11.
OLD_ABI_SYMBOL = b"_ZN3c106detail14torchCheckFailEPKcS2_jRKSs"


class Recipe:
    """The adapter between one torch and the library in `native`."""

    def __init__(self, torch: Path, native: Path) -> None:
        self.torch = torch
        self.native = native
        self.package_folder = native / "adapters"
        stated = runpy.run_path(str(torch / "version.py"))
        self.version: str = stated["__version__"]
        self.git_version: str = stated["git_version"]
        self.cxx11_abi = OLD_ABI_SYMBOL not in (torch / "lib/libc10.so").read_bytes()

    def shipped_name(self) -> str | None:
        """The same for all official builds of a release, and None for any other build."""
        official = OFFICIAL_VERSION.fullmatch(self.version)
        if not official or not re.fullmatch("[0-9a-f]{40}", self.git_version):
            return None
        return f"torch-{official[1]}-shipped-{self.digest()}.so"

    def local_name(self) -> str:
        """For this very build, whose version may not tell it from another."""
        size = (self.torch / "lib/libtorch_cpu.so").stat().st_size
        return f"torch-{self.version}-{self.digest(size)}.so"

    def shipped_releases(self) -> list[str]:
        matches = (SHIPPED_NAME.fullmatch(path.name) for path in self.package_folder.glob("*.so"))
        return sorted({match[1] for match in matches if match})

    def digest(self, *more: object) -> str:
        """Changes with everything that the compiled code depends on."""
        facts = self.git_version, platform.machine(), self.flags(), *more
        digest = hashlib.sha256(repr(facts).encode())
        for source in sorted(SOURCES.glob("*pp")) + sorted((self.native / "include").rglob("*.h")):
            digest.update(source.read_bytes())
        return digest.hexdigest()[:16]

    def flags(self) -> list[str]:
        abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(self.cxx11_abi)}"
        return ["-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden", abi]

    def command(self, output: Path, more_flags: Sequence[str] = ()) -> list[str]:
        # conda keeps torch's headers beside the lib folder that holds its real libraries.
        prefix = (self.torch / "lib/libtorch_cpu.so").resolve().parent.parent
        headers = dict.fromkeys(folder / "include" for folder in (self.native, self.torch, prefix))
        return [
            *compiler(),
            *self.flags(),
            *more_flags,
            *(f"-I{folder}" for folder in headers),
            str(SOURCES / "module.cpp"),
            str(self.native / "lib/libcollshim.so.0"),
            f"-L{self.torch / 'lib'}",
            "-ltorch_cpu",
            "-lc10",
            "-o",
            str(output),
        ]


def compiler() -> list[str]:
    return words_of("CXX") or ["c++"]


def words_of(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def ship(recipe: Recipe) -> Path:
    name = recipe.shipped_name()
    if name is None:
        sys.exit(f"torch {recipe.version} in {recipe.torch} is not an official build of a release")
    output = recipe.package_folder / name
    output.parent.mkdir(exist_ok=True)
    flags = [*words_of("CXXFLAGS"), *words_of("LDFLAGS"), "-s", "-Wl,-rpath,$ORIGIN/../lib"]
    command = [*recipe.command(output, flags), *words_of("LIBS")]
    if subprocess.run(command, check=False).returncode != 0:
        sys.exit(f"the adapter does not compile: {shlex.join(command)}")
    return output


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(ship(Recipe(Path(sys.argv[1]), Path(sys.argv[2]))))
    except OSError as error:
        sys.exit(f"the adapter cannot be built: {error}")
