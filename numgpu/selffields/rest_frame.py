"""Find the frame in which a group is at rest, and its principal axes there. All is smooth in the moments."""

from __future__ import annotations

import math
from typing import NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import C, Vec, add_scaled, dot, scale
from numgpu.runtime.access import set_vector, vector_at
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, flag, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields import moments, notes
from numgpu.selffields.block import FAR, NEARNESS
from numgpu.selffields.boosts import stretched
from numgpu.selffields.frame import Cathode, Frame, Matrix, applied, combined, greatest, ramp, set_matrix
from numgpu.selffields.notes import keep_worst

IMAGE_FADES, AXES_TURN = (3.0, 4.0), (4.0, 6.0)
"""Over these clearances the image's grid gives way to the ellipsoid, and then the axes may leave z."""
_SWEEPS = 4
_ROUND = 0.3
"""The axes hardly turn for a correlation below this, since a round bunch has no axes of its own."""
_FLATTEST = 1e-7
"""The least size in the lab, over the greatest. Covariances keep no more digits."""
_ROUNDING = 1e-13
"""The least size, over the distance from the lab's origin."""
_LEAST_LENGTH = 1e-30
_OF_SPOT = 0.01
"""So much of the weight at the cathode widens the grid, or the first particle out is a point by its image."""
_ENDLESS = 1e6
"""A coasting beam's length over its width."""
_ALL_QUANTA = 2.0**61
"""The deposit's integer for the sizes of all charges together, so that no node overflows."""


class ChooseFrame(NamedTuple):
    """The `current`, in A, is that of a beam that `is_coasting`."""

    sums: Pointer[f8]
    cathode: Cathode
    is_coasting: flag
    current: f8
    block: Pointer[f8]
    frame: Pointer[f8]
    notes: Pointer[f8]


@jitable
def _covariance(sums: Pointer[f8]) -> Matrix:
    xx, yy, zz = scale(1 / sums[moments.WEIGHT], vector_at(sums, moments.SQUARES))
    yz, zx, xy = scale(1 / sums[moments.WEIGHT], vector_at(sums, moments.PRODUCTS))
    return (xx, xy, zx), (xy, yy, yz), (zx, yz, zz)


@jitable
def _variance(covariance: Matrix, direction: Vec) -> float:
    return max(0.0, dot(direction, applied(covariance, direction)))


@jitable
def _axes_along(beta: Vec, weight: float) -> Matrix:
    """The lab's axes, turned by a `weight` of the least angle that puts z along β, or against it."""
    speed = math.sqrt(dot(beta, beta))
    along = (weight if beta[2] >= 0 else -weight) / speed if speed > 1e-100 else 0.0
    n = add_scaled((0.0, 0.0, 1 - weight + 1e-100), along, beta)
    x, y, z = scale(1 / math.sqrt(dot(n, n)), n)
    shrink = 1 / (1 + z)
    return (1 - shrink * x * x, -shrink * x * y, -x), (-shrink * x * y, 1 - shrink * y * y, -y), (x, y, z)


@jitable
def _turned(covariance: Matrix, a: Vec, b: Vec, freedom: float) -> tuple[Vec, Vec]:
    """Jacobi's rotation of two axes, by at most 45°."""
    aa, bb = _variance(covariance, a), _variance(covariance, b)
    ab = dot(a, applied(covariance, b))
    if not (freedom > 0 and abs(ab) > 1e-15 * math.sqrt(aa * bb) and aa + bb > 0):
        return a, b
    p, q = (aa - bb) / (aa + bb), 2 * ab / (aa + bb)
    damping = _ROUND * _ROUND * max(0.0, 1 - p * p - q * q)
    angle = 0.25 * freedom * math.atan2(2 * p * q, p * p - q * q + damping)
    cos, sin = math.cos(angle), math.sin(angle)
    return add_scaled(scale(cos, a), sin, b), add_scaled(scale(cos, b), -sin, a)


@jitable
def _principal_axes(covariance: Matrix, freedom: float) -> Matrix:
    """The third turns only by a part, `freedom`."""
    a, b, c = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    for _ in range(_SWEEPS):
        a, c = _turned(covariance, a, c, freedom)
        b, c = _turned(covariance, b, c, freedom)
        a, b = _turned(covariance, a, b, 1.0)
    return a, b, c


@jitable
def _product(rows: Matrix, other: Matrix) -> Matrix:
    return combined(other, rows[0]), combined(other, rows[1]), combined(other, rows[2])


@jitable
def _transformed(covariance: Matrix, rows: Matrix) -> Matrix:
    half = _product(rows, covariance)
    return applied(rows, half[0]), applied(rows, half[1]), applied(rows, half[2])


@jitable
def _set_velocity(frame: Frame, sums: Pointer[f8], freedom: float) -> Matrix:
    """The mean velocity, which keeps the current right. Near a cathode it is along z. Give axes along it."""
    mean = vector_at(sums, moments.BETA)
    beta = freedom * mean[0], freedom * mean[1], mean[2]
    spread = sums[moments.BETA_SQUARES] / sums[moments.WEIGHT]
    dropped = (1 - freedom * freedom) * (mean[0] * mean[0] + mean[1] * mean[1])
    set_vector(frame, at.BETA, beta)
    frame[at.GAMMA] = 1 / math.sqrt(sums[moments.INV_GAMMA_SQUARES] / sums[moments.WEIGHT] + spread + dropped)
    return _axes_along(beta, ramp(dot(beta, beta) / (spread + 1e-200), 1.0, 4.0))


@jitable
def _set_sizes(args: ChooseFrame, covariance: Matrix, to_rest: Matrix) -> bool:
    """Tell whether the group is more than a point."""
    frame, sums = args.frame, args.sums
    centre = vector_at(frame, at.CENTRE)
    waiting = _OF_SPOT * sums[moments.SPOT_WEIGHT]
    spot = 0.5 * _OF_SPOT * sums[moments.SPOT_SQUARES] / (sums[moments.WEIGHT] + waiting)
    longest = math.sqrt(covariance[0][0] + covariance[1][1] + covariance[2][2] + spot)
    rounding = _ROUNDING * math.sqrt(dot(centre, centre)) + _LEAST_LENGTH
    for axis in range(3):
        row = to_rest[0] if axis == 0 else to_rest[1] if axis == 1 else to_rest[2]
        least = max(_FLATTEST * longest, rounding) ** 2 * dot(row, row)
        least += spot * (row[0] * row[0] + row[1] * row[1])
        frame[at.SIGMAS + axis] = math.sqrt(_variance(covariance, row) + least)
        frame[at.LEAST_REACH + axis] = 2.5 * math.sqrt(least)
    return longest > rounding


@jitable
def _make_endless(args: ChooseFrame) -> None:
    """All lie in one plane of a grid whose cells are very long, and have the charge of that length."""
    frame = args.frame
    frame[at.SIGMAS + 2] = _ENDLESS * max(frame[at.SIGMAS], frame[at.SIGMAS + 1])
    beta = vector_at(frame, at.BETA)
    speed = C * frame[at.GAMMA] * math.sqrt(dot(beta, beta))
    keep_worst(args.notes, notes.IS_STANDING, 0.0 if speed > 0 else 1.0)
    length = 4 / 3 * math.sqrt(5.0) * frame[at.SIGMAS + 2]  # of a cylinder as dense as the ellipsoid's waist
    frame[at.CHARGE_FACTOR] = args.current * length / (max(speed, 1e-30) * args.sums[moments.WHOLE_WEIGHT])


@jitable
def _clear(frame: Frame) -> None:
    for k in range(at.TURN):
        frame[k] = 0.0
    frame[at.GAMMA] = 1.0
    frame[at.CLEARANCE] = math.inf
    set_vector(frame, at.SIGMAS, (1.0, 1.0, 1.0))
    set_vector(frame, at.INV_CELL, (math.nan, math.nan, math.nan))


@jitable
def _choose_frame(_: int, args: ChooseFrame) -> None:
    frame, sums = args.frame, args.sums
    _clear(frame)
    keep_worst(args.notes, notes.CHARGED, sums[moments.COUNT])
    keep_worst(args.notes, notes.NON_FINITE, sums[moments.NON_FINITE])
    keep_worst(args.notes, notes.BEHIND_CATHODE, sums[moments.BEHIND])
    if not sums[moments.WEIGHT] > 0:
        return
    set_vector(frame, at.CENTRE, vector_at(sums, moments.X))
    covariance = _covariance(sums)
    freedom = 1.0
    if args.cathode.given:
        per_gamma = math.sqrt(sums[moments.INV_GAMMA_SQUARES] / sums[moments.WEIGHT])
        size = greatest((covariance[0][0] * per_gamma**2, covariance[1][1] * per_gamma**2, covariance[2][2]))
        spot = sums[moments.SPOT_SQUARES] * per_gamma**2 / (sums[moments.WEIGHT] + sums[moments.SPOT_WEIGHT])
        clearance = (frame[at.CENTRE + 2] - args.cathode.z) / (math.sqrt(size + spot) + _LEAST_LENGTH)
        frame[at.CLEARANCE] = clearance
        frame[at.IMAGE_WEIGHT] = (
            0.0 if args.block[NEARNESS] == FAR else 1 - ramp(clearance, IMAGE_FADES[0], IMAGE_FADES[1])
        )
        freedom = ramp(clearance, AXES_TURN[0], AXES_TURN[1])

    base = _set_velocity(frame, sums, freedom)
    beta, gamma = vector_at(frame, at.BETA), frame[at.GAMMA]
    is_coasting = args.is_coasting != 0
    third = scale(0.0 if is_coasting else 1.0, stretched(base[2], beta, gamma))
    to_base = stretched(base[0], beta, gamma), stretched(base[1], beta, gamma), third
    turn = _principal_axes(_transformed(covariance, to_base), 0.0 if is_coasting else freedom)
    to_rest = _product(turn, to_base)
    set_matrix(frame, at.AXES, _product(turn, base))
    set_matrix(frame, at.TO_REST, to_rest)
    frame[at.LENGTH] = math.sqrt(_variance(covariance, base[2]))

    if _set_sizes(args, covariance, to_rest):
        set_vector(frame, at.INV_CELL, (0.0, 0.0, 0.0))
    else:
        keep_worst(args.notes, notes.AT_ONE_POINT, sums[moments.COUNT])
    frame[at.CHARGE_FACTOR] = 1.0
    if is_coasting:
        _make_endless(args)
    frame[at.CHARGE] = frame[at.CHARGE_FACTOR] * sums[moments.CHARGE]
    frame[at.QUANTA] = _ALL_QUANTA / sums[moments.WEIGHT]
    frame[at.PER_QUANTUM] = frame[at.CHARGE_FACTOR] / frame[at.QUANTA]
    set_vector(frame, at.SEMI_AXES, scale(math.sqrt(5.0), vector_at(frame, at.SIGMAS)))


CHOOSE_FRAME = Loop("space_charge_frame", signature_of(ChooseFrame), _choose_frame, threads=32)
