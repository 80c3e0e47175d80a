"""B-spline particle shapes, shared by gathering and deposition.

Each takes a position `s` in cells from node 0, and returns the first node that the particle touches (as a
float) and the weights of that node and the next `order` ones. The weights sum to one.
"""

from __future__ import annotations

import numpy as np

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import FOUR, HALF, ONE, Real, floor

_THREE, _SIX, _THREE_QUARTERS = np.float32(3), np.float32(6), np.float32(0.75)


@jitable
def linear(s: Real) -> tuple[Real, tuple[Real, ...]]:
    node = floor(s)
    f = s - node
    return node, (ONE - f, f)


@jitable
def quadratic(s: Real) -> tuple[Real, tuple[Real, ...]]:
    nearest = floor(s + HALF)
    f = s - nearest
    left, right = HALF - f, HALF + f
    return nearest - ONE, (HALF * left * left, _THREE_QUARTERS - f * f, HALF * right * right)


@jitable
def cubic(s: Real) -> tuple[Real, tuple[Real, ...]]:
    node = floor(s)
    f = s - node
    g = ONE - f
    sixth = (f - f + ONE) / _SIX  # 1/6 in the precision of s
    return node - ONE, (
        sixth * g * g * g,
        sixth * (FOUR - f * f * (_SIX - _THREE * f)),
        sixth * (FOUR - g * g * (_SIX - _THREE * g)),
        sixth * f * f * f,
    )


SHAPES = {1: linear, 2: quadratic, 3: cubic}
