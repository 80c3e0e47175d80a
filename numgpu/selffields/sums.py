"""The reductions of a solve, whose states are float64 sums that start at zero."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from numgpu.physics.jitable import jitable
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, Signature, f8


@functools.cache
def _of_width(width: int) -> tuple[Callable[..., None], Callable[..., None]]:
    @jitable
    def start(state: Pointer[f8]) -> None:
        for k in range(width):
            state[k] = 0.0

    @jitable
    def merge(state: Pointer[f8], other: Pointer[f8]) -> None:
        for k in range(width):
            state[k] += other[k]

    return start, merge


def summing(
    name: str,
    signature: Signature,
    width: int,
    add: Callable[..., None],
    merge: Callable[..., None] | None = None,
) -> Reduction:
    """Without a `merge`, states are added. A scan has many small bunches, so each takes few blocks."""
    start, added = _of_width(width)
    layout: Any = {
        "unroll": 1,
        "max_registers": 128,
        "most_blocks": 256 if width > 16 else 512,
        "least_rounds": 8,
    }
    return Reduction(f"space_charge_{name}", signature, "f8", width, start, add, merge or added, **layout)
