"""Check the grids' push against a direct sum over a sample, in which each particle has its own velocity.

Each is a uniform ellipsoid along its group's axes. That holds about 20 neighbours of the particle that
it pushes, so a clump within a cell shows, and is no larger than the grid's own smoothing. What is left of the
shot noise is known from the pairs, and does not count as an error.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import maximum, minimum, over, sqrt, where
from numgpu.numbers.parameters import Number
from numgpu.ops.ranks import sum_over_ranks
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import (
    Vec,
    add,
    add_scaled,
    dot,
    positive_sqrt,
    reciprocal,
    rsqrt,
    scale,
    subtract,
)
from numgpu.runtime.access import load, set_vector, unravelled, vector_at
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import as_length, in_use
from numgpu.runtime.kernels import Kernel, Loop
from numgpu.runtime.records import Pointer, Slots, f8, flag, i8, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields.accuracy.pace import mattering
from numgpu.selffields.boosts import boosted, mirrored, push_of, stretched
from numgpu.selffields.ellipsoid import ellipsoid_field
from numgpu.selffields.frame import (
    Cathode,
    Frame,
    applied,
    at_rest,
    combined,
    greatest,
    inverse,
    matrix_at,
    times,
)
from numgpu.selffields.poisson import COULOMB
from numgpu.selffields.sources import Pushes, Sample, Sources, read_source, sample_of, sampled
from numgpu.selffields.sums import summing


class Effort(NamedTuple):
    """A sample has up to so many `rows`, and the first are the `targets` that all push.

    In each of the `rounds`, neighbours are sought in the proportions of the clouds before.
    """

    rows: int
    targets: int
    rounds: int


GLANCE, IN_FULL, FINAL = Effort(1 << 12, 64, 1), Effort(1 << 15, 256, 1), Effort(1 << 15, 256, 4)
"""To see whether a run needs a verdict, for that, and for a field at one time.

More rounds find thinner sheets. In a run they would find that of each block's births.
"""
_BINS, _REACH, _THINNEST = 32, 3.0, 1e-3
"""Along each axis, a cloud reaches so many times as far as the nearest rows of so many bins.

That is a geometric mean, so that it is thin in a sheet that lies among other particles.
"""
_ROWS_A_PART = 64
_WIDEST_CLOUD = 1.3
"""In cells."""
_UNRESOLVED, _UNSHARED = 2.0, 0.45
"""The grid shares the sample's noise, but for about this part of that from within so many cells."""
_FAR = 3.0
"""Beyond so many of its longest semi-axes, a cloud is a point."""
_OF_CLOUD = 0.005
_SIGNIFICANCE = 3.0
_DOUBT_OF_NOISE = 5.0
"""Where charges cancel, the noise is near the force itself, and may be up to twice its estimate."""
_NEAR_ZERO = 10.0
"""A push within so many variances of zero has no relative error to speak of."""
_OF_FAINT = 0.09, 0.05
"""A faint bunch beside a strong one adds nothing to the rms error. So the targets' relative errors count:
fully up to here, which is enough to make groups, and by this part beyond."""
_NOWHERE = (1e30, 1e30, 1e30)

_slots = Slots()
X, BETA, INV_GAMMA, PRESENCE, CHARGE = _slots(3), _slots(3), _slots(), _slots(), _slots()
_STRENGTH, _LEFT_OUT, _PUSH, _OFFSET, _IN_SIGMAS = _slots(), _slots(), _slots(3), _slots(3), _slots(3)
"""A row's charge in the group, for all the particles that it stands for, and their part that has no row."""
ALIVE = _slots()
ROW = _slots.size
_PART = 4
"""A sum of pushes, and its variance."""


class Tabulate(NamedTuple):
    """The ranks fill the rows in turn. Each row stands for `each` particles."""

    sources: Sources
    sample: Sample
    push: Pushes
    frame: Pointer[f8]
    is_coasting: flag
    rank: i8
    ranks: i8
    each: f8
    rows: Pointer[f8]


@jitable
def _tabulate(k: int, args: Tabulate) -> None:
    i = sampled(args.sample, k)
    source = read_source(i, args.sources)
    frame, rows, row = args.frame, args.rows, ROW * (k * args.ranks + args.rank)
    rows[row + ALIVE] = 1.0 if source.is_unborn else source.presence
    if not source.presence > 0:
        return
    offset, along = subtract(source.x, vector_at(frame, at.CENTRE)), vector_at(frame, at.AXES + 6)
    set_vector(rows, row + X, source.x)
    set_vector(rows, row + BETA, source.beta)
    rows[row + INV_GAMMA] = source.inv_gamma
    rows[row + PRESENCE] = source.presence
    rows[row + CHARGE] = source.charge
    rows[row + _STRENGTH] = COULOMB * source.strength * args.each * frame[at.CHARGE_FACTOR]
    rows[row + _LEFT_OUT] = 1 - 1 / args.each
    set_vector(rows, row + _PUSH, load(args.push, i))
    set_vector(
        rows, row + _OFFSET, add_scaled(offset, -dot(offset, along) if args.is_coasting else 0.0, along)
    )
    set_vector(rows, row + _IN_SIGMAS, times(at_rest(frame, source.x), inverse(vector_at(frame, at.SIGMAS))))


@functools.cache
def tabulate(real: str) -> Loop:
    return Loop(f"space_charge_tabulate_{real}", signature_of(Tabulate, real=real), _tabulate)


class Pairs(NamedTuple):
    """A thread takes one target and one of the `parts` of the `length` rows. `sums` has a place for each."""

    rows: Pointer[f8]
    length: i8
    targets: i8
    parts: i8
    frame: Pointer[f8]
    cathode: Cathode
    is_coasting: flag
    nearest: Pointer[f8]
    radii: Pointer[f8]
    sums: Pointer[f8]


@jitable
def _first_row(args: Pairs, part: int) -> int:
    """Consecutive rows are spread over the bunch. Every 32nd would lie in one stripe of a quiet start."""
    return part * args.length // args.parts


@jitable
def _find_nearest(i: int, args: Pairs) -> None:
    """Leave its offset, in units of the radii so far."""
    _, part, target = unravelled(i, 1 << 30, args.targets)
    rows = args.rows
    x, per_radius = vector_at(rows, ROW * target + _IN_SIGMAS), inverse(vector_at(args.radii, 3 * target))
    nearest, least = _NOWHERE, math.inf
    for j in range(_first_row(args, part), _first_row(args, part + 1)):
        apart = times(subtract(x, vector_at(rows, ROW * j + _IN_SIGMAS)), per_radius)
        if dot(apart, apart) < least and j != target and rows[ROW * j + PRESENCE] > 0:
            nearest, least = apart, dot(apart, apart)
    set_vector(args.nearest, 3 * i, nearest)


@jitable
def _find_radii(target: int, args: Pairs) -> None:
    total = (0.0, 0.0, 0.0)
    for first in range(_BINS):
        nearest = _NOWHERE
        for part in range(first, args.parts, _BINS):
            other = vector_at(args.nearest, 3 * (part * args.targets + target))
            nearest = other if dot(other, other) < dot(nearest, nearest) else nearest
        squares = times(nearest, nearest)
        x, y, z = add_scaled(squares, _THINNEST**2 * greatest(squares) + 1e-200, (1.0, 1.0, 1.0))
        total = add_scaled(total, 0.5 / _BINS, (math.log(x), math.log(y), math.log(z)))
    for axis in range(3):
        factor = _REACH * math.exp(total[0] if axis == 0 else total[1] if axis == 1 else total[2])
        args.radii[3 * target + axis] = min(max(factor * args.radii[3 * target + axis], 1e-12), 1e3)


@jitable
def _cloud(args: Pairs, radii: Vec) -> Vec:
    frame = args.frame
    if math.isnan(frame[at.INV_CELL]):
        return vector_at(frame, at.SEMI_AXES)
    widest = scale(_WIDEST_CLOUD, inverse(vector_at(frame, at.INV_CELL)))
    own = times(radii, vector_at(frame, at.SIGMAS))
    along = frame[at.SEMI_AXES + 2] if args.is_coasting else min(own[2], widest[2])
    return min(own[0], widest[0]), min(own[1], widest[1]), along


@jitable
def _field_of_cloud(frame: Frame, cloud: Vec, offset: Vec, beta: Vec, gamma: float) -> Vec:
    """At rest. It keeps its length in the lab, whatever its γ."""
    apart = stretched(offset, beta, gamma)
    squared = dot(apart, apart)
    ratio = gamma * reciprocal(frame[at.GAMMA])
    if squared > (_FAR * greatest(cloud) * max(ratio, 1.0)) ** 2:
        per_length = rsqrt(squared)
        return scale(per_length * per_length * per_length, apart)
    axes = matrix_at(frame, at.AXES)
    along = applied(axes, vector_at(frame, at.BETA))
    growth = (ratio * ratio - 1) * reciprocal(dot(along, along) + 1e-3)
    x, y, z = add_scaled((1.0, 1.0, 1.0), growth, times(along, along))
    own = times(cloud, (positive_sqrt(x), positive_sqrt(y), positive_sqrt(z)))
    return combined(axes, ellipsoid_field(applied(axes, apart), own, _OF_CLOUD))


@jitable
def _sum_pairs(i: int, args: Pairs) -> None:
    _, part, target = unravelled(i, 1 << 30, args.targets)
    rows, frame, own = args.rows, args.frame, ROW * target
    if not rows[own + PRESENCE] > 0:
        return
    cloud = _cloud(args, vector_at(args.radii, 3 * target))
    per_sigma = times(vector_at(frame, at.SIGMAS), vector_at(frame, at.INV_CELL))
    own_beta, own_inv_gamma = vector_at(rows, own + BETA), rows[own + INV_GAMMA]
    total, variance = (0.0, 0.0, 0.0), 0.0
    for j in range(_first_row(args, part), _first_row(args, part + 1)):
        row = ROW * j
        if rows[row + _STRENGTH] == 0:
            continue
        offset = subtract(vector_at(rows, own + _OFFSET), vector_at(rows, row + _OFFSET))
        beta, inv_gamma, strength = vector_at(rows, row + BETA), rows[row + INV_GAMMA], rows[row + _STRENGTH]
        gamma = reciprocal(inv_gamma)
        push = (0.0, 0.0, 0.0)
        for side in range(2 if args.cathode.given else 1):
            if side:
                offset = offset[0], offset[1], rows[own + X + 2] + rows[row + X + 2] - 2 * args.cathode.z
                beta, strength = mirrored(beta), -strength
            E = boosted(_field_of_cloud(frame, cloud, offset, beta, gamma), beta, gamma)
            push = add_scaled(push, strength, push_of(E, beta, inv_gamma, own_beta, own_inv_gamma))
        push = boosted(push, own_beta, reciprocal(own_inv_gamma))
        cells = times(
            subtract(vector_at(rows, own + _IN_SIGMAS), vector_at(rows, row + _IN_SIGMAS)), per_sigma
        )
        total = add(total, push)
        left_out = rows[row + _LEFT_OUT]
        unshared = _UNSHARED * (1 - left_out) if dot(cells, cells) < _UNRESOLVED**2 else 0.0
        variance += dot(push, push) * (left_out + unshared)
    set_vector(args.sums, _PART * i, add(vector_at(args.sums, _PART * i), total))
    args.sums[_PART * i + 3] += variance


_WIDTH = 7
_EXACT, _MISSED, _NOISE, _NOISE_SQUARES, _RELATIVE, _OUT, _ALL = range(_WIDTH)


@jitable
def _compare(state: Pointer[f8], target: int, args: Pairs) -> None:
    """In each target's rest frame, where the forces along and across a fast beam are alike."""
    rows, own = args.rows, ROW * target
    state[_OUT] += rows[own + PRESENCE]
    state[_ALL] += rows[own + ALIVE]
    if not rows[own + PRESENCE] > 0:
        return
    exact, variance = (0.0, 0.0, 0.0), 0.0
    for part in range(args.parts):
        exact = add(exact, vector_at(args.sums, _PART * (part * args.targets + target)))
        variance += args.sums[_PART * (part * args.targets + target) + 3]
    found = boosted(vector_at(rows, own + _PUSH), vector_at(rows, own + BETA), 1 / rows[own + INV_GAMMA])
    missed = subtract(found, exact)
    state[_EXACT] += dot(exact, exact)
    state[_MISSED] += dot(missed, missed)
    state[_NOISE] += variance
    state[_NOISE_SQUARES] += variance * variance
    scale_squared = dot(exact, exact) + dot(found, found) + _NEAR_ZERO * variance
    if scale_squared > 0:
        state[_RELATIVE] += rows[own + PRESENCE] * (dot(missed, missed) - 2 * variance) / scale_squared


FIND_NEAREST = Loop("space_charge_nearest", signature_of(Pairs), _find_nearest, threads=128, grain=1 << 10)
FIND_RADII = Loop("space_charge_radii", signature_of(Pairs), _find_radii, threads=32)
SUM_PAIRS = Loop("space_charge_pairs", signature_of(Pairs), _sum_pairs, threads=128, grain=1 << 8)
COMPARE = summing("compare", signature_of(Pairs), _WIDTH, _compare)


def direct_sum_kernels(real: str) -> list[Kernel]:
    return [tabulate(real), FIND_NEAREST, FIND_RADII, SUM_PAIRS, COMPARE]


class Check(NamedTuple):
    """The rms `error` of the push as a part of the direct sum's, and the sample's `rows`."""

    error: Number
    rows: View


def check(
    columns: Columns,
    groups: Sequence[tuple[Sources, View]],
    push: Pushes,
    is_coasting: bool,
    comm: Any,
    due: Any,
    effort: Effort,
) -> Check:
    """For these sources and frames, in the settings that are `due`. All ranks get the same."""
    device = columns.device
    rank, ranks = (0, 1) if comm is None else (comm.Get_rank(), comm.Get_size())
    most, targets = max(1, effort.rows // ranks), effort.targets
    n = in_use(columns.n)
    taken = minimum(n, most)
    length = int(min(columns.n, most)) if comm is None else ranks * max(comm.allgather(taken))
    parts = _BINS * max(1, length // (_BINS * _ROWS_A_PART))
    rows = device.new((max(length, targets), ROW), np.float64)
    scratch = device.new((parts, targets, 3), np.float64), device.new((targets, 3), np.float64)
    sums = view(device.zeros((parts, targets, _PART), np.float64))
    sample, each = sample_of(n), n / maximum(taken, 1)

    def count(elements: Any) -> int:
        return as_length(where(due, elements, 0))

    for sources, frame in groups:
        device.clear(rows)
        table = Tabulate(sources, sample, push, frame, is_coasting, rank, ranks, each, rows)
        device.foreach(tabulate(columns.real), count(taken), table)
        sum_over_ranks(device, rows, comm)
        pairs = Pairs(
            rows,
            taken if comm is None else length,
            targets,
            parts,
            frame,
            sources.cathode,
            is_coasting,
            *scratch,
            sums,
        )
        device.copy(scratch[1], view(np.ones(())))
        for _ in range(effort.rounds):
            device.foreach(FIND_NEAREST, count(parts * targets), pairs)
            device.foreach(FIND_RADII, count(targets), pairs)
        device.foreach(SUM_PAIRS, count(parts * targets), pairs)
    exact, missed, noise, noise_squares, relative, out, alive = device.reduce(
        COMPARE, count(targets), pairs
    ).tolist()
    doubt = minimum(_DOUBT_OF_NOISE * over(noise, exact), 1.0)
    excess = maximum(missed - (1 + doubt) * noise - _SIGNIFICANCE * sqrt(noise_squares), 0.0)
    faint = sqrt(maximum(relative, 0.0) / maximum(out, 1.0))
    faint = minimum(faint, _OF_FAINT[0] + _OF_FAINT[1] * (faint - _OF_FAINT[0]))
    error = maximum(where(exact > 0, sqrt(over(excess, exact)), 0.0), faint)
    return Check(error * mattering(out, alive), rows)
