"""Blocking collectives as torch operators, which skip torch.distributed's Python.

Their kernels are in the adapter. Outside a compiler or a tracer the adapter is called directly.
"""

import torch
import torch.distributed as dist
from torch.compiler import is_dynamo_compiling

from ._adapter import adapter
from ._backend import handle_of, learn_target, targets

SUM = dist.ReduceOp.SUM
REDUCTIONS = {
    name: getattr(dist.ReduceOp, name.upper())
    for name in ("sum", "avg", "product", "min", "max", "band", "bor", "bxor")
}
SCHEMAS = {
    "all_reduce_": "Tensor(a!) tensor, str op",
    "all_gather_into_tensor_": "Tensor(a!) output, Tensor input",
    "reduce_scatter_tensor_": "Tensor(a!) output, Tensor input, str op",
}

# Every compiled call claims to write this. A compiler would otherwise drop a call whose result this
# rank does not use, and could order independent calls differently on different ranks.
with torch.inference_mode(False):
    ORDER = torch.zeros(1, device="cpu")

operators = torch.library.Library("collshim", "DEF")
for name, arguments in SCHEMAS.items():
    operators.define(
        f"{name}({arguments}, str group_name, Tensor(b!)? order=None) -> ()",
        tags=[torch.Tag.pt2_compliant_tag],
    )
    torch.library.register_fake(f"collshim::{name}", lambda *_, **__: None, lib=operators)
    for key in ("Autograd", "Negative", "Conjugate"):  # the kernels see to these
        operators.impl(name, torch.library.fallthrough_kernel, key)


def all_reduce(
    tensor: torch.Tensor, op: dist.ReduceOp | str = SUM, group: dist.ProcessGroup | None = None
) -> torch.Tensor:
    """Reduces `tensor` over the group's ranks, in place, and returns it."""
    name = "sum" if op is SUM else reduction_name(op)
    if group is None:
        group = world()
    target = not is_dynamo_compiling() and (targets.get(id(group)) or learn_target(group))
    if not (target and adapter().all_reduce(tensor, name, target)):
        torch.ops.collshim.all_reduce_(tensor, name, *last_arguments(group, tensor))
    return tensor


def all_gather_into_tensor(
    output: torch.Tensor, input: torch.Tensor, group: dist.ProcessGroup | None = None
) -> torch.Tensor:
    """Fills `output` with every rank's `input`, in rank order, and returns it."""
    if group is None:
        group = world()
    target = not is_dynamo_compiling() and (targets.get(id(group)) or learn_target(group))
    if not (target and adapter().all_gather(output, input, target)):
        last = last_arguments(group, output, input)
        torch.ops.collshim.all_gather_into_tensor_(output, input, *last)
    return output


def reduce_scatter_tensor(
    output: torch.Tensor,
    input: torch.Tensor,
    op: dist.ReduceOp | str = SUM,
    group: dist.ProcessGroup | None = None,
) -> torch.Tensor:
    """`input` has an equal part for each rank. Returns `output` with this rank's, reduced."""
    name = "sum" if op is SUM else reduction_name(op)
    if group is None:
        group = world()
    target = not is_dynamo_compiling() and (targets.get(id(group)) or learn_target(group))
    if not (target and adapter().reduce_scatter(output, input, name, target)):
        last = last_arguments(group, output, input)
        torch.ops.collshim.reduce_scatter_tensor_(output, input, name, *last)
    return output


def world() -> dist.ProcessGroup:
    group = dist.group.WORLD
    if group is None:
        raise ValueError('there is no process group yet; call init_process_group("collshim")')
    return group


def reduction_name(op: dist.ReduceOp | str) -> str:
    for name, known in REDUCTIONS.items():
        if op is known:  # the compiler of torch 2.5 cannot trace a ReduceOp's ==
            return name
    for name, known in REDUCTIONS.items():
        if op == (name if isinstance(op, str) else known):
            return name
    raise ValueError(f"the operators reduce by {', '.join(REDUCTIONS)}, and not by {op!r}")


def last_arguments(
    group: dist.ProcessGroup, *tensors: torch.Tensor
) -> tuple[str, torch.Tensor | None]:
    if not is_dynamo_compiling():
        handle_of(group)  # says what is wrong with the group
        return group.group_name, None
    # A compiled graph runs its kernels with gradients off, so they would not notice.
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        raise ValueError("the operators have no derivative; detach the tensor, or use no_grad()")
    return group.group_name, ORDER
