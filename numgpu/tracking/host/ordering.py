"""Choose which particle each thread takes. The particles stay where they are, and no order changes a bit.

Once many have stopped, only the others get threads. On a grid they go in the order of its cells, so that a
GPU's threads read the same nodes together. That order decays as they move apart. A survey of a few of them
tells how fast, and so when to sort again.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import OutOfMemoryError
from numgpu.fields.sampler import CellGrid
from numgpu.numbers.by_setting import highest
from numgpu.ops import select
from numgpu.ops.scan import SCAN
from numgpu.ops.sort.buckets import BucketSort
from numgpu.particles.columns import UNBORN, Columns
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import C
from numgpu.runtime.arrays import View
from numgpu.runtime.kernels import Kernel, Loop
from numgpu.runtime.records import Pointer, i1, i8, signature_of, u1
from numgpu.tracking.host.cell_buckets import (
    SPARE_BUCKETS,
    Cells,
    Survey,
    bucket_axes,
    cell_bucket_kernel,
    survey_kernel,
)
from numgpu.tracking.integrators.integrator import NEVER
from numgpu.tracking.kernel.arguments import Order, Tracking
from numgpu.tracking.recorders.orbit_rows import OrbitRows, column_of

FEWEST_PARTICLES = 1 << 18
"""With fewer, the GPU is not kept busy, and a survey's round trip costs more than the order saves."""
LINES_WORTH_A_SORT = 40
"""Sorting, and then fetching a particle from anywhere in memory, costs about this many lines of nodes."""
STEPS_WORTH_A_SORT = 128
"""A cell that is cached and lies in few lines is so cheap to read that an order must also last this long."""
_FEW_LINES = 4
SPREAD_TIMES_LOADS = 400
LEAST_SPREAD = 1.5
"""An order is renewed when the particles have spread by so many cells: the more loads a step, the sooner."""
_SURVEYED = 1024
MOVING_WORTH_A_LIST = 0.75
"""The threads are given out anew when the moving particles have fallen to this part of what they were."""

Floats = np.ndarray[Any, Any]


def _may_pay(columns: Columns, grid: CellGrid | None) -> bool:
    """The CPU takes each batch through all of a launch's steps, which keeps its cells in the cache anyway."""
    return grid is not None and columns.device.gpu is not None and columns.n >= FEWEST_PARTICLES


def ordering_kernels(columns: Columns, grid: CellGrid | None) -> list[Kernel]:
    if not _may_pay(columns, grid):
        return []
    return [survey_kernel(columns.real), cell_bucket_kernel(columns.real), SCAN]


class MarkNeeded(NamedTuple):
    status: Pointer[i1]
    ids: Pointer[i8]
    orbits: OrbitRows
    needed: Pointer[u1]


@jitable
def _mark_needed(i: int, args: MarkNeeded) -> None:
    """A stopped particle still has to fill its recorded rows."""
    status = args.status[i]
    args.needed[i] = status == 0 or status == UNBORN or column_of(args.orbits, args.ids, i) >= 0


MARK_NEEDED = Loop("mark_needed", signature_of(MarkNeeded, real="f8"), _mark_needed)


class WorkOrder:
    """`arguments` tells the tracking kernel the present order, which is for so many `threads`."""

    def __init__(self, columns: Columns, grid: CellGrid | None, run: Tracking) -> None:
        self._columns = columns
        self._use(None)
        self._grid = grid
        self._run = run
        self._c_dt = C * run.clock.dt
        self._expires = 0 if _may_pay(columns, grid) else NEVER
        self._sort: BucketSort | None = None
        self._last_survey: tuple[int, Floats] | None = None

    def holds_for(self, done: int, left: int, moving: int) -> int:
        """How many of the steps left can be taken in the present order, which is renewed if it is due."""
        try:
            if left and done >= self._expires:
                assert self._grid is not None
                self._expires = done + self._renew(self._grid, done, left)
            is_sorted = self._sort and self.arguments.indices is self._sort.order  # with the stopped last
            is_worth = highest(moving) < MOVING_WORTH_A_LIST * self._moving
            if is_worth and not (is_sorted or self._run.snapshots.rows):
                self._list_needed(highest(moving))
        except OutOfMemoryError:
            self._use(None)
            self._expires = NEVER
        return min(left, self._expires - done)

    def _use(self, indices: View | None) -> None:
        self.arguments = Order(indices is not None, indices)
        self.threads = self._moving = indices.size if indices is not None else self._columns.n

    def _list_needed(self, moving: int) -> None:
        device = self._columns.device
        needed = device.new(self._columns.n, np.uint8)
        device.foreach(
            MARK_NEEDED, needed.size, MarkNeeded(self._run.status, self._run.ids, self._run.orbits, needed)
        )
        self._use(select.true_indices(needed))
        self._moving = moving

    def _renew(self, grid: CellGrid, done: int, left: int) -> int:
        """Sort if that pays, and return for how many steps the choice holds."""
        columns = self._columns
        fewest_steps = STEPS_WORTH_A_SORT if grid.cached and grid.lines <= _FEW_LINES else 0
        if left < fewest_steps:  # any order that there is stays
            return left
        axes = bucket_axes(grid, max(1, columns.n // 2))
        cells = Cells(columns.position, columns.momentum, columns["status"], self._c_dt, grid.radial, *axes)
        position, velocity = self._survey(cells, grid)
        allowed = max(LEAST_SPREAD, SPREAD_TIMES_LOADS / grid.loads)
        straight = steps = _steps_to_spread(allowed, velocity)
        if self._last_survey:  # gyrating or trapped particles spread more slowly than they move
            then, were_at = self._last_survey
            steps = min(
                _steps_to_spread(allowed, (position - were_at) / (done - then)), max(4 * (done - then), steps)
            )
        else:  # they may be about to speed up
            steps = min(steps, 256)
        self._last_survey = done, position
        steps = -(-left // max(1, round(left / steps)))  # equal parts, and no short one at the end

        cells_entered = 1 + steps * _typical(np.abs(velocity).sum(0))
        lines = grid.lines * (min(steps, cells_entered) if grid.cached else steps)
        if lines < LINES_WORTH_A_SORT or steps < fewest_steps or _spread(position) < 1:
            self._use(None)
            return min(left, max(16 * steps, 256))
        if self._sort is None:
            buckets = int(math.prod(axis.buckets for axis in axes)) + SPARE_BUCKETS
            self._sort = BucketSort(columns.device, cell_bucket_kernel(columns.real), columns.n, buckets)
        # Sorted by where they will be halfway, they first come together and then part again.
        self._sort.sort(cells._replace(ahead=self._c_dt * min(steps, straight) / 2))
        self._use(self._sort.order)
        return steps

    def _survey(self, cells: Cells, grid: CellGrid) -> tuple[Floats, Floats]:
        """The positions of some particles in cells, and their velocities in cells a step, each (3, n)."""
        device = self._columns.device
        n = min(_SURVEYED, self._columns.n)
        out = device.new((2, 3, n), np.float64)
        device.foreach(survey_kernel(self._columns.real), n, Survey(cells, self._columns.n // n, n, out))
        per_metre = (np.array(grid.shape) > 1) / np.array(grid.spacing)
        found = device.download(out)
        found[~(np.abs(found) < 1e100)] = np.nan
        now, after_a_step = found * per_metre[:, None]
        return now, after_a_step - now


def _typical(values: Floats) -> float:
    """The median of those that are not NaN, or 0."""
    known = np.sort(values[values == values])
    return float(known[len(known) // 2]) if len(known) else 0.0


def _spread(vectors: Floats) -> float:
    """The typical distance between two of them, over √2."""
    apart = vectors - np.roll(vectors, vectors.shape[1] // 3, 1)
    return math.sqrt(_typical((apart * apart).sum(0)) / 2)


def _steps_to_spread(cells: float, velocity: Floats) -> int:
    return max(1, round(cells / max(_spread(velocity), 1e-9)))
