"""The field of a uniformly charged ellipsoid, which stands for the bunch beyond its grid."""

from __future__ import annotations

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add, add_scaled, dot, positive_sqrt, reciprocal, rsqrt, scale
from numgpu.selffields.frame import greatest, inverse, times

_MOST_ROUNDS = 40
_ONES = (1.0, 1.0, 1.0)


@jitable
def _confocal(x: Vec, squares: Vec, error: float) -> Vec:
    """The squared semi-axes of the confocal ellipsoid through x, by Newton's method. Inside, `squares`."""
    xx = times(x, x)
    growth = max(max(xx[0] - squares[0], xx[1] - squares[1]), max(xx[2] - squares[2], 0.0))
    for _ in range(_MOST_ROUNDS):
        per_square = inverse(add_scaled(squares, growth, _ONES))
        level = dot(xx, per_square)
        if not level > 1 + error:
            break
        growth += level * (level - 1) * reciprocal(dot(xx, times(per_square, per_square)))
    return add_scaled(squares, growth, _ONES)


@jitable
def _carlson(v: Vec, error: float) -> Vec:
    """Carlson's R_D with each of three numbers in turn as its last argument, by the duplication theorem."""
    total = (0.0, 0.0, 0.0)
    share = 1.0
    widest = 1 + 5 * positive_sqrt(error)
    for _ in range(_MOST_ROUNDS):
        if not greatest(v) > widest * min(v[0], min(v[1], v[2])):
            break
        roots = positive_sqrt(v[0]), positive_sqrt(v[1]), positive_sqrt(v[2])
        v = add_scaled(v, roots[0] * roots[1] + roots[1] * roots[2] + roots[2] * roots[0], _ONES)
        total = add_scaled(total, 3 * share, inverse(times(roots, v)))
        v = scale(0.25, v)
        share *= 0.25
    means = add_scaled(scale(0.4, v), 0.2 * (v[0] + v[1] + v[2]), _ONES)
    last = rsqrt(means[0]), rsqrt(means[1]), rsqrt(means[2])
    return add(total, scale(share, times(last, times(last, last))))


@jitable
def ellipsoid_field(x: Vec, semi_axes: Vec, error: float) -> Vec:
    """E at x from the centre, for a charge of 4πε₀, to a relative `error`. Far away that is x/|x|³."""
    return times(x, _carlson(_confocal(x, times(semi_axes, semi_axes), error), error))
