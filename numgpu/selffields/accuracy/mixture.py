"""Divide a sample into groups that one frame and one grid can each serve, by a mixture of Gaussians.

A particle belongs to each group by a share that is smooth in its position and velocity. Any shares that sum
to one give the right field in the limit of fine grids, so only the error depends on them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from numgpu.grid import Floats

MOST_GROUPS = 32
RAPIDITY_SPREAD = 0.15
"""Every group is taken to have this, so only velocities that differ by a good part of c are told apart."""
FOREIGN = 64.0, 100.0
"""Over these squared distances in σ from the nearest group, a particle passes to a group of the rest."""
_LEAST_GAIN = 0.05
"""In the logarithm of the volume that a group's particles take."""
_LEAST_GAP, _BY_CHANCE = 0.02, 20.0
"""In σ, times the part of the group on its lighter side. Chance leaves gaps that fall with the count."""
_SPIKE_PART, _SHRINKING = 0.02, 2.0
"""A spike has at least this part of a group, in a volume whose logarithm is so much less."""
_ROUNDS = 10
_FEW = 4.0
"""A group with not many more particles than this keeps much of its parent's covariance."""
_FLATTEST = 1e-14


class Gaussian(NamedTuple):
    """`whitening` takes an offset from the `centre` to units of σ. `level` is the log density there."""

    level: float
    centre: Floats
    whitening: Floats
    rapidity: Floats


class Mixture(NamedTuple):
    """Rapidities are measured along the `direction` and across it."""

    direction: Floats
    groups: list[Gaussian]


def rapidities(u: Floats, direction: Floats) -> Floats:
    along = u @ direction
    across = u - np.outer(along, direction)
    size = np.sqrt((across * across).sum(axis=1) + 1e-30)
    return across * (np.arcsinh(size) / size)[:, None] + np.outer(
        np.arcsinh(along / np.hypot(1, size)), direction
    )


def mixtures(x: Floats, u: Floats) -> Iterator[Mixture]:
    """One group, and then ever more, for as long as dividing makes them more compact."""
    total = u.sum(axis=0)
    direction = total / np.linalg.norm(total) if total.any() else np.array([0.0, 0.0, 1.0])
    points = _Points(x, rapidities(u, direction))
    shares = np.ones((1, len(x)))
    priors = [np.zeros((3, 3))]
    is_cut = False
    while True:
        groups, refined = points.refined(shares, priors, rounds=1 if is_cut else 3)
        yield Mixture(direction, groups)
        shares = shares if is_cut else refined  # a Gaussian fits the bunches of a train only one by one
        cuts = [points.cut_at_gap(own) for own in shares]
        is_cut = any(gain for gain, _ in cuts)
        halves = cuts if is_cut else [points.best_halves(own) for own in shares]
        gains = np.array([gain * own.sum() for (gain, _), own in zip(halves, shares, strict=True)])
        room = MOST_GROUPS - 1 - len(shares)
        chosen = [k for k in np.argsort(-gains).tolist() if halves[k][0] > _LEAST_GAIN][:room]
        if not chosen:
            return
        parts = [halves[k][1] if k in chosen else shares[k : k + 1] for k in range(len(shares))]
        priors = [points.covariance(own)[1] for own, part in zip(shares, parts, strict=True) for _ in part]
        shares = np.concatenate(parts)


def _about_spike(along: Floats, ordered: Floats) -> Iterator[Floats]:
    """Positive in the densest stretch of an axis, if that is twice as dense as a Gaussian's peak."""
    count = max(round(_SPIKE_PART * len(ordered)), 4 * int(_FEW))
    if len(ordered) > 2 * count:
        first = np.argmin(ordered[count:] - ordered[:-count])
        low, high = ordered[first], ordered[first + count]
        if high - low < 1.25 * count / len(ordered):
            yield 4 * (1 - np.abs(along - 0.5 * (low + high)) / (high - low + 1e-12))


class _Points(NamedTuple):
    x: Floats
    rapidity: Floats

    def covariance(self, weights: Floats) -> tuple[Floats, Floats]:
        """With the mean."""
        total = weights.sum() + 1e-100
        centre = weights @ self.x / total
        offsets = self.x - centre
        return centre, (weights * offsets.T) @ offsets / total

    def fitted(self, weights: Floats, prior: Floats) -> Gaussian:
        count = weights.sum() + 1e-100
        centre, covariance = self.covariance(weights)
        variances, axes = np.linalg.eigh(covariance + np.exp(-count / _FEW) * prior)
        least = _FLATTEST * variances[-1] + 1e-26 * (centre @ centre) + 1e-60
        sigmas = np.sqrt(np.maximum(variances, 0) + least)
        level = np.log(count) - np.log(sigmas).sum()
        return Gaussian(level, centre, axes.T / sigmas[:, None], weights @ self.rapidity / count)

    def in_sigmas(self, group: Gaussian) -> Floats:
        """The offsets in position and in rapidity, side by side."""
        offsets = (
            (self.x - group.centre) @ group.whitening.T,
            (self.rapidity - group.rapidity) / RAPIDITY_SPREAD,
        )
        return np.concatenate(offsets, axis=1)

    def log_density(self, group: Gaussian) -> Floats:
        offsets = self.in_sigmas(group)
        return group.level - 0.5 * np.einsum("ij,ij->i", offsets, offsets)

    def refined(self, shares: Floats, priors: list[Floats], rounds: int) -> tuple[list[Gaussian], Floats]:
        """Expectation and maximisation. Each particle keeps the sum of its shares."""
        weights = shares.sum(axis=0)
        for _ in range(rounds):
            groups = [self.fitted(own, prior) for own, prior in zip(shares, priors, strict=True)]
            logs = np.array([self.log_density(group) for group in groups])
            shares = np.exp(logs - logs.max(axis=0))
            shares *= weights / shares.sum(axis=0)
        return groups, shares

    def cut_at_gap(self, weights: Floats) -> tuple[float, Floats]:
        """1 if a group has an empty stretch along an axis, and else 0, with the shares on each side of it."""
        members = weights > 0.5
        count = np.count_nonzero(members)
        if count < 8 * _FEW:
            return 0.0, weights
        position = self.in_sigmas(self.fitted(weights, np.zeros((3, 3))))[:, :3]
        ordered = np.sort(position[members], axis=0)
        before = np.arange(1, count)[:, None] / count
        empty = np.diff(ordered, axis=0) * np.minimum(before, 1 - before)
        place, axis = np.unravel_index(np.argmax(empty), empty.shape)
        first = weights * (position[:, axis] < ordered[place : place + 2, axis].mean())
        return float(empty[place, axis] > max(_LEAST_GAP, _BY_CHANCE / count)), np.array(
            [first, weights - first]
        )

    def best_halves(self, weights: Floats) -> tuple[float, Floats]:
        """What dividing a group gains for each of its particles, and the shares of the halves."""
        members = np.flatnonzero(weights > 1e-9)
        halves = np.zeros((2, len(weights)))
        if weights.sum() < 2 * _FEW:
            return 0.0, halves
        own, weights = _Points(self.x[members], self.rapidity[members]), weights[members]
        prior = own.covariance(weights)[1]
        whole = own.fitted(weights, prior)
        best = -np.inf
        for side in own._sides(whole, weights):
            first = 0.5 * weights * (1 + np.tanh(side))
            groups, shares = own.refined(np.array([first, weights - first]), [prior, prior], _ROUNDS)
            gain = weights @ (np.logaddexp(*map(own.log_density, groups)) - own.log_density(whole))
            for group, own_shares in zip(groups, shares, strict=True):  # a slight spike has a strong field
                shrinking = np.linalg.slogdet(group.whitening)[1] - np.linalg.slogdet(whole.whitening)[1]
                gain += own_shares.sum() * max(shrinking - _SHRINKING, 0.0)
            if gain > best:
                best, halves[:, members] = gain, shares
        return best / weights.sum(), halves

    def _sides(self, whole: Gaussian, weights: Floats) -> Iterator[Floats]:
        """Signs that would divide it: along each axis, by velocity, and a spike or a core from the rest."""
        offsets = self.in_sigmas(whole)
        position, rapidity = offsets[:, :3], offsets[:, 3:]
        yield from 4 * position.T
        yield from 4 * (position * position - 0.5).T
        ahead = (self.x - whole.centre) @ np.add(whole.rapidity, (0, 0, 1e-30))
        for along in (*position.T, ahead / np.sqrt(weights @ ahead**2 / weights.sum() + 1e-300)):
            yield from _about_spike(along, np.sort(along[weights > 0.5]))
        variances, axes = np.linalg.eigh((weights * rapidity.T) @ rapidity / weights.sum())
        if variances[-1] > _LEAST_GAIN:
            yield 4 * rapidity @ axes[:, -1] / np.sqrt(variances[-1])
        logs = np.log((position * position).sum(axis=1) + 1e-60)
        yield 2 * (logs - weights @ logs / weights.sum())
