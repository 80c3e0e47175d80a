"""Fit a table with a quintic spline that follows its signal and not its noise.

Through every point, a spline's third derivative would hold the noise over the spacing cubed. So the fit
begins with one piece, and halves those that miss the table by more than its noise. A clean table ends with
as many knots as it takes to match it to its last digits, which may be one at every point. Where the
noise matters, that fit is only the guess from which `posterior` finds the curve and its doubt.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.fields.axis import kinks, noise, outliers, posterior, radius, resolution, rounding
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
_SURE_SLOPE = 2
"""In standard deviations."""
_SHARPER, _MOST_LOOSER = 3, 3
"""A free end may miss the table by more than a mirror does, as far as the mirror bends that much sharper."""
_HIDDEN_AT_END = 30.0 ** np.linspace(1, 0, _NEARBY + 1)
"""Differences hardly see the last points of a rough end, whose variance may be so many times more."""
_BLOCK, _MOST_SHARED = 9, 2e-3**2
"""Differences miss errors that neighbours share. Sums of so many residuals show them, up to this variance."""
_WILD = 4
"""A rough cathode's point that is so many standard deviations off is a mesh's: the stiffer fit stays."""
_LOST = 8
"""A curve that misses such a block by so many standard deviations began from too smooth a guess."""
_HARMLESS, _MOST_RISE = 2e-3, 0.2
"""Noise leaves no doubt below this share of what the steepest slope would rise by over its piece."""


class _Table(NamedTuple):
    """`shared` counts the points in a row that have the same error."""

    z: Floats
    values: Floats
    variance: Floats
    shared: Floats
    last_digit: Floats


class _Fit(NamedTuple):
    """`breaks` are the points with knots. `cost` is the squared misfit in variances, and the knots' price."""

    spline: Any
    breaks: Floats
    cost: float


class _Curve(NamedTuple):
    """A table whose errors are harmless leaves no doubt."""

    spline: Any
    doubt: posterior.Posterior | None = None


def quintic_pieces(
    z: Floats, values: Floats, peak: float, ends: tuple[float, float], electric: bool
) -> tuple[Floats, Floats, tuple[float, ...] | None]:
    """The knots from end to end, each piece's coefficients, and the radius that noise allows at each knot.

    The coefficients are those of the powers of the fraction of the piece's width. Errors count against
    `peak`, which no value exceeds. Raises AccuracyError if the curve is in doubt.
    """
    spline, doubt = _curve(z, values / peak, electric)
    inner = np.unique(spline.t)[1:-1]
    knots = np.array([ends[0], *inner[(inner > ends[0]) & (inner < ends[1])], ends[1]])
    widths = np.diff(knots)
    coefficients = np.zeros((len(widths), DEGREE + 1))
    for power in range(spline.k + 1):
        coefficients[:, power] = peak * spline(knots[:-1], power) * widths**power / math.factorial(power)
    return knots, coefficients, radius.despite_noise(knots, doubt) if doubt else None


def _curve(z: Floats, values: Floats, electric: bool) -> _Curve:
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


def _checked(z: Floats, values: Floats, electric: bool) -> _Curve:
    last_digit = np.hypot(rounding.last_digit(values), rounding.through_z(z, values))
    resolution.require_enough_digits(last_digit)
    spline, doubt = curve = _fitted(z, values, last_digit, electric)
    resolution.require_resolved(z, values, spline)
    resolution.require_calm_ends(z, values, spline)
    if electric:
        resolution.require_sure_cathodes(z, values, spline)
    if doubt:
        resolution.require_little_noise(z, doubt, last_digit)
    return curve


def _fitted(z: Floats, values: Floats, last_digit: Floats, electric: bool) -> _Curve:
    from scipy.interpolate import make_interp_spline

    if len(z) >= noise.FEWEST_POINTS:
        table, mirrors = _measured(z, values, last_digit, electric)
        spline = _smoothed(table, mirrors)
        if not resolution.may_lose_signal(z, values, spline, last_digit):
            return _with_doubt(table, mirrors, spline)
        if last_digit.any():
            table = _Table(z, values, last_digit**2 / 6 + 1e-20, np.ones(len(z)), last_digit)
            return _with_doubt(table, (), _refined(table, ()).spline)
    return _Curve(make_interp_spline(z, values, DEGREE if len(z) > DEGREE else 3))


def _unrounded(z: Floats, values: Floats) -> Floats:
    """Evenly spaced nodes in the place of z, if the table is far smoother on those."""
    even = rounding.even_nodes(z)
    if even is None:
        return z
    on_even, as_given = (noise.squared_differences(nodes, values).mean() for nodes in (even, z))
    return even if on_even < as_given / 2 else z


def _measured(
    z: Floats, values: Floats, last_digit: Floats, electric: bool
) -> tuple[_Table, tuple[int, ...]]:
    """The table with its errors, and the ends that may be cathodes."""
    shared = np.where(last_digit > 0, rounding.run_lengths(values), 1)
    values = outliers.corrected(z, values, last_digit)
    table = _Table(z, values, np.maximum(noise.variance(z, values), last_digit**2 / 6), shared, last_digit)
    mirrors = _mirrors(table) if electric else ()
    if mirrors:  # the errors at an end show in full beside their images
        imaged = noise.variance(_with_images(z, mirrors, "odd"), _with_images(values, mirrors))
        own = imaged[(len(z) - 1) * (0 in mirrors) :][: len(z)]
        table = table._replace(variance=np.maximum(table.variance, own))
    return _with_free_ends(table, [end for end in (0, -1) if end not in mirrors]), mirrors


def _with_free_ends(table: _Table, ends: list[int]) -> _Table:
    variance, local = table.variance.copy(), _nearby(table.variance)
    for end in ends:
        if _is_rough(table)[end]:
            near = _inwards(variance, end)[: len(_HIDDEN_AT_END)]
            near[:] = np.maximum(near, np.minimum(local[end] * _HIDDEN_AT_END, _MOST_RAISED))
    return table._replace(variance=variance)


def _is_rough(table: _Table) -> Floats:
    return _nearby(table.variance) > _STIFF * np.median(table.variance) + _SMOOTH_END**2


def _inwards(column: Floats, end: int) -> Floats:
    return column if end == 0 else column[::-1]


def _smoothed(table: _Table, mirrors: tuple[int, ...]) -> Any:
    return _without_spikes(table, mirrors, _without_wiggles(table, mirrors))


def _with_doubt(table: _Table, mirrors: tuple[int, ...], spline: Any) -> _Curve:
    """The plain fit if the errors are harmless, and else the likeliest curve."""
    knots = np.unique(spline.t)
    rises = np.diff(knots)[np.searchsorted(knots[1:-1], table.z)] * resolution.steepest(table.z, spline)
    if (np.sqrt(table.variance) < _HARMLESS * np.minimum(rises, _MOST_RISE)).all():
        return _Curve(spline)
    if table.variance.min() < posterior.SUREST**2:  # the knots that it took would only add doubt
        table = table._replace(variance=np.maximum(table.variance, posterior.SUREST**2))
        spline = _smoothed(table, mirrors)
    found = _likeliest(table, mirrors, spline)
    for end in mirrors:
        others, freed = tuple(set(mirrors) - {end}), _with_free_ends(table, [end])
        free = _likeliest(freed, others, _smoothed(freed, others))
        if _keeps_its_slope(table, free, found.spline, end):
            table, mirrors, found = freed, others, free
    rough = _is_rough(table)
    is_wild = rough & (np.abs(found.spline(table.z) - table.values) > _WILD * np.sqrt(table.variance))
    return _Curve(spline if is_wild.any() and rough[list(mirrors)].any() else found.spline, found)


def _likeliest(table: _Table, mirrors: tuple[int, ...], guess: Any) -> posterior.Posterior:
    z, values, variance, shared, last_digit = table
    variance = np.where(variance < last_digit**2, last_digit**2 / 12, variance) * np.sqrt(shared)
    blocks = _BLOCK * noise.running_mean(guess(z) - values, _BLOCK) ** 2
    missed = np.minimum(noise.running_mean(blocks, _BLOCK), _MOST_SHARED)
    variance = np.maximum(variance, missed)
    found = posterior.likeliest(z, values, variance, mirrors, guess)
    misses = noise.running_mean((found.spline(z) - values) * np.sqrt(_BLOCK / variance), _BLOCK)
    if np.abs(misses).max() < _LOST:
        return found
    return posterior.likeliest(z, values, variance, mirrors, _refined(table, mirrors).spline)


def _keeps_its_slope(table: _Table, free: posterior.Posterior, mirrored: Any, end: int) -> bool:
    """Whether an end has a slope beyond doubt, which a mirror hides in a sharp bend or by missing."""
    z, values = _inwards(table.z, end), _inwards(table.values, end)
    slopes, both = free.spline(z, 1), (free.spline, mirrored)
    apart = np.abs(slopes - mirrored(z, 1))
    count = max(int(np.argmax(apart < apart[0] / 10)) + 1, _NEARBY // 2)
    misfit, mirror_misfit = (((each(z[:count]) - values[:count]) ** 2).sum() for each in both)
    bend, mirror_bend = (np.abs(each(z[: max(count, _NEARBY)], 3)).max() for each in both)
    is_better = misfit * bend < min(mirror_bend / _SHARPER, _MOST_LOOSER * bend) * mirror_misfit
    return bool(is_better and abs(slopes[0]) > _SURE_SLOPE * free.deviation(z[:1], 1)[0])


def _mirrors(table: _Table) -> tuple[int, ...]:
    """The ends about which an Ez is even to within its errors, as it is about a flat conductor."""
    ends = [end for end in (0, -1) if abs(table.values[end]) > resolution.ON_METAL]
    if not ends:
        return ()
    # A solver's errors at a cathode are shared by neighbours, and larger than differences show.
    is_rough = _is_rough(table)
    table = table._replace(variance=np.where(is_rough, _STIFF * _nearby(table.variance), table.variance))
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
    slopes = fit.spline(_inwards(z, end), 1)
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
    z, values, variance, shared, _ = table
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
