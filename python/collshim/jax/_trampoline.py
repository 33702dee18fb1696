"""Has jaxlib's MPItrampoline take libcollshim-xla.so for its MPI.

It reads MPITRAMPOLINE_LIB once, as jaxlib is loaded, which in most scripts has happened already.
"""

import contextlib
import ctypes
import importlib
import mmap
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from .._library import NATIVE, Error

WRAPPER = NATIVE / "lib/libcollshim-xla.so"

# Of 64-bit ELF: where the sections are; a section's type, place and link; a symbol's name, value.
SECTIONS = struct.Struct("=40xQ12xH")
SECTION = struct.Struct("=4xI16xQQI20x")
SYMBOL = struct.Struct("=I4xQ8x")
SYMBOL_TABLE = 2


@contextlib.contextmanager
def naming_wrapper() -> Iterator[None]:
    ours = {
        "MPITRAMPOLINE_LIB": str(WRAPPER),
        "MPITRAMPOLINE_DLOPEN_MODE": "dlopen",
        "MPITRAMPOLINE_DELAY_INIT": "",
    }
    before = {name: os.environ[name] for name in ours if name in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(before)


def hidden_symbols(library: Path, *names: str) -> list[int]:
    """Their addresses in the file, or fewer if it has been stripped."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as elf:
        first, count = SECTIONS.unpack_from(elf)
        sections = list(SECTION.iter_unpack(elf[first : first + count * SECTION.size]))
        values: dict[int, int] = {}
        wanted: list[int] = []
        for kind, start, length, link in sections:
            if kind == SYMBOL_TABLE:
                _, text, text_length, _ = sections[link]
                words = (f"\0{name}\0".encode() for name in names)
                wanted = [elf.find(word, text, text + text_length) + 1 - text for word in words]
                symbols = SYMBOL.iter_unpack(elf[start : start + length])
                values = {name: value for name, value in symbols if name in wanted}
    return [values[name] for name in wanted if name in values]


def load_again() -> None:
    """Runs the trampoline's start-up a second time, by names that jaxlib does not export."""
    library = Path(sys.modules["jaxlib"].__path__[0], "libjax_common.so")
    names = "did_init_mpitrampoline", "mpitrampoline_init"
    found = hidden_symbols(library, *names) if library.exists() else []
    if len(found) < len(names):
        raise Error("with this build of jaxlib, import collshim.jax before jax", "launch")
    link_map = ctypes.CDLL(str(library), os.RTLD_NOLOAD)._handle
    base = ctypes.c_size_t.from_address(link_map).value
    ctypes.c_bool.from_address(base + found[0]).value = False
    with naming_wrapper():
        ctypes.CFUNCTYPE(None)(base + found[1])()


came_first = "jaxlib" not in sys.modules
if came_first:
    with naming_wrapper():
        importlib.import_module("jax")
