"""Copying, selecting and comparing elements."""

from __future__ import annotations

import functools
from typing import Any

from numgpu.kernels.spec import Loop, scalar_type
from numgpu.physics.jitable import jitable

Args = tuple[Any, ...]
RUN = 256
"""How many mask entries one thread counts."""
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8


@functools.cache
def convert(source: str, target: str) -> Loop:
    """Copy a strided array of up to three axes into a dense one. Strides are in elements, and may be 0."""
    cast = scalar_type(target)

    @jitable
    def body(i: int, args: Args) -> None:
        out, array, rows, columns, strides = args
        if rows == 1 and columns == 1:
            offset = i * strides[0]
        else:
            line = i // columns
            offset = line // rows * strides[0] + line % rows * strides[1] + i % columns * strides[2]
        out[i] = cast(array[offset])

    signature = (f"{target}*", f"{source}*", "i8", "i8", ("i8",) * 3)
    return Loop(f"convert_{source}_{target}", signature, body)


@functools.cache
def take(item: str) -> Loop:
    @jitable
    def body(i: int, args: Args) -> None:
        out, array, indices = args
        out[i] = array[indices[i]]

    return Loop(f"take_{item}", (f"{item}*", f"{item}*", "i8*"), body)


@functools.cache
def compare(item: str) -> Loop:
    """Whether the order of two elements is among `wanted`. With a `step` of 0 the second is a constant."""

    @jitable
    def body(i: int, args: Args) -> None:
        out, left, right, step, wanted = args
        a, b = left[i], right[i * step]
        order = LESS if a < b else GREATER if a > b else EQUAL if a == b else UNORDERED
        out[i] = 1 if order & wanted else 0

    return Loop(f"compare_{item}", ("u1*", f"{item}*", f"{item}*", "i8", "i8"), body)


@jitable
def _logic(i: int, args: Args) -> None:
    out, left, right, wanted = args
    true = (1 if left[i] else 0) + (1 if right[i] else 0)
    out[i] = wanted >> true & 1


@jitable
def _arange(i: int, args: Args) -> None:
    out, first, step = args
    out[i] = first + i * step


@jitable
def _find_true(run: int, args: Args) -> None:
    mask, n, counts, indices, writing = args
    found = counts[run] if writing else 0
    for i in range(run * RUN, min(run * RUN + RUN, n)):
        if mask[i]:
            if writing:
                indices[found] = i
            found += 1
    counts[run] = found


LOGIC = Loop("logic", ("u1*", "u1*", "u1*", "i8"), _logic)
"""Bit k of `wanted` is the result where k of the two masks are true."""
ARANGE = Loop("arange", ("i8*", "i8", "i8"), _arange)
FIND_TRUE = Loop("find_true", ("u1*", "i8", "i8*", "i8*", "i8"), _find_true, grain=128)
"""First count the true entries of each run; then, given where each run's share starts, write the indices."""
