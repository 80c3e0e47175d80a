"""A run until a plane, in legs that grow until every particle has arrived or stopped.

The legs depend on the particles and the field alone, so the bits are the same on every run. They are taken
by a copy, so that a run that fails leaves the user's particles as they were.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from numgpu import collective
from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import (
    Mask,
    call_where,
    common,
    each_setting,
    highest,
    in_any,
    length_of,
    maximum,
    minimum,
    numbers_in,
    over,
    table_of,
    where,
    whole,
)
from numgpu.numbers.parameter_checks import require
from numgpu.numbers.parameters import Floats, Number, in_turn
from numgpu.ops import select, transfer
from numgpu.particles import Particles, births, columns_of
from numgpu.particles.arrivals import at_stop_times
from numgpu.particles.declarations import BIRTH_TIME
from numgpu.particles.ensemble import particles_at
from numgpu.particles.planes import SeenPlane
from numgpu.physics.primitives import C
from numgpu.runtime.arrays import view
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.signals import SignalsHeld
from numgpu.runtime.stand_in import is_rehearsed
from numgpu.surfaces.face_table import inset_of_kicks
from numgpu.surfaces.first_met import ARRIVED
from numgpu.surfaces.stops import Plane
from numgpu.tracking.host import caveats, starts
from numgpu.tracking.host.approach import Watch
from numgpu.tracking.host.blocks import new_run
from numgpu.tracking.host.orbits import Orbits
from numgpu.tracking.host.own_field import OwnField
from numgpu.tracking.host.plan import Plan
from numgpu.tracking.host.run import Run
from numgpu.tracking.host.schedule import ROWS
from numgpu.tracking.host.widening import take_motion, widened
from numgpu.tracking.recorders.screen_beams import ScreenRecorder

if TYPE_CHECKING:
    from numgpu.tracking.host.tracker import Tracker

_STEPS_A_LEG = 8
_SPARE = 1.25
_LEAST_GROWTH, _MOST_GROWTH = 2, 64
_LEAST_SIZE = 1e-9
"""In m, for particles that start on the plane."""
_BEFORE_ARRIVAL = 1 - 1e-5


def track_until(options: Tracker, has_dt: bool) -> Orbits:
    """Rows need the time of the first arrival, so a run that records is taken twice."""
    p: Any = options.p
    collective.together(options.comm, columns_of(p).require_writable)
    same = {"until": repr(options.until), "dt": options.dt, "duration": options.duration}
    wants_rows = options.record is not None or bool(options.stats)
    collective.require_same(options.comm, lambda: same | {"stats or record": wants_rows})
    options = collective.together(options.comm, lambda: widened(options))
    journey = _Journey(options, has_dt)
    if wants_rows:
        trial = _Journey(options._changed(record=None, stats=False, screens=()), has_dt)
        trial.finish()
        first_arrival = trial.time_to_first_arrival()
        del trial
        journey.record(first_arrival)
    journey.finish()
    if journey.own_field:
        journey.own_field.finish()
    orbits = journey.result()
    journey.hand_over(p, orbits.arrived)
    caveats.warn_of_losses(orbits, options.screens, ())
    caveats.warn_of_strays(journey.outside, options.field)
    return orbits


class _Journey:
    """Making it refuses what cannot be recorded. Particles with a `time_offset` start at their own times."""

    def __init__(self, options: Tracker, has_dt: bool) -> None:
        comm = options.comm
        assert isinstance(options.p, Particles)
        self._p: Particles = collective.together(comm, options.p.copy)
        seen_at = self._p.plane
        self._spread = 0.0
        if has_offsets := any(collective.from_all(comm, lambda: self._p.time_offset is not None)):
            self._p.births_from_offsets(comm=comm)
            self._spread = max(collective.from_all(comm, lambda: _last_start(self._p))) - self._p.time
        assert isinstance(options.until, Plane)
        self._plane = options.until
        self._options = options = options._changed(p=self._p)
        self._has_dt = has_dt
        self._start = self._p.time
        births.require_one_clock(columns_of(self._p), comm)
        self._plan = plan = collective.together(comm, lambda: Plan(options))
        collective.together(
            comm, lambda: None if seen_at else starts.settle(self._p, options.field, plan.faces)
        )
        self._rounded_way = where(_is_same(seen_at, SeenPlane.of(self._plane)), 1.0, _LEAST_SIZE)
        if self._p.dtype.itemsize == 8:  # a particle at rest may have been moved past a kick
            self._rounded_way += inset_of_kicks(plan.faces, 1.0)
        self._watch = Watch(self._p, self._plane, comm)
        self._distance = maximum(self._watch.distance, _LEAST_SIZE)
        self._longest = self._size / ROWS if plan.has_unbounded_detail else math.inf
        self._screens = collective.together(comm, lambda: ScreenRecorder(self._p, options.screens))
        self.own_field = OwnField(options, unborn_fly=has_offsets) if options.space_charge else None
        self._rows = self._leg(options, 0)
        self._legs: list[Run] = []
        collective.require_same(comm, self._rows.shared)

    @functools.cached_property
    def _size(self) -> Number:
        """The way to the plane, or the size of the field's parts if that is greater."""
        faces = self._plan.faces
        if not faces:
            return self._distance
        table = table_of([part for face in faces for part in (*face.point, *face.direction, *face.low)])
        points, normals, corners = table.reshape(len(faces), 3, 3, -1).swapaxes(0, 1)
        is_round = np.array([face.is_round for face in faces])[:, None, None]
        points = np.where(is_round, points, normals * (points * normals).sum(axis=1, keepdims=True))
        points = np.where(np.isnan(corners).any(axis=1, keepdims=True), math.nan, points)
        extent = np.nan_to_num(np.fmax.reduce(points) - np.fmin.reduce(points))
        return maximum(self._distance, length_of(*numbers_in(extent)))

    @property
    def outside(self) -> int:
        """How many particles have left their field."""
        return sum(leg.census.outside for leg in self._legs)

    def _leg(self, options: Tracker, steps: int) -> Run:
        return collective.together(
            options.comm,
            lambda: new_run(Plan(options, longest=self._longest), steps, self.own_field, self._screens),
        )

    def _take(self, options: Tracker, dt: float, steps: int) -> Run:
        self._legs.append(self._leg(options._changed(dt=dt), steps))
        self._legs[-1].go(options.progress)
        return self._legs[-1]

    def record(self, first_arrival: float) -> None:
        """Take the rows, for as long as the whole beam is under way. The arrival is in s from the start."""
        options = self._options
        require(
            self._spread <= first_arrival,
            "rows need the whole beam at one time, but its last particle starts {:.3g} s after the first, "
            "and one has reached {!r} after {:.3g} s. Track to a plane further on, or leave out stats and "
            "record and use beam_stats(run.arrived). p is as it was",
            self._spread,
            self._plane,
            first_arrival,
            error=AccuracyError,
        )
        if common(self._spread != 0):
            lead = self._spread + 8 * in_turn(math.ulp, abs(self._start) + self._spread)
            steps = whole(np.ceil(lead / options.dt)) if self._has_dt else _STEPS_A_LEG
            self._take(options._changed(record=None, stats=False), lead / steps, steps)
        rows = maximum(0.0, _BEFORE_ARRIVAL * (first_arrival - (self._p.time - self._start)))
        if self._has_dt or common(rows == 0):
            self._rows = self._take(options, options.dt, whole(rows / options.dt))
        else:
            self._rows = self._take(options, rows / ROWS, ROWS)

    def finish(self) -> None:
        """In a scan, a setting whose particles have all come to an end takes no steps in later legs."""
        options = self._options
        self._admitted = self._watch.admit(self._rounded_way)
        unrecorded = options._changed(record=None, stats=False)
        length = _SPARE * self._distance / C
        while in_any(self._watch.count > 0):
            self._take(unrecorded, *self._steps_for(maximum(length, self._p.time - self._start)))
            if is_rehearsed(columns_of(self._p).device):
                return
            if not any(collective.from_all(options.comm, lambda: highest(self._legs[-1].census.moving))):
                return
            self._watch.look(self._size if options.duration is None else math.inf)
            needed = over(_SPARE * self._watch.distance, self._watch.speed)
            length = minimum(maximum(needed, _LEAST_GROWTH * length), _MOST_GROWTH * length)

    def _steps_for(self, length: Number) -> tuple[Number, Any]:
        """The dt and the steps of a leg, which ends before the time that is allowed does."""
        options = self._options
        time = self._p.time
        allowed = math.inf if options.duration is None else self._start + options.duration
        known = self._plan.timing.end
        left = minimum(allowed, known) - time
        length = maximum(length, 2.0**-32 * abs(time))  # or the clock would not move
        if self._has_dt:
            dt = options.dt
            steps = whole(minimum(np.ceil(length / dt), left / dt * (1 + 1e-12)))
        else:
            most = ROWS if self._plan.users else _STEPS_A_LEG
            steps = where(left > 2.0**-40 * (time - self._start + abs(time)), most, 0)
            dt = where(steps > 0, minimum(length, left) / most, options.dt)
        count = self._watch.count
        job = self._plane, count, options.duration, allowed <= known, known
        call_where((count > 0) & (steps <= 0), _refuse_late, *job)
        return dt, where(count > 0, steps, 0)

    def time_to_first_arrival(self) -> Number:
        """Or to the last stop, if none has arrived."""
        p = self._p

        def on_this_rank() -> tuple[Number, Number]:
            return _first_and_last(transfer.to_numpy(p.stop_time) - self._start, transfer.to_numpy(p.status))

        firsts, lasts = zip(*collective.from_all(self._options.comm, on_this_rank), strict=True)
        return where(min(firsts) < math.inf, min(firsts), max(lasts))

    def result(self) -> Orbits:
        comm = self._options.comm
        orbits = self._rows.result(is_whole=True)
        self._has_arrived = self._p.status == ARRIVED
        arrived = collective.together(
            comm, lambda: particles_at(self._p, select.true_indices(view(self._has_arrived)))
        )
        at_stop_times(arrived, comm).plane = self._plane
        stopped = (
            sum(leg.census.stopped for leg in self._legs) + self._admitted - in_use(columns_of(arrived).n)
        )
        non_finite = sum(leg.census.non_finite for leg in self._legs)
        vars(orbits).update(arrived=arrived, stopped=stopped, non_finite=non_finite)
        return orbits

    def hand_over(self, p: Particles, arrived: Any) -> None:
        """Make the user's particles a beam at the plane, among which the stopped ones stay."""
        ended = self._p
        if is_rehearsed(columns_of(p).device):
            return
        offsets = ended.stop_time - arrived.time
        ended.status[self._has_arrived] = 0
        ended.stop_time[self._has_arrived] = math.nan
        columns = columns_of(p)
        with SignalsHeld():
            take_motion(p, ended)
            columns.remove(BIRTH_TIME.name)
            columns.update({"time_offset": view(offsets, "time_offset")})
            p.time = arrived.time
            p.plane = self._plane


def _is_same(seen_at: SeenPlane | None, plane: SeenPlane) -> Mask:
    if seen_at is None:
        return False
    pairs = zip((*seen_at.point, *seen_at.normal), (*plane.point, *plane.normal), strict=True)
    return functools.reduce(operator.and_, (a == b for a, b in pairs))


def _last_start(p: Particles) -> Number:
    return in_turn(lambda times, now: float(times.max(initial=now)), transfer.to_numpy(p.birth_time), p.time)


@each_setting
def _first_and_last(times: Floats, status: Floats) -> tuple[float, float]:
    """The first arrival, and the last stop."""
    first = times.min(where=status == ARRIVED, initial=math.inf)
    last = times.max(where=times > 0, initial=0.0)
    return float(first), float(last)


def _refuse_late(plane: Plane, count: int, duration: float, is_by_duration: bool, known: float) -> None:
    cause, cure = (
        (f"within the duration of {duration:g} s", "allow more")
        if is_by_duration
        else (f"by t = {known:g} s, where the field's series ends", "add snapshots")
    )
    raise AccuracyError(
        f"{count:,} particle(s) have not reached {plane!r} {cause}: {cure}, or add a stop that ends them. "
        "p is as it was"
    )
