"""Fit a table with a quintic spline that follows its signal and not its noise.

Through every point, a spline's third derivative would hold the noise over the spacing cubed. So the fit
begins with one piece, and halves those that miss the table by more than its noise. A clean table ends with
as many knots as it takes to match it to its last digits, which may be one at every point.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.fields.axis import kinks, noise, outliers, resolution, rounding
from numgpu.grid import Floats

DEGREE = 5
_SIGNIFICANT = 16
"""What another knot must take off the squared misfit, in variances: four standard deviations."""
_SMALL_MISFIT = 5e-4
"""Within the noise, a misfit below this share of the peak is left. It may be a sawtooth between kinks."""
_MIRROR_ALLOWANCE = 4 * _SIGNIFICANT
_SMOOTH_END = 1e-5
_STIFF = 64
_MOST_RAISED = 0.02**2
"""The stiff fit's variance is so many times that measured, up to this."""
_WIGGLE = 2
_WORSE = 1.5
"""A fit that misses the table by so many times more than the stiff one has lost signal."""
_NEARBY = 8
_FAINT = 1e-7, 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3
"""The errors that a table may have beyond those measured, as shares of its peak."""
_SPIKE = 3
_SLOPING, _STEADY = 0.2, 0.3
"""An end's slope over the steepest, and its change nearby over itself, where a table is cut on a slope."""
_STRAINED, _AT_EASE = 15, 6
"""Values of `_strain`. At the first a slope is about 10% off."""


class _Table(NamedTuple):
    """`shared` counts the points in a row that have the same error."""

    z: Floats
    values: Floats
    variance: Floats
    shared: Floats


class _Fit(NamedTuple):
    """`breaks` are the points with knots. `cost` is the squared misfit in variances, and the knots' price."""

    spline: Any
    breaks: Floats
    cost: float


def quintic_pieces(
    z: Floats, values: Floats, peak: float, ends: tuple[float, float], electric: bool
) -> tuple[Floats, Floats]:
    """The knots from end to end, and each piece's coefficients of the powers of the fraction of its width.

    Errors count against `peak`, which no value exceeds. Raises AccuracyError if the curve is in doubt.
    """
    spline = _curve(z, values / peak, electric)
    inner = np.unique(spline.t)[1:-1]
    knots = np.array([ends[0], *inner[(inner > ends[0]) & (inner < ends[1])], ends[1]])
    widths = np.diff(knots)
    coefficients = np.zeros((len(widths), DEGREE + 1))
    for power in range(spline.k + 1):
        coefficients[:, power] = peak * spline(knots[:-1], power) * widths**power / math.factorial(power)
    return knots, coefficients


def _curve(z: Floats, values: Floats, electric: bool) -> Any:
    if len(z) < noise.FEWEST_POINTS:
        return _checked(z, values, electric)
    z = _unrounded(z, values)
    if (coarse := kinks.original(z, values)) is None:
        return _checked(z, values, electric)
    try:
        return _checked(*coarse, electric)
    except AccuracyError as error:
        raise AccuracyError(
            f"the table is straight between {len(coarse[0])} of its points, as from np.interp, so only those "
            f"count, and {error}"
        ) from None


def _checked(z: Floats, values: Floats, electric: bool) -> Any:
    last_digit = np.hypot(rounding.last_digit(values), rounding.through_z(z, values))

    def fit(table: Floats) -> Any:
        from scipy.interpolate import make_interp_spline

        if len(z) >= noise.FEWEST_POINTS:
            spline = _smoothed(z, table, last_digit, electric)
            if not resolution.may_lose_signal(z, table, spline, last_digit):
                return spline
            if last_digit.any():
                return _refined(_Table(z, table, last_digit**2 / 6 + 1e-20, np.ones(len(z))), ()).spline
        return make_interp_spline(z, table, DEGREE if len(z) > DEGREE else 3)

    spline = fit(values)
    resolution.require_enough_digits(z, spline, last_digit, fit)
    resolution.require_resolved(z, values, spline)
    resolution.require_calm_ends(z, values, spline)
    if electric:
        resolution.require_sure_cathodes(z, values, spline)
    return spline


def _unrounded(z: Floats, values: Floats) -> Floats:
    """Evenly spaced nodes in the place of z, if the table is far smoother on those."""
    even = rounding.even_nodes(z)
    if even is None:
        return z
    on_even, as_given = (noise.squared_differences(nodes, values).mean() for nodes in (even, z))
    return even if on_even < as_given / 2 else z


def _smoothed(z: Floats, values: Floats, last_digit: Floats, electric: bool) -> Any:
    shared = np.where(last_digit > 0, rounding.run_lengths(values), 1)
    values = outliers.corrected(z, values, last_digit)
    table = _Table(z, values, np.maximum(noise.variance(z, values), last_digit**2 / 6), shared)
    mirrors = _mirrors(table) if electric else ()
    if mirrors:  # the errors at an end show in full beside their images
        imaged = noise.variance(_with_images(z, mirrors, "odd"), _with_images(values, mirrors))
        own = imaged[(len(z) - 1) * (0 in mirrors) :][: len(z)]
        table = table._replace(variance=np.maximum(table.variance, own))
    spline = _without_spikes(table, mirrors, _without_wiggles(table, mirrors))
    for end in mirrors:
        spline = _following_recess(table, mirrors, spline, end)
    return spline


def _following_recess(table: _Table, mirrors: tuple[int, ...], spline: Any, end: int) -> Any:
    """Errors at a cathode can leave its pieces too wide for a recess, which they then flatten.

    Halves of them that follow the recess are at ease. Halves that follow the errors are not.
    """
    breaks = np.flatnonzero(np.isin(table.z, spline.t))
    near = breaks[:3] if end == 0 else breaks[:-4:-1]
    if len(near) < 3 or np.abs(np.diff(near)).min() < 4 or _strain(spline, table.z, near) < _STRAINED:
        return spline
    middles = (near[:-1] + near[1:]) // 2
    even = table._replace(variance=_nearby(table.variance))
    finer = _least_squares(even, np.union1d(breaks, middles), mirrors)
    return finer if _strain(finer, table.z, np.union1d(near, middles)) < _AT_EASE else spline


def _strain(spline: Any, z: Floats, breaks: Floats) -> float:
    """The greatest jump of the fifth derivative between pieces, times width⁴, over the steepest slope."""
    knots = z[breaks]
    jumps = np.abs(np.diff(spline((knots[:-1] + knots[1:]) / 2, DEGREE)))
    return float(jumps.max() * np.abs(np.diff(knots)).min() ** 4 / np.abs(spline(z, 1)).max())


def _mirrors(table: _Table) -> tuple[int, ...]:
    """The ends about which an Ez is even to within its errors, as it is about a flat conductor."""
    ends = [end for end in (0, -1) if abs(table.values[end]) > resolution.ON_METAL]
    if not ends:
        return ()
    # A solver's errors at a cathode are shared by neighbours, and larger than differences show.
    local = _nearby(table.variance)
    is_rough = local > _STIFF * np.median(table.variance) + _SMOOTH_END**2
    table = table._replace(variance=np.where(is_rough, _STIFF * local, table.variance))
    free = _refined(table, ())

    def is_even(end: int) -> bool:
        if is_rough[end] and _ends_on_a_slope(table.z, free, end):
            return False
        mirrored = _refined(table, (end,), free.breaks)
        # A recess takes knots that a slope does not. Where the errors gather at the end, it is a cathode.
        rival = _refined(table, (), mirrored.breaks).cost if is_rough[end] else free.cost
        return mirrored.cost < max(free.cost, rival) + _MIRROR_ALLOWANCE

    return tuple(filter(is_even, ends))


def _ends_on_a_slope(z: Floats, fit: _Fit, end: int) -> bool:
    """Whether the slope is steady just inside that end, whose errors would hide the corner of a mirror."""
    piece = fit.breaks[1] if end == 0 else len(z) - 1 - fit.breaks[-2]
    slopes = fit.spline(z if end == 0 else z[::-1], 1)
    near = slopes[_NEARBY // 2 : max(3 * _NEARBY, piece // 4)]
    return bool(abs(near[0]) > _SLOPING * np.abs(slopes).max() and np.ptp(near) < _STEADY * abs(near[0]))


def _without_spikes(table: _Table, mirrors: tuple[int, ...], spline: Any) -> Any:
    """A faint flaw, such as a seam between two meshes or a resampled table's knot, is small in the values.

    Yet it can rule the fourth derivative, and so the radius. Then the least error is allowed that hides it.
    A ripple that goes on along the table is kept.
    """

    def allowing(error: float) -> _Table:
        return table._replace(variance=np.maximum(table.variance, error**2))

    z = table.z
    calm = _sharpness(_refined(allowing(_FAINT[-1]), mirrors).spline, z)
    limit = _SPIKE * (calm + calm.max() + np.median(np.abs(spline(z, 4)))) + np.ptp(z) ** -4.0
    for error in _FAINT:
        if (_sharpness(spline, z) <= limit).all():
            break
        spline = _refined(allowing(error), mirrors).spline
    return spline


def _nearby(values: Floats) -> Floats:
    from scipy.ndimage import maximum_filter1d

    return maximum_filter1d(values, 2 * _NEARBY + 1)


def _sharpness(spline: Any, z: Floats) -> Floats:
    return _nearby(np.abs(spline(z, 4)))


def _without_wiggles(table: _Table, mirrors: tuple[int, ...]) -> Any:
    """Errors that neighbours share, as in one cell of a solver's mesh, are larger than differences show.

    They bend the fit far more sharply than a stiff one, which allows for many times the measured errors. So
    the allowance is raised wherever that happens.
    """
    measured = table.variance
    most = np.maximum(np.minimum(_STIFF * _nearby(measured), _MOST_RAISED), measured)
    stiff = _refined(table._replace(variance=most), mirrors).spline
    stiff_sharpness = _sharpness(stiff, table.z)
    limit = _WIGGLE * stiff_sharpness + stiff_sharpness.max()
    worst_miss = _WORSE * np.abs(stiff(table.z) - table.values).max()
    spline = _refined(table, mirrors).spline
    while True:
        raised = np.where(
            _sharpness(spline, table.z) > limit, np.minimum(4 * _nearby(table.variance), most), 0
        )
        if (raised <= table.variance).all():
            return spline
        table = table._replace(variance=np.maximum(table.variance, raised))
        smoother = _refined(table, mirrors).spline
        if np.abs(smoother(table.z) - table.values).max() > worst_miss:
            return spline
        spline = smoother


def _refined(table: _Table, mirrors: tuple[int, ...], start: Floats | None = None) -> _Fit:
    z, values, variance, shared = table
    breaks = np.array([0, len(z) - 1]) if start is None else start
    while True:
        spline = _least_squares(table, breaks, mirrors)
        fitted = spline(z)
        halfway = np.rint(np.interp((z[breaks[:-1]] + z[breaks[1:]]) / 2, z, np.arange(len(z))) - 1e-6)
        inside = np.clip(halfway.astype(int), breaks[:-1] + 1, breaks[1:] - 1)
        # As in an interpolating spline, the three points at each end have no knot.
        middles = np.clip(inside, 3, len(z) - 4)
        change = (_least_squares(table, np.union1d(breaks, middles), mirrors)(z) - fitted) ** 2
        points = np.diff(breaks) + 1
        misfit = (values - fitted) ** 2 / variance
        misses = _over_pieces(misfit, breaks) > 2 * points + _SIGNIFICANT
        gains = _over_pieces(change / (variance * shared), breaks) > _SIGNIFICANT
        gains &= _over_pieces(change, breaks) > _SMALL_MISFIT**2 * points
        refined = np.union1d(breaks, middles[misses | gains])
        if len(refined) == len(breaks):
            return _Fit(spline, breaks, (misfit / shared).sum() + _SIGNIFICANT * len(breaks))
        breaks = refined


def _least_squares(table: _Table, breaks: Floats, mirrors: tuple[int, ...]) -> Any:
    """The spline with knots at the points `breaks`, of the table with its mirror images at some ends.

    `make_lsq_spline` would take time as points × knots.
    """
    from scipy.interpolate import BSpline, splrep

    z = _with_images(table.z, mirrors, "odd")
    values, variance, has_knot = (
        _with_images(column, mirrors) for column in (table.values, table.variance, np.bincount(breaks) > 0)
    )
    knots, coefficients, _ = splrep(z, values, variance**-0.5, k=DEGREE, task=-1, t=z[has_knot][1:-1])
    return BSpline(knots, coefficients, DEGREE)


def _with_images(column: Floats, mirrors: tuple[int, ...], parity: Any = "even") -> Floats:
    before, after = ((len(column) - 1) * (end in mirrors) for end in (0, -1))
    return np.pad(column, (before, after), "reflect", reflect_type=parity)


def _over_pieces(values: Floats, breaks: Floats) -> Floats:
    """The sum over each piece, with both of its ends."""
    return np.add.reduceat(values[:-1], breaks[:-1]) + values[breaks[1:]]
