"""Describes Python buffers to the library, and makes node-shared ones."""

import array
import ctypes
import mmap
import sys
import weakref
from collections.abc import Sequence
from ctypes import c_char, c_int64, c_void_p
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
TENSOR_SIZE = ctypes.sizeof(_abi.Tensor)


class SharedMemory:
    """Marks the ctypes arrays that span a whole node-shared buffer."""


OWNERS = (bytes, bytearray, array.array, mmap.mmap, SharedMemory)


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


def address_of(view: memoryview) -> int:
    if view.c_contiguous and view.nbytes and not view.readonly:
        return ctypes.addressof(c_char.from_buffer(view))
    # ctypes has no other way to the address of a strided or read-only buffer.
    strides_wanted = 0x18  # PyBUF_STRIDES
    py_buffer = (c_void_p * 16)()  # room for a Py_buffer, whose first field is the address
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), py_buffer, strides_wanted)
    address: int = py_buffer[0] or 0
    ctypes.pythonapi.PyBuffer_Release(py_buffer)
    return address


def owns_its_memory(link: Any) -> bool:
    if isinstance(link, ctypes.Array) and link._b_needsfree_:
        return True
    return isinstance(link, OWNERS) or getattr(getattr(link, "flags", None), "owndata", False)


def owner_of(view: memoryview) -> Any:
    """The object that allocated a view's memory, if that can be told.

    NumPy does not keep a view within its base: as_strided() checks nothing, and a base can be
    resized or closed under its views.
    """
    link: Any = view.obj
    while link is not None:
        if isinstance(link, memoryview):
            link = link.obj
        elif owns_its_memory(link):
            break
        else:
            link = getattr(link, "base", None)
    return link


def describe(view: memoryview, tensor: _abi.Tensor) -> None:
    tensor.struct_size = TENSOR_SIZE
    tensor.data = address_of(view)
    if view.c_contiguous or view.nbytes == 0:
        tensor.count = view.nbytes // view.itemsize
        tensor.storage_bytes = view.nbytes
        return
    assert view.shape is not None and view.strides is not None
    if any(stride % view.itemsize for stride in view.strides):
        raise ValueError(f"the strides {view.strides} are not whole elements; pass a copy")
    tensor.dims = view.ndim
    tensor.shape = (c_int64 * view.ndim)(*view.shape)
    tensor.strides = (c_int64 * view.ndim)(*(stride // view.itemsize for stride in view.strides))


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
        tensors = (_abi.Tensor * len(buffers))()
        for index, buffer in enumerate(buffers):
            view = self.hold(buffer, written=written)
            tensor = tensors[index]
            describe(view, tensor)
            owner = owner_of(view)
            if owner is not None and owner is not view.obj and view.nbytes:
                self.bound(tensor, owner, written=written)
        return tensors

    def bound(self, tensor: _abi.Tensor, owner: Any, *, written: bool) -> None:
        """Has the library keep a tensor within its owner's memory."""
        try:
            storage = memoryview(owner)
        except ValueError as error:
            if isinstance(owner, OWNERS):
                raise ValueError(f"the memory of a buffer is gone: {error}") from None
            # An array of a type that the buffer protocol lacks, such as datetime64.
            start, size = owner.__array_interface__["data"][0], owner.nbytes
        else:
            if written and storage.readonly and isinstance(owner, OWNERS):
                raise TypeError("a buffer that the call writes to is a view of read-only memory")
            self.views.append(storage)
            start, size = address_of(storage), storage.nbytes
        offset = (tensor.data or 0) - start
        if not 0 <= offset < size:
            raise ValueError("a buffer starts outside of its base. Was that resized or freed?")
        tensor.storage_offset, tensor.storage_bytes = offset, size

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
    kind: Any = type("SharedBuffer", (ctypes.c_ubyte * size, SharedMemory), {})
    memory = kind.from_address(address.value)
    weakref.finalize(memory, library().collshim_buffer_destroy, address).atexit = False
    return memoryview(memory).cast("B")
