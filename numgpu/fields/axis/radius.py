"""How far from the axis a series to third order in r holds."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from numgpu.fields.axis.posterior import Posterior
from numgpu.grid import Floats

ERROR = 0.02
"""The first term that is left out, r⁴ (d²/dz² + k²)² f / 64, reaches this share of the peak at the radius."""
_UNRESOLVED = 0.5
"""The fourth derivative is unsure by this share of the fifth's jump at a knot, times the pieces' width."""
_NARROW = 0.4
_NOISE = 0.008
"""The most that the standard deviation of any term may be, as a share of the peak."""
_DIVISORS = 2, 4, 16, 64
"""Those of r, r², r³ and r⁴ times the derivative of that order."""
_BINS_A_RADIUS = 4
_BINS = 64, 4096
_UNBOUNDED = 1e15


def polynomials(knots: Floats, quintics: Floats) -> Any:
    """A `scipy.interpolate.PPoly` of the coefficients in the fraction of each piece."""
    from scipy.interpolate import PPoly

    return PPoly((quintics / np.diff(knots)[:, None] ** np.arange(quintics.shape[1])).T[::-1], knots)


def despite_noise(z: Floats, curve: Posterior) -> tuple[float, ...]:
    """The radius at each z within which a table's errors leave each term of the series sure."""
    limits = [
        (_NOISE * divisor / curve.deviation(z, power).clip(1 / _UNBOUNDED)) ** (1 / power)
        for power, divisor in enumerate(_DIVISORS, 1)
    ]
    return tuple(np.min(limits, axis=0).tolist())


def radii(curve: Any, peak: float, k: float, widest: tuple[float, ...] | None) -> Floats:
    """The least in each of some equal bins along the curve, for the wave number k = ω/c.

    `widest` is what a noisy table's errors allow at each knot. They add to the first term in quadrature.

    A series converges as far as the nearest source, so a radius exceeds none by more than their distance.
    The field at r depends on the axis for r each way, so a radius holds that far. It then does not widen
    where the first term passes through zero and later ones do not.
    """
    knots = curve.x
    doubts = _doubts(curve, peak) if widest is None else np.zeros(len(knots))

    def radius(z: Floats) -> Floats:
        term = np.abs(curve(z, 4) + 2 * k**2 * curve(z, 2) + k**4 * curve(z)) + np.interp(z, knots, doubts)
        term /= 64 * ERROR * peak
        found = np.maximum(term, _UNBOUNDED**-4) ** -0.25
        return found if widest is None else (found**-8 + np.interp(z, knots, widest) ** -8) ** -0.125

    length = knots[-1] - knots[0]
    at_knots = radius(knots)
    bins = int(np.clip(math.ceil(_BINS_A_RADIUS * length / at_knots.min()), *_BINS))
    edges = np.linspace(knots[0], knots[-1], bins + 1)
    at_edges = radius(edges)
    least = np.minimum(at_edges[:-1], at_edges[1:])
    np.minimum.at(least, np.minimum(np.searchsorted(edges, knots, "right"), bins) - 1, at_knots)
    least = _held(least, length / bins)
    z = edges[:-1] - edges[0]
    from_before = np.minimum.accumulate(least - z) + z
    from_after = np.minimum.accumulate((least + z)[::-1])[::-1] - z
    return np.minimum(from_before, from_after)


def _doubts(curve: Any, peak: float) -> Floats:
    """Of the fourth derivative at each knot. Few points or few digits leave a curve few knots.

    Pieces that are far narrower than the radius of their doubt leave nothing unresolved, and count for less.
    """
    widths = np.diff(curve.x)
    jumps = np.abs(np.diff(curve(curve.x[:-1] + widths / 2, 5)))
    narrower = np.minimum(widths[:-1], widths[1:])
    inner = _UNRESOLVED * jumps * narrower
    inner *= np.minimum(1.0, narrower / _NARROW * (inner / (64 * ERROR * peak)) ** 0.25) ** 2
    return np.pad(inner, 1, "edge") if inner.size else np.zeros(2)


def _held(least: Floats, width: float) -> Floats:
    """Each bin's radius, in all the bins that lie within it."""
    held = least.copy()
    for k, reach in enumerate(np.minimum(least / width, len(least)).astype(int).tolist()):
        near = held[max(k - reach, 0) : k + reach + 1]
        np.minimum(near, least[k], out=near)
    return held
