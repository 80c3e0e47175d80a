"""A group's field in the lab, from the tables of E in its rest frame."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, cast

import numpy as np

from numgpu import pickling
from numgpu.fields.base import Field
from numgpu.fields.sampler import Sampled, Sampler
from numgpu.numbers.roles import Numbers
from numgpu.ops import transfer
from numgpu.particles.columns import charge_and_mass
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, Vec, add, add_cross, add_scaled, cross, dot, reciprocal, scale
from numgpu.physics.shapes import linear
from numgpu.runtime.access import load, load_pair, store, vector_at
from numgpu.runtime.arrays import View
from numgpu.runtime.device import Device, Record
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, flag, scalar_type, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields.block import duration_of
from numgpu.selffields.boosts import boosted, mirrored, push_of
from numgpu.selffields.ellipsoid import ellipsoid_field
from numgpu.selffields.frame import (
    Cathode,
    Frame,
    Nodes,
    at_rest,
    combined,
    in_cells,
    matrix_at,
    part_on_grid,
)
from numgpu.selffields.poisson import COULOMB, NODE
from numgpu.selffields.sources import Pushes, Sources, in_float64, read_source

_NOTHING = (0.0, 0.0, 0.0)
_OF_ELLIPSOID = 1e-10


class Solution(NamedTuple):
    """`own` is E on the grid, and `mirrored` the same group's E on the grid's mirror image in the cathode."""

    frame: Pointer[f8]
    nodes: Nodes
    cathode: Cathode
    own: Pointer[f8]
    mirrored: Pointer[f8] = None


@jitable
def _interpolate(table: Pointer[f8], nodes: Nodes, s: Vec) -> Vec:
    """With the deposit's weights, so that no particle pushes itself."""
    i, along_x = linear(s[0])
    j, along_y = linear(s[1])
    k, along_z = linear(s[2])
    plane: Any = NODE * np.int64((i * nodes.y + j) * nodes.z + k)
    E = _NOTHING
    for wx in along_x:
        line = plane
        for wy in along_y:
            Ex, Ey = load_pair(table, line)
            Ez, next_Ez = load_pair(table, line + 2)
            next_Ex, next_Ey = load_pair(table, line + NODE)
            E = add_scaled(E, wx * wy * along_z[0], (Ex, Ey, Ez))
            E = add_scaled(E, wx * wy * along_z[1], (next_Ex, next_Ey, next_Ez))
            line += NODE * nodes.z
        plane += NODE * nodes.z * nodes.y
    return E


@jitable
def _beyond_grid(frame: Frame, position: Vec) -> Vec:
    """A group that is one point has no field at that point."""
    semi_axes = vector_at(frame, at.SEMI_AXES)
    is_own_point = math.isnan(frame[at.INV_CELL]) and dot(position, position) <= dot(semi_axes, semi_axes)
    if frame[at.CHARGE] == 0 or is_own_point:
        return _NOTHING
    return scale(COULOMB * frame[at.CHARGE], ellipsoid_field(position, semi_axes, _OF_ELLIPSOID))


@jitable
def _in_lab(frame: Frame, E: Vec) -> Vec:
    return boosted(combined(matrix_at(frame, at.AXES), E), vector_at(frame, at.BETA), frame[at.GAMMA])


@jitable
def _own_field(tables: Solution, x: Vec) -> Vec:
    """E in the lab."""
    frame = tables.frame
    position = at_rest(frame, x)
    s = in_cells(frame, position)
    part = part_on_grid(s, tables.nodes)
    E = scale(1 - part, _beyond_grid(frame, position)) if part < 1 else _NOTHING
    return _in_lab(frame, add_scaled(E, part, _interpolate(tables.own, tables.nodes, s)) if part > 0 else E)


@jitable
def _image_field(tables: Solution, x: Vec) -> Vec:
    """The image has the opposite charge and the mirrored velocity."""
    frame, nodes = tables.frame, tables.nodes
    s = in_cells(frame, at_rest(frame, x))
    part = part_on_grid(s, nodes) * frame[at.IMAGE_WEIGHT]
    E = _NOTHING
    if part < 1:
        E = scale(1 - part, _beyond_grid(frame, at_rest(frame, (x[0], x[1], 2 * tables.cathode.z - x[2]))))
    if part > 0:
        flipped = s[0], s[1], min(nodes.z - 1 - s[2], nodes.z - 1.000000001)
        E = add_scaled(E, part, _interpolate(tables.mirrored, nodes, flipped))
    return scale(-1.0, mirrored(_in_lab(frame, E)))


class Gather(NamedTuple):
    """Add a group's E + v × B at each particle to its `push`, or to nothing if the group `is_first`."""

    sources: Sources
    tables: Solution
    is_first: flag
    push: Pushes


@jitable
def _push_at(tables: Solution, own: Vec, image: Vec, u: Vec) -> Vec:
    beta, inv_gamma = vector_at(tables.frame, at.BETA), reciprocal(tables.frame[at.GAMMA])
    own_inv_gamma = inverse_gamma(u)
    own_beta = scale(own_inv_gamma, u)
    push = push_of(own, beta, inv_gamma, own_beta, own_inv_gamma)
    if tables.cathode.given:
        return add(push, push_of(image, mirrored(beta), inv_gamma, own_beta, own_inv_gamma))
    return push


@jitable
def _gather(i: int, args: Gather) -> None:
    """The velocity is that of the block's middle, with what the push itself adds until then."""
    sources = args.sources
    source = read_source(i, sources)
    if source.presence > 0 and args.tables.frame[at.QUANTA] != 0:
        image = _image_field(args.tables, source.x) if args.tables.cathode.given else _NOTHING
        own = _own_field(args.tables, source.x)
        push = _NOTHING if args.is_first else load(args.push, i)
        charge, mass = charge_and_mass(sources.species, i)
        half = 0.5 * source.presence * duration_of(sources.block) * charge * reciprocal(mass * C)
        u = in_float64(load(sources.motion.momentum, i))
        u = add_scaled(u, half, add(push, _push_at(args.tables, own, image, u)))
        store(args.push, i, add(push, _push_at(args.tables, own, image, u)))
    elif args.is_first:
        store(args.push, i, _NOTHING)


@functools.cache
def gather(real: str) -> Loop:
    signature = signature_of(Gather, real=real)
    return Loop(
        f"space_charge_gather_{real}", signature, _gather, threads=128, grain=1 << 12, max_registers=80
    )


@functools.cache
def sampler(numbers: Numbers) -> Sampler:
    to = scalar_type(numbers.state)

    @jitable
    def sample(x: Vec, t: float, tables: Solution, cache: Any) -> Sampled:
        E = B = _NOTHING
        if not (tables.cathode.given != 0 and x[2] < tables.cathode.z):
            own = _own_field(tables, in_float64(x))
            image = _image_field(tables, in_float64(x)) if tables.cathode.given else _NOTHING
            per_c = scale(1 / C, vector_at(tables.frame, at.BETA))
            E, B = add(own, image), add_cross(cross(per_c, own), mirrored(per_c), image)
        return (to(E[0]), to(E[1]), to(E[2])), (to(B[0]), to(B[1]), to(B[2])), cache

    return Sampler("self_field", signature_of(Solution), sample, discontinuous_gradient=True)


class Tables(NamedTuple):
    """What the pickles from before formats had numbers hold, with the rest frame as an array."""

    frame: View
    nodes: Nodes
    cathode: Cathode
    in_run: bool
    own: View
    mirrored: View | None


def _values_of(tables: Tables) -> dict[str, Any]:
    frame, own = transfer.to_numpy(tables.frame.owner), transfer.to_numpy(tables.own.owner)
    image = None if tables.mirrored is None else transfer.to_numpy(tables.mirrored.owner)
    places = {"centre": (3, 6), "axes": (6, 15), "gamma": (15, 16), "momentum": (16, 17), "corner": (24, 27)}
    places |= {"inverse_spacing": (27, 30), "charge": (34, 35), "centroid": (35, 38), "semi_axes": (38, 41)}
    return {
        "rest_frame": {name: frame[first:last] for name, (first, last) in places.items()},
        "E": own[..., :3],
        "E_at_image": None if image is None else image[..., :3],
        "cathode": tables.cathode.z if tables.cathode.given else None,
    }


class SelfField(Field):
    """A bunch's own E and B."""

    def __init__(self, tables: Solution) -> None:
        self._tables = tables

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._tables, Tables):
            self._tables = pickling.restore("SelfField", 1, _values_of(self._tables))._tables

    def _argument_names(self) -> tuple[str, ...]:
        return "p", "shape", "cathode", "current", "comm"

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        if cast(View, self._tables.frame).gpu != device.gpu:
            moved = [
                transfer.copy_to(device, part) if isinstance(part, View) else part for part in self._tables
            ]
            self._tables = Solution._make(moved)
        return sampler(numbers), self._tables

    def __repr__(self) -> str:
        return "<self-field on {} × {} × {} nodes>".format(*self._tables.nodes)
