"""A prefix sum, in two steps over runs of values."""

from __future__ import annotations

from typing import Any

from numgpu.kernels.spec import Loop
from numgpu.physics.jitable import jitable

SCAN_RUN = 64


@jitable
def _scan(run: int, args: tuple[Any, ...]) -> None:
    values, n, totals, writing = args
    total = totals[run] if writing else 0
    for i in range(run * SCAN_RUN, min(run * SCAN_RUN + SCAN_RUN, n)):
        value = values[i]
        if writing:
            values[i] = total
        total += value
    totals[run] = total


SCAN = Loop("scan", ("i8*", "i8", "i8*", "i8"), _scan, threads=128)
"""First sum each run; then, given the sum of the runs before it, replace each value by the sum before it."""
