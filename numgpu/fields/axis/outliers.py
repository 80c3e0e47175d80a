"""Correct a few wrong values in a table that is smooth around them, such as a solver leaves at a cathode."""

from __future__ import annotations

import numpy as np

from numgpu.fields.axis import noise
from numgpu.grid import Floats

_ORDERS = 6, 8
_LONGEST = 8
"""The most wrong values in a row."""
_REACH = 20
"""The points on each side that judge them."""
_STANDS_OUT = 300
"""How far their squared differences exceed those that remain."""
_FEWEST_BEYOND, _LONGEST_NEAR_END, _STANDS_OUT_NEAR_END = 6, 2, 1e6
"""Fewer points between a run and the table's end check little, and may be the wrong ones themselves."""
_NO_BETTER = 100
"""A longer run is preferred only if it leaves so many times less."""
_AGREEMENT = 0.3
_BEYOND_ROUGHNESS = 4
_NEGLIGIBLE = 1e-9
_MOST_PLACES = 20
"""Errors in more places are noise."""


def corrected(z: Floats, values: Floats, last_digit: Floats) -> Floats:
    """For `noise.FEWEST_POINTS` or more values, whose largest size is one at most."""
    from scipy.signal import find_peaks

    squares = noise.squared_differences(z, values)
    least = np.maximum(_STANDS_OUT * noise.running_median(squares), _NEGLIGIBLE**2)
    inside, _ = find_peaks(squares, height=least, distance=_REACH)
    values = values.copy()
    for place in (0, len(z) - 1, *(inside if len(inside) <= _MOST_PLACES else ())):
        first = max(place - _REACH, 0)
        near = slice(first, place + _REACH + 1)
        errors = _errors(z[near], values[near], place - first)
        if place in (0, len(z) - 1) and np.abs(errors).max() > _most_at_end(values[near], place == 0):
            continue
        if np.abs(errors).max() > max(2 * last_digit[near].max(), _NEGLIGIBLE):
            values[near] -= errors
    return values


def _most_at_end(values: Floats, is_first: bool) -> float:
    """A run at an end is extrapolated, which can erase a feature. True errors show beside their images."""
    inward = values if is_first else values[::-1]
    imaged = np.concatenate([inward[:0:-1], inward])
    squares = noise.squared_differences(np.arange(len(imaged), dtype=float), imaged)
    return _BEYOND_ROUGHNESS * float(squares.max()) ** 0.5


def _errors(z: Floats, values: Floats, place: int) -> Floats:
    """Those of the shortest run near `place` that explains the roughness there, or zeros.

    Differences of two orders agree on an error. On a fine feature of the field they do not.
    """
    low, high = (noise.difference_matrix(z, order) for order in _ORDERS)
    best = []
    for length in range(1, _LONGEST + 1):
        starts = range(max(place - length - 1, 0), min(place + 2, len(z) - length) + 1)
        runs = [slice(start, start + length) for start in starts]
        best.append(min(((_explained(high, values, run)[1], run) for run in runs), key=lambda pair: pair[0]))
    least = min(left for left, _ in best)
    errors = np.zeros(len(z))
    for left, run in best:
        is_near_end = 0 < min(run.start, len(z) - run.stop) < _FEWEST_BEYOND
        if is_near_end and run.stop - run.start > _LONGEST_NEAR_END:
            continue
        stands_out = _STANDS_OUT_NEAR_END if is_near_end else _STANDS_OUT
        if left <= _NO_BETTER * least and stands_out * left < ((high @ values) ** 2).max():
            by_low, by_high = (_explained(matrix, values, run)[0] for matrix in (low, high))
            if np.abs(by_low - by_high).max() < _AGREEMENT * np.abs(by_high).max():
                errors[run] = by_high
                break
    return errors


def _explained(matrix: Floats, values: Floats, run: slice) -> tuple[Floats, float]:
    """The errors in a run that best account for the differences, and the mean square of what is left."""
    differences = matrix @ values
    errors = np.linalg.lstsq(matrix[:, run], differences, rcond=None)[0]
    return errors, ((differences - matrix[:, run] @ errors) ** 2).sum() / (len(matrix) - len(errors))
