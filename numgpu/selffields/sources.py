"""The particles as sources of the field, in the middle of a block of steps."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import each_setting
from numgpu.particles.columns import UNBORN, BirthTimes, Columns, SpeciesColumns, birth_time, charge_and_mass
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, Vec, add_scaled, dot, reciprocal, scale
from numgpu.runtime.access import Vectors, load
from numgpu.runtime.arrays import View
from numgpu.runtime.records import Pointer, f8, flag, i1, i8, real
from numgpu.selffields.block import LAYER, PER_HEIGHT, duration_of, start_of
from numgpu.selffields.frame import Cathode, ramp, within_one
from numgpu.surfaces.first_met import ARRIVED

GREATEST_SQUARE = 1e60
"""Beyond this the bunch's moments could overflow, so a particle counts as not finite."""
_GOLDEN = (math.sqrt(5) - 1) / 2


class Motion(NamedTuple):
    """The columns that tracking changes."""

    position: Vectors
    momentum: Vectors
    status: Pointer[i1]
    stop_time: Pointer[f8]


def motion_of(columns: Columns) -> Motion:
    return Motion(columns.position, columns.momentum, columns["status"], columns["stop_time"])


class Pushes(NamedTuple):
    """The bunch's own E + v × B at each particle, in V/m."""

    x: Pointer[f8]
    y: Pointer[f8]
    z: Pointer[f8]


class Shares(NamedTuple):
    """The part of each particle's charge that belongs to a group.

    The group that `is_layer` takes its part first. Where no values are `given`, a group has all the rest.
    """

    given: flag
    values: Pointer[f8]
    is_layer: flag = False


WHOLE, OF_LAYER = Shares(False, None), Shares(False, None, True)


class Sources(NamedTuple):
    """The `motion` is that at the block's start or, if it `is_halfway`, in its middle.

    With `unborn_fly`, the unborn are a beam that has yet to reach its first plane, and so make a field.
    """

    motion: Motion
    is_halfway: flag
    unborn_fly: flag
    weight: Pointer[real]
    species: SpeciesColumns
    births: BirthTimes
    cathode: Cathode
    block: Pointer[f8]
    shares: Shares = WHOLE


def sources_of(columns: Columns, cathode: float | None, block: View) -> Sources:
    # In the particles' own precision, so that those which start on the cathode are not behind it.
    z: Any = 0.0 if cathode is None else cathode if columns.real == "f8" else np.float32(cathode)
    plane = Cathode(cathode is not None, z)
    constants = columns["weight"], columns.species, columns.birth_times
    return Sources(motion_of(columns), False, False, *constants, plane, block)


class Source(NamedTuple):
    """A particle that exists for the part `presence` of the block, and has the macroparticle's `charge`.

    Its `share` in a group counts that, and gives its `strength` there, in C.
    One that `is_at_cathode` waits or has ended there.
    """

    x: Vec
    beta: Vec
    inv_gamma: float
    charge: float
    presence: float
    share: float
    strength: float
    is_unborn: bool
    is_at_cathode: bool
    is_non_finite: bool
    is_behind: bool


@jitable
def in_float64(v: Vec) -> Vec:
    return np.float64(v[0]), np.float64(v[1]), np.float64(v[2])


@jitable
def _share(i: int, args: Sources, z: float) -> float:
    shares = args.shares
    in_layer = 0.0
    if args.cathode.given:
        in_layer = args.block[LAYER] * (1 - ramp((z - args.cathode.z) * args.block[PER_HEIGHT], 0.2, 1.2))
    return in_layer if shares.is_layer else (1 - in_layer) * (shares.values[i] if shares.given else 1.0)


@jitable
def _flight(i: int, args: Sources, status: int) -> tuple[float, float]:
    """How long particle i flies freely to reach the block's middle, and its presence.

    A particle fades in over the block of its birth, and out over that of its stop, so that results are
    continuous in those times. One that has arrived at a run's last plane flies on.
    """
    start, duration = start_of(args.block), duration_of(args.block)
    lead = 0.5 * duration
    if status != 0 and status != UNBORN:
        since = args.motion.stop_time[i] - start
        presence = 1.0 if status == ARRIVED else within_one(since / lead) if args.is_halfway else 0.0
        return lead - since if presence > 0.0 else 0.0, presence
    flight = 0.0 if args.is_halfway else lead
    if not args.births.given:
        return flight, 1.0
    since = birth_time(args.births, i) - start
    if args.unborn_fly:
        return flight if status == 0 else lead - since, 1.0
    if duration == 0.0:
        return 0.0, 1.0 if status == 0 else 0.0
    presence = within_one(min(max(duration, 0.0) - since, 1e100) * reciprocal(abs(duration)))
    return flight if status == 0 else max(lead - since, 0.0), presence


@jitable
def read_source(i: int, args: Sources) -> Source:
    x = in_float64(load(args.motion.position, i))
    u = in_float64(load(args.motion.momentum, i))
    status = args.motion.status[i]
    charge = np.float64(args.weight[i]) * charge_and_mass(args.species, i)[0]
    flight, presence = _flight(i, args, status)
    inv_gamma = inverse_gamma(u)
    beta = scale(inv_gamma, u)
    middle = add_scaled(x, C * flight, beta)

    is_alive = (status == 0) | (status == UNBORN)
    is_finite = dot(x, x) + dot(u, u) + charge * charge < GREATEST_SQUARE
    has_cathode = args.cathode.given != 0
    is_behind = has_cathode & (x[2] < args.cathode.z)
    presence = presence if is_finite & (not is_behind) else 0.0
    share = presence * _share(i, args, middle[2])
    return Source(
        (middle[0], middle[1], max(middle[2], args.cathode.z) if has_cathode else middle[2]),
        beta,
        inv_gamma,
        charge if is_finite else 0.0,
        presence,
        share,
        charge * share if presence > 0.0 else 0.0,
        status == UNBORN,
        has_cathode & is_finite & (x[2] <= args.cathode.z),
        is_alive & (not is_finite),
        is_alive & is_behind,
    )


class Sample(NamedTuple):
    """An order of n particles of which any first part is spread evenly over them all."""

    n: i8
    stride: i8


@each_setting
def sample_of(n: int) -> Sample:
    stride = max(1, round(_GOLDEN * n))
    while n and math.gcd(stride, n) != 1:
        stride += 1
    return Sample(n, stride)


@jitable
def sampled(sample: Sample, k: int) -> int:
    return k * sample.stride % sample.n
