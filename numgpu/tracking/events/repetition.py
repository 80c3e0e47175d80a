"""Steps that are too long, and are refused because the errors of dividing them could add up.

Equal steps keep the errors of a periodic motion bounded. If they are divided at some of its phases and not at
others, a well can lose half its energy in a few hundred periods, and a ring can double its amplitude in ten
thousand. A step knows nothing of those before it, so it is divided only where that cannot happen.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from numgpu.fields.resolution import Resolution
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import dot, scale
from numgpu.tracking.integrators.drift_kick_drift import State, loses_energy
from numgpu.tracking.integrators.integrator import Integrator, Substep

_LEAST_SLOWING = np.float32(0.02)
"""Of the square of the speed along z. A well that has steps divided by its length takes more."""
_ROUNDING = np.float32(1e-5)
_WIDEST_SLOPE = np.float32(0.1)
"""To z, of a particle that passes down a beamline."""


@jitable
def _loses_speed(before: State, after: State) -> bool:
    first, last = scale(before.inv_gamma, before.u), scale(after.inv_gamma, after.u)
    along_z = max(first[2] * first[2], last[2] * last[2])
    loss = dot(first, first) - dot(last, last)
    return (loss > _LEAST_SLOWING * along_z) & (loss > _ROUNDING * dot(first, first))


@jitable
def _may_have_come_round(after: State, part: Substep, resolution: Resolution) -> bool:
    """Whether a particle is off a beamline's way, and could have taken many such parts since t = 0."""
    across = after.u[0] * after.u[0] + after.u[1] * after.u[1]
    is_passing = across < _WIDEST_SLOPE * _WIDEST_SLOPE * after.u[2] * after.u[2]
    return not is_passing and abs(part.t) > resolution.most_parts * part.fraction * abs(part.dt)


@jitable
def _is_refused(before: State, after: State, is_turn: bool, part: Substep, resolution: Resolution) -> bool:
    if _may_have_come_round(after, part, resolution):
        return True
    return loses_energy(before, after) if is_turn else _loses_speed(before, after)


_never = jitable(lambda before, after, is_turn, part, resolution: False)


def refusing(integrator: Integrator) -> Callable[..., bool]:
    """`is_refused(before, after, is_turn, part, resolution)`, for a step that needs such a `part`.

    It is too long for a turn, as which a push by E counts, or else for a map or a lens.
    """
    return _is_refused if integrator.divides else _never
