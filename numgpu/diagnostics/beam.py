"""The statistics of a whole beam."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from scipy import constants

from numgpu import checks, collective
from numgpu.diagnostics import beam_sums as sums
from numgpu.diagnostics import drifted_sums
from numgpu.diagnostics.moments import UNITS, Floats, Moments, table_line
from numgpu.numbers import scanning
from numgpu.numbers.by_setting import in_any, in_first
from numgpu.numbers.parameters import Varied, in_turn, of_python, values_of, varied
from numgpu.numbers.projection import in_setting
from numgpu.ops import transfer
from numgpu.particles import UNBORN, Particles, columns_of, free_flight
from numgpu.runtime.access import Vectors
from numgpu.runtime.arrays import Array, View, view_or_convert
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.scan_device import device_for

_AT_BIRTH = "p.at_birth() has them as they will be born"


class BeamStats(Moments[float]):
    """What `beam_stats` found. It is immutable, prints as a table, and `a + b` describes the union.

    Each of x, y, z (m), ux, uy, uz and gamma has a `mean_`, `sigma_`, `min_` and `max_`, and each of x, y
    and z an `emittance_` (m, normalised), `alpha_` and `beta_` (m). There are also `count`, `weight`,
    `charge` (C), `kinetic_energy` and `mean_kinetic_energy` (J), `covariance` and `time` (s). x and y have a
    `dispersion_` and a `betatron_emittance_` (m), and a beam at fixed position has `sigma_t` (s).
    Its emittance, α and β along its way are those that it would have after `drift_to()`.
    """

    __slots__ = ()

    def __add__(self, other: BeamStats) -> BeamStats:
        """The statistics of both sets of particles together. `time` is NaN if theirs differ."""
        if not isinstance(other, BeamStats):
            return NotImplemented
        if self._ddof != other._ddof:
            raise ValueError(f"cannot merge statistics with ddof={self._ddof:g} and ddof={other._ddof:g}")
        time = common_time([(part.time, part.count) for part in (self, other)])
        timed = drifted = None
        if self._timed is not None or other._timed is not None:
            timed = merged([self._timed_state(), other._timed_state()])
            drifted = merged(drifted_sums.aligned([self._at_one_time(), other._at_one_time()]))
        return BeamStats(merged([self._state, other._state]), time, self._ddof, timed, drifted)

    def _timed_state(self) -> Floats:
        """Particles at one time add no times of their own, and leave those of a union NaN."""
        return self._unknown_state() if self._timed is None else self._timed

    def _at_one_time(self) -> Floats:
        return drifted_sums.stamped(self._state, self._time) if self._timed is None else self._drifted_state()

    def __radd__(self, other: Any) -> BeamStats:
        """So that Python's `sum`, which starts from 0, merges a list."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BeamStats):
            return NotImplemented
        return np.array_equal(self._numbers(), other._numbers(), equal_nan=True)

    def __hash__(self) -> int:
        return hash(self.count)

    def _numbers(self) -> Floats:
        return np.hstack([self._state, self._time, self._ddof, () if self._timed is None else self._timed])

    def __repr__(self) -> str:
        lines = [
            f"{self.count:,} macroparticles of total weight {self.weight:.6g}, at t = {self.time:.6g} s",
            f"charge {self.charge:.6g} C, kinetic energy {self.kinetic_energy:.6g} J "
            f"({self.mean_kinetic_energy / constants.e:.6g} eV a particle)",
            table_line("", ("mean", "sigma", "min", "max")),
        ]
        for name, unit in UNITS.items():
            label = name if name == "gamma" else f"{name} ({unit})"
            lines.append(table_line(label, self._cells(name, "mean", "sigma", "min", "max")))
        if self._timed is not None:
            lines.append(table_line("t (s)", self._cells("t", "mean", "sigma", "min", "max")))
        lines.append(table_line("", ("emittance (m)", "alpha", "beta (m)")))
        lines += [table_line(axis, self._cells(axis, "emittance", "alpha", "beta")) for axis in "xyz"]
        return "\n".join(lines)

    def _cells(self, name: str, *kinds: str) -> list[float]:
        return [getattr(self, f"{kind}_{name}") for kind in kinds]


class VariedStats(BeamStats):
    """In a scan. The sums have a first axis of settings, and each attribute has a value for each."""

    __slots__ = ()

    def _handed_over(self, value: Floats) -> Any:
        return of_python(varied("a beam's statistic", value))

    @property
    def _settings(self) -> int:
        return len(self._state)

    def _in_setting(self, setting: int) -> BeamStats:
        timed, drifted = (None if sums is None else sums[setting] for sums in (self._timed, self._drifted))
        return BeamStats(self._state[setting], in_setting(self._time, setting), self._ddof, timed, drifted)

    def __add__(self, other: BeamStats) -> BeamStats:
        return in_turn(operator.add, self, other)

    def __radd__(self, other: Any) -> BeamStats:
        return in_turn(operator.add, other, self)

    def __eq__(self, other: object) -> Any:
        return in_turn(operator.eq, self, other)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<BeamStats in {self._settings:,} setting(s)>"


def _stats_of(time: float, ddof: float, state: Any, *at_position: Any) -> BeamStats:
    kind = VariedStats if isinstance(state, Varied) else BeamStats
    return kind(values_of(state), time, ddof, *map(values_of, at_position))


def beam_stats(
    p: Particles,
    mask: Array | None = None,
    *,
    include_stopped: bool = False,
    ddof: float = 0,
    comm: Any = None,
) -> BeamStats:
    """The weighted statistics of the moving particles, from one read. `mask` is a boolean for each particle.

    Second moments are divided by Σw − ddof·Σw²/Σw. With no particles, or weights that sum to zero, what needs
    a mean is NaN. A cold beam has zero emittance, and NaN for α and β. With `comm=`, an mpi4py communicator,
    all ranks receive the statistics of all particles.
    """
    collective.require_same(
        comm, lambda: {"include_stopped": bool(include_stopped), "ddof": checks.finite("ddof", ddof)}
    )
    stats = measure_beam(p, mask, include_stopped, ddof, comm)
    count = stats.count
    if in_any(count == 0):
        warn_of_uncounted(*in_first(count == 0, (p, mask, comm)))
    elif in_any(count == 1):
        _warn_of_first_born(*in_first(count == 1, (p, mask, comm)))
    return stats


def _warn_of_first_born(p: Particles, mask: Array | None, comm: Any) -> None:
    """A cathode's particles start at the time of their first birth."""
    if unborn := sum(collective.from_all(comm, lambda: _unborn(p, mask))):
        checks.warn(
            f"one particle is counted, and {unborn:,} have not been born yet: {_AT_BIRTH}",
        )


def warn_of_uncounted(p: Particles, mask: Array | None, comm: Any) -> None:
    """For a result that counts no particle."""
    stopped = measure_beam(p, mask, include_stopped=True, comm=comm).count
    if stopped and not measure_beam(p, mask, comm=comm).count:
        checks.warn(
            f"all {stopped:,} of the chosen particles have stopped, so none is counted: "
            "pass include_stopped=True",
        )
    elif not stopped and (unborn := sum(collective.from_all(comm, lambda: _unborn(p, mask)))):
        checks.warn(
            f"none of the {unborn:,} chosen particles has been born yet, so none is counted: {_AT_BIRTH}",
        )


def _unborn(p: Particles, mask: Array | None) -> int:
    if p.birth_time is None:
        return 0
    chosen = True if mask is None else transfer.to_numpy(mask)
    return int(np.count_nonzero((transfer.to_numpy(p.status) == UNBORN) & chosen))


def measure_beam(
    p: Particles, mask: Array | None = None, include_stopped: bool = False, ddof: float = 0, comm: Any = None
) -> BeamStats:
    """`beam_stats`, without its warning."""

    def measure() -> BeamStats:
        args = beam_arguments(p, mask, include_stopped)
        correction = checks.finite("ddof", ddof)
        columns = columns_of(p)
        device = device_for(columns.device, mask)
        if device.settings and comm is not None:
            scanning.refuse("in a scan each rank has whole beams: pass comm= to the scan alone")
        kernel = sums.beam_moments(columns.real, "beam")
        n = sums.elements(args.n)
        state = device.reduce(kernel, n, args)
        if "time_offset" not in columns.arrays:
            return _stats_of(p.time, correction, state)
        timed = device.reduce(sums.beam_moments("f8", "beam"), n, in_time(p, args))
        drifted = device.reduce(kernel, n, at_mean_time(p, args))
        at_position = from_time(timed, p.time), drifted_sums.stamped(drifted, p.time)
        return _stats_of(p.time, correction, state, *at_position)

    first, *others = collective.from_all(comm, measure)
    return sum(others, first)


def beam_arguments(p: Particles, mask: Array | None = None, include_stopped: bool = False) -> sums.Beam:
    """The kernel's arguments for all of the particles."""
    columns = columns_of(p)
    if include_stopped and columns.has_births:
        born = p.status != UNBORN
        mask = born if mask is None else born & transfer.copy_to(columns.device, _mask(p, mask), bool).owner
    return sums.Beam(
        columns.position,
        columns.momentum,
        columns["weight"],
        columns["status"],
        columns.species,
        in_use(columns.n),
        bool(include_stopped),
        masked=mask is not None,
        mask=None if mask is None else _mask(p, mask),
    )


def in_time(p: Particles, args: sums.Beam) -> sums.Beam:
    """The same arguments in float64, with the time offset in place of z."""
    columns = columns_of(p)

    def wide(name: str) -> View:
        column = columns[name]
        return column if column.dtype == np.float64 else transfer.copy_to(columns.device, column, np.float64)

    return args._replace(
        position=Vectors(*map(wide, ("x", "y", "time_offset"))),
        momentum=Vectors(*map(wide, ("ux", "uy", "uz"))),
        weight=wide("weight"),
    )


def at_mean_time(p: Particles, args: sums.Beam) -> sums.Beam:
    """The same arguments, with the positions to which `drift_to` would move the particles."""
    columns = columns_of(p)
    position = Vectors(*(transfer.copy_to(columns.device, columns[axis]) for axis in "xyz"))
    free_flight.move(columns, position, p.time)
    return args._replace(position=position)


def from_time(states: Floats, time: float) -> Floats:
    """States of `in_time`, with `time` added to the offsets. That leaves the spreads all their digits."""
    states = states.copy()
    states[..., sums.CENTRE + 2 : sums.SECOND : sums.VARIABLES] += time  # the centre and the extrema
    return states


def _mask(p: Particles, mask: Array) -> View:
    seen = view_or_convert(mask, "mask")
    if seen.dtype != bool and seen.size:
        raise TypeError(f"mask must be boolean, not {seen.dtype}; to choose by index, pass p[indices]")
    columns = columns_of(p)
    if seen.shape != (columns.n,):
        raise ValueError(f"a mask for {columns.n} particles cannot have shape {seen.shape}")
    device = columns.device.shared
    return transfer.dense(seen) if seen.gpu == device.gpu else transfer.copy_to(device, seen)


def merged(states: list[Floats]) -> Floats:
    """Several states as one, taken in order."""
    state = states[0].copy()
    with np.errstate(all="ignore"):
        for other in states[1:]:
            if not state[sums.COUNT]:
                state = other.copy()
            elif other[sums.COUNT]:
                sums.merge(state, other.copy())
    return state


def common_time(parts: list[tuple[float, int]]) -> float:
    """The time that the parts (time, count) share, leaving out empty ones, and else NaN."""
    first, *others = [time for time, count in parts if count] or [parts[0][0]]
    return first if all(math.isclose(time, first) for time in others) else math.nan
