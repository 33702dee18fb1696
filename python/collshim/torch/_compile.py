"""Finds the c10d adapter for the installed torch, and compiles it if there is none yet."""

import contextlib
import ctypes
import fcntl
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .._adapter_build import Recipe, compiler
from .._library import NATIVE, Error, library
from . import _cache

ELSEWHERE = "compile it on another machine with `python -m collshim.torch --in-package`"


class Loaded(NamedTuple):
    path: Path
    start: Any  # collshim_adapter_start


def load(*, in_package: bool = False) -> Loaded:
    """Takes an adapter from the package, or else compiles one into a cache or into the package."""
    library()  # the adapter finds it, like torch's libraries, already loaded
    recipe = Recipe(Path(torch.__file__).parent, NATIVE)
    refusal = ""
    if (name := recipe.shipped_name()) and (recipe.package_folder / name).exists():
        try:
            return open_adapter(recipe.package_folder / name)
        except OSError as error:
            refusal = f"\nThe adapter that came with the package does not load here: {error}"
    try:
        path = locally_compiled(recipe, in_package)
    except Error as error:
        raise Error(f"{error}{refusal}") from None
    try:
        return open_adapter(path)
    except OSError as error:
        raise Error(
            f"the PyTorch adapter does not load: {error}. Delete {path} to rebuild it, or if "
            "programs may not run from that folder, set COLLSHIM_CACHE_DIR to another."
        ) from None


def open_adapter(path: Path) -> Loaded:
    return Loaded(path, ctypes.PyDLL(str(path)).collshim_adapter_start)


def locally_compiled(recipe: Recipe, in_package: bool) -> Path:
    name = recipe.local_name()
    if in_package or (recipe.package_folder / name).exists():
        folder: Path | None = recipe.package_folder
    else:
        folder = _cache.chosen_folder()
    if folder is None and (home := _cache.home_folder()):
        with contextlib.suppress(OSError):
            return ensure_compiled(recipe, home / name)
    try:
        if folder is None:
            folder = _cache.temporary_folder()
            _cache.make_private(folder / name)
        return ensure_compiled(recipe, folder / name)
    except OSError as error:
        raise Error(
            f"the PyTorch adapter cannot be written to {folder or 'a temporary folder'}: "
            f"{error.strerror or error}. Set COLLSHIM_CACHE_DIR to a writable folder, or "
            f"{ELSEWHERE}."
        ) from None


def ensure_compiled(recipe: Recipe, path: Path) -> Path:
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        # Where the file system has no locks each rank compiles, and the rename keeps that safe.
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            compile_to(recipe, path)
    return path


def compile_to(recipe: Recipe, path: Path) -> None:
    if not shutil.which(compiler()[0]):
        raise Error(
            f"the PyTorch adapter for torch {recipe.version} needs a C++ compiler, and "
            f"{compiler()[0]} was not found. Get one from a module, conda's cxx-compiler or the "
            f"system's packages, and set CXX if it has another name; or {ELSEWHERE}."
            + other_releases(recipe)
        )
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        say(f"compiling the adapter for torch {recipe.version}. This is done once.")
        start = time.monotonic()
        output = Path(scratch, path.name)
        command = recipe.command(output)
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode != 0:
            raise Error(
                f"the adapter does not compile against torch {recipe.version}. It needs torch "
                f"2.5 or later and a C++20 compiler, which CXX selects.{other_releases(recipe)}\n"
                f"{shlex.join(command)}\n" + result.stderr.decode(errors="replace")[:4000]
            )
        output.replace(path)
    say(f"compiled {path} in {time.monotonic() - start:.0f} s")


def other_releases(recipe: Recipe) -> str:
    releases = " and ".join(recipe.shipped_releases())
    return releases and f" This install carries adapters for PyPI's torch {releases}."


def say(message: str) -> None:
    sys.stderr.write(f"collshim: {message}\n")
    sys.stderr.flush()
