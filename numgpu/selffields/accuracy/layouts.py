"""Find the groups and the shape of their grids with which a bunch's push is right."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numgpu.errors import AccuracyError, OutOfMemoryError
from numgpu.grid import Floats
from numgpu.selffields.accuracy import direct_sum
from numgpu.selffields.accuracy.grouping import packed
from numgpu.selffields.accuracy.mixture import mixtures
from numgpu.selffields.frame import Nodes

AIM = 0.04
"""Of the force, beyond the shot noise. Groups are added until a layout is this good."""
BOUND, BOUND_WITH_SHAPE = 0.1, 0.15
"""A force that is off by more is refused."""
FAIR = 0.08
"""A layout is kept for as long as it is this good."""
_WORTH = 0.8
"""A dearer layout must lower the error to this part."""
_FITTED = 2048
_MOST_NODES = 1 << 22
"""In all groups, where numgpu makes the grids finer."""
_SHAPES = (4000, 20), (30_000, 24), (300_000, 32), (3_000_000, 48), (math.inf, 64)
"""Up to so many particles, so many nodes along each axis."""
LEAST_NODES, MOST_NODES = 8, 4096


class Layout(NamedTuple):
    """`table` is the packed mixture."""

    nodes: Nodes
    table: Floats
    error: float = math.inf


Trial = Callable[[Layout], tuple[float, Floats]]
"""It solves with a layout, and gives the error and the rows of the check."""


def usual_shape(count: int, is_coasting: bool) -> Nodes:
    side = next(side for most, side in _SHAPES if count <= most)
    return Nodes(2 * side, 2 * side, LEAST_NODES) if is_coasting else Nodes(side, side, side)


def best_layout(trial: Trial, nodes: Nodes, is_users: bool) -> Layout:
    """Groups come first. Finer grids add shot noise, so they come last, and never replace the user's."""
    best = _with_groups(trial, nodes)
    if best.error <= (BOUND_WITH_SHAPE if is_users else BOUND):
        return best
    finer = _with_finer_grids(trial, best)
    if not is_users and finer.error <= BOUND:
        return finer
    found = (
        f"the space-charge force is {(best if is_users else finer).error:.0%} off a direct sum over a sample"
    )
    if is_users and finer.error <= BOUND_WITH_SHAPE:
        raise AccuracyError(
            f"with shape={tuple(nodes)} {found}, and may be off by {BOUND_WITH_SHAPE:.0%}: pass "
            f"shape={tuple(finer.nodes)}, or leave the shape out"
        )
    raise AccuracyError(
        f"{found}, even with the particles in groups and on finer grids. They lie in too many separate "
        "clumps, or differ too much in velocity for a field that is electrostatic in a few frames. Track "
        "bunches that are far apart by themselves, stop strays, or use the particle-in-cell step"
    )


def _with_groups(trial: Trial, nodes: Nodes) -> Layout:
    whole = Layout(nodes, packed(None, False))
    error, rows = trial(whole)
    best = whole._replace(error=error)
    is_emitting = rows[:, direct_sum.ALIVE].sum() > rows[:, direct_sum.PRESENCE].sum()
    rows = rows[(rows[:, direct_sum.PRESENCE] > 0) & (rows[:, direct_sum.CHARGE] != 0)][:_FITTED]
    if error <= AIM or not len(rows):
        return best
    x, beta = (rows[:, first : first + 3] for first in (direct_sum.X, direct_sum.BETA))
    chosen = None
    for mixture in mixtures(x, beta / rows[:, direct_sum.INV_GAMMA, None]):
        layout = Layout(nodes, packed(mixture, True))
        if (error := trial(layout)[0]) < _WORTH * best.error:
            best, chosen = layout._replace(error=error), mixture
        if best.error <= AIM:
            break
    # The group of the rest is often empty, and costs as much as any.
    if chosen is not None and not is_emitting:
        layout = Layout(nodes, packed(chosen, False))
        if _WORTH * (error := trial(layout)[0]) <= best.error:
            return layout._replace(error=error)
    return best


def _with_finer_grids(trial: Trial, best: Layout) -> Layout:
    """Along one axis, or along all, for as long as that helps."""
    factors = np.array([(1.5, 1.5, 1.5), (4, 1, 1), (1, 4, 1), (1, 1, 4), (1, 1, 16)])
    while best.error > FAIR:
        shapes = [Nodes(*shape) for shape in (np.ceil(factors * best.nodes / 8) * 8).astype(int).tolist()]
        tried = [best._replace(error=_WORTH * best.error)]
        for nodes in shapes:
            if math.prod(nodes) * best.table[0, 0] <= _MOST_NODES and max(nodes) <= MOST_NODES:
                try:
                    tried.append(Layout(nodes, best.table, trial(best._replace(nodes=nodes))[0]))
                except OutOfMemoryError:
                    break
        finer = min(tried, key=lambda layout: layout.error)
        if finer is tried[0]:
            break
        best = finer
    return best
