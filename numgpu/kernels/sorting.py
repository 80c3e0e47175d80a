"""The steps of a radix sort. A thread owns a run of keys, so the sort is stable and needs no atomics."""

from __future__ import annotations

from typing import Any

from numgpu.kernels.spec import Loop
from numgpu.physics.jitable import jitable

Args = tuple[Any, ...]
SORT_RUN, SCAN_RUN = 256, 64


@jitable
def _deal(run: int, args: Args) -> None:
    keys, n, shift, digits, counts, runs, dealt, kept_bits, writing = args
    for i in range(run * SORT_RUN, min(run * SORT_RUN + SORT_RUN, n)):
        key = keys[i]
        counter = (key >> shift & digits - 1) * runs + run
        place = counts[counter]
        counts[counter] = place + 1
        if writing:
            dealt[place] = key & kept_bits


@jitable
def _scan(run: int, args: Args) -> None:
    values, n, totals, writing = args
    total = totals[run] if writing else 0
    for i in range(run * SCAN_RUN, min(run * SCAN_RUN + SCAN_RUN, n)):
        value = values[i]
        if writing:
            values[i] = total
        total += value
    totals[run] = total


DEAL = Loop("deal_keys", ("i8*", "i8", "i8", "i8", "i8*", "i8", "i8*", "i8", "i8"), _deal, threads=128)
"""First count each run's keys by digit; then, given where each count's share starts, move the keys there."""
SCAN = Loop("scan", ("i8*", "i8", "i8*", "i8"), _scan, threads=128)
"""First sum each run; then, given the sum of the runs before it, replace each value by the sum before it."""
