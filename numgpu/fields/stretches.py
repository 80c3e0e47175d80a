"""The stretches of z between the ends of some spans, where a scan varies those or what the spans hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from numgpu.numbers.by_setting import choose, table_of, where
from numgpu.numbers.parameters import Number


def folded(
    ends: Sequence[Number],
    numbers: Sequence[Sequence[Number]],
    fold: Callable[[Number, Number], Number],
    empty: Sequence[float],
) -> tuple[list[Number], list[list[Number]]]:
    """The edges from −∞ to ∞, and between each and the next the `fold` of the numbers of the spans there.

    Span k lies from `ends[2k]` to `ends[2k + 1]`. Each setting has its own order of the edges, and so its own
    overlaps. An edge that varies stays apart from the others: where two meet, the stretch between is empty.
    """
    number_of = {end: k for k, end in enumerate(dict.fromkeys(ends))}
    edges = list(number_of)
    order = np.argsort(table_of(edges), axis=0, kind="stable")
    order = order[:, :1] if (order == order[:, :1]).all() else order
    row_after = 1 + np.argsort(order, axis=0)
    rows = [list(empty) for _ in range(len(edges) + 1)]
    for z0, z1, own in zip(ends[::2], ends[1::2], numbers, strict=True):
        first, last = row_after[number_of[z0]], row_after[number_of[z1]]
        for row in range(first.min(), last.max()):
            inside = order.shape[1] == 1 or (first <= row) & (row < last)
            parts = (where(inside, *pair) for pair in zip(own, empty, strict=True))
            rows[row] = list(map(fold, rows[row], parts))
    return [-math.inf, *(choose(choices, edges) for choices in order), math.inf], rows
