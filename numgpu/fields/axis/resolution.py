"""Whether a table settles the curve that was fitted to it. All sizes are shares of the table's peak."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from numgpu.errors import AccuracyError
from numgpu.fields.axis import noise
from numgpu.fields.axis.posterior import Posterior
from numgpu.grid import Floats

_COARSE_STEP = 0.1
"""In a table that rises by more from one point to the next, detail of the field can pass for noise."""
_MOST_SMOOTHED_IF_COARSE = 0.004
_MOST_SMOOTHED = 0.05
_MOST_SLOPE_ERROR = 0.05
"""As a share of the steepest slope, and so of the largest radial field."""
_MOST_NOISE_ERROR = 0.1
_DEVIATIONS, _DEVIATIONS_IF_CUT = 2, 3
"""Those that must fit within it. Where a table is cut short, the field may be sharper than it shows."""
_COARSEST_DIGIT = 0.05
_ALIASED, _FINEST_ORDER = 1.25, 18
"""The slope is off by about so many times a difference of this order, over the spacing."""
_END_POINTS = 8
ON_METAL = 0.1
"""An Ez that ends above this share of its peak may end on a conductor."""
_CATHODE_POINTS, _STEEPER, _ROUGH = 3, 1.5, 3e-4
_FLAT, _BENT, _ROUGHER = 0.1, 0.3, 30
"""The first two are shares of the steepest slope: at an end, and its change over the first few points."""
_NEARBY = 6
"""The points on each side over which a spline's ringing at a jump dies away."""
_MOST_SWING = 0.25
"""Between two points, as a share of the rise nearby. At a jump a spline swings by half of that."""
_SMALL_SWING = 0.05
"""Between points at the usual distance. A wide gap is allowed a tenth."""
_FOR_HARD_EDGES = "For hard edges use a Solenoid or between(z0, z1)"


def may_lose_signal(z: Floats, values: Floats, spline: Any, last_digit: Floats) -> bool:
    """Whether a table is too coarse to be smoothed as much as the spline does."""
    fitted = spline(z)
    return _is_coarse(fitted) and (np.abs(fitted - values) - last_digit).max() > _MOST_SMOOTHED_IF_COARSE


def require_resolved(z: Floats, values: Floats, spline: Any) -> None:
    fitted = spline(z)
    _require_no_swing(z, fitted, spline)
    misses = np.abs(fitted - values)
    if misses.max() > _MOST_SMOOTHED:
        raise AccuracyError(
            f"at z = {z[misses.argmax()]:.6g} m the table is {misses.max():.0%} of its peak from any smooth "
            "curve, so it has too few points there, or a jump or a wrong value: export it with more points "
            f"and digits, or leave that value out. {_FOR_HARD_EDGES}"
        )
    if _is_coarse(fitted) and spline.k > 3:
        _require_sure_slope(z, fitted, spline)


def steepest(z: Floats, spline: Any) -> float:
    """The slope that errors count against. That of a flat table is its peak over its length."""
    return float(max(np.abs(spline(z, 1)).max(), 1 / np.ptp(z)))


def require_enough_digits(last_digit: Floats) -> None:
    if last_digit.max() > _COARSEST_DIGIT:
        raise AccuracyError(
            f"the table has too few points or digits: a last digit is worth {last_digit.max():.1%} of its "
            "peak, which leaves its slope, and so the radial field, unsure. Export z and the field with five "
            "digits or more"
        )


def require_little_noise(z: Floats, curve: Posterior, last_digit: Floats) -> None:
    deviations = np.full(len(z), _DEVIATIONS)
    deviations[[0, -1]] = np.where(
        np.abs(curve.spline(z[[0, -1]])) > ON_METAL, _DEVIATIONS_IF_CUT, _DEVIATIONS
    )
    doubts = deviations * curve.deviation(z, 1) / steepest(z, curve.spline)
    if doubts.max() <= _MOST_NOISE_ERROR:
        return
    k = int(doubts.argmax())
    cause, cure = "noise", "Export it from a finer mesh, or measure it with more points or less noise"
    if last_digit[k] > curve.deviation(z, 0)[k]:
        cause = f"last digit, which is worth {last_digit[k]:.2%} of its peak,"
        cure = "Export z and the field with five digits or more"
    if k in (0, len(z) - 1):
        cure += ", or extend it beyond that end"
    raise AccuracyError(
        f"at z = {z[k]:.6g} m the table's {cause} leaves its slope, and so the radial field, unsure by "
        f"{doubts[k]:.1%} of the largest, and {_MOST_NOISE_ERROR:.0%} is allowed. {cure}"
    )


def require_calm_ends(z: Floats, values: Floats, spline: Any) -> None:
    """Errors at a cathode can pass for the field's steepest rise, since no point beyond it says otherwise."""
    if len(z) <= 2 * _END_POINTS:
        return
    slopes = np.abs(spline(_between(z, [0.0, 0.25, 0.5, 0.75, 1.0]), 1)).max(axis=0)
    for inwards in (slice(None), slice(None, None, -1)):
        at, table, slope = z[inwards], values[inwards], slopes[inwards]
        steepest = slope[:_CATHODE_POINTS].max()
        if (
            abs(table[0]) > ON_METAL
            and steepest > _STEEPER * slope[_CATHODE_POINTS:].max()
            and np.abs(np.diff(table[:_END_POINTS], 6)).max() > _ROUGH
        ):
            raise AccuracyError(
                f"the table is rough and at its steepest at its end, z = {at[0]:.6g} m, so errors there "
                "cannot be told from the field: export it from a finer mesh, with more points at that end"
            )


def require_sure_cathodes(z: Floats, values: Floats, spline: Any) -> None:
    """In a recess of a few points, errors at the metal can pass for a slope there, and so a radial field."""
    if len(z) < 3 * _END_POINTS:
        return
    steepest = np.abs(spline(z, 1)).max()
    for inwards in (slice(None), slice(None, None, -1)):
        at, table = z[inwards], values[inwards]
        slopes = spline(at[: _CATHODE_POINTS + 1], 1)
        roughness = np.abs(np.diff(table[: 3 * _END_POINTS], 6))
        if (
            abs(table[0]) > ON_METAL
            and abs(slopes[0]) > _FLAT * steepest
            and np.ptp(slopes) > _BENT * steepest
            and roughness[:_CATHODE_POINTS].max() > max(_ROUGH, _ROUGHER * roughness[-_CATHODE_POINTS:].max())
        ):
            raise AccuracyError(
                f"the table is rough and bends within a few points of its end, z = {at[0]:.6g} m, so its "
                "slope there cannot be told from its errors: export it from a finer mesh, with more points "
                "at that end"
            )


def _is_coarse(fitted: Floats) -> bool:
    return bool(np.abs(np.diff(fitted)).max() > _COARSE_STEP)


def _require_sure_slope(z: Floats, fitted: Floats, spline: Any) -> None:
    """Where a quintic is poor, a cubic through the same points differs from it by half of its error.

    That misses an edge between two points, which shows in differences of high order. At the ends, where a
    cubic is far worse, curves of higher degree judge it.
    """
    from scipy.interpolate import CubicSpline, KroghInterpolator, make_interp_spline

    places = _between(z, [0.0, 0.25, 0.5, 0.75, 1.0])
    slopes = spline(places, 1)
    cubic = CubicSpline(z, fitted, bc_type=[(1, spline(end, 1)) for end in z[[0, -1]]])
    doubts = 2 * np.abs(cubic(places, 1) - slopes).max(axis=0)
    if len(z) >= noise.FEWEST_POINTS:
        finest = np.sqrt(noise.squared_differences(z, fitted, _FINEST_ORDER)) / np.gradient(z)
        # A travelling wave has a true kink at each coupler, so this has the wider bound.
        aliased = _ALIASED * finest[:-1]
        doubts = np.maximum(doubts, aliased * (aliased > _MOST_NOISE_ERROR * np.abs(slopes).max()))
    septic = make_interp_spline(z, fitted, 7) if len(z) >= _END_POINTS else spline
    for end, near in ((0, slice(_END_POINTS)), (-1, slice(-_END_POINTS, None))):
        higher = np.array([KroghInterpolator(z[near], fitted[near]).derivative(z[end]), septic(z[end], 1)])
        doubts[end] = max(doubts[end], *np.abs(higher - spline(z[end], 1)))
    doubts /= np.abs(slopes).max()
    if doubts.max() > _MOST_SLOPE_ERROR:
        k = doubts.argmax()
        raise AccuracyError(
            f"the table has too few points from z = {z[k]:.6g} to {z[k + 1]:.6g} m to settle its slope, and "
            f"so the radial field, which is unsure by {doubts[k]:.1%} of the largest: export it with at "
            f"least twice as many. {_FOR_HARD_EDGES}"
        )


def _require_no_swing(z: Floats, fitted: Floats, spline: Any) -> None:
    """Across a wide gap, or between the corners of a hard edge, a spline can exceed the whole table."""
    widths = np.diff(z)
    between = spline(_between(z, [0.25, 0.5, 0.75]))
    lower = np.minimum(fitted[:-1], fitted[1:])
    upper = np.maximum(fitted[:-1], fitted[1:])
    swings = np.abs(between - np.clip(between, lower, upper)).max(axis=0)
    rises = np.ptp(sliding_window_view(np.pad(fitted, _NEARBY, "edge"), 2 * _NEARBY + 2), axis=1)
    excess = (swings - _MOST_SWING * rises) * np.clip(widths / np.median(widths), 1, 10)
    if excess.max() > _SMALL_SWING:
        k = excess.argmax()
        raise AccuracyError(
            f"the table has too few points from z = {z[k]:.6g} to {z[k + 1]:.6g} m, where a smooth curve "
            f"through it swings out by {swings[k]:.2g} times its peak: add points there, or leave out a "
            f"distant end. {_FOR_HARD_EDGES}"
        )


def _between(z: Floats, fractions: list[float]) -> Floats:
    """Indexed by the fraction and the interval."""
    return z[:-1] + np.multiply.outer(fractions, np.diff(z))
