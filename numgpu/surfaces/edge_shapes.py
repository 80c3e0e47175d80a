"""How the B that begins at a face varies with the distance from its axis, and with time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numgpu.numbers.by_setting import where
from numgpu.numbers.dual import slope_count
from numgpu.numbers.parameters import Floats, Number, in_turn
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec, dot, sqrt, value_of
from numgpu.physics.turns import cos_sin_of_turns
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, f8, scalar_type, time
from numgpu.surfaces.curves import Curve

CELLS = 512
RADII: Floats = np.linspace(0, 1, CELLS + 1) ** 4
"""As shares of the greatest. They crowd near the axis, so that they serve beams of any size."""


class Pulse(NamedTuple):
    """One at the time `peak`, and falling to zero at these rates before and after it."""

    peak: f8 = 0.0
    rise: f8 = 0.0
    fall: f8 = 0.0


class EdgeShape(NamedTuple):
    """Factors on a face's `solenoid`: its `means`, cos 2π(frequency·t + turns), and a pulse.

    `means` has the mean over the disc within each of `radius * RADII`, and then the value further out.
    """

    means: Curve | None = None
    radius: Number = 0.0
    frequency: Number = 0.0
    turns: Number = 0.0
    pulse: Pulse = Pulse()

    def row(self, device: Device) -> EdgeRow:
        means = in_turn(lambda means: means and means.on(device), self.means)
        inv_square = where(self.radius > 0, self.radius, math.inf) ** -2
        return EdgeRow(means, inv_square, self.frequency, self.turns, self.pulse)


class EdgeRow(NamedTuple):
    means: Pointer[f8]
    inv_square: f8
    frequency: time
    turns: time
    pulse: Pulse


@functools.cache
def edge_factor(numbers: Numbers) -> Callable[[EdgeRow, Vec, float], Real]:
    """The product of the factors, for a particle at time t whose distance from the axis is that of `arm`."""
    cast = scalar_type(numbers.state)
    cos_sin = cos_sin_of_turns("f8", bool(slope_count(numbers.time) or slope_count(numbers.state)))

    @jitable
    def mean_within(edge: EdgeRow, arm: Vec) -> Real:
        if edge.inv_square == 0.0:
            return cast(1.0)
        place = CELLS * sqrt(sqrt(sqrt(edge.inv_square * dot(arm, arm) + 1e-100)))
        if not place < CELLS:
            return cast(edge.means[CELLS + 1])
        cell = np.int64(value_of(place))
        inner = edge.means[cell]
        return cast(inner + (place - np.float64(cell)) * (edge.means[cell + 1] - inner))

    @jitable
    def factor(edge: EdgeRow, arm: Vec, t: float) -> Real:
        late = t - edge.pulse.peak
        pulse = 1.0 - late * (edge.pulse.fall if late > 0.0 else -edge.pulse.rise)
        if not pulse > 0.0:
            return cast(0.0)
        wave = cast(1.0)
        if (value_of(edge.frequency) != 0.0) | (value_of(edge.turns) != 0.0):
            wave = cast(cos_sin(edge.frequency * t + edge.turns)[0])
        return cast(pulse) * wave * mean_within(edge, arm)

    return factor
