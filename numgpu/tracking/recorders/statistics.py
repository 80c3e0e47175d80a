"""Record the beam's statistics, with the same bits as `beam_stats` at each row."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

import numpy as np

from numgpu.diagnostics import beam_sums
from numgpu.diagnostics.beam import BeamStats, beam_arguments, measure_beam
from numgpu.errors import OutOfMemoryError
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import Vectors, store_all
from numgpu.runtime.arrays import view
from numgpu.runtime.kernels import Kernel, by_setting
from numgpu.runtime.records import Pointer, i1, i8, real
from numgpu.runtime.setting_rows import rows_of
from numgpu.runtime.tables import EXPAND
from numgpu.tracking.integrators.integrator import Clock, time_of

SNAPSHOT_BYTES = 64 << 20
_FEWEST_ROWS = 4
_MOST_ROWS = 1024


class Snapshots(NamedTuple):
    """Copies of a small beam at several rows, so that one launch can cover them all.

    `status` and each column in `values` have the shape (rows, n). The run's rows 1, 2, ... go to 0, 1, ...
    and then round again.
    """

    values: Pointer[real]
    status: Pointer[i1]
    rows: i8
    n: i8


NO_SNAPSHOTS = Snapshots(None, None, 0, 0)


@jitable
def write_snapshot(snapshots: Snapshots, row: int, i: int, values: tuple[Any, ...], status: int) -> None:
    at = ((row - 1) & (snapshots.rows - 1)) * snapshots.n + i  # `rows` is a power of two
    store_all(snapshots.values, at, snapshots.rows * snapshots.n, values)
    snapshots.status[at] = status


def _snapshot_rows(columns: Columns, comm: Any) -> int:
    """How many rows of this beam fit in the snapshots: a power of two, or 0 where they would not pay.

    Ranks would each choose their own number, so they take their rows one by one.
    """
    if columns.device.gpu is None or comm is not None or not columns.n or columns.device.settings:
        return 0
    rows = min(SNAPSHOT_BYTES // (columns.n * (6 * columns.dtype.itemsize + 1)), _MOST_ROWS)
    return 1 << (rows.bit_length() - 1) if rows >= _FEWEST_ROWS else 0


def statistics_kernels(columns: Columns, comm: Any) -> list[Kernel]:
    kernel = beam_sums.beam_moments(columns.real, "beam")
    return [kernel, by_setting(kernel), EXPAND] if _snapshot_rows(columns, comm) else [kernel]


class StatisticsRecorder:
    """`rows` has a BeamStats for each row that a run has reached, once `catch_up` has been called."""

    def __init__(self, options: Any, clock: Clock, steps: int) -> None:
        self.rows: list[BeamStats] = []
        self.snapshots = NO_SNAPSHOTS
        self._p: Particles = options.p
        self._clock = clock
        self._every: int = options.every
        self._comm = options.comm
        columns = columns_of(self._p)
        wanted = steps // self._every
        is_by_row = options.space_charge and options.tolerance is not None
        if wanted >= _FEWEST_ROWS and not is_by_row and (rows := _snapshot_rows(columns, self._comm)):
            with contextlib.suppress(OutOfMemoryError):  # one row at a time gives the same
                self._allocate(columns, min(rows, 1 << (wanted - 1).bit_length()))

    def _allocate(self, columns: Columns, rows: int) -> None:
        device = columns.device
        size = rows * columns.n
        values = device.zeros(6 * size, columns.dtype)
        status = view(device.zeros(size, np.int8))
        arrays = [view(values[k * size : (k + 1) * size]) for k in range(6)]
        *state, statuses = (rows_of(each, rows) for each in (*arrays, status))
        beam = beam_arguments(self._p)._replace(
            position=Vectors(*state[:3]), momentum=Vectors(*state[3:]), status=statuses
        )
        self._states = device.new((rows, beam_sums.WIDTH), np.float64)
        kernel = beam_sums.beam_moments(columns.real, "beam")
        elements = np.full(rows, beam_sums.elements(columns.n))
        self._reduce_snapshots = device.prepare_by_setting(kernel, elements, beam, self._states)
        self.snapshots = Snapshots(view(values), status, rows, columns.n)

    def steps_until_full(self, done: int) -> int:
        """A launch has to end where the next row is due, or the last that the snapshots hold."""
        period = self._every * max(self.snapshots.rows, 1)
        return period - done % period

    def catch_up(self, done: int) -> None:
        """Add the rows up to this step, which the last launch has ended at."""
        due = range(len(self.rows), done // self._every + 1)
        if not due:
            return
        if due.start == 0 or not self.snapshots.rows:
            self.rows.append(measure_beam(self._p, comm=self._comm))
            return
        self._reduce_snapshots()
        states = columns_of(self._p).device.download(self._states)
        for row in due:
            self.rows.append(
                BeamStats(
                    states[(row - 1) % len(states)].copy(), time_of(self._clock, row * self._every), 0.0
                )
            )
