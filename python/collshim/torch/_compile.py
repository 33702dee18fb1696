"""Compiles the c10d adapter against the installed torch, once for each build of torch."""

import contextlib
import fcntl
import functools
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from types import ModuleType

import torch

from .._library import LIBRARY, NATIVE, Error, library

MODULE = "collshim_adapter"
SOURCES = Path(__file__).parent / "adapter"
IN_PACKAGE = NATIVE / "adapters"
TORCH = Path(torch.__file__).parent
ELSEWHERE = "or compile it on another machine with `python -m collshim.torch --in-package`"


@functools.cache
def adapter() -> ModuleType:
    library()  # the adapter finds it, like torch's libraries, already loaded
    path = IN_PACKAGE / file_name()
    if not path.exists():
        path = ensure_compiled(cache_folder())
    spec = importlib.util.spec_from_file_location(MODULE, path)
    assert spec is not None and spec.loader is not None
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise Error(
            f"the PyTorch adapter does not load: {error}. Delete {path} to rebuild it."
        ) from None
    return module


def cache_folder() -> Path:
    if chosen := os.environ.get("COLLSHIM_CACHE_DIR", "").strip():
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "collshim")


def file_name() -> str:
    """Changes with everything that the compiled code depends on."""
    torch_size = (TORCH / "lib/libtorch_cpu.so").stat().st_size
    digest = hashlib.sha256(f"{torch.version.git_version} {torch_size} {flags()}".encode())
    for source in sorted(SOURCES.glob("*pp")) + sorted((NATIVE / "include").rglob("*.h")):
        digest.update(source.read_bytes())
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    return f"torch-{torch.__version__}-{digest.hexdigest()[:16]}{suffix}"


def ensure_compiled(folder: Path) -> Path:
    path = folder / file_name()
    if path.exists():
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            # Where the file system has no locks each rank compiles, and the rename keeps that safe.
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                compile_to(path)
    except OSError as error:
        raise Error(
            f"the PyTorch adapter cannot be written to {folder}: {error.strerror}. Set "
            f"COLLSHIM_CACHE_DIR to a writable folder, {ELSEWHERE}."
        ) from None
    return path


def compile_to(path: Path) -> None:
    command = compile_command()
    say(f"compiling the adapter for torch {torch.__version__}. This is done once.")
    start = time.monotonic()
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        output = Path(scratch, path.name)
        result = subprocess.run([*command, "-o", output], capture_output=True, check=False)
        if result.returncode != 0:
            raise Error(
                f"the adapter does not compile against torch {torch.__version__}. It needs torch "
                f"2.5 or later and a C++20 compiler, which CXX selects.\n{shlex.join(command)}\n"
                + result.stderr.decode(errors="replace")[:4000]
            )
        output.replace(path)
    say(f"compiled {path} in {time.monotonic() - start:.0f} s")


def say(message: str) -> None:
    sys.stderr.write(f"collshim: {message}\n")
    sys.stderr.flush()


def flags() -> list[str]:
    abi = [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    # Modules share pybind11's types only if these agree. Older releases of torch name theirs.
    for name in ("PYBIND11_COMPILER_TYPE", "PYBIND11_STDLIB", "PYBIND11_BUILD_ABI"):
        if (value := getattr(torch._C, f"_{name}", None)) is not None:
            abi.append(f'-D{name}="{value}"')
    return ["-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden", *abi]


def compile_command() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not shutil.which(compiler[0]):
        raise Error(
            f"the PyTorch adapter needs a C++ compiler, and {compiler[0]} was not found. Install "
            f"one (apt install g++), {ELSEWHERE}."
        )
    python_headers = Path(sysconfig.get_path("include"))
    if not (python_headers / "Python.h").exists():
        raise Error(
            f"the PyTorch adapter needs {python_headers}/Python.h. Install it (apt install "
            f"python3-dev), {ELSEWHERE}."
        )
    # conda keeps torch's headers beside the lib folder that holds its real libraries.
    prefix = (TORCH / "lib/libtorch_cpu.so").resolve().parent.parent
    headers = dict.fromkeys([TORCH / "include", prefix / "include", python_headers])
    return [
        *compiler,
        *flags(),
        f"-I{NATIVE / 'include'}",
        *(f"-I{folder}" for folder in headers),
        str(SOURCES / "module.cpp"),
        str(LIBRARY),
        f"-L{TORCH / 'lib'}",
        "-ltorch_python",
        "-ltorch_cpu",
        "-lc10",
    ]
