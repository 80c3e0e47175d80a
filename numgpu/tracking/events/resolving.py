"""Whether a step is short enough for the lens or the map in which it begins."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.fields.resolution import Resolution
from numgpu.fields.strides import stride_at
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import value_of
from numgpu.tracking.integrators.integrator import WIDEST_PHASE, Integrator

_AIM = 0.5
"""A substep that was too long is taken again at this part of what is allowed."""


@functools.cache
def resolving(integrator: Integrator) -> Callable[..., float]:
    """`share_to_try(resolution, before, after, constants, fraction)`, which is 1 if the substep may stand."""
    turning = integrator.turning
    if turning is None:
        return jitable(lambda resolution, before, after, constants, fraction: 1.0)

    @jitable
    def share_to_try(table: Resolution, before: Any, after: Any, constants: Any, fraction: float) -> float:
        here = stride_at(table, np.float64(value_of(before.x[2])))
        excess = abs(np.float64(value_of(after.x[2] - before.x[2]))) / here.z
        per_tesla, length = turning(after, constants)
        in_lens = 0.0
        if here.thickness * per_tesla > WIDEST_PHASE**2 * length:  # a thin lens needs only one kick
            in_lens = fraction * math.sqrt(here.gradient * per_tesla * length) / WIDEST_PHASE
        excess = max(excess, in_lens)
        return _AIM / excess if excess > 1.0 else 1.0

    return share_to_try
