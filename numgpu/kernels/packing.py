"""Copy one component of a field into the interleaved grid, and fill its ghost nodes."""

from __future__ import annotations

import functools
from typing import Any

from numgpu.kernels.spec import Loop
from numgpu.physics.jitable import jitable

EXTRAPOLATE, REPEAT, EVEN, ODD = range(4)
"""How a field goes on past the ends of an axis. EVEN and ODD mirror it at the low end, as across r = 0."""


@jitable
def _taps(node: int, axis: tuple[int, ...]) -> tuple[tuple[int, float], tuple[int, float]]:
    """The two given nodes, and their factors, that make up one of the padded axis.

    `twice_first` is twice the first node's distance from the mirror, in cells: 0 or 1.
    """
    n, _, ghosts, rule, twice_first = axis
    node, sign = node - ghosts, 1.0
    if rule == REPEAT:
        node %= n
    elif rule == ODD and node == 0 and twice_first == 0:
        sign = 0.0
    elif rule != EXTRAPOLATE and node < 0:
        node, sign = -node - twice_first, -1.0 if rule == ODD else 1.0
    if node < 0:
        return (0, 1.0 - node), (1, 1.0 * node)
    if node >= n:
        return (n - 1, sign * (node - n + 2)), (n - 2, sign * (n - 1 - node))
    return (node, sign), (node, 0.0)


@functools.cache
def pack(item: str) -> Loop:
    """Each axis is (given nodes, padded nodes, ghosts at the low end, rule, twice_first)."""

    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        out, width, component, values, x, y, z = args
        line = i // z[1]
        along_x, along_y, along_z = _taps(line // y[1], x), _taps(line % y[1], y), _taps(i % z[1], z)
        total = 0.0
        for a, wx in along_x:
            for b, wy in along_y:
                for c, wz in along_z:
                    if wx * wy * wz != 0:
                        total += wx * wy * wz * values[(a * y[0] + b) * z[0] + c]
        out[i * width + component] = total

    axis = ("i8",) * 5
    return Loop(f"pack_{item}", (f"{item}*", "i8", "i8", f"{item}*", axis, axis, axis), body)
