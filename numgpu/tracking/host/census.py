"""Count the particles that are moving or yet to be born, and those that a run had to give up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from numgpu.guiding.columns import GYRATION
from numgpu.guiding.limits import COUNT_LIMITS, DESCRIPTIONS, FORGET_LIMITS, Marks
from numgpu.numbers.parameters import as_array
from numgpu.particles.columns import UNBORN, Columns
from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, i1, signature_of
from numgpu.surfaces.first_met import INVALID, LEFT_GRID, NON_FINITE

_MOVING, _NON_FINITE, _INVALID, _OUTSIDE = range(4)


class Census:
    """How many particles have `stopped` since it was made.

    The `non_finite`, the `invalid` and those `outside` their field are among them.
    Making it does not wait for a GPU, so until the first `wait` it presumes that all are `moving`.
    `by_limit` has how many of the invalid met each limit of guiding centres. In a scan, each count is Varied.
    """

    def __init__(self, columns: Columns) -> None:
        self.moving = in_use(columns.n)
        self.stopped = self.non_finite = self.invalid = self.outside = 0
        self.by_limit = [0] * len(DESCRIPTIONS)
        self._device = columns.device
        self._marks = (columns.n, Marks(columns["status"])) if GYRATION[0] in columns.arrays else None
        self._waits_for_limits: list[Callable[[], Any]] = []
        self._count = CENSUS, columns.n, Statuses(columns["status"])
        self._wait_for_first = self._device.reduce_later(*self._count)
        self._first: list[int] = []

    def begin(self) -> None:
        """Count again, after the work that is queued. Every launch needs this, to turn its marks into -5."""
        if self._marks:
            self._waits_for_limits.append(self._device.reduce_later(COUNT_LIMITS, *self._marks))
            self._device.foreach(FORGET_LIMITS, *self._marks)
        self._wait_for_last = self._device.reduce_later(*self._count)
        self._first = self._first or self._wait_for_first().tolist()

    def wait(self) -> None:
        """Take the count that was begun. Call it once for each."""
        first = self._first
        now = self._wait_for_last().tolist()
        self.moving = now[_MOVING]
        self.stopped = first[_MOVING] - now[_MOVING]
        self.non_finite = now[_NON_FINITE] - first[_NON_FINITE]
        self.invalid = now[_INVALID] - first[_INVALID]
        self.outside = now[_OUTSIDE] - first[_OUTSIDE]
        while self._waits_for_limits:
            self.by_limit = (self._waits_for_limits.pop()() + as_array(self.by_limit)).tolist()


class Statuses(NamedTuple):
    status: Pointer[i1]


@jitable
def _start(state: Pointer) -> None:
    state[_MOVING] = 0
    state[_NON_FINITE] = 0
    state[_INVALID] = 0
    state[_OUTSIDE] = 0


@jitable
def _add(state: Pointer, i: int, args: Statuses) -> None:
    status = args.status[i]
    state[_MOVING] += 1 if (status == 0) | (status == UNBORN) else 0
    state[_NON_FINITE] += 1 if status == NON_FINITE else 0
    state[_INVALID] += 1 if status == INVALID else 0
    state[_OUTSIDE] += 1 if status == LEFT_GRID else 0


@jitable
def _merge(state: Pointer, other: Pointer) -> None:
    state[_MOVING] += other[_MOVING]
    state[_NON_FINITE] += other[_NON_FINITE]
    state[_INVALID] += other[_INVALID]
    state[_OUTSIDE] += other[_OUTSIDE]


CENSUS = Reduction("census", signature_of(Statuses), "i8", 4, _start, _add, _merge)
