"""A process group for torchft's Manager, in place of its ProcessGroupGloo."""

import torch.distributed as dist
from torchft.process_group import ProcessGroupWrapper  # type: ignore[import-not-found]

from . import _backend, _world


class ProcessGroupCollshim(ProcessGroupWrapper):  # type: ignore[misc]
    """Each quorum makes a new world, so replicas that were started apart can join it."""

    def _create_pg(self, store: dist.Store, rank: int, world_size: int) -> dist.ProcessGroup:
        backend = _world.meet_in_store(store, rank, world_size, self._timeout)
        return _backend.group_of(backend, store)

    def getBackendName(self) -> str:
        return f"torchft-{_backend.NAME}"
