"""Runs with space charge: in blocks of the user's steps, or of a length that follows the force."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from numgpu import collective
from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import highest, in_any, maximum, minimum, over, where
from numgpu.numbers.parameters import Number
from numgpu.runtime.device import Launch
from numgpu.runtime.signals import SignalsHeld
from numgpu.selffields import notes
from numgpu.surfaces.face_table import tabulate_faces
from numgpu.tracking.host.backup import Backup
from numgpu.tracking.host.own_field import OwnField
from numgpu.tracking.host.plan import Plan
from numgpu.tracking.host.run import Run, grain_for
from numgpu.tracking.integrators.integrator import NEVER, Clock, time_of
from numgpu.tracking.kernel.arguments import Span, Tracking, TrackingLaunch
from numgpu.tracking.recorders.orbit_rows import NO_ROWS
from numgpu.tracking.recorders.screen_beams import ScreenRecorder
from numgpu.tracking.recorders.statistics import NO_SNAPSHOTS

_HALFWAY_TOLERANCE = 1e-4
_BLOCKS_A_LOOK = 16
_ALL_STEPS = Span(0, NEVER, 0)


def new_run(plan: Plan, steps: Any, own_field: OwnField | None, screens: ScreenRecorder | None = None) -> Run:
    if own_field is None:
        return Run(plan, steps, screens)
    return (ChosenBlocks if plan.variant.integrator.adaptive else FixedBlocks)(
        plan, steps, own_field, screens
    )


class _InBlocks(Run):
    """Where the space charge is refused, the particles are put back as they were."""

    def __init__(self, plan: Plan, steps: Any, own_field: OwnField, screens: ScreenRecorder | None) -> None:
        super().__init__(plan, steps, screens)
        self._own_field = own_field
        self.arguments = self.arguments._replace(field=own_field.field(plan.field))
        self._unrecorded = self.arguments._replace(every=NEVER, orbits=NO_ROWS, snapshots=NO_SNAPSHOTS)
        self._halfway: Tracking | None = None
        if motion := own_field.halfway:
            columns = plan.state._replace(position=motion.position, momentum=motion.momentum)
            if plan.variant.integrator.adaptive:
                columns = columns._replace(tolerance=maximum(columns.tolerance, _HALFWAY_TOLERANCE))
            self._halfway = self._unrecorded._replace(
                columns=columns,
                status=motion.status,
                stop_time=motion.stop_time,
                field=own_field.field(plan.field, goes_halfway=True),
                faces=tabulate_faces(plan.faces, (), plan.columns.device.shared, plan.numbers),
                screens=None,
            )
        is_judged_at_once = not plan.variant.integrator.adaptive and self._steps <= own_field.every
        is_on_copy = plan.options.until is not None
        self._start = None if is_judged_at_once or is_on_copy else Backup(plan.columns)

    def _prepare(self, run: Tracking, span: Span, steps: int) -> Launch:
        args = TrackingLaunch(run, span, self._order.arguments)
        return self._columns.device.prepare(self._plan.kernel, self._order.threads, args, grain_for(steps))

    def _prepare_halfway(self, steps: int) -> Launch | None:
        return self._halfway and self._prepare(self._halfway, _ALL_STEPS, steps)

    def go(self, progress: bool | None) -> None:
        if self._start:
            self._start.save()
        super().go(progress)
        if self._options.until is None and self._own_field.solves:
            with self._refusing():
                self._own_field.finish()

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except AccuracyError as error:
            if self._start:
                self._start.restore()
            self._columns.time.set(self._clock.start)
            error.args = (f"{error}. p is as it was",)
            raise

    def _is_idle(self) -> bool:
        """Other ranks may have particles that move."""
        return self._options.comm is None and not highest(self.census.moving)

    def _fill_rows(self, first: int, last: int) -> None:
        """Of particles that do not move."""
        own = self._own_steps
        self._own_field.begin(self._clock, minimum(own, first), last - first, minimum(own, last))
        self._own_field.skip()
        self._prepare(self.arguments, _ALL_STEPS, 1)()


class FixedBlocks(_InBlocks):
    """The blocks, and those at which the host looks, do not depend on the length of the launches."""

    def _advance(self, first: int, last: int) -> None:
        own_field, every, own = self._own_field, self._own_field.every, self._own_steps
        if first == last or self._is_idle():
            with self._refusing():  # the last block has come sooner than was planned
                own_field.look(0, every * self._clock.dt)
            return self._fill_rows(first, last)
        track = self._prepare(self.arguments, Span(minimum(own, first), minimum(own, last), 0), every)
        go_halfway = self._prepare_halfway(every)
        if first % every:
            track()
        for block in range(-(-first // every), -(-last // every)):
            if block == 0 or block % _BLOCKS_A_LOOK == 1:
                own_field.begin(self._clock, minimum(own, block * every), every, own)
            left = -(-own // every) - block - 1
            looks = (left == 0) | ((left > 0) & (block % _BLOCKS_A_LOOK == 0))
            with self._refusing():
                own_field.solve(go_halfway, may_check=looks)
                if in_any(looks):
                    own_field.look(maximum(left, 0), every * self._clock.dt)
            track()
        return None


class ChosenBlocks(_InBlocks):
    """The host chooses one length for a few blocks, and may take them again. They end at each row."""

    def __init__(self, plan: Plan, steps: Any, own_field: OwnField, screens: ScreenRecorder | None) -> None:
        super().__init__(plan, steps, own_field, screens)
        self._backup = Backup(plan.columns, [*own_field.state, *self._screens.counts])
        self._track = self._prepare(self._unrecorded, _ALL_STEPS, NEVER)
        self._go_halfway = self._prepare_halfway(NEVER)
        self._has_rows = self.arguments.every != NEVER or bool(self._statistics)
        self._length = abs(self._clock.dt) * steps
        self._is_backwards = self._clock.dt < 0

    def _take_steps(self, report: Any) -> None:
        every = self._options.every if self._has_rows else self._steps
        self._fill_rows(0, 0)
        self.census.begin()
        self.census.wait()
        while self._done < self._steps:
            steps = min(every, self._steps - self._done)
            end = time_of(self._clock, minimum(self._own_steps, self._done + steps))
            shown = 0
            while in_any((left := abs(end - self._columns.time.get())) > 0) and self._goes_on():
                with SignalsHeld(), self._refusing():
                    self._take_batch(end, left)
                done = int(steps * (1 - highest(over(left, steps * abs(self._clock.dt)))))
                report(max(0, done - shown))
                shown = max(done, shown)
            if self._has_failed():
                return
            with SignalsHeld():
                self._done += steps
                self._columns.time.set(end)
                self._record()
            report(steps - shown)

    def _has_failed(self) -> bool:
        return any(collective.from_all(self._options.comm, lambda: bool(self._fault) or self._is_refused()))

    def _goes_on(self) -> bool:
        moving = collective.from_all(self._options.comm, lambda: highest(self.census.moving))
        return any(moving) and not self._has_failed()

    def _record(self) -> None:
        if self.arguments.every != NEVER:
            self._fill_rows(self._done, self._done)
        if self._statistics:
            self._statistics.catch_up(self._done)

    def _take_batch(self, end: Number, left: Number) -> None:
        own_field, now = self._own_field, self._columns.time.get()
        lengths = own_field.lengths
        blocks, length, is_last = lengths.next_batch(now, left, self._length, self._has_rows)
        dt = where(blocks > 0, where(self._is_backwards, -length, length), self._clock.dt)
        self._backup.save()
        own_field.begin(Clock(now, dt), blocks - highest(blocks), 1, blocks, forgets_change=True)
        with self._watching_functions():
            for _ in range(highest(blocks)):
                own_field.solve(self._go_halfway)
                self._track()
        noted = own_field.solver.noted()
        is_too_long = lengths.judge(noted[notes.CHANGE], noted[notes.SURPRISE])
        renewed = own_field.check(noted, lengths.is_worth_a_check)
        if in_any(is_undone := is_too_long | renewed):
            self._backup.restore(is_undone)
            own_field.solver.note_as_checked(renewed)
        self.census.begin()
        own_field.look()
        self.census.wait()
        self._columns.time.set(where(is_undone, now, where(is_last, end, now + blocks * dt)))
