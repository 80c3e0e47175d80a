"""Between the lab and the frame in which a charge is at rest. Nothing here cancels at a high γ."""

from __future__ import annotations

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, dot, reciprocal, scale, subtract


@jitable
def stretched(offset: Vec, beta: Vec, gamma: float) -> Vec:
    """An offset in the lab, as it is at rest."""
    return add_scaled(offset, gamma * gamma * reciprocal(gamma + 1) * dot(beta, offset), beta)


@jitable
def boosted(E: Vec, beta: Vec, gamma: float) -> Vec:
    """The lab's E of charges that have this E at rest. Their B is β × E / c."""
    return scale(gamma, add_scaled(E, -gamma * reciprocal(gamma + 1) * dot(beta, E), beta))


@jitable
def push_of(E: Vec, beta: Vec, inv_gamma: float, own_beta: Vec, own_inv_gamma: float) -> Vec:
    """E + v × B on a particle of its `own` velocity, from the lab's E of charges that move at `beta`."""
    apart = subtract(own_beta, beta)
    left = 0.5 * (inv_gamma * inv_gamma + own_inv_gamma * own_inv_gamma + dot(apart, apart))  # 1 − β·β'
    return add_scaled(scale(left, E), dot(own_beta, E), beta)


@jitable
def mirrored(v: Vec) -> Vec:
    return v[0], v[1], -v[2]
