"""A set of macroparticles, as a structure of arrays on one device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, overload

from numgpu import checks
from numgpu.numbers import parameter_checks, scanning
from numgpu.particles import arrivals, births, intake
from numgpu.particles.columns import PHASE_SPACE, Columns
from numgpu.particles.computed import computed_from
from numgpu.particles.declarations import BIRTH_TIME
from numgpu.particles.energies import energies
from numgpu.particles.ensemble import Column, Ensemble
from numgpu.particles.extra import dtype_of, seen_columns
from numgpu.particles.free_flight import drift_to
from numgpu.particles.planes import SeenPlane, change_frame
from numgpu.runtime.arrays import Array, view_or_convert
from numgpu.runtime.signals import SignalsHeld
from numgpu.species import Species, electron


class Particles(Ensemble):
    """Macroparticles with positions x, y, z (m) and momenta ux, uy, uz (p/(mc) = γβ).

    `weight` is the number of physical particles in each. Numbers stand for equal values, so
    `Particles(x, 0, 0, 0, 0, 100)` works. `device` is "cpu", "cuda", "cuda:N" or "auto"; None leaves the
    particles where the arrays are. They are float64, unless `dtype` is float32 or `copy=False` adopts arrays
    of float32.

    The arrays are copied. `copy=False` adopts them or raises, and `copy=None` adopts those that it can.
    Assigning to an array attribute fills that array in place, so `p.x, p.y = p.y, p.x` raises. `p[mask]`,
    `p[indices]` and `p[slice]` are copies that keep their ids.

    With `birth_time` (s), each particle waits unseen, and starts from its position at that time. `extra` has
    columns of your own by name, as for `add_column`.
    """

    _CARRIED = ("_plane",)
    _plane: SeenPlane | None = None

    ux = Column()
    uy = Column()
    uz = Column()

    # The first form lets a type checker accept `Particles(*arrays, device=...)`.
    @overload
    def __init__(
        self,
        x: Any,
        y: Any,
        z: Any,
        ux: Any,
        uy: Any,
        uz: Any,
        *,
        species: Species = electron,
        weight: Any = 1.0,
        device: str | None = None,
        dtype: Any = None,
        copy: bool | None = True,
        birth_time: Any = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self,
        x: Any,
        y: Any,
        z: Any,
        ux: Any,
        uy: Any,
        uz: Any,
        species: Species = electron,
        weight: Any = 1.0,
        device: str | None = None,
        dtype: Any = None,
        copy: bool | None = True,
        *,
        birth_time: Any = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None: ...

    def __init__(
        self,
        x: Any,
        y: Any,
        z: Any,
        ux: Any,
        uy: Any,
        uz: Any,
        species: Species = electron,
        weight: Any = 1.0,
        device: str | None = None,
        dtype: Any = None,
        copy: bool | None = True,
        *,
        birth_time: Any = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        given = dict(zip((*PHASE_SPACE, "weight"), (x, y, z, ux, uy, uz, weight), strict=True))
        seen = {name: view_or_convert(values, name) for name, values in given.items()}
        own = seen_columns(extra, type(self))
        times = {} if birth_time is None else {BIRTH_TIME.name: view_or_convert(birth_time, BIRTH_TIME.name)}
        n = intake.common_length(seen | own | times, device)
        must_adopt = copy is not None and not copy
        dtypes = dict.fromkeys(seen, intake.common_dtype(given, seen, dtype, must_adopt))
        dtypes |= {name: dtype_of(array) for name, array in own.items()}
        given |= extra or {}
        seen |= own
        intake.check_species(species, n)
        backend = intake.backend_for(device, seen | times, n, species)
        if backend.settings and must_adopt:
            scanning.refuse("particles that vary in a scan cannot adopt arrays: leave copy=False out")
        adopted = (
            {} if copy or backend.settings else intake.adopt(given, seen, backend, dtypes, insist=must_adopt)
        )

        arrays = {
            name: adopted.get(name) or intake.own_copy(backend, array, n, dtypes[name])
            for name, array in seen.items()
        }
        self._hold(arrays, species, {name: given[name] for name in adopted})
        if times:
            self.birth_time = birth_time

    def _kind(self) -> type[Any]:
        return Particles

    @computed_from("ux, uy and uz")
    def gamma(self) -> Array:
        """Each particle's Lorentz factor, in a read-only float64 array beside them."""
        return energies(columns_of(self), kinetic=False)

    @computed_from("ux, uy and uz")
    def kinetic_energy(self) -> Array:
        """(γ − 1)mc² in J for one physical particle of each, in a read-only float64 array beside them."""
        return energies(columns_of(self), kinetic=True)

    @property
    def birth_time(self) -> Array | None:
        """When each particle starts from its position, in s, or None. Until then its status is -4.

        Assign to it as a whole. That takes `time` back to the first birth, if that is earlier.
        """
        return births.readable(self._columns)

    @birth_time.setter
    def birth_time(self, values: Any) -> None:
        births.assign(self._columns, values)

    @property
    def plane(self) -> SeenPlane | None:
        """The `point` and `normal` of the screen at which a beam with a `time_offset` was seen, or None."""
        return self._plane if self._columns.has_offsets else None

    @plane.setter
    def plane(self, plane: Any) -> None:
        self._columns.vary_with(plane)
        self._plane = None if plane is None else SeenPlane.of(plane)

    def at_stop(self, stop: int | None = None, *, comm: Any = None) -> Particles:
        """The particles that a stop ended, as a beam at that place: moving again, and with a `time_offset`.

        `stop` is a place in the run's list of stops; by default any counts. The beam's `time` is the mean of
        the stop times, over all ranks if `comm` is given.
        """
        beam = arrivals.ended_by(self, stop, comm)
        beam.plane = None
        return beam

    def at_birth(self, *, comm: Any = None) -> Particles:
        """The particles as they will be born, as a beam with a `time_offset`: for statistics and plots.

        None may be in flight yet. Its `time` is the mean birth time, over all ranks if `comm` is given.
        """
        return arrivals.as_born(self, comm)

    def in_plane(self, plane: Any = None) -> Particles:
        """A copy in the coordinates of a Plane or Screen, by default of the screen that saw this beam.

        The origin is the plane's `point`, z lies along its normal, and x is horizontal: normal to lab y.
        """
        frame = self.plane if plane is None else SeenPlane.of(plane)
        if frame is None:
            raise ValueError("these particles do not come from a screen: pass a numgpu.Plane as the plane")
        turned = self.copy()
        columns_of(turned).vary_with(frame)
        change_frame(columns_of(turned), frame)
        turned.plane = SeenPlane((0.0, 0.0, 0.0), (0.0, 0.0, 1.0))
        return turned

    def drift_to(self, time: float | None = None) -> None:
        """Move the particles in straight lines, in place, to one time in s; by default to `self.time`."""
        with SignalsHeld():
            drift_to(columns_of(self), self.time if time is None else parameter_checks.finite("time", time))
            self.plane = None

    def births_from_offsets(self, *, comm: Any = None) -> None:
        """Let each particle be born where it is, at its own time, so that it can be tracked on in a field.

        `time` becomes that of the first birth, on any rank if `comm` is given.
        """
        births.replace_offsets(self._columns, comm)
        self.plane = None


def columns_of(p: Particles) -> Columns:
    """The arrays of an argument `p`, after checking that it is a Particles."""
    if type(p) is not Particles:
        _require_particles(p)
    columns = p._columns
    if columns.watched:
        columns.follow_adopted()
    return columns


def _require_particles(p: Particles) -> None:
    if isinstance(p, Ensemble) and not isinstance(p, Particles):
        raise TypeError(
            f"p must be a numgpu.Particles, not {checks.describe(p)}: pass p.to_particles(field, gyrophase)"
        )
    checks.instance("p", p, Particles)


def at_one_time(p: Particles) -> Particles:
    """The particles themselves or, if each is at its own time, a copy that has been drifted to `p.time`."""
    _require_particles(p)
    if p.time_offset is not None:
        p = p.copy()
        p.drift_to()
    return p
