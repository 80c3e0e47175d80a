"""Where a field's course in time divides the steps: at a series' snapshots, and through a short period."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.fields.extents import Timing
from numgpu.numbers.by_setting import common, each_setting, highest, simplified
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import floor
from numgpu.runtime.arrays import view
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, f8, i8
from numgpu.tracking.integrators.integrator import MOST_SUBSTEPS

FEWEST_STEPS_A_PERIOD = 20
"""With so many, the energy that an oscillating field gives is off by 0.4%."""
_ROUNDING = 8 * 2.0**-52
_FAR = 2.0**40


class Times(NamedTuple):
    """`length` snapshots' times in the run's order, and the `longest` substep as a fraction of a step."""

    snapshots: Pointer[f8]
    length: i8
    longest: f8


NO_TIMES = Times(None, 0, 1.0)


def times_of(timing: Timing, dt: float, is_adaptive: bool, device: Device) -> Times:
    """An adaptive integrator follows an oscillation by itself."""
    times = NO_TIMES
    if not is_adaptive and highest(timing.frequency):
        times = times._replace(longest=simplified(_longest(timing.frequency, dt)))
    if not timing.snapshots:
        return times
    in_order = np.array(timing.snapshots if common(dt > 0) else timing.snapshots[::-1])
    return times._replace(snapshots=device.holding_copy(view(in_order), np.float64), length=len(in_order))


@each_setting
def _longest(frequency: float, dt: float) -> float:
    periods = frequency * abs(dt)
    substeps = FEWEST_STEPS_A_PERIOD * periods * (1 - 1e-9)
    if substeps > MOST_SUBSTEPS // 2:
        raise AccuracyError(
            f"dt = {dt:.3g} s is too long for a field at {frequency:.4g} Hz: a step lasts {periods:.4g} "
            f"periods, and is divided for at most {MOST_SUBSTEPS // 2 / FEWEST_STEPS_A_PERIOD:g}. "
            f"Use a dt of {1 / (frequency * FEWEST_STEPS_A_PERIOD):.3g} s or less"
        )
    return 1 / max(1, math.ceil(substeps))


@jitable
def next_snapshot(times: Times, t: float, dt: float, done: float) -> float:
    """How many steps after t the first snapshot lies that is past the fraction `done` of the step at t.

    One that only rounding parts from that fraction has been passed, and one as near the step's end is on it.
    """
    slack = _ROUNDING * (1.0 + abs(t / dt))
    low = 0
    high = times.length
    while low < high:
        middle = (low + high) >> 1
        if (times.snapshots[middle] - t) / dt > done + slack:
            high = middle
        else:
            low = middle + 1
    steps = min((times.snapshots[low] - t) / dt, _FAR) if low < times.length else _FAR
    return 1.0 if abs(steps - 1.0) <= slack else steps


@jitable
def undivided_steps(times: Times, t: float, dt: float) -> Any:
    """So many steps from t on are surely not divided. It is 0 only if the first of them is."""
    steps = next_snapshot(times, t, dt, 0.0)
    if steps < 1.0 or times.longest < 1.0:
        return np.int64(0)
    return np.int64(max(1.0, floor(steps - 0.5)))
