"""Find the phase at which a cavity gives most energy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks, collective
from numgpu.errors import AccuracyError
from numgpu.fields.base import Field, in_table, require_field
from numgpu.fields.sampler import Bounds
from numgpu.grid import Floats
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import Mask, each_setting, in_any, maximum, sqrt, where
from numgpu.numbers.parameters import Number, in_turn
from numgpu.numbers.roles import plain
from numgpu.ops.transfer import to_numpy
from numgpu.particles import Particles
from numgpu.particles.columns import UNBORN
from numgpu.physics.primitives import C
from numgpu.surfaces.stops import Plane
from numgpu.tracking.host.bunch_means import bunch_means
from numgpu.tracking.host.peaks import peak
from numgpu.tracking.host.tracker import track

_TRIAL_PHASES = 24
_STEPS_A_PERIOD = 400
_STEPS_A_LINE = 2000
_STEPS_A_MAP = 200
"""At the particle's greatest speed."""
_MOST_OF_A_DRIFT = 1 - 1e-6
_IN_STEP = 0.5
"""The least share of each bunch's own swing of energy with the phase that the train's mean must keep."""
_LEGS = (10_000, 190_000, 19_800_000)
"""The steps of a trial, between which it is seen whether any bunch may still arrive."""
_PRECISION = 1e-5


def autophase(
    make_cavity: Callable[[float], Field],
    p: Particles,
    *,
    z: float | None = None,
    dt: float | None = None,
    comm: Any = None,
) -> float:
    """The phase in rad, from −π to π, at which `make_cavity(phase)` gives p's mean particle most energy.

    That particle has the weighted mean position, momentum and time of those that have not stopped, and starts
    at its birth if they have birth times. In a train each bunch has one, and their mean energy counts.
    `make_cavity` returns the whole field that it flies through. Its energy counts at `z` in m, by default
    where the last map or element ends. `dt` in s is by default a 400th of the period, or less in a short
    cavity. p does not change. With `comm=`, the mean is over all ranks.
    """
    frequency = max(collective.from_all(comm, lambda: _first_field(make_cavity)._timing().frequency))
    bunches = in_turn(bunch_means, p, frequency, comm)
    phases = collective.from_all(comm, lambda: _crest(make_cavity, bunches, z, dt))
    collective.require_same(comm, lambda: {"z": z, "dt": dt})
    if any(abs(math.remainder(phase - phases[0], math.tau)) > 100 * _PRECISION for phase in phases[1:]):
        raise ValueError(
            f"the ranks differ in make_cavity, whose crests are at {phases}: give all ranks the same"
        )
    return phases[0]


def _first_field(make_cavity: Callable[[float], Field]) -> Field:
    if not callable(make_cavity):
        raise TypeError(
            "make_cavity must be a function of the phase, such as "
            f"lambda phase: cavity.oscillating(frequency, phase), not {checks.describe(make_cavity)}"
        )
    require_field(field := make_cavity(0.0))
    return field


def _crest(
    make_cavity: Callable[[float], Field], bunches: Particles, z: float | None, dt: float | None
) -> float:
    flight = _Flight(make_cavity(0.0), bunches, z, dt)
    phases, spacing = np.linspace(-math.pi, math.pi, _TRIAL_PHASES, endpoint=False, retstep=True)
    while True:
        trials = np.stack([flight.energies(make_cavity(phase)) for phase in phases.tolist()])
        if not flight.shorten_step():
            break
    best, *values = _best_trial(trials, flight.way, flight.dt, flight.ran_out)
    shares = flight.way.shares

    def energy(phase: Number) -> Number:
        return in_turn(
            lambda energies, shares: float(energies @ shares), flight.energies(make_cavity(phase)), shares
        )

    crest = peak(energy, in_turn(phases.item, best), float(spacing), values, _PRECISION)
    return in_turn(math.remainder, crest, math.tau)


class _Way(NamedTuple):
    """The bunches' way to the z `end`. One that gets `behind` the last of them is lost.

    A step goes at most a `stride`, and they start no quicker than `fastest`.
    """

    bunches: Particles
    shares: Floats
    start: float
    end: float
    behind: float
    stride: float
    fastest: float


@each_setting
def _best_trial(trials: Floats, way: _Way, dt: float, ran_out: bool) -> tuple[int, float, float, float]:
    """Its number, and the mean energies of the one before it, of itself and of the next."""
    shares = way.shares
    energies = trials @ shares
    if not energies.any():
        longer = f", or a longer dt, since it still flew after {sum(_LEGS):,} steps of {dt:.3g} s"
        raise ValueError(
            f"the mean particle does not reach z = {way.end:g} m at any of {_TRIAL_PHASES} phases: check "
            f"the cavity's place and strength, or give the z at which its energy counts"
            f"{longer * bool(ran_out)}"
        )
    if np.ptp(trials, axis=0) @ shares <= 1e-12 * energies.max():
        raise ValueError(
            "the mean particle's energy is the same at every phase: make_cavity must use its argument, and "
            "the particle must fly through the cavity"
        )
    if np.ptp(energies) < _IN_STEP * np.ptp(trials, axis=0) @ shares:
        raise AccuracyError(
            "p has several bunches whose crests are far apart, so no phase serves them all: space them by "
            "whole periods, or pass the one bunch to phase for"
        )
    best = int(energies.argmax())
    before, at, after = energies.take([best - 1, best, best + 1], mode="wrap").tolist()
    return best, before, at, after


@each_setting
def _way(
    bunches: Particles, parts: list[tuple[str, float, float]], bounds: Bounds, frequency: float, end: Any
) -> _Way:
    starts, uz = to_numpy(bunches.z), to_numpy(bunches.uz)
    edges = [edge for _, *own in parts for edge in own]
    if end is None and not edges:
        raise ValueError("this field has no end along z: give it one with between(z0, z1), or pass z=")
    if end is None:
        heading = float(uz.mean()) or sum(edge - starts.mean() for edge in edges)
        end = max(edges) if heading > 0 else min(edges)
    end = checks.finite("z", end)
    is_to_come = (end - starts) * uz.mean() > 0
    if is_to_come.any() and not is_to_come.all():  # the head of a long train has passed
        bunches, starts = bunches[is_to_come], starts[is_to_come]
    start = float(starts[np.abs(end - starts).argmax()])
    if end == start:
        raise ValueError(f"the mean particle is at z = {end:g} m already: give a z further on")
    first = min(bounds.low[2], end) if end > start else max(bounds.high[2], end)
    maps = [z1 - z0 for kind, z0, z1 in parts if kind in ("cavity", "map") and z1 > z0]
    whole = float(np.ptp(edges or [0])) or abs(end - start)
    return _Way(
        bunches=_drifted(bunches, first, math.copysign(1, end - start)),
        shares=to_numpy(bunches.weight) / to_numpy(bunches.weight).sum(),
        start=start,
        end=end,
        behind=start - 1e-9 * (end - start),
        stride=min([whole / _STEPS_A_LINE, *(length / _STEPS_A_MAP for length in maps)]),
        fastest=_top_speed(bunches) or (0.0 if frequency else C),
    )


class _Flight:
    """Trials along a way, with a step that fits the speeds which they have reached."""

    def __init__(self, field: Field, bunches: Particles, end: float | None, dt: float | None) -> None:
        self._frequency = field._timing().frequency
        parts = [(part.kind, part.z0, part.z1) for part in field._outline()]
        self.way = _way(bunches, parts, field._bounds(plain("f8")), self._frequency, end)
        self._given_dt = None if dt is None else parameter_checks.positive("dt", dt)
        self._fastest = self.way.fastest
        self.dt = self._step()
        self.ran_out: Mask = False

    def energies(self, field: Field) -> Floats:
        """In J, or 0 for a bunch that turns back or never arrives."""
        bunches = self.way.bunches.copy()
        planes = [Plane((0, 0, z), (0, 0, 1)) for z in (self.way.end, self.way.behind)]
        goes_on: Mask = True
        for steps in _LEGS:
            track(bunches, in_table(field), self.dt, where(goes_on, steps, 0), stop=planes, progress=False)
            status = to_numpy(bunches.status)
            goes_on = (status == 0) | (status == UNBORN)
            if in_any(goes_on.any()):
                goes_on &= ~self._is_leaving(bunches)
            if not in_any(goes_on := goes_on.any()):
                break
        self.ran_out |= goes_on
        self._fastest = maximum(self._fastest, _top_speed(bunches))
        return np.where(status == 1, to_numpy(bunches.kinetic_energy), 0.0)

    def _is_leaving(self, bunches: Particles) -> Any:
        """One that is pushed out of a field's entrance from rest has next to no speed, and meets no stop."""
        start = self.way.start
        way = self.way.end - start
        return (way * (to_numpy(bunches.z) - start) <= 0) & (way * to_numpy(bunches.uz) < 0)

    def shorten_step(self) -> bool:
        """Fit the step to the speeds that have been reached, and tell whether that made it much shorter."""
        is_too_long = self._step() < self.dt / 2
        self.dt = where(is_too_long, self._step(), self.dt)
        return in_any(is_too_long)

    def _step(self) -> Number:
        if self._given_dt is not None:
            return self._given_dt
        return 1 / maximum(self._fastest / self.way.stride, _STEPS_A_PERIOD * self._frequency)


def _top_speed(p: Particles) -> Number:
    ux, uy, uz = (to_numpy(u) for u in (p.ux, p.uy, p.uz))
    squared = ux * ux + uy * uy + uz * uz
    u = in_turn(lambda own: math.sqrt(own.max()), np.where(squared < math.inf, squared, 0.0))
    return C * u / sqrt(1 + u * u)


def _drifted(bunches: Particles, z: float, heading: float) -> Particles:
    """Each is born just before a plane that it is heading for, with no field on the way."""
    x, u = (np.array([to_numpy(getattr(bunches, prefix + axis)) for axis in "xyz"]) for prefix in ("", "u"))
    velocity = C * u / np.sqrt(1 + (u**2).sum(axis=0))
    is_coming = (heading * (z - x[2]) > 0) & (heading * velocity[2] > 0)
    durations = _MOST_OF_A_DRIFT * np.divide(z - x[2], velocity[2], np.zeros(len(bunches)), where=is_coming)
    times = durations + (bunches.time if bunches.birth_time is None else to_numpy(bunches.birth_time))
    moved = Particles(
        *(x + durations * velocity), *u, species=bunches.species, device=bunches.device, dtype="f8"
    )
    moved.time = float(times.min())
    if np.ptp(times):
        moved.birth_time = times
    return moved
