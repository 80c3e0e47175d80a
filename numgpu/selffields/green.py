"""The spectrum of the integrated Green function: the mean of 1/r over a cell.

The usual closed form is a difference of eight large numbers, and has no digits left in a long thin cell. Here

    1/r = 2/√π ∫ exp(−s²x²) exp(−s²y²) exp(−s²z²) ds

is summed by the trapezoidal rule in ln s. Every term is positive, so nothing cancels at any aspect ratio, and
the sum is good to 2e-5. Every term is also a product of three profiles, one along each axis, and so is its
spectrum. So no three-dimensional transform is needed, and each solve can afford a new one.

For the cathode's image, the function is shifted along z.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.physics.jitable import jitable
from numgpu.runtime.access import load_pair, unravelled, vector_at
from numgpu.runtime.arrays import view
from numgpu.runtime.device import Device, Launch
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, flag, i8, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields.frame import Frame, Nodes, greatest, inverse

FILTER = (35 / 48, 1 / 4, -11 / 96)
"""Each profile is averaged over five nodes, with these weights at a distance of 0, 1 and 2. That undoes the
smoothing of the deposit, the cell and the gather to second order, and removes the shortest wave, which is
nearly all shot noise."""
MOST_TERMS = 96
_LOG_STEP = 0.4
_LEAST_S, _GREATEST_S = 3e-3, 10.0
"""Times the greatest distance and the least side. The end terms take in the geometric series beyond."""
_NARROW = 0.005
"""Below this s times half a side, a series is more exact than a difference of error functions."""
_NEGLIGIBLE = 6.5
_ROOT_PI = math.sqrt(math.pi)

_ROWS = 4
"""A thread sums the terms of so many rows, which share most of its loads."""


class Green(NamedTuple):
    """For the grids whose frames are those in `frames` from number `first` on.

    Each term of a grid has a row of `profiles` and of `spectra`, with the axes one after another. An axis of
    n nodes has 2n offsets, from 0 to n − 1 and then from −n. Its spectrum has n + 1 complex numbers, and so
    has `values` along each axis. `turns` holds the cosine and sine of πk/n for each offset.
    """

    frames: Pointer[f8]
    first: i8
    nodes: Nodes
    is_image: flag
    filter: tuple[f8, f8, f8]
    turns: Pointer[f8]
    profiles: Pointer[f8]
    spectra: Pointer[f8]
    values: Pointer[f8]


@jitable
def plan_terms(frame: Frame, nodes: Nodes) -> None:
    """From the greatest s downwards, so that a term that comes or goes is a negligible one."""
    cell = inverse(vector_at(frame, at.INV_CELL))
    farthest = nodes.x * cell[0] + nodes.y * cell[1] + (nodes.z + abs(frame[at.IMAGE_SHIFT])) * cell[2]
    frame[at.GREATEST_S] = _GREATEST_S * greatest(vector_at(frame, at.INV_CELL))
    span = math.log(frame[at.GREATEST_S] * farthest / _LEAST_S)
    frame[at.TERMS] = np.int64(span / _LOG_STEP) + 2 if span < _LOG_STEP * (MOST_TERMS - 2) else MOST_TERMS
    frame[at.LOG_STEP] = max(_LOG_STEP, span / (MOST_TERMS - 1))


@jitable
def _terms_of(args: Green, grid: int) -> Any:
    """None where nothing will read the function."""
    frame = (args.first + grid) * at.SIZE
    is_idle = args.is_image != 0 and args.frames[frame + at.IMAGE_WEIGHT] == 0
    return 0 if is_idle else np.int64(args.frames[frame + at.TERMS])


@jitable
def _mean_gaussian(middle: float, half: float) -> float:
    """The mean of exp(−t²) for t within `half` of `middle`, which is not negative."""
    if middle - half > _NEGLIGIBLE:
        return 0.0
    if half < _NARROW:
        m = middle * middle
        h = half * half
        return math.exp(-m) * (1 + h * ((2 * m - 1) / 3 + h * (4 * m * m - 12 * m + 3) / 30))
    return _ROOT_PI / (4 * half) * (math.erfc(middle - half) - math.erfc(middle + half))


@jitable
def _term_weight(term: int, terms: int, step: float, s: float) -> float:
    weight = 2 / _ROOT_PI * s * step
    if term == terms - 1:
        return weight / (1 - math.exp(-step))
    return weight / (1 - math.exp(-2 * step)) if term == 0 else weight


@jitable
def _axis_of(place: int, x: int, y: int) -> tuple[int, int]:
    """The axis of a place in a row where the first two have these lengths, and the place along it."""
    if place < x:
        return 0, place
    return (1, place - x) if place < x + y else (2, place - x - y)


@jitable
def _profile(i: int, args: Green) -> None:
    nodes, frames = args.nodes, args.frames
    grid, term, place = unravelled(i, MOST_TERMS, 2 * (nodes.x + nodes.y + nodes.z))
    terms = _terms_of(args, grid)
    if term >= terms:
        return
    frame = (args.first + grid) * at.SIZE
    axis, k = _axis_of(place, 2 * nodes.x, 2 * nodes.y)
    n = nodes.x if axis == 0 else nodes.y if axis == 1 else nodes.z
    shift = frames[frame + at.IMAGE_SHIFT] if axis == 2 and args.is_image else 0.0
    cells = (k if k < n else k - 2 * n) + shift
    step = frames[frame + at.LOG_STEP]
    s = frames[frame + at.GREATEST_S] * math.exp(-term * step)
    side = s / frames[frame + at.INV_CELL + axis]
    value = 0.0
    for offset in range(-2, 3):
        weight = args.filter[0] if offset == 0 else args.filter[1] if abs(offset) == 1 else args.filter[2]
        value += weight * _mean_gaussian(side * abs(cells + offset), 0.5 * side)
    args.profiles[i] = value * _term_weight(term, terms, step, s) if axis == 0 else value


@jitable
def _transform(i: int, args: Green) -> None:
    nodes = args.nodes
    total = nodes.x + nodes.y + nodes.z
    grid, term, place = unravelled(i, MOST_TERMS, total + 3)
    if term >= _terms_of(args, grid):
        return
    axis, mode = _axis_of(place, nodes.x + 1, nodes.y + 1)
    period = 2 * (nodes.x if axis == 0 else nodes.y if axis == 1 else nodes.z)
    first = 2 * (place - mode - axis)
    profile = 2 * total * (grid * MOST_TERMS + term) + first
    real = 0.0
    imaginary = 0.0
    turn = 0
    for k in range(period):
        value = args.profiles[profile + k]
        cos, sin = load_pair(args.turns, 2 * (first + turn))
        real += value * cos
        imaginary -= value * sin
        turn += mode if turn + mode < period else mode - period
    args.spectra[2 * i] = real
    args.spectra[2 * i + 1] = imaginary if args.is_image else 0.0


@jitable
def _added(sums: tuple[float, float], factor: float, term: tuple[float, float]) -> tuple[float, float]:
    return sums[0] + factor * term[0], sums[1] + factor * term[1]


@jitable
def _store(args: Green, plane: int, b: int, c: int, value: tuple[float, float]) -> None:
    if b <= args.nodes.y:
        mode = (plane * (args.nodes.y + 1) + b) * (args.nodes.z + 1) + c
        args.values[2 * mode] = value[0]
        args.values[2 * mode + 1] = value[1]


@jitable
def _sum_terms(i: int, args: Green) -> None:
    """The profiles along x and y are even, so their spectra are real."""
    nodes, spectra = args.nodes, args.spectra
    plane, b, c = unravelled(i, nodes.y // _ROWS + 1, nodes.z + 1)
    _, grid, a = unravelled(plane, 1 << 30, nodes.x + 1)
    b *= _ROWS
    length = nodes.x + nodes.y + nodes.z + 3
    first = second = third = fourth = (0.0, 0.0)
    for term in range(_terms_of(args, grid)):
        row = (grid * MOST_TERMS + term) * length
        along = _added(
            (0.0, 0.0), spectra[2 * (row + a)], load_pair(spectra, 2 * (row + length - 1 - nodes.z + c))
        )
        rows = 2 * (row + nodes.x + 1 + b)
        first = _added(first, spectra[rows], along)
        second = _added(second, spectra[rows + 2], along)
        third = _added(third, spectra[rows + 4], along)
        fourth = _added(fourth, spectra[rows + 6], along)
    _store(args, plane, b, c, first)
    _store(args, plane, b + 1, c, second)
    _store(args, plane, b + 2, c, third)
    _store(args, plane, b + 3, c, fourth)


PROFILES = Loop("green_profiles", signature_of(Green), _profile)
TRANSFORM = Loop("green_transform", signature_of(Green), _transform, threads=128, grain=1 << 13)
SUM_TERMS = Loop("green_sum", signature_of(Green), _sum_terms, grain=1 << 13)


def new_green(device: Device, nodes: Nodes, count: int, is_image: bool) -> Green:
    """The memory for so many grids at a time."""
    angles = np.concatenate([np.pi * np.arange(2 * n) / n for n in nodes])
    return Green(
        None,
        0,
        nodes,
        is_image,
        FILTER,
        turns=device.holding_copy(view(np.stack([np.cos(angles), np.sin(angles)], axis=1)), np.float64),
        profiles=device.new((count, MOST_TERMS, len(angles)), np.float64),
        spectra=device.new((count, MOST_TERMS, sum(nodes) + 3, 2), np.float64),
        values=device.new((count, nodes.x + 1, nodes.y + 1, nodes.z + 1, 2), np.float64),
    )


def prepare_green(device: Device, green: Green, count: int) -> list[Launch]:
    """The launches that bring `values` up to date with the frames."""
    x, y, z = green.nodes
    return [
        device.prepare(PROFILES, count * MOST_TERMS * 2 * (x + y + z), green),
        device.prepare(TRANSFORM, count * MOST_TERMS * (x + y + z + 3), green),
        device.prepare(SUM_TERMS, count * (x + 1) * (y // _ROWS + 1) * (z + 1), green),
    ]
