"""Measure, on a sample, how much the force changes within a block, and what a bend would radiate.

A force that is held for a block, and changes by a part c in it, is off by about c²/8. The change is that
since the block before. The first block has none before it, and takes how far the particles drift apart. What
the force itself does to the bunch within the block adds to both, and so do births and the approach of
a group to other particles or to its image, which a long block could step over.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import NamedTuple

from numgpu.particles.columns import charge_and_mass
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, Vec, add_scaled, cross, dot, reciprocal, scale, subtract
from numgpu.runtime.access import Vectors, load, set_vector, vector_at
from numgpu.runtime.kernels import Loop, Reduction
from numgpu.runtime.records import Pointer, Slots, f8, flag, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields import moments, notes
from numgpu.selffields.block import duration_of
from numgpu.selffields.boosts import boosted
from numgpu.selffields.frame import Cathode, Frame, applied, greatest, inverse, matrix_at, times
from numgpu.selffields.notes import keep_worst
from numgpu.selffields.poisson import COULOMB
from numgpu.selffields.sources import Pushes, Sample, Sources, in_float64, read_source, sampled
from numgpu.selffields.sums import summing

SAMPLE = 1024
FORMER = 4
"""A sampled particle's push and presence in the block before."""
_OF_BIRTHS = 2.0
"""The change that they stand for, over their part of the bunch."""
_HALF_OUT = 0.1
_SLIGHT, _FADING = 0.01, 0.9
"""A block is very short if it has this part of the recent blocks' impulse, which fades so with each."""
_BUNCH = 8
"""Fewer particles stand for no bunch that could radiate as one."""

_slots = Slots()
_COUNT, _PRESENT, _ALIVE, _BORN = _slots(), _slots(), _slots(), _slots()
"""Of the group's particles that are present, of all that are, of those and the unborn, and of the new."""
_NEW, _APPROACH = _slots(), _slots()
"""How many were absent in the block before, and how far the others move for their distance from the group."""
_SQUARES, _FORMER_SQUARES, _CHANGE_SQUARES = _slots(), _slots(), _slots()
_SHIFT, _SHIFT_SQUARES, _DRIFT, _DRIFT_SQUARES = _slots(3), _slots(), _slots(3), _slots()
_BETA, _TURN, _PER_TESLA = _slots(3), _slots(3), _slots()
WIDTH = _slots.size


@jitable
def mattering(out: float, alive: float) -> float:
    """How much a relative error counts. The first particles of an emission feel little of the later force."""
    return (1 + _HALF_OUT) * out / (out + _HALF_OUT * alive + 1e-100)


class Pace(NamedTuple):
    """`momentum` is that at the block's start. The group that `is_last` renews the sample's `former` push."""

    sources: Sources
    sample: Sample
    momentum: Vectors
    push: Pushes
    former: Pointer[f8]
    is_last: flag
    frame: Pointer[f8]
    sums: Pointer[f8]
    notes: Pointer[f8]


@jitable
def _scales(frame: Frame, count: float) -> Vec:
    """The lengths over which the force changes. A thin sheet's does not change as it thickens."""
    a, b, c = vector_at(frame, at.SIGMAS)
    least = max(
        max(min(a, b), min(max(a, b), c)), greatest((a, b, c)) * reciprocal(1 + count * count * count)
    )
    return max(a, least), max(b, least), max(c, least)


@jitable
def _add_vector(state: Pointer[f8], place: int, weight: float, v: Vec) -> None:
    set_vector(state, place, add_scaled(vector_at(state, place), weight, v))


@jitable
def _add(state: Pointer[f8], k: int, args: Pace) -> None:
    i = sampled(args.sample, k)
    source = read_source(i, args.sources)
    former, was_present = vector_at(args.former, FORMER * k), args.former[FORMER * k + 3]
    at_rest = (0.0, 0.0, 0.0)
    if source.presence > 0:
        frame, beta, push = args.frame, source.beta, load(args.push, i)
        at_rest = boosted(push, beta, reciprocal(source.inv_gamma))
        change, in_both = subtract(at_rest, former), min(source.presence, was_present)
        has_former = args.notes[notes.LATEST_DURATION] > 0
        state[_PRESENT] += source.presence
        state[_BORN] += source.presence - in_both if has_former else 1 - source.presence
        state[_NEW] += 1.0 if was_present == 0 and (has_former or source.presence < 1) else 0.0
        state[_SQUARES] += source.presence * dot(at_rest, at_rest)
        state[_FORMER_SQUARES] += in_both * dot(former, former)
        state[_CHANGE_SQUARES] += in_both * dot(change, change)

        weight = source.share
        charge, mass = charge_and_mass(args.sources.species, i)
        way = C * duration_of(args.sources.block)
        rate = scale(charge / (mass * C * C) * source.inv_gamma, add_scaled(push, -dot(push, beta), beta))
        to_rest, scales = matrix_at(frame, at.TO_REST), _scales(frame, args.sums[moments.COUNT])
        slip = applied(to_rest, scale(way, subtract(beta, vector_at(frame, at.BETA))))
        shift = times(applied(to_rest, scale(0.5 * way * way, rate)), inverse(scales))
        drift = times(slip, inverse(scales))
        place = at.at_rest(frame, source.x)
        distances = add_scaled(times(scales, scales), dot(place, place), (1.0, 1.0, 1.0))
        in_sigmas = times(place, inverse(vector_at(frame, at.SIGMAS)))
        within = 1 - at.ramp(dot(in_sigmas, in_sigmas), 25.0, 50.0)
        state[_APPROACH] += (source.presence - within * weight) * dot(times(slip, slip), inverse(distances))
        u = in_float64(load(args.momentum, i))
        state[_COUNT] += weight
        _add_vector(state, _SHIFT, weight, shift)
        _add_vector(state, _DRIFT, weight, drift)
        state[_SHIFT_SQUARES] += weight * dot(shift, shift)
        state[_DRIFT_SQUARES] += weight * dot(drift, drift)
        _add_vector(state, _BETA, weight, beta)
        _add_vector(state, _TURN, weight, subtract(beta, scale(inverse_gamma(u), u)))
        state[_PER_TESLA] += weight * abs(charge) / (mass * C)
    state[_ALIVE] += 1.0 if source.is_unborn else source.presence
    if args.is_last and duration_of(args.sources.block) != 0:
        set_vector(args.former, FORMER * k, at_rest)
        args.former[FORMER * k + 3] = source.presence


@functools.cache
def pace(real: str) -> Reduction:
    sums = summing(f"pace_{real}", signature_of(Pace, real=real), WIDTH, _add)
    return dataclasses.replace(sums, least_rounds=1)  # a single run waits for each round


class Note(NamedTuple):
    """Take a group's sums into the notes."""

    sums: Pointer[f8]
    is_first: flag
    is_last: flag
    is_coasting: flag
    cathode: Cathode
    block: Pointer[f8]
    frame: Pointer[f8]
    notes: Pointer[f8]


@jitable
def _about_mean(sums: Pointer[f8], mean: int, squares: int) -> float:
    total = vector_at(sums, mean)
    return max(0.0, sums[squares] - dot(total, total) / sums[_COUNT] - 1e-12 * sums[squares])


@jitable
def _note_radiation(args: Note, duration: float) -> None:
    """A Gaussian's steady loss in a bend, once it has turned far enough for its tail to reach its head.

    It is at most what a point of the same charge would radiate.
    """
    sums, frame = args.sums, args.frame
    beta = scale(1 / sums[_COUNT], vector_at(sums, _BETA))
    speed = math.sqrt(dot(beta, beta))
    normal = cross(beta, scale(1 / sums[_COUNT], vector_at(sums, _TURN)))
    angle = 2 * math.sqrt(dot(normal, normal)) / (speed * speed + 1e-100)
    curvature = angle / (C * speed * duration + 1e-100)
    frame[at.TURN] = angle + (frame[at.TURN] if curvature > 0.5 * frame[at.CURVATURE] else 0.0)
    frame[at.CURVATURE] = curvature
    if not (curvature > 1e-30 and sums[_COUNT] > _BUNCH):
        return
    width, gamma = min(frame[at.SIGMAS], frame[at.SIGMAS + 1]), frame[at.GAMMA]
    length = math.sqrt(frame[at.LENGTH] ** 2 + width**3 * curvature) + 1e-30  # a wide bunch is not coherent
    begun = min(1.0, frame[at.TURN] ** 3 / (24 * length * curvature))
    steady = 0.35 * (curvature * curvature / length**4) ** (1 / 3)
    loss = COULOMB * abs(frame[at.CHARGE]) * min(begun * steady, 2 / 3 * gamma**4 * speed**3 * curvature**2)
    args.notes[notes.RADIATED_IMPULSE] += loss * duration * sums[_COUNT] / sums[_ALIVE]
    args.notes[notes.RADIATED_MOMENTUM] += loss * duration * sums[_PER_TESLA] / (sums[_ALIVE] * gamma * speed)


@jitable
def _note_group(args: Note, duration: float) -> None:
    sums, frame, noted = args.sums, args.frame, args.notes
    noted[notes.SHIFTS] += _about_mean(sums, _SHIFT, _SHIFT_SQUARES)
    noted[notes.DRIFTS] += _about_mean(sums, _DRIFT, _DRIFT_SQUARES)
    noted[notes.APPROACHES] += sums[_APPROACH] * min(1.0, 4 * sums[_COUNT] / sums[_PRESENT])
    beta = vector_at(frame, at.BETA)
    if args.cathode.given:
        fall = max(0.0, -C * beta[2] * duration_of(args.block))
        height = (
            frame[at.CENTRE + 2] - args.cathode.z + greatest(vector_at(frame, at.SIGMAS)) / frame[at.GAMMA]
        )
        noted[notes.APPROACHES] += sums[_COUNT] * (fall / height) ** 2
    if args.is_coasting:
        keep_worst(noted, notes.SLICE_TIME, frame[at.LENGTH] / (C * math.sqrt(dot(beta, beta)) + 1e-100))
    else:
        _note_radiation(args, duration)


@jitable
def _squared_change(args: Note, duration: float, squares: float) -> float:
    """A jump of the force stops counting once the blocks at it are very short."""
    sums, noted = args.sums, args.notes
    before = noted[notes.LATEST_DURATION]
    own = 4 * math.sqrt(noted[notes.SHIFTS] / sums[_PRESENT])
    if not squares > 0:
        return 0.0
    if before == 0:
        return own + (noted[notes.DRIFTS] + _OF_BIRTHS**2 * sums[_BORN]) / sums[_PRESENT]
    impulse = duration * math.sqrt(squares / sums[_ALIVE])
    weight = impulse / (impulse + _SLIGHT * noted[notes.RECENT_IMPULSE])
    born = _OF_BIRTHS * sums[_BORN] / sums[_PRESENT]
    return (
        own
        + (weight * weight * sums[_CHANGE_SQUARES] / squares + born * born)
        * (2 * duration / (duration + before)) ** 2
    )


@jitable
def _note_block(args: Note, duration: float) -> None:
    sums, noted = args.sums, args.notes
    squares = 0.5 * (sums[_SQUARES] + sums[_FORMER_SQUARES])
    impulse = duration * math.sqrt(sums[_SQUARES] / max(sums[_ALIVE], 1e-100))
    squared = 0.0
    if sums[_PRESENT] > 0:
        squared = _squared_change(args, duration, squares) * mattering(sums[_PRESENT], sums[_ALIVE]) ** 2
        approach = noted[notes.APPROACHES] / sums[_PRESENT]
        squared += approach
        keep_worst(noted, notes.APPROACH, math.sqrt(approach))
        keep_worst(
            noted,
            notes.SURPRISE,
            _OF_BIRTHS * sums[_NEW] / (sums[_PRESENT] + sums[_NEW] + _HALF_OUT * sums[_ALIVE]),
        )
    change = math.sqrt(squared)
    noted[notes.RECENT_IMPULSE] = max(impulse, _FADING * noted[notes.RECENT_IMPULSE])
    keep_worst(noted, notes.CHANGE, change)
    noted[notes.CHANGE_UNCHECKED] += change
    noted[notes.IMPULSE] += impulse
    noted[notes.LATEST_IMPULSE] = impulse
    noted[notes.WRONG_IMPULSE] += impulse * squared / 8
    noted[notes.SLICE_IMPULSE] += impulse * change * noted[notes.SLICE_TIME] / duration
    noted[notes.LATEST_DURATION] = duration
    noted[notes.CLEARANCE] = noted[notes.LEAST_CLEARANCE] if sums[_PRESENT] == sums[_ALIVE] else 0.0


@jitable
def _note(_: int, args: Note) -> None:
    duration = abs(duration_of(args.block))
    noted = args.notes
    if duration == 0:
        return
    if args.is_first:
        set_vector(noted, notes.SHIFTS, (0.0, 0.0, 0.0))
        noted[notes.APPROACHES] = 0.0
        noted[notes.LEAST_CLEARANCE] = math.inf
    if args.frame[at.QUANTA] != 0:
        is_leaving = args.frame[at.BETA + 2] * duration_of(args.block) > 0
        clearance = args.frame[at.CLEARANCE] if is_leaving else 0.0
        noted[notes.LEAST_CLEARANCE] = min(noted[notes.LEAST_CLEARANCE], clearance)
        if args.sums[_COUNT] > 1e-100:
            _note_group(args, duration)
    if args.is_last:
        _note_block(args, duration)


NOTE = Loop("space_charge_note", signature_of(Note), _note, threads=32)
