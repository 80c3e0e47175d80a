"""Track particles through a field."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from numgpu import checks, collective, pickling
from numgpu.fields.base import Field, require_field
from numgpu.guiding import GuidingCentres
from numgpu.guiding.columns import require_physical
from numgpu.numbers import parameter_checks, scanning
from numgpu.numbers.by_setting import highest
from numgpu.numbers.projection import settings_in
from numgpu.particles import Particles, any_columns_of, births
from numgpu.physics.primitives import C
from numgpu.physics.pushers import PUSHERS
from numgpu.runtime.signals import SignalsHeld
from numgpu.selffields import SpaceCharge
from numgpu.surfaces.face_gaps import require_resolved
from numgpu.surfaces.screens import as_screen
from numgpu.surfaces.stops import Plane, Stop, StopWhere
from numgpu.tracking.host import caveats, starts
from numgpu.tracking.host.blocks import new_run
from numgpu.tracking.host.journey import track_until
from numgpu.tracking.host.orbits import Orbits
from numgpu.tracking.host.own_field import OwnField
from numgpu.tracking.host.plan import Plan
from numgpu.tracking.host.run import Run
from numgpu.tracking.host.schedule import OF_CENTRES, OF_PARTICLES, as_plane, schedule
from numgpu.tracking.host.widening import take_motion, widened

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_STOPS = 127
"""A stop's number has to fit in the int8 status."""


def track(
    p: Particles | GuidingCentres,
    field: Field,
    dt: float | None = None,
    steps: int | None = None,
    pusher: str = "higuera-cary",
    stop: Any = (),
    record: Any = None,
    every: int = 1,
    radiation_reaction: bool = False,
    progress: bool | None = None,
    *,
    stats: bool = False,
    comm: Any = None,
    screens: Any = (),
    space_charge: SpaceCharge | None = None,
    tolerance: float | None = None,
    until: float | Plane | None = None,
    duration: float | None = None,
) -> Orbits:
    """Advance the particles in place `until` a z (m) or a Plane, for a `duration` (s), or `steps` of `dt`.

    With no dt, or with a `tolerance`, each particle chooses its own steps. The tolerance is the relative
    error of one of them. A negative duration, or a negative dt with steps, goes back in time.

    After a run until a plane, `run.arrived` is the beam there, and so is p, which also keeps those that
    stopped. If one can never arrive, or has not within `duration`, it raises AccuracyError and leaves p as it
    was. After any other run all are at `p.time`, even if they stopped sooner.

    `stop` is a Stop or a function, or a list of them: a particle that hits
    number k gets status k + 1, and keeps the time, position and momentum of the crossing.

    Every `every` steps the run records the particles whose ids are in `record` and, with `stats`, the
    `beam_stats`, which are over all ranks if `comm` is given. `radiation_reaction` adds the Landau-Lifshitz
    force. `progress` forces the bar on or off; by default it shows on a terminal.

    `screens` is a Plane or a Screen, or a list of them: `run.screens[k]` has the particles as they crossed
    number k. With `space_charge`, the particles feel their own field too, which is that of all ranks.

    A guiding centre for which the approximation fails gets status -5.

    Ctrl-C leaves all particles at the step that `p.time` says, and the exception has the `orbits` so far.
    In a run until a plane it leaves them as they were.
    """
    return Tracker(**locals()).run()


class Changes(TypedDict, total=False):
    """The arguments of a Tracker that one run can change."""

    p: Particles | GuidingCentres
    field: Field
    dt: float | None
    pusher: str
    stop: Any
    record: Any
    every: int
    radiation_reaction: bool
    progress: bool | None
    stats: bool
    comm: Any
    screens: Any
    space_charge: SpaceCharge | None
    tolerance: float | None
    until: float | Plane | None
    duration: float | None


@dataclass(frozen=True, eq=False)
class Tracker:
    """The arguments of `track`, with the kernel bound now. `run` can be called many times."""

    p: Particles | GuidingCentres
    field: Field
    dt: Any = None
    steps: int | None = None
    pusher: str = "higuera-cary"
    stop: Any = ()
    record: Any = None
    every: int = 1
    radiation_reaction: bool = False
    progress: bool | None = None
    _: KW_ONLY
    stats: bool = False
    comm: Any = None
    screens: Any = ()
    space_charge: SpaceCharge | None = None
    tolerance: float | None = None
    until: float | Plane | None = None
    duration: float | None = None

    __reduce__ = pickling.reduce

    def __post_init__(self) -> None:
        collective.together(self.comm, self._bind)

    def run(self, steps: int | None = None, **changes: Unpack[Changes]) -> Orbits:
        """Track on from where the particles are. Any argument can be changed for this run alone.

        Other particles, numbers or parameters need no new kernel; another kind of field or stop does.
        """
        if changes:
            return dataclasses.replace(self, **changes).run(steps)
        self._join_scan(steps)
        timed = collective.together(self.comm, lambda: self._timed(self.steps if steps is None else steps))
        collective.require_same(
            self.comm, lambda: {"until": repr(self.until), "space_charge": self.space_charge}
        )
        timed = collective.together(self.comm, timed._clear_of_stops)
        if self.until is not None:
            return track_until(timed, self.dt is not None)
        if (wide := collective.together(self.comm, lambda: widened(timed))) is timed:
            return timed._go()
        collective.together(self.comm, any_columns_of(self.p).require_writable)
        try:
            return wide._go()
        finally:
            with SignalsHeld():
                take_motion(self.p, wide.p)

    def _join_scan(self, steps: Any = None) -> None:
        """If a scan varies any argument, each of its settings gets its own particles."""
        arguments = steps, *vars(self).values()
        if not scanning.current():
            return
        if self.comm is not None:
            scanning.refuse("in a scan each rank tracks whole beams: pass comm= to the scan alone")
        elif settings_in(arguments):
            any_columns_of(self.p).vary_with(arguments)

    def _changed(self, **changes: Any) -> Tracker:
        """Unlike `dataclasses.replace`, this checks and binds nothing."""
        changed = object.__new__(Tracker)
        vars(changed).update(vars(self), **changes)
        return changed

    def _timed(self, steps: Any) -> Tracker:
        """With the dt, steps and tolerance that a run takes."""
        default = OF_CENTRES if isinstance(self.p, GuidingCentres) else OF_PARTICLES
        found = schedule(self.dt, steps, self.duration, self.tolerance, default, self.until is not None)
        return self._changed(**found._asdict())

    def _clear_of_stops(self) -> Tracker:
        if isinstance(self.p, GuidingCentres):
            return self
        return self._changed(stop=starts.stops_behind(self.p, self.field, self.stop, self.dt))

    def _go(self) -> Orbits:
        own_field = OwnField(self) if self.space_charge else None
        run = collective.together(self.comm, lambda: self._new_run(own_field))
        if self.comm is not None:
            births.require_one_clock(any_columns_of(self.p), self.comm)
            collective.require_same(self.comm, run.shared)
        try:
            run.go(self.progress)
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["orbits"] = run.result(is_whole=False)
            raise
        orbits = run.result(is_whole=True)
        caveats.warn_of_losses(orbits, self.screens, run.census.by_limit)
        caveats.warn_of_strays(run.census.outside, self.field)
        return orbits

    def _bind(self) -> None:
        any_columns_of(self.p)
        require_field(self.field)
        checks.choice("pusher", self.pusher, PUSHERS)
        numbers = {name: getattr(self, name) for name in ("dt", "duration")}
        vars(self).update(
            {name: parameter_checks.finite(name, n) for name, n in numbers.items() if n is not None}
        )
        if self.space_charge is not None:
            checks.instance("space_charge", self.space_charge, SpaceCharge)
        every = checks.count("every", self.every, 1)
        screens = tuple(map(as_screen, _listed(self.screens)))
        vars(self).update(every=every, stop=_stops(self.stop), screens=screens, until=as_plane(self.until))
        self._join_scan()
        timed = widened(self._timed(self.steps))
        timed._refuse_options_of_the_other_kind()
        plan = Plan(timed)
        require_resolved(plan.faces, plan.columns.real, math.inf if self.dt is None else C * abs(self.dt))
        plan.bind()

    def _refuse_options_of_the_other_kind(self) -> None:
        if isinstance(self.p, GuidingCentres):
            asked = {
                "pusher": self.pusher != Tracker.pusher,
                "radiation_reaction": self.radiation_reaction,
                "stats": self.stats,
                "space_charge": self.space_charge is not None,
                "until": self.until is not None,
            }
            if given := [name for name, is_asked in asked.items() if is_asked]:
                raise ValueError(
                    f"guiding centres take no {' or '.join(given)}: leave that out, or track "
                    "g.to_particles(field, gyrophase)"
                )
        elif self.space_charge and self.tolerance is not None and self.space_charge.every != 1:
            raise ValueError(
                f"every={self.space_charge.every} counts steps of dt, and this run chooses its own steps and "
                "when to solve: leave out `every`, or pass dt and no tolerance"
            )
        elif self.tolerance is not None and self.pusher != Tracker.pusher:
            raise ValueError(f"the pusher {self.pusher!r} has a fixed step: pass dt and no tolerance with it")
        elif self.tolerance is not None and self.p.dtype.itemsize < 8:
            raise ValueError(
                "float32 particles cannot hold a tolerance: make them in float64, or pass dt and no tolerance"
            )

    def _new_run(self, own_field: OwnField | None) -> Run:
        if (steps := self.steps) is None:
            raise TypeError("the run has no end: pass until= a z in m, duration= in s, or dt and steps")
        plan = Plan(self)
        run = new_run(plan, steps, own_field)
        if isinstance(self.p, GuidingCentres):
            require_physical(any_columns_of(self.p))
            caveats.warn_of_another_field(self.p, self.field)
        elif highest(steps):
            starts.settle(self.p, self.field, plan.faces)
        return run


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _stops(given: Any) -> tuple[Stop, ...]:
    stops = _listed(given)
    if len(stops) > MAX_STOPS:
        raise ValueError(f"{len(stops)} stops are more than the {MAX_STOPS} allowed: join some in a function")
    for stop in stops:
        if not isinstance(stop, Stop) and not callable(stop):
            raise TypeError(
                f"a stop is a Plane, Box, Sphere, Cylinder or function, not {checks.describe(stop)}"
            )
    return tuple(stop if isinstance(stop, Stop) else StopWhere(stop) for stop in stops)
