"""Judge a guiding centre's trial step, and choose the next. A `length` is c·dt, in m, and may be negative."""

from __future__ import annotations

import numpy as np

from numgpu.physics.drifts import MOST_GYRORADIUS, Gyration, Motion, Phase
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import (
    C,
    Vec,
    add,
    add_scaled,
    cross,
    dot,
    floor,
    is_zero,
    positive_sqrt,
    reciprocal,
    rsqrt,
    scale,
    sqrt,
    subtract,
)
from numgpu.physics.runge_kutta import Trial

_MOST_DEFECT = 1e-2
"""The relative error of u² in one step that is taken for a jump in B, or for a step that is far too long."""
_MOST_OWED = 1e-7
"""The relative error of the stored B, in which a fixed step keeps the energy that it has yet to restore."""
_OTHER_FIELD = 1e-5
"""A share of u² that no step owes, so that the centre has been moved or is in another field."""
_WORK_WEIGHT = 1e5
"""Nothing restores an error in the work of E, so a step that does work is held to this much less."""
_MOST_SHRINKING = 1e-5
"""The share of its radius that fixed steps may take off a circle while the time grows e times."""
_MOST_RESTORED = 3e-4
"""Likewise, the sum of their relative errors of u². Most of it cancels, and the rest changes the orbit."""
_HARMLESS_DEFECT = 1e-11
"""Differences of a field can leave this much, however short the step."""
SLOWEST = 1e-12
"""The u² that stands for rest, so that every scale is above zero."""
_SAFETY = 0.7
_LEAST_FACTOR = 0.2
_MOST_FACTOR = 4.0
_DEEPLY_TRAPPED = 1e-3
"""The share of u² in the motion along B below which that motion cannot take up an error of energy."""


@jitable
def u_squared(u_parallel: float, B: float, gyration: Gyration) -> float:
    return u_parallel * u_parallel + gyration.moment * B


@jitable
def radian_and_radius(u_parallel: float, B: float, gyration: Gyration) -> tuple[float, float]:
    """c/Ω, and the gyroradius that the whole momentum would have."""
    squared = u_squared(u_parallel, B, gyration)
    unit = abs(gyration.rigidity) * reciprocal(B)
    return unit * positive_sqrt(1.0 + squared), unit * positive_sqrt(SLOWEST + squared)


@jitable
def energy_defect(trial: Trial, gyration: Gyration) -> float:
    """By how much u² at the end exceeds what the work along the step accounts for."""
    return u_squared(trial.end.u_parallel, trial.B, gyration) - trial.end.u_squared


@jitable
def relative_defect(trial: Trial, gyration: Gyration) -> float:
    return energy_defect(trial, gyration) * reciprocal(SLOWEST + abs(trial.end.u_squared))


@jitable
def is_smooth(trial: Trial, start: Motion, length: float, gyration: Gyration) -> bool:
    """False if a stage was not valid, or if B has changed in a way that its gradients did not foretell.

    A jump of |B| spoils the energy. One of direction turns b by more than the gyration can follow.
    """
    squared = SLOWEST + abs(trial.end.u_squared)
    turn = subtract(trial.last.b, start.b)
    radians = length * start.B * gyration.per_volt * C  # times γ
    allowed = MOST_GYRORADIUS * MOST_GYRORADIUS * radians * radians
    turned = dot(turn, turn)
    follows = (turned < 1.0) & ((turned - 1e-4) * (1.0 + squared) <= allowed)
    return trial.last.is_valid & follows & (abs(energy_defect(trial, gyration)) <= _MOST_DEFECT * squared)


@jitable
def weighted_defect(trial: Trial, start: Phase, gyration: Gyration) -> tuple[float, float]:
    """The error by which a fixed step is judged, as a numerator and a denominator."""
    squared = SLOWEST + max(start.u_squared, trial.end.u_squared)
    work = abs(trial.end.u_squared - start.u_squared)
    return abs(energy_defect(trial, gyration)) * (squared + _WORK_WEIGHT * work), squared * squared


@jitable
def _squared_circling(trial: Trial, x: Vec, start: Motion, length: float) -> float:
    """That of the angle by which a classical step goes round a circle across B, as of E × B or of a twist.

    By Collatz's rule, the two middle stages differ in velocity by the rate of turning times their distance.
    They are recovered from the end and the last probe, so that they hold no registers.
    """
    last = trial.last
    way, beyond = subtract(trial.end.x, x), subtract(trial.end.x, trial.probe)
    ends = scale(0.5 * length, add(start.rates.x, last.rates.x))
    change = subtract(ends, add_scaled(way, 2.0, beyond))
    apart = add_scaled(add_scaled(way, 0.5, subtract(beyond, ends)), -0.5 * length, start.rates.x)
    b, turn = scale(0.5, add(start.b, last.b)), subtract(last.b, start.b)
    along = dot(apart, b)
    change, apart, drift = cross(change, b), cross(apart, b), cross(way, b)
    # Stages that lie apart along the field line also differ by its bend, and in their magnetic drifts.
    explained = 4.0 * (dot(turn, turn) + dot(drift, drift) * start.inv_scale_squared) * along * along
    least = 1e-6 * along * along + 1e-14 * dot(way, way) + 1e-20 * dot(x, x) + 1e-60
    return (dot(change, change) - explained) * reciprocal(dot(apart, apart) + least)


@jitable
def lasting_error(
    trial: Trial, x: Vec, start: Motion, length: float, number: float, fraction: float, gyration: Gyration
) -> tuple[float, float]:
    """The error that adds up over fixed steps, and the most that this fraction of a step may have.

    Classical Runge-Kutta takes θ⁶/144 off a circle's radius in a step of θ radians, and restoring the energy
    does not give it back. So the step of the `number` n is allowed an nth of a bound, and the sum grows only
    as log n.
    """
    weight = number * (1.0 / (144.0 * _MOST_SHRINKING))
    way, turn = subtract(trial.end.x, x), subtract(trial.last.b, start.b)
    angle = dot(turn, turn)
    twist = 0.25 * dot(way, way) * start.inv_scale_squared  # at most, and squared like the angle
    if weight * twist * twist * twist > fraction or not (is_zero(start.E) and is_zero(trial.last.E)):
        angle = max(angle, _squared_circling(trial, x, start, length))
    squared = SLOWEST + abs(trial.end.u_squared)
    restored = (abs(energy_defect(trial, gyration)) - _HARMLESS_DEFECT * squared) * (1.0 / _MOST_RESTORED)
    return max(weight * angle * angle * angle * squared, number * restored), fraction * squared


@jitable
def step_number(t: float, dt: float) -> float:
    """Counted from t = 0, so that many short runs err no more than one, and with no trace of t's rounding."""
    return floor(abs(t) * reciprocal(abs(dt) + 1e-200) + 1.25)


@jitable
def owed_energy(stored_B: float, start: Motion, gyration: Gyration) -> float:
    """By how much u² in the field's own B exceeds the centre's, which is that in its stored B."""
    return gyration.moment * (start.B - stored_B)


@jitable
def can_be_owed(defect: float, B: float, gyration: Gyration) -> bool:
    return abs(defect) <= _MOST_OWED * gyration.moment * B


@jitable
def B_that_owes(defect: float, B: float, gyration: Gyration) -> float:
    """The B to store, so that the centre's u² is less than the field's B gives by the defect."""
    return B - defect * reciprocal(gyration.moment + 1e-200)


@jitable
def squared_error(trial: Trial, start: Motion, length: float, gyration: Gyration) -> float:
    """That of the position over the path's length plus a gyroradius, and of u∥ over u."""
    squared = SLOWEST + max(trial.end.u_squared, u_squared(0.0, start.B, gyration))
    radius = gyration.rigidity * reciprocal(start.B)
    speeds = max(dot(start.rates.x, start.rates.x), dot(trial.last.rates.x, trial.last.rates.x))
    path_squared = length * length * speeds + radius * radius * squared
    error = trial.error
    in_position = dot(error.x, error.x) * reciprocal(path_squared)
    return length * length * (in_position + error.u_parallel * error.u_parallel * reciprocal(squared))


@jitable
def growth(squared_ratio: float) -> float:
    """The factor on a step whose error over the tolerance has this square: that ratio to the power −1/4."""
    factor = _SAFETY * rsqrt(rsqrt(rsqrt(np.float32(squared_ratio + 1e-20))))
    return min(factor, _MOST_FACTOR) if factor > _LEAST_FACTOR else _LEAST_FACTOR


@jitable
def first_length(start: Motion, tolerance: float) -> float:
    """A guess from the speed and the field's scale. It is infinite in a uniform field."""
    turning = sqrt(dot(start.rates.x, start.rates.x) * start.inv_scale_squared)
    return 3.0 * np.float32(tolerance) ** np.float32(0.2) / turning


@jitable
def on_energy_shell(trial: Trial, length: float, gyration: Gyration) -> tuple[Phase, float]:
    """The end and its |B|, with the energy's defect taken out, so that it cannot build up over many bounces.

    The correction is to u∥ and, near a turning point, to the place along the field line.
    """
    end = trial.end
    slope = dot(trial.last.grad_B, trial.last.b)
    reach = gyration.moment * slope * length * length * reciprocal(1.0 + end.u_squared)
    response = 2.0 * end.u_parallel * end.u_parallel + gyration.moment * slope * reach
    least_response = _DEEPLY_TRAPPED * end.u_squared + SLOWEST
    share = -energy_defect(trial, gyration) * reciprocal(max(response, least_response))
    x = add_scaled(end.x, share * reach, trial.last.b)
    return Phase(x, end.u_parallel + share * end.u_parallel, end.u_squared), trial.B + share * reach * slope


@jitable
def with_debt_paid(trial: Trial, owed: float, length: float, gyration: Gyration) -> tuple[Phase, float]:
    """The end of a fixed step and the B to store, with its own defect and that of earlier steps taken out.

    What the motion along B cannot take up is owed on, unless the centre mostly drifts, and so has erred
    across B.
    """
    end, last = trial.end, trial.last
    target = end.u_squared - (owed if abs(owed) <= _OTHER_FIELD * end.u_squared else 0.0)
    aimed = Trial(Phase(end.x, end.u_parallel, target), trial.B, last, trial.error, trial.bulge, trial.probe)
    end, B = on_energy_shell(aimed, length, gyration)
    left = u_squared(end.u_parallel, B, gyration) - target
    if not abs(left) <= _OTHER_FIELD * gyration.moment * B:
        return end, B
    stored = B_that_owes(left, B, gyration)
    along = dot(last.rates.x, last.b)
    speed_squared = dot(last.rates.x, last.rates.x)
    steepness = dot(last.grad_B, last.grad_B)
    is_near = (stored - B) * (stored - B) < 1e-4 * length * length * speed_squared * steepness
    if is_near and 2.0 * along * along < speed_squared:
        end = Phase(add_scaled(end.x, (stored - B) / steepness, last.grad_B), end.u_parallel, target)
    return end, stored
