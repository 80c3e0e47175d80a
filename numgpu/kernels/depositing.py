"""A particle's charge or current, and the nodes that receive it.

The table has ghost nodes around the grid, so that every particle's nodes form a plain box. In the end the
ghosts are wrapped around or dropped. Axes with a single node come first, and have no ghosts.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.kernels.reducing import first_number
from numgpu.kernels.scattering import SPILT, UNDEFINED, Scatter
from numgpu.kernels.spec import Loop, Pointer, Reduction
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, floor
from numgpu.physics.shapes import SHAPES

Args = tuple[Any, ...]
GHOSTS_BELOW, GHOSTS = 1, 4
AXIS = ("f8",) * 8
"""The origin, 1/spacing, the positions in cells between which a particle needs no ghost that is dropped, the
length in cells, 1/length if periodic and else 0, how far outside it may be by rounding, and the stride."""


@jitable
def _nowhere(x: Any, axis: Args) -> Args:
    return 0.0, True


@jitable
def _in_cells(x: Any, axis: Args) -> Args:
    """The position from node 0, and whether that is well within the grid."""
    s = (np.float64(x) - axis[0]) * axis[1]
    return s, (s >= axis[2]) & (s < axis[3])


@jitable
def _at_an_edge(s: float, axis: Args) -> Args:
    """The position wrapped around or moved onto the grid, and whether it belongs there."""
    length, inverse_period, slack = axis[4:7]
    s -= floor(s * inverse_period) * length
    return (length if s > length else s if s > 0 else 0.0), (s >= -slack) & (s <= length + slack)


@jitable
def _single_node(s: float) -> Args:
    return -1.0 * GHOSTS_BELOW, (1.0,)


@functools.cache
def _locator(order: int, axes: int) -> Callable[..., Args]:
    """A function that gives a particle's first cell in the table or −1, its factors, whether some of it may
    miss the grid, and its first nodes. The last `axes` axes have several nodes.
    """
    on_x, on_y, on_z = [_nowhere] * (3 - axes) + [_in_cells] * axes
    shape_x, shape_y, shape_z = [_single_node] * (3 - axes) + [SHAPES[order]] * axes

    @jitable
    def locate(position: Args, mesh: Args) -> Args:
        (x, a), (y, b), (z, c) = (
            on_x(position[0], mesh[0]),
            on_y(position[1], mesh[1]),
            on_z(position[2], mesh[2]),
        )
        outside = may_spill = np.int32(0)
        if not a & b & c:
            (x, a), (y, b), (z, c) = _at_an_edge(x, mesh[0]), _at_an_edge(y, mesh[1]), _at_an_edge(z, mesh[2])
            outside = np.int32(not a & b & c)
            may_spill = np.int32(1 if mesh[2][2] > 0 else outside)
        (i, along_x), (j, along_y), (k, along_z) = shape_x(x), shape_y(y), shape_z(z)
        cell = (i + GHOSTS_BELOW) * mesh[0][7] + (j + GHOSTS_BELOW) * mesh[1][7] + (k + GHOSTS_BELOW)
        return -1.0 if outside else cell, (along_x, along_y, along_z), may_spill, (i, j, k)

    return locate


@functools.cache
def deposit(real: str, order: int, axes: int, current: bool) -> Scatter:
    """Charge, or charge times the velocity along the first of the momenta.

    Only a position that is not finite can miss a periodic grid, and that leaves the result undefined.
    """
    locate = _locator(order, axes)

    @jitable
    def read(i: int, args: Args) -> Args:
        (x, y, z), u, weight, status, _, (mixed, charges, q), _ = args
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
        cell, factors, may_spill, _ = locate(row[0], args[6])
        flags = may_spill << (UNDEFINED if args[6][2][5] else SPILT) if counts(row, args) else 0
        return cell, factors, flags if abs(amount(row, args)) < math.inf else 1 << UNDEFINED

    arrays = (f"{real}*",) * 3
    signature = (arrays, arrays, f"{real}*", "i1*", "i4", ("i4", "f8*", "f8"), (AXIS,) * 3)
    a, b, c = [1] * (3 - axes) + [order + 1] * axes
    name = f"deposit_{'current' if current else 'charge'}_{axes}d_order{order}_{real}"
    return Scatter(
        name, signature, read, amount, place, (a, b, c), 64 if order == 1 and not current else None
    )


@jitable
def _part_kept(node: float, factors: Args, axis: Args) -> float:
    """What an open axis keeps of a particle that is on it."""
    kept, length = 1.0, axis[4]
    if len(factors) > 1 and axis[5] == 0:
        for k in range(len(factors)):
            kept -= 0.0 if 0 <= node + k <= length else factors[k]
    return kept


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
        value, mesh = amount(row, args), args[6]
        cell, factors, _, nodes = locate(row[0], mesh)
        kept = _part_kept(nodes[0], factors[0], mesh[0]) * _part_kept(nodes[1], factors[1], mesh[1])
        kept *= _part_kept(nodes[2], factors[2], mesh[2]) if cell >= 0 else 0.0
        lost = (kept < 1) & (value != 0)
        state[0] += value * (1 - kept) if lost else 0.0
        state[1] += 1.0 if lost else 0.0

    name = f"spill_{scatter.name}"
    return Reduction(name, scatter.signature, "f8", 2, _start_spill, add, _merge_spills, first_number, 2)


@functools.cache
def cell_keys(real: str, order: int, axes: int) -> Loop:
    """Each particle's first node, or `beyond` off the grid, above its index in the last `shift` bits."""
    locate = _locator(order, axes)

    @jitable
    def body(i: int, args: Args) -> None:
        keys, shift, beyond, (x, y, z), mesh = args
        cell = locate((x[i], y[i], z[i]), mesh)[0]
        keys[i] = (np.int64(cell) if cell >= 0 else beyond) << shift | i

    signature = ("i8*", "i8", "i8", (f"{real}*",) * 3, (AXIS,) * 3)
    return Loop(f"cell_keys_{axes}d_order{order}_{real}", signature, body)
