"""Refuses, as it is compiled, a program that XLA would run wrongly on an MPI."""

import functools
import inspect
import math
import re
from typing import Any

from jax._src import compiler

from .._library import Error

COLLECTIVE = re.compile(
    r" = (.*?) (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)
COUNTED_IN_BYTES = "all-to-all", "collective-permute"
ARRAY = re.compile(r"[a-z]+(\d*)\w*\[([\d,]*)\]")
INT_WRAPS_AT = 1 << 32


def collectives_of(program: Any) -> list[tuple[str, str]]:
    """The shape of each one's result, and its kind."""
    return COLLECTIVE.findall("".join(module.to_string() for module in program.hlo_modules()))


def check_mesh(program: Any, processes: list[int], everyone: int) -> None:
    """XLA makes each group by a split of the whole job, which the other processes never join."""
    if len(processes) < everyone and collectives_of(program):
        raise Error(
            f"this program has collectives on the devices of processes {processes} alone, but XLA "
            f"can run them on collshim only in a mesh of all {everyone}. Use an axis of such a "
            "mesh instead.",
            "unsupported",
        )


def check_sizes(program: Any) -> None:
    memory = program.get_compiled_memory_stats()
    sizes = memory.argument_size_in_bytes, memory.output_size_in_bytes, memory.temp_size_in_bytes
    if max(sizes) < INT_WRAPS_AT:
        return
    for shape, kind in collectives_of(program):
        for bits, dimensions in ARRAY.findall(shape):
            count = math.prod(int(length) for length in dimensions.split(",") if length)
            unit = "bytes" if kind in COUNTED_IN_BYTES else "elements"
            count *= max(int(bits or 8) // 8, 1) if unit == "bytes" else 1
            if count >= INT_WRAPS_AT:
                raise Error(
                    f"XLA counts in an int on this way, and this program's {kind} has {count} "
                    f"{unit}. Cut it into pieces.",
                    "limit",
                )


def check_each_program() -> None:
    compile_program = compiler.compile_or_get_cached
    signature = inspect.signature(compile_program)  # which differs between releases

    @functools.wraps(compile_program)
    def checked(backend: Any, *args: Any, **kwargs: Any) -> Any:
        program = compile_program(backend, *args, **kwargs)
        devices = signature.bind(backend, *args, **kwargs).arguments["executable_devices"]
        processes = sorted({device.process_index for device in devices})
        if backend.platform == "cpu" and len(processes) > 1:
            check_mesh(program, processes, backend.device_count())
            check_sizes(program)
        return program

    compiler.compile_or_get_cached = checked
