"""A particle's charge or current, and the nodes that receive it.

The table has ghost nodes around the grid, so that every particle's nodes form a plain box. `FOLD` then wraps
the ghosts around or drops them. Axes with a single node come first, and have no ghosts.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.kernels.reducing import first_number
from numgpu.kernels.scattering import Scatter
from numgpu.kernels.spec import Loop, Pointer, Reduction
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, floor
from numgpu.physics.shapes import SHAPES

Args = tuple[Any, ...]
GHOSTS_BELOW, GHOSTS = 1, 4
AXIS = ("f8", "f8", "f8", "f8", "f8", "f8", "i8")
"""The origin, 1/spacing, the length in cells, 1/length if periodic and else 0, how far outside a particle
may be by rounding, how far inside it must be to touch no ghost that is dropped, and the table's stride."""


@jitable
def _coordinate(x: Any, axis: Args) -> tuple[float, bool]:
    """The position in cells from node 0, and whether that is on the grid. If not, it is moved there."""
    origin, inverse_spacing, length, inverse_period, slack, _, _ = axis
    s = (np.float64(x) - origin) * inverse_spacing
    s -= floor(s * inverse_period) * length
    return (length if s > length else s if s > 0 else 0.0), (s >= -slack) & (s <= length + slack)


@jitable
def _along_flat_axis(x: Any, axis: Args) -> Args:
    return 0, (1.0,), True, True, 1.0


@functools.cache
def _along_axis(order: int) -> Callable[..., Args]:
    shape = SHAPES[order]

    @jitable
    def along(x: Any, axis: Args) -> Args:
        """The offset in the table, the factors, whether inside, whether surely whole, and the part kept."""
        s, inside = _coordinate(x, axis)
        node, factors = shape(s)
        length, margin, stride = axis[2], axis[5], axis[6]
        whole, kept = inside if order == 1 else inside & (s >= margin) & (s <= length - margin), 1.0
        for k in range(order + 1):
            kept -= factors[k] if not whole and not 0 <= node + k <= length else 0.0
        return (np.int64(node) + GHOSTS_BELOW) * stride, factors, inside, whole, kept

    return along


@functools.cache
def _locator(order: int, axes: int) -> Callable[..., Args]:
    """As `along`, for all three axes, of which the last `axes` have several nodes."""
    first, second, third = [_along_flat_axis] * (3 - axes) + [_along_axis(order)] * axes

    @jitable
    def locate(position: Args, mesh: Args) -> Args:
        a, b, c = first(position[0], mesh[0]), second(position[1], mesh[1]), third(position[2], mesh[2])
        inside = a[2] & b[2] & c[2]
        kept = a[4] * b[4] * c[4] if inside else 0.0
        return a[0] + b[0] + c[0] if inside else -1, (a[1], b[1], c[1]), a[3] & b[3] & c[3], kept

    return locate


@functools.cache
def deposit(real: str, order: int, axes: int, current: bool) -> Scatter:
    """Charge, or charge times velocity along the first momentum. `spilt` is set if any may be lost."""
    locate = _locator(order, axes)

    @jitable
    def read(i: int, args: Args) -> Args:
        (x, y, z), u, weight, status, _, (mixed, charges, q), _, _ = args
        momentum = (u[0][i], u[1][i], u[2][i]) if current else (0.0, 0.0, 0.0)
        return (x[i], y[i], z[i]), momentum, weight[i], status[i], charges[i] if mixed else q

    @jitable
    def counts(row: Args, args: Args) -> bool:
        return (row[3] == 0) | (args[4] != 0)

    @jitable
    def amount(row: Args, args: Args) -> float:
        value = np.float64(row[2]) * row[4]
        if current:
            u = np.float64(row[1][0]), np.float64(row[1][1]), np.float64(row[1][2])
            value *= C * u[0] * inverse_gamma(u)
        return value if counts(row, args) else 0.0

    @jitable
    def place(row: Args, args: Args) -> Args:
        mesh, spilt = args[6], args[7]
        cell, factors, whole, _ = locate(row[0], mesh)
        if counts(row, args) and not whole:
            spilt[0] = 1
        return cell if counts(row, args) else -1, factors

    arrays = (f"{real}*",) * 3
    signature = (arrays, arrays, f"{real}*", "i1*", "i4", ("i4", "f8*", "f8"), (AXIS,) * 3, "i4*")
    a, b, c = [1] * (3 - axes) + [order + 1] * axes
    name = f"deposit_{'current' if current else 'charge'}_{axes}d_order{order}_{real}"
    return Scatter(name, signature, read, amount, place, (a, b, c))


@jitable
def _start_spill(state: Pointer) -> None:
    state[0], state[1] = 0.0, 0.0


@jitable
def _merge_spills(state: Pointer, other: Pointer) -> None:
    state[0] += other[0]
    state[1] += other[1]


@functools.cache
def spill(real: str, order: int, axes: int, current: bool) -> Reduction:
    """How much of a deposit misses the grid, and from how many particles."""
    scatter, locate = deposit(real, order, axes, current), _locator(order, axes)
    read, amount = scatter.read, scatter.amount

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        row = read(i, args)
        value, kept = amount(row, args), locate(row[0], args[6])[3]
        lost = (kept < 1) & (value != 0)
        state[0] += value * (1 - kept) if lost else 0.0
        state[1] += 1.0 if lost else 0.0

    name = f"spill_{scatter.name}"
    return Reduction(name, scatter.signature, "f8", 2, _start_spill, add, _merge_spills, first_number, 2)


@jitable
def _images(node: int, axis: Args) -> Any:
    """Where a node and its ghosts are along an axis of the table."""
    _, below, period, size = axis
    return range(node + below if node + below < period else node + below - period, size, period)


@jitable
def _fold(i: int, args: Args) -> None:
    out, table, (first, second, third), volume = args
    line, total = i // third[0], 0.0
    for a in _images(line // second[0], first):
        for b in _images(line % second[0], second):
            for c in _images(i % third[0], third):
                total += table[(a * second[3] + b) * third[3] + c]
    out[i] = total / volume


FOLD = Loop("fold_ghosts", ("f8*", "f8*", (("i8",) * 4,) * 3, "f8"), _fold)
"""Each axis is its nodes, the ghosts below them, the distance between a node's images, and its size."""


@functools.cache
def cell_keys(real: str, order: int, axes: int) -> Loop:
    """Each particle's first node, or `beyond` off the grid, above its index in the last `shift` bits."""
    locate = _locator(order, axes)

    @jitable
    def body(i: int, args: Args) -> None:
        keys, shift, beyond, (x, y, z), mesh = args
        cell = locate((x[i], y[i], z[i]), mesh)[0]
        keys[i] = (cell if cell >= 0 else beyond) << shift | i

    signature = ("i8*", "i8", "i8", (f"{real}*",) * 3, (AXIS,) * 3)
    return Loop(f"cell_keys_{axes}d_order{order}_{real}", signature, body)
