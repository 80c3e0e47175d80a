"""One run: its launches, and what they record."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from numgpu import checks, collective
from numgpu.diagnostics.rows import RunStats
from numgpu.errors import AccuracyError, FunctionError
from numgpu.fields.extents import require_known
from numgpu.guiding import GuidingCentres
from numgpu.guiding.columns import GYRATION, energy_and_pitch
from numgpu.numbers import parameter_checks, scanning
from numgpu.numbers.by_setting import call_where, common, highest, in_any, minimum
from numgpu.particles import births
from numgpu.runtime.progress import progress_bar
from numgpu.runtime.signals import SignalsHeld
from numgpu.runtime.user_code import faults
from numgpu.surfaces.face_table import tabulate_faces
from numgpu.tracking.host import caveats, pacing
from numgpu.tracking.host.census import Census
from numgpu.tracking.host.orbits import CentreOrbits, Orbits
from numgpu.tracking.host.ordering import WorkOrder
from numgpu.tracking.host.plan import Plan
from numgpu.tracking.integrators.integrator import NEVER, Clock, time_of
from numgpu.tracking.kernel.arguments import Span, Tracking, TrackingLaunch
from numgpu.tracking.recorders.orbit_rows import OrbitRecorder
from numgpu.tracking.recorders.screen_beams import ScreenRecorder
from numgpu.tracking.recorders.statistics import NO_SNAPSHOTS, StatisticsRecorder

_STEPS_WORTH_A_THREAD = 1 << 12


def grain_for(steps: int) -> int:
    """How many particles are worth a thread of the CPU."""
    return max(1, _STEPS_WORTH_A_THREAD // max(steps, 1))


class Run:
    """Making it checks everything; `go` is the first to write. Runs may share their `screens`.

    In a scan each setting may have its own steps. Those that have taken theirs wait for the others.
    """

    def __init__(self, plan: Plan, steps: Any, screens: ScreenRecorder | None = None) -> None:
        self._plan = plan
        self._options = options = plan.options
        self._columns = columns = plan.columns
        columns.require_writable()
        columns.require_one_time()
        self._own_steps = steps
        self._steps = checks.count("steps", highest(steps))
        self._done = 0
        self._fault: FunctionError | None = None
        self._clock = clock = Clock(options.p.time, options.dt)
        end = parameter_checks.finite("the end time", time_of(clock, steps))
        if self._steps and math.isfinite(plan.timing.end - plan.timing.start):
            call_where(steps != 0, require_known, plan.timing, clock.start, end, "this run")
        if options.record is not None or options.stats:
            common(steps // options.every)
        births.require_in_step(columns, slack=1e-6 * abs(clock.dt))
        self._screens = screens or ScreenRecorder(options.p, options.screens)
        self._orbits = OrbitRecorder(options.p, options.record, self._steps // options.every + 1)
        self._statistics = StatisticsRecorder(options, clock, self._steps) if options.stats else None
        snapshots = self._statistics.snapshots if self._statistics else NO_SNAPSHOTS
        self.arguments = Tracking(
            columns=plan.state,
            ids=columns["id"],
            status=columns["status"],
            stop_time=columns["stop_time"],
            clock=clock,
            field=plan.field,
            surfaces=plan.surfaces,
            switches=plan.switches,
            faces=tabulate_faces(plan.faces, options.screens, columns.device.shared, plan.numbers),
            times=plan.times,
            resolution=plan.resolution,
            screens=self._screens.rows,
            births=columns.birth_times,
            every=options.every if len(self._orbits.ids) or snapshots.rows else NEVER,
            orbits=self._orbits.arguments,
            snapshots=snapshots,
        )
        self._order = WorkOrder(columns, plan.cell_grid, self.arguments)
        self.census = Census(columns)

    def shared(self) -> dict[str, Any]:
        """What ranks must agree on. They meet at each row of statistics, each solve and the screens."""
        options = self._options
        same: dict[str, Any] = {"stats": bool(options.stats)}
        if options.stats or options.space_charge:
            same |= {"dt": self._clock.dt, "steps": self._steps}
        if options.stats:
            same["every"] = options.every
        if options.space_charge:
            same["p.time"] = self._clock.start
        return same | {"screens": [repr(screen) for screen in options.screens]}

    def go(self, progress: bool | None) -> None:
        """With `progress` None, the bar shows on a terminal, after a second."""
        part = scanning.current()
        style = {"unit": "step", "unit_scale": True, "delay": 0 if progress else 1, "leave": not part}
        progress = part.progress if part and progress is None else progress
        with progress_bar(self._steps, progress, **style) as report:
            if self._statistics:
                self._statistics.catch_up(0)
            self._take_steps(report)
        collective.together(self._options.comm, self._raise_any_fault)

    def _take_steps(self, report: Callable[[int], Any]) -> None:
        plan = self._plan
        length = pacing.first_length(plan.columns.device, plan.columns.n, bool(plan.users))
        length = max(1, int(length / plan.cost))
        while True:
            steps = self._next_length(length)
            started = time.perf_counter()
            with SignalsHeld():
                self._launch(steps)
            self.census.wait()
            report(steps)
            # Other ranks wait for this one's statistics until the end.
            if self._done == self._steps or (
                (self._fault or self._is_refused()) and self._options.comm is None
            ):
                break
            if steps == length:
                length = pacing.next_length(length, time.perf_counter() - started)

    def _raise_any_fault(self) -> None:
        keeps_p = self._options.until is not None
        if self._fault:
            fate = (
                "Each particle that met this has status -1, and is as it was at its stop_time. The others "
                f"have gone on to p.time, step {self._done:,} of this run."
            )
            raise type(self._fault)(f"{self._fault}\n{'p is as it was.' if keeps_p else fate}")
        if self._is_refused():
            call_where(self.census.invalid > 0, self._refuse, self.census.invalid, self._clock.dt)

    def _refuse(self, invalid: int, dt: float) -> None:
        fate = "They have status -5, and are as they were at their stop_time. The others are at p.time."
        is_chosen = self._plan.variant.integrator.adaptive
        cause = (caveats.too_many_tries if is_chosen else caveats.step_too_long)(invalid, dt)
        raise AccuracyError(f"{cause} {fate if self._options.until is None else 'p is as it was.'}")

    def _is_refused(self) -> bool:
        return in_any(self.census.invalid > 0) and not isinstance(self._options.p, GuidingCentres)

    def _next_length(self, paced: int) -> int:
        steps = left = self._steps - self._done
        if highest(self.census.moving):  # with none left, one launch fills the rest of the orbits
            steps = min(paced, self._order.holds_for(self._done, left, self.census.moving))
            if self._done and self._plan.surfaces and self._plan.cost == 1:
                steps = min(steps, self._done)  # so that the stopped soon give up their threads
        if self._statistics:
            steps = min(steps, self._statistics.steps_until_full(self._done))
        return steps

    @contextlib.contextmanager
    def _watching_functions(self) -> Iterator[None]:
        """The failure of a user's function is kept for the run's end."""
        try:
            with faults.watching(self._columns.device, self._plan.sites):
                yield
        except FunctionError as error:
            if not self._plan.sites:
                raise
            self._fault = self._fault or error

    def _launch(self, steps: int) -> None:
        columns = self._columns
        with self._watching_functions():
            self._advance(self._done, self._done + steps)
        self._done += steps
        columns.time.set(time_of(self._clock, minimum(self._own_steps, self._done)))
        if self._statistics:
            self._statistics.catch_up(self._done)
        self.census.begin()

    def _advance(self, first: int, last: int) -> None:
        columns = self._columns
        grain = grain_for(last - first)
        first, last = minimum(self._own_steps, first), minimum(self._own_steps, last)
        span = Span(first, last, row=-(-first // self.arguments.every))
        args = TrackingLaunch(self.arguments, span, self._order.arguments)
        columns.device.foreach(self._plan.kernel, self._order.threads, args, grain)

    def result(self, is_whole: bool) -> Orbits:
        """Ranks agree on their screens' times only in a whole run: an interrupt need not reach them all."""
        options = self._options
        rows = self._orbits.download(self._done // options.every + 1)
        if are_centres := isinstance(options.p, GuidingCentres):
            gyration: Any = [rows[name] for name in GYRATION]
            rows["kinetic_energy"], rows["pitch"] = energy_and_pitch(gyration, self._orbits.masses())
        census = self.census
        if not is_whole and self._done:  # the interrupt may have come before the last count
            census.begin()
            census.wait()
        screens, missed = self._screens.result(options.comm if is_whole else None)
        return (CentreOrbits if are_centres else Orbits)(
            self._orbits.ids,
            rows,
            stats=RunStats(self._statistics.rows if self._statistics else ()),
            stopped=census.stopped,
            non_finite=census.non_finite,
            _clock=(*self._clock, options.every),
            screens=screens,
            missed=missed,
            invalid=census.invalid,
        )
