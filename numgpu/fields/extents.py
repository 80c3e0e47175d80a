"""Where and when a field exists, as the host needs to know it."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

from numgpu.numbers.by_setting import call_where, maximum, minimum
from numgpu.numbers.parameters import Number, NumberVec


class Timing(NamedTuple):
    """A field's highest frequency in Hz, and the times in s between which it is known.

    At its `snapshots`, which rise, its course in time has a corner.
    """

    frequency: Number = 0.0
    start: float = -math.inf
    end: float = math.inf
    snapshots: tuple[float, ...] = ()


ALWAYS = Timing()


def common_timing(timings: Iterable[Timing]) -> Timing:
    frequencies, starts, ends, snapshots = zip(ALWAYS, *timings, strict=True)
    return Timing(
        functools.reduce(maximum, frequencies), max(starts), min(ends), tuple(sorted(set().union(*snapshots)))
    )


def require_known(timing: Timing, first: float, last: float, what: str) -> None:
    """Raise unless the field is known from one time to another, to rounding. `what` needs those times."""
    is_outside = (minimum(first, last) < timing.start) | (maximum(first, last) > timing.end)
    call_where(is_outside, _require_near, timing, first, last, what)


def _require_near(timing: Timing, first: float, last: float, what: str) -> None:
    slack = 1e-12 * (timing.end - timing.start) + 4 * math.ulp(max(abs(first), abs(last)))
    if not (timing.start - slack <= min(first, last) and max(first, last) <= timing.end + slack):
        needed = f"at t = {first:.10g} s" if first == last else f"from t = {first:.10g} s to {last:.10g} s"
        raise ValueError(
            f"{what} needs the field {needed}, and its series has snapshots from {timing.start:.10g} s to "
            f"{timing.end:.10g} s: keep within those times, or add snapshots"
        )


class Detail(NamedTuple):
    """Whether a field may have features between its faces, and how many `kinks` it has in a cell along z.

    A lens has a `gradient` in T/m, and that times its length squared as its `thickness`. `fineness` is the
    number of given steps that a metre of the field needs.
    """

    in_space: bool = True
    kinks: int = 0
    gradient: Number = 0.0
    thickness: Number = 0.0
    fineness: Number = 0.0


SMOOTH = Detail(in_space=False)


class Slab(NamedTuple):
    """The points with low ≤ x · normal ≤ high. Unlike a box, it stays as thin when it is rotated."""

    normal: NumberVec
    low: Number
    high: Number


class Part(NamedTuple):
    """A piece of a beamline, for drawing it.

    `kind` is "quadrupole", "dipole", "solenoid", "multipole", "plasma lens", "map", "cavity" (a map that
    oscillates) or "field". It lies from `z0` to `z1`, in m. A map's `strength` is the factor on it.
    """

    kind: str
    z0: Number
    z1: Number
    strength: Number = 1.0
