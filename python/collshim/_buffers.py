"""Describes Python buffers to the library, and makes node-shared ones."""

import ctypes
import sys
import weakref
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

from . import _abi
from ._library import check, library, names, value_of

# Whatever has the buffer protocol, or the result of as_dtype(). NumPy's stubs declare that protocol
# only from Python 3.12 on.
Buffer = Any

KINDS = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc", "uint"),
    **dict.fromkeys("efd", "float"),
    **dict.fromkeys(("Zf", "Zd"), "complex"),
}
NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")


@dataclass(frozen=True)
class Typed:
    buffer: Buffer
    dtype: str


def as_dtype(buffer: Buffer, dtype: str) -> Buffer:
    """Marks a buffer as holding `dtype`, for types such as bfloat16 that it cannot declare."""
    size = library().collshim_dtype_size(value_of("dtype", dtype))
    if memoryview(buffer).itemsize != size:
        raise TypeError(f"{dtype} needs a buffer whose elements have {size} bytes")
    return Typed(buffer, dtype)


def dtype_of(view: memoryview) -> str:
    code = view.format.lstrip(NATIVE_ORDER)
    if code == "?":
        return "bool"
    if code not in KINDS:
        raise TypeError(
            f"a buffer of format {view.format!r} holds no numbers of a type that collshim knows, "
            "in this machine's byte order"
        )
    return f"{KINDS[code]}{8 * view.itemsize}"


def address_of(view: memoryview) -> int | None:
    """ctypes has no other way to the address of a strided or read-only buffer."""
    strides_wanted = 0x18  # PyBUF_STRIDES
    py_buffer = (c_void_p * 16)()  # room for a Py_buffer, whose first field is the address
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), py_buffer, strides_wanted)
    address: int | None = py_buffer[0]
    ctypes.pythonapi.PyBuffer_Release(py_buffer)
    return address


def describe(view: memoryview) -> _abi.Tensor:
    if view.c_contiguous or view.nbytes == 0:
        return _abi.Tensor(data=address_of(view), count=view.nbytes // view.itemsize)
    assert view.shape is not None and view.strides is not None
    if any(stride % view.itemsize for stride in view.strides):
        raise ValueError(f"the strides {view.strides} are not whole elements; pass a copy")
    return _abi.Tensor(
        data=address_of(view),
        dims=view.ndim,
        shape=(c_int64 * view.ndim)(*view.shape),
        strides=(c_int64 * view.ndim)(*(stride // view.itemsize for stride in view.strides)),
    )


class Operands:
    """The buffers of one call. While this lives they are neither freed nor resized."""

    def __init__(self, ranks: int) -> None:
        self.ranks = ranks
        self.dtype = -1
        self.views: list[memoryview] = []

    def input(self, buffer: Buffer) -> Any:
        return self.describe_all([buffer], written=False)

    def output(self, buffer: Buffer) -> Any:
        return self.describe_all([buffer], written=True)

    def input_list(self, buffers: Sequence[Buffer] | None) -> Any:
        return self.describe_all(self.per_rank(buffers), written=False)

    def output_list(self, buffers: Sequence[Buffer] | None) -> Any:
        return self.describe_all(self.per_rank(buffers), written=True)

    def counts(self, counts: Sequence[int] | None) -> Any:
        if counts is None:
            return None
        if not all(0 <= count <= sys.maxsize for count in self.per_rank(counts)):
            raise ValueError(f"the counts {list(counts)} are out of range")
        return (ctypes.c_size_t * self.ranks)(*counts)

    def per_rank(self, entries: Sequence[Any] | None) -> Sequence[Any]:
        if entries is None or len(entries) != self.ranks:
            raise ValueError(
                f"this call needs a list with one entry for each of {self.ranks} ranks"
            )
        return entries

    def describe_all(self, buffers: Sequence[Buffer], *, written: bool) -> Any:
        tensors = [describe(self.hold(buffer, written=written)) for buffer in buffers]
        return (_abi.Tensor * len(tensors))(*tensors)

    def hold(self, buffer: Buffer, *, written: bool) -> memoryview:
        view = memoryview(buffer.buffer if isinstance(buffer, Typed) else buffer)
        if written and view.readonly:
            raise TypeError("a buffer that the call writes to is read-only")
        name = buffer.dtype if isinstance(buffer, Typed) else dtype_of(view)
        if self.views and name != names("dtype")[self.dtype]:
            raise TypeError(
                f"the buffers of one call must have one type, not {names('dtype')[self.dtype]} "
                f"and {name}"
            )
        self.dtype = value_of("dtype", name)
        self.views.append(view)
        return view


def create_shared(group: int, size: int) -> memoryview:
    """Node-shared memory, which is freed with the last object that refers to it."""
    if not 0 < size <= sys.maxsize:
        raise ValueError(f"a shared buffer cannot have {size} bytes")
    address = c_void_p()
    check(library().collshim_buffer_create(group, size, ctypes.byref(address)))
    assert address.value is not None
    memory = (ctypes.c_ubyte * size).from_address(address.value)
    weakref.finalize(memory, library().collshim_buffer_destroy, address).atexit = False
    return memoryview(memory).cast("B")
