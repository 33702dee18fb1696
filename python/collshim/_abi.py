"""The structs and prototypes of collshim.h and collshim/mpi.h that the package uses."""

import ctypes
from ctypes import c_bool, c_char, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any, ClassVar

ANY_SOURCE = -1
SUPPORT_NAMES = ("unsupported", "fallback", "native")


class Sized(ctypes.Structure):
    _fields_: ClassVar[Any] = (("struct_size", c_size_t),)

    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class Config(Sized):
    _fields_ = (
        ("backend", c_int),
        ("rank", c_int),
        ("size", c_int),
        ("timeout", c_double),
        ("warn_after", c_double),
        ("trace_dir", c_char_p),
        ("rendezvous", c_void_p),
        ("transport", c_void_p),
        ("threads", c_size_t),
        ("run_in_parallel", c_void_p),
        ("pool", c_void_p),
    )


class Tensor(Sized):
    _fields_ = (
        ("data", c_void_p),
        ("count", c_size_t),
        ("dims", c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("storage_offset", c_size_t),
        ("storage_bytes", c_size_t),
    )


class MessageInfo(Sized):
    _fields_ = (("source", c_int), ("count", c_size_t))


class Capability(Sized):
    _fields_ = (("support", c_int), ("detail", c_char * 160))


class GroupInfo(Sized):
    _fields_ = (
        ("backend", c_int),
        ("name", c_char_p),
        ("reason", c_char_p),
        ("nodes", c_int),
        ("node", c_int),
        ("node_size", c_int),
        ("shared_bytes", c_size_t),
        ("timeout", c_double),
        ("threads", c_int),
        ("packages", c_int),
        ("caches", c_int),
        ("out_of_order", c_bool),
        ("any_order", c_bool),
        ("eager", c_bool),
    )


class ShrinkInfo(Sized):
    _fields_ = (
        ("lost_count", c_int),
        ("lost", ctypes.POINTER(c_int)),
        ("completed_on_all", ctypes.c_uint64),
        ("completed_here", ctypes.c_uint64),
    )


class LaunchInfo(Sized):
    _fields_ = (("launcher", c_char_p), ("rank", c_int), ("size", c_int), ("mpi_job", c_bool))


# One letter for each C type: the result, then the arguments.
C_TYPES = {
    "p": c_void_p,
    "s": c_char_p,
    "i": c_int,
    "b": c_bool,
    "z": c_size_t,
    "d": c_double,
    "v": None,
}

PROTOTYPES = {
    "last_error": "s",
    "init": "i pp",
    "init_from_mpi_comm": "i ppp",
    "group_to_mpi_comm": "i pp",
    "group_create": "i ppidp",
    "group_destroy": "i p",
    "group_begin_destroy": "i p",
    "group_abort": "i ps",
    "group_shrink": "i pdbpp",
    "group_salvage": "i ppidp",
    "group_make_eager": "i p",
    "group_restart_numbering": "i p",
    "group_set_timeout": "i pd",
    "group_write_trace": "i ps",
    "group_rank": "i p",
    "group_size": "i p",
    "request_wait": "i pd",
    "request_wait_for": "i pdp",
    "request_test": "i pp",
    "request_destroy": "v p",
    "set_interrupt_check": "v p",
    "interrupt": "v d",
    "all_reduce_coalesced": "i pppziidp",
    "reduce_coalesced": "i pppziidip",
    "broadcast_coalesced": "i ppziip",
    "all_gather": "i pppip",
    "all_gather_into_tensor": "i pppzip",
    "all_gather_into_tensor_coalesced": "i pppzip",
    "gather": "i pppiip",
    "scatter": "i pppiip",
    "reduce_scatter": "i pppiidp",
    "reduce_scatter_tensor_coalesced": "i pppziidp",
    "all_to_all": "i pppip",
    "all_to_all_single_strided": "i pppppip",
    "barrier": "i pp",
    "monitored_barrier": "i pd",
    "send_strided": "i ppiiip",
    "recv_strided": "i ppiiipp",
    "buffer_create": "i pzp",
    "buffer_destroy": "i p",
    "query_capability": "i iiiip",
    "query_group": "i pp",
    "query_launch": "i p",
    "status_name": "s i",
    "dtype_name": "s i",
    "redop_name": "s i",
    "operation_name": "s i",
    "backend_name": "s i",
    "dtype_size": "z i",
}


def declare(library: ctypes.CDLL) -> None:
    for name, prototype in PROTOTYPES.items():
        function = getattr(library, f"collshim_{name}")
        function.restype = C_TYPES[prototype[0]]
        function.argtypes = [C_TYPES[letter] for letter in prototype[2:]]


def checked_int(value: int, name: str) -> int:
    """ctypes would wrap a value that does not fit, into some valid rank or tag."""
    if c_int(value).value != value:
        raise ValueError(f"{name} {value} is out of range")
    return value
