"""Loads the C library that the package carries, and turns its statuses into exceptions."""

import ctypes
import functools
import itertools
from pathlib import Path

from . import _abi, _interrupt

NATIVE = Path(__file__).parent / "_native"
LIBRARY = NATIVE / "lib/libcollshim.so.0"


class Error(RuntimeError):
    """A call was refused or failed. `status` names the collshim_status, such as "timeout"."""

    def __init__(self, message: str, status: str = "system") -> None:
        super().__init__(message)
        self.status = status


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(LIBRARY))
    except OSError as error:
        raise Error(
            f"collshim cannot load its library: {error}. A package that was built from source "
            "needs the libraries of the machine that built it. Put their folder on "
            "LD_LIBRARY_PATH, build the package again here, or install its wheel."
        ) from None
    _abi.declare(loaded)
    _interrupt.serve(loaded)
    return loaded


def check(status: int) -> None:
    if status != 0:
        c = library()
        raise Error(c.collshim_last_error().decode(errors="replace"), names("status")[status])


@functools.cache
def names(enum: str) -> list[str]:
    """The names of collshim_<enum>, by value."""
    name_of = getattr(library(), f"collshim_{enum}_name")
    return [name.decode() for name in itertools.takewhile(bool, map(name_of, itertools.count()))]


def value_of(enum: str, name: str) -> int:
    if name not in names(enum):
        raise ValueError(f"{name!r} is no {enum}; the choices are {', '.join(names(enum))}")
    return names(enum).index(name)
