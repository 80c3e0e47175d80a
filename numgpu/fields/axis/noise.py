"""Measure the noise in a table of a smooth function, from its differences of high order."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from numgpu.grid import Floats

_LOW_ORDER, _HIGH_ORDER = 6, 10
"""Differences of these orders are alike in noise. In a smooth signal the second are far smaller."""
FEWEST_POINTS = 2 * _HIGH_ORDER + 1
_FEWEST_THINNED = 100
_WIDE, _NARROW = 41, 7
"""The differences over which lasting noise is measured, and a burst of it."""
_MEDIAN_SQUARE = 0.455
"""That of a normal deviate."""
_MOST_DIP = 8
"""Noise is not taken for less than the table's median, unless it is so many times less nearby."""
_ROUNDING = 1e-24
_MOST_THINNED = 1e-6
"""A variance above this that shows only in thinned points is the signal's."""


def variance(z: Floats, values: Floats) -> Floats:
    """At each of `FEWEST_POINTS` or more, for values whose largest size is one at most.

    A fine table that was interpolated from a coarse one is smooth between its kinks. Its noise shows in full
    only at every second, fourth or further point. What grows faster than a kink's difference does, as the
    points are thinned, is a fine feature of the signal.
    """
    low, high = (squared_differences(z, values, order) for order in (_LOW_ORDER, _HIGH_ORDER))
    bursts = _where_noise(running_mean(low, _NARROW), running_mean(high, _NARROW))
    found = np.maximum(_lasting(z, values), bursts).clip(_ROUNDING)
    found = np.maximum(found, np.minimum(np.median(found), _MOST_DIP * running_mean(high, _WIDE)))
    stride = 2
    while len(z) >= stride * _FEWEST_THINNED:
        most = np.minimum(4 * stride**3 * running_mean(high, _NARROW * stride + 1), _MOST_THINNED)
        thinned = np.interp(z, z[::stride], _lasting(z[::stride], values[::stride]))
        found = np.maximum(found, np.minimum(thinned, most))
        stride *= 2
    return found


def squared_differences(z: Floats, values: Floats, order: int = _HIGH_ORDER) -> Floats:
    """The divided difference about each point, scaled so that white noise gives its variance."""
    differences = (_weights(z, order) * sliding_window_view(values, order + 1)).sum(axis=1)
    return np.pad(differences**2, order // 2, "reflect")


def difference_matrix(z: Floats, order: int) -> Floats:
    """It takes values to those scaled differences."""
    rows = np.arange(len(z) - order)[:, None]
    matrix = np.zeros((len(rows), len(z)))
    matrix[rows, rows + np.arange(order + 1)] = _weights(z, order)
    return matrix


def _lasting(z: Floats, values: Floats) -> Floats:
    low, high = (running_median(squared_differences(z, values, order)) for order in (_LOW_ORDER, _HIGH_ORDER))
    return _where_noise(low, high) / _MEDIAN_SQUARE


def _where_noise(low: Floats, high: Floats) -> Floats:
    return high * (high > low / 4)


def running_mean(values: Floats, window: int) -> Floats:
    return np.convolve(np.pad(values, window // 2, "reflect"), np.full(window, 1 / window), "valid")


def running_median(values: Floats) -> Floats:
    from scipy.ndimage import median_filter

    return median_filter(values, _WIDE, mode="mirror")


def _weights(z: Floats, order: int) -> Floats:
    """Those of the divided difference that begins at each point, with a norm of one."""
    near = sliding_window_view(z, order + 1).T
    near = (near - near[0]) / (near[-1] - near[0])
    weights = np.ones_like(near)
    for j in range(order + 1):
        for k in range(j):
            apart = near[j] - near[k]
            weights[j] /= apart
            weights[k] /= -apart
    return (weights / np.linalg.norm(weights, axis=0)).T
