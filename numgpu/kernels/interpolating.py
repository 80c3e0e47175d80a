"""Fields on a grid whose components lie together at each node, with ghost nodes all round.

The ghosts continue the field, so one test of the position replaces a test of each node. That test fails for
NaN, so no position can index outside the data.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from numgpu.kernels.access import load_pair
from numgpu.kernels.sampling import Args, Sampler
from numgpu.kernels.spec import Pointer, scalar_type
from numgpu.physics.crossings import within
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import ONE, ZERO, Real, Vec, add_scaled, floor, scale, sqrt, subtract
from numgpu.physics.shapes import SHAPES, linear

Node = tuple[Vec, Vec]


@dataclass(frozen=True)
class Layout:
    """What the compiled code depends on. `flat` marks the axes that have a single node."""

    item: str
    electric: bool
    magnetic: bool
    order: int
    staggered: bool
    periodic: bool
    flat: tuple[bool, ...]


@functools.cache
def cartesian(layout: Layout, real: str) -> Sampler:
    """The parameters are (data, index of node 0, strides), the components' offsets in cells, and the frame:
    origin, 1/spacing, lowest and highest position in cells, period in cells and 1/period, or zeros.
    """
    periodic, electric, magnetic, cast = layout.periodic, layout.electric, layout.magnetic, scalar_type(real)
    nothing = (cast(0),) * 3
    remembers = layout.order == 1 and not layout.staggered and not any(layout.flat)
    interpolate = (_remembering if remembers else _by_component if layout.staggered else _by_node)(
        layout, real
    )
    blank = ((cast(np.nan),) * 3, ((nothing, nothing),) * 8) if remembers else ZERO

    @jitable
    def sample(x: Vec, t: Real, parameters: Args, memory: Any) -> Args:
        storage, offsets, (origin, inv_spacing, low, high, period, inv_period) = parameters
        d = subtract(x, origin)
        s = d[0] * inv_spacing[0], d[1] * inv_spacing[1], d[2] * inv_spacing[2]
        if periodic:
            s = (
                _wrap(s[0], period[0], inv_period[0]),
                _wrap(s[1], period[1], inv_period[1]),
                _wrap(s[2], period[2], inv_period[2]),
            )
        if not within(s, low, high):
            return nothing, nothing, memory
        (E, B), memory = interpolate(s, storage, offsets, memory)
        return E if electric else nothing, B if magnetic else nothing, memory

    vector = (real,) * 3
    signature = ((f"{layout.item}*", "i8", ("i8",) * 3), (vector,) * 6, (vector,) * 6)
    name = f"grid{layout.order}{'_staggered' * layout.staggered}"
    # A cell of E and B in float64 would take over 168 registers, and then a third fewer threads would fit.
    cap = 168 if remembers and electric and magnetic and real == "f8" else None
    return Sampler(name, signature, sample, jitable(lambda parameters: blank), max_registers=cap)


@functools.cache
def axisymmetric(plane: Sampler) -> Sampler:
    """Sample (r, θ, z) components in the half-plane y = 0, and turn them to the particle's azimuth."""
    sample_plane = plane.sample

    @jitable
    def sample(x: Vec, t: Real, parameters: Args, memory: Any) -> Args:
        r = sqrt(x[0] * x[0] + x[1] * x[1])
        E, B, memory = sample_plane((r, r, x[2]), t, parameters, memory)
        inv_r = ONE / r if r > ZERO else ZERO
        cos, sin = (x[0] * inv_r, x[1] * inv_r) if inv_r > ZERO else (inv_r, inv_r)
        return _turned(E, cos, sin), _turned(B, cos, sin), memory

    return Sampler(f"rz_{plane.name}", plane.signature, sample, plane.start)


@jitable
def _turned(v: Vec, cos: Real, sin: Real) -> Vec:
    return v[0] * cos - v[1] * sin, v[0] * sin + v[1] * cos, v[2]


@jitable
def _wrap(s: Real, period: Real, inv_period: Real) -> Real:
    s -= floor(s * inv_period) * period
    return s + period if s < ZERO else s - period if s > period else s


@jitable
def _single_node(s: Real) -> tuple[Real, tuple[Real]]:
    return ZERO, (ONE,)


@jitable
def _first_index(storage: Args, i: Real, j: Real, k: Real) -> int:
    _, zero, strides = storage
    return zero + np.int64(i) * strides[0] + np.int64(j) * strides[1] + np.int64(k) * strides[2]


@jitable
def _weigh_in(total: Node, weight: Real, node: Node) -> Node:
    return add_scaled(total[0], weight, node[0]), add_scaled(total[1], weight, node[1])


def _shapes(layout: Layout) -> list[Callable[..., Any]]:
    return [_single_node if flat else SHAPES[layout.order] for flat in layout.flat]


@functools.cache
def _node_reader(both: bool, real: str) -> Callable[..., Node]:
    """A grid with one field gives it as both E and B; the compiler drops the one that is not used."""
    cast = scalar_type(real)

    @jitable
    def six(data: Pointer, at: int) -> Node:
        (a, b), (c, d), (e, f) = load_pair(data, at), load_pair(data, at + 2), load_pair(data, at + 4)
        return (cast(a), cast(b), cast(c)), (cast(d), cast(e), cast(f))

    @jitable
    def three(data: Pointer, at: int) -> Node:
        vector = cast(data[at]), cast(data[at + 1]), cast(data[at + 2])
        return vector, vector

    return six if both else three


def _remembering(layout: Layout, real: str) -> Callable[..., Any]:
    """Keep the cell's eight nodes in registers, and read them again only in another cell."""
    read = _node_reader(layout.electric and layout.magnetic, real)

    @jitable
    def interpolate(s: Vec, storage: Args, offsets: Args, memory: Args) -> Args:
        (i, wx), (j, wy), (k, wz) = linear(s[0]), linear(s[1]), linear(s[2])
        cell, nodes = memory
        if (i != cell[0]) | (j != cell[1]) | (k != cell[2]):
            data, (dx, dy, dz), at = storage[0], storage[2], _first_index(storage, i, j, k)
            nodes = (
                read(data, at),
                read(data, at + dz),
                read(data, at + dy),
                read(data, at + dy + dz),
                read(data, at + dx),
                read(data, at + dx + dz),
                read(data, at + dx + dy),
                read(data, at + dx + dy + dz),
            )
        w00, w01, w10, w11 = wx[0] * wy[0], wx[0] * wy[1], wx[1] * wy[0], wx[1] * wy[1]
        total = scale(w00 * wz[0], nodes[0][0]), scale(w00 * wz[0], nodes[0][1])
        total = _weigh_in(total, w00 * wz[1], nodes[1])
        total = _weigh_in(_weigh_in(total, w01 * wz[0], nodes[2]), w01 * wz[1], nodes[3])
        total = _weigh_in(_weigh_in(total, w10 * wz[0], nodes[4]), w10 * wz[1], nodes[5])
        total = _weigh_in(_weigh_in(total, w11 * wz[0], nodes[6]), w11 * wz[1], nodes[7])
        return total, ((i, j, k), nodes)

    return interpolate


def _stencil(layout: Layout, take_in: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls `take_in(total, weight, data, index)` for each node that a shape covers."""
    shape_x, shape_y, shape_z = _shapes(layout)

    @jitable
    def walk(s: Vec, storage: Args, component: int, total: Any) -> Any:
        (i, along_x), (j, along_y), (k, along_z) = shape_x(s[0]), shape_y(s[1]), shape_z(s[2])
        data, strides, plane = storage[0], storage[2], _first_index(storage, i, j, k) + component
        for wx in along_x:
            line = plane
            for wy in along_y:
                at = line
                for wz in along_z:
                    total = take_in(total, wx * wy * wz, data, at)
                    at += strides[2]
                line += strides[1]
            plane += strides[0]
        return total

    return walk


def _by_node(layout: Layout, real: str) -> Callable[..., Any]:
    read, nothing = _node_reader(layout.electric and layout.magnetic, real), (scalar_type(real)(0),) * 3
    walk = _stencil(layout, jitable(lambda total, weight, data, at: _weigh_in(total, weight, read(data, at))))
    return jitable(lambda s, storage, offsets, memory: (walk(s, storage, 0, (nothing, nothing)), memory))


def _by_component(layout: Layout, real: str) -> Callable[..., Any]:
    cast, both = scalar_type(real), layout.electric and layout.magnetic
    walk = _stencil(layout, jitable(lambda total, weight, data, at: total + weight * cast(data[at])))

    @jitable
    def vector(s: Vec, storage: Args, offsets: Args, first: int) -> Vec:
        return (
            walk(subtract(s, offsets[0]), storage, first, cast(0)),
            walk(subtract(s, offsets[1]), storage, first + 1, cast(0)),
            walk(subtract(s, offsets[2]), storage, first + 2, cast(0)),
        )

    @jitable
    def interpolate(s: Vec, storage: Args, offsets: Args, memory: Any) -> Args:
        first = vector(s, storage, offsets[:3], 0)
        return (first, vector(s, storage, offsets[3:], 3) if both else first), memory

    return interpolate
