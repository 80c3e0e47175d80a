"""The likeliest curve behind a noisy table, and how unsure it is.

A plain fit is too stiff with few knots and follows the noise with many, and its ends swing either way. Here
the knots are many, and each piece's fifth derivative is expected to be of the size that it has nearby. Those
sizes are found by expectation-maximisation. The covariance then covers both the noise and what it may hide.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.grid import Floats

_DEGREE, _ORDER = 5, 6
"""The second counts the B-splines that each piece has."""
_ROUNDS = 10
_FEWEST_KNOTS = 16
_LOOSER = 2
"""The guess is too stiff more often than not, so the rounds begin from so many times its squares."""
SUREST = 1e-6
"""No value is taken to be surer than this, which keeps the equations solvable."""
_LEAST = 1e-7
"""Likewise for the size that a piece's highest term is expected to have."""


class Posterior(NamedTuple):
    """`covariances` are those of each piece's coefficients in the spline."""

    spline: Any
    covariances: Floats

    def deviation(self, z: Floats, derivative: int) -> Floats:
        """The standard deviation of that derivative."""
        pieces, rows = _basis(self.spline.t, z, derivative)
        return np.sqrt(np.abs(np.einsum("pi,pij,pj->p", rows, self.covariances[pieces], rows)))


def likeliest(z: Floats, values: Floats, variance: Floats, mirrors: tuple[int, ...], guess: Any) -> Posterior:
    """From a plain fit, for values whose largest size is one at most. It is even about the ends `mirrors`."""
    from scipy.interpolate import BSpline

    knots = _halved(np.unique(guess.t.clip(z[0], z[-1])))
    while len(knots) < _FEWEST_KNOTS:
        knots = _halved(knots)
    padded, middles = np.pad(knots, _DEGREE, "edge"), (knots[:-1] + knots[1:]) / 2
    pieces, rows = _basis(padded, z, 0)
    weighted = rows / np.maximum(variance, SUREST**2)[:, None]
    sums = np.bincount((pieces[:, None] + np.arange(_ORDER)).ravel(), (weighted * values[:, None]).ravel())
    known = np.zeros((len(middles), _ORDER, _ORDER))
    np.add.at(known, pieces, weighted[:, :, None] * rows[:, None])
    odd = {end: _odd_part(padded, z[end]) for end in mirrors}
    for end, projection in odd.items():
        known[end] += projection / SUREST**2
    _, highest = _basis(padded, middles, _DEGREE)
    squares = _LOOSER * guess(middles, _DEGREE) ** 2
    for _ in range(_ROUNDS):
        squares = np.convolve(np.pad(squares, 2, "edge"), [1, 4, 6, 4, 1], "valid") / 16
        expected = squares + _LEAST**2 * (highest**2).sum(axis=1)
        prior = highest[:, :, None] * highest[:, None] / expected[:, None, None]
        try:
            coefficients, covariances = _solved(known + prior, sums)
        except np.linalg.LinAlgError:
            raise AccuracyError(
                f"the table's points at z = {z[np.diff(z).argmin()]:.6g} m are only {np.diff(z).min():.2g} m "
                "apart, too close to tell its slope from its noise: leave out points that nearly repeat"
            ) from None
        for end, projection in odd.items():
            near = coefficients[:_ORDER] if end == 0 else coefficients[-_ORDER:]
            near -= projection @ near
        found = Posterior(BSpline(padded, coefficients, _DEGREE), covariances)
        squares = found.spline(middles, _DEGREE) ** 2 + found.deviation(middles, _DEGREE) ** 2
    return found


def _odd_part(padded: Floats, end: float) -> Floats:
    """It projects an end piece's coefficients on those that give it a first or third derivative there."""
    across, _ = np.linalg.qr(np.vstack([_basis(padded, np.array([end]), order)[1] for order in (1, 3)]).T)
    return across @ across.T


def _halved(knots: Floats) -> Floats:
    return np.union1d(knots, (knots[:-1] + knots[1:]) / 2)


def _basis(padded: Floats, z: Floats, derivative: int) -> tuple[Floats, Floats]:
    """The piece that each z is in, and the derivative of that piece's B-splines there."""
    from scipy.interpolate import BSpline

    pieces = np.searchsorted(padded[_ORDER:-_ORDER], z, "right")
    every_sixth = np.eye(_ORDER)[np.arange(len(padded) - _ORDER) % _ORDER]
    found = BSpline(padded, every_sixth, _DEGREE)(z, derivative)
    return pieces, np.take_along_axis(found, (pieces[:, None] + np.arange(_ORDER)) % _ORDER, axis=1)


def _solved(blocks: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """The solution for the matrix that has these overlapping blocks, and the same blocks of its inverse.

    Takahashi's recursion finds them in a time that grows only as their number.
    """
    from scipy.linalg import cho_solve_banded, cholesky_banded

    bands = np.zeros((_ORDER, len(sums)))
    for row, column in zip(*np.tril_indices(_ORDER), strict=True):
        bands[row - column, column : column + len(blocks)] += blocks[:, row, column]
    factor = cholesky_banded(bands, lower=True)
    inverse = np.zeros((len(sums) + 1, _ORDER, _ORDER))
    for k in reversed(range(len(sums))):
        below = factor[1:, k] / factor[0, k]
        inverse[k, 1:, 1:] = inverse[k + 1, :-1, :-1]
        inverse[k, 0, 1:] = inverse[k, 1:, 0] = -inverse[k, 1:, 1:] @ below
        inverse[k, 0, 0] = factor[0, k] ** -2 - inverse[k, 0, 1:] @ below
    return cho_solve_banded((factor, True), sums), inverse[: len(blocks)]
