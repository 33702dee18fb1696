"""Under plain `collshim run`, a request for NCCL reaches torch's own, or fails as it would."""

import torch
import torch.distributed as dist

assert dist.is_nccl_available() == hasattr(torch._C._distributed_c10d, "ProcessGroupNCCL")
dist.init_process_group("gloo")
for name in ("nccl", "cpu:gloo,cuda:nccl"):
    try:
        backend = dist.new_group(backend=name)._get_backend(torch.device("cuda"))
    except (RuntimeError, ValueError) as error:  # with no GPU, or no NCCL
        assert "nccl" in str(error).lower(), error
    else:
        assert backend.name().startswith("nccl")
print("left alone")
