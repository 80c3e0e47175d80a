"""A run's steps, from whichever of dt, steps, duration and tolerance it was given."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from numgpu import checks
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import each_setting
from numgpu.surfaces.stops import Plane

TOLERANCES = 1e-14, 1e-2
OF_PARTICLES, OF_CENTRES = 1e-6, 1e-8
"""The default tolerances."""
ROWS = 256
"""A run that has no dt is divided into so many equal parts, at whose ends all particles are at one time."""
_ANY_DT = 1e-12
"""For a run that has no length yet."""


class Schedule(NamedTuple):
    """`steps` is None until it is known. With a `tolerance`, each particle divides dt as it needs."""

    dt: float
    steps: int | None
    tolerance: float | None


@each_setting
def schedule(dt: Any, steps: Any, duration: Any, tolerance: Any, default: float, has_plane: bool) -> Schedule:
    """A run to a plane finds its own steps, and its `duration` is only the longest that it may last."""
    if dt is not None and (dt := checks.finite("dt", dt)) == 0:
        raise ValueError("dt must not be zero")
    steps = None if steps is None else checks.count("steps", steps)
    duration = None if duration is None else checks.finite("duration", duration)
    tolerance = _tolerance(tolerance) if tolerance is not None else default if dt is None else None
    if has_plane:
        if steps is not None:
            raise ValueError("a run `until` a plane takes as many steps as it needs: leave out steps")
        if min(dt or 1, 1 if duration is None else duration) <= 0:
            raise ValueError("a run `until` a plane goes forwards: give a positive dt and duration, or none")
        return Schedule(dt or _ANY_DT, None, tolerance)
    if duration is None:
        if dt is None and steps is not None:
            raise TypeError("steps alone give a run no length: pass dt or duration too, in s")
        return Schedule(dt or _ANY_DT, steps, tolerance)
    if dt is not None and steps is not None:
        raise ValueError(f"dt × steps is a duration of {dt * steps:g} s already: leave out one of the three")
    if not duration:
        return Schedule(dt or _ANY_DT, 0, tolerance)
    if dt is not None:
        if dt < 0 < duration:
            raise ValueError(
                f"dt = {dt:g} s goes backwards and duration = {duration:g} s forwards: pass "
                f"duration={-duration:g} to go back in time, or a positive dt"
            )
        steps = math.ceil(checks.finite("duration / dt", abs(duration / dt)) * (1 - 1e-12))
    steps = ROWS if steps is None else checks.count("steps", steps, 1)
    return Schedule(duration / steps, steps, tolerance)


def as_plane(until: Any) -> Plane | None:
    if until is None or isinstance(until, Plane):
        return until
    try:
        return Plane((0, 0, parameter_checks.finite("until", until)), (0, 0, 1))
    except TypeError:
        raise TypeError(f"until is a z in m or a Plane, not {checks.describe(until)}") from None


def _tolerance(given: Any) -> float:
    if not TOLERANCES[0] <= (tolerance := checks.positive("tolerance", given)) <= TOLERANCES[1]:
        raise ValueError(
            f"tolerance is {tolerance:g}, and must lie from {TOLERANCES[0]:g} to {TOLERANCES[1]:g}: it "
            "is the relative error of one substep, so try 1e-8"
        )
    return tolerance
