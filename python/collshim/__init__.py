"""Collectives for CPU clusters, on NumPy arrays and other buffers. For PyTorch, see collshim.torch.

Importing this package loads no library and starts no MPI.
"""

from ._buffers import as_dtype
from ._group import Group, Survivors, init
from ._library import Error
from ._queries import Capability, GroupInfo, query_capability
from ._request import Request

__version__ = "0.2.0"

__all__ = [
    "Capability",
    "Error",
    "Group",
    "GroupInfo",
    "Request",
    "Survivors",
    "as_dtype",
    "init",
    "query_capability",
]
