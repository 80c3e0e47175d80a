"""A set of guiding centres, as a structure of arrays on one device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from numgpu.fields.base import Field, require_field
from numgpu.fields.gradients import require_smooth
from numgpu.guiding import conversions
from numgpu.guiding.columns import GYRATION, energy_or_pitch, require_physical
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.parameter_checks import require
from numgpu.numbers.roles import plain
from numgpu.ops import transfer
from numgpu.particles import Particles, columns_of, intake
from numgpu.particles.columns import UNBORN, Columns
from numgpu.particles.computed import computed_from
from numgpu.particles.declarations import BIRTH_TIME
from numgpu.particles.ensemble import Column, Ensemble, any_columns_of, of_kind
from numgpu.particles.extra import dtype_of, seen_columns
from numgpu.physics.primitives import C
from numgpu.reductions import standard
from numgpu.runtime.arrays import Array, View, view_or_convert
from numgpu.runtime.device import Device
from numgpu.runtime.scan_device import with_room
from numgpu.species import Species, electron

MAX_GAMMA = 1e12
_MOMENTUM = ("ux", "uy", "uz")
_PLACE = ("x", "y", "z", "weight")


class GuidingCentres(Ensemble):
    """The centres at x, y, z (m) about which particles gyrate in `field`, at time 0. `track` moves them.

    `kinetic_energy` is in J, and `pitch` is v∥/v, positive along B. Both leave out the E × B drift. The other
    arguments, selections and copies are as for Particles. The arrays are copied, and all but those of
    `extra` are float64.
    """

    _STATE = ("x", "y", "z", *GYRATION)

    u_parallel = Column()
    magnetic_moment = Column()
    B = Column()

    def __init__(
        self,
        x: Any,
        y: Any,
        z: Any,
        kinetic_energy: Any,
        pitch: Any,
        field: Field,
        species: Species = electron,
        weight: Any = 1.0,
        device: str | None = None,
        *,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        require_field(field)
        given = {"x": x, "y": y, "z": z, "weight": weight, "kinetic_energy": kinetic_energy, "pitch": pitch}
        seen = {name: view_or_convert(values, name) for name, values in given.items()}
        own = seen_columns(extra, type(self))
        n = intake.common_length(seen | own, device)
        intake.check_species(species, n)
        _require_charge(species)
        backend = intake.backend_for(device, seen | own, n, species, field)
        require_smooth(field._sampling(backend.shared, plain("f8"))[0])
        arrays = {name: intake.own_copy(backend, array, n, np.float64) for name, array in seen.items()}
        arrays |= {name: intake.own_copy(backend, array, n, dtype_of(array)) for name, array in own.items()}
        energy = arrays.pop("kinetic_energy")
        pitch = arrays.pop("pitch")
        most_energy = MAX_GAMMA * np.max(species.mass, initial=0) * C * C
        _require_within(energy, 0, most_energy, "J: multiply a value in eV by scipy.constants.e")
        _require_within(pitch, -1, 1, "as v∥/v does: pass the cosine of a pitch angle")
        self._hold(arrays | {name: backend.new(n, np.float64, name) for name in GYRATION}, species)
        conversions.convert(conversions.centres_from_energy, self._columns, field, energy, pitch)

    @classmethod
    def from_particles(cls, p: Particles, field: Field) -> GuidingCentres:
        """The centres of particles, with their time and all their other columns.

        Energy and pitch are taken against the field at the centre, in the frame of its E × B drift.
        """
        columns = columns_of(p)
        require_field(field)
        _require_charge(p.species)
        if columns.has_births:
            unborn = "guiding centres have no birth times: pass the born ones, as in p[p.status != -4]"
            require(standard.sum(p.status == UNBORN) == 0, unborn)
        device = with_room(columns.device, columns.n, field)
        require_smooth(field._sampling(device.shared, plain("f8"))[0])
        momentum = [transfer.copy_to(device, columns[name], np.float64) for name in _MOMENTUM]
        arrays = _shared_columns(columns, device)
        arrays |= {name: device.new(columns.n, np.float64, name) for name in GYRATION}
        centres = of_kind(GuidingCentres, arrays, columns.held_species, p.time, columns.share)
        conversions.convert(conversions.centres_from_particles, centres._columns, field, *momentum)
        return centres

    def to_particles(self, field: Field, gyrophase: Any) -> Particles:
        """Particles that gyrate about these centres, with their time and all their other columns.

        `gyrophase`, a number or an array in rad, is the direction of the momentum across B. It turns
        right-handedly about B, from the x axis, or from the y axis where |B_x| is 0.9 |B| or more.
        """
        require_field(field)
        require_physical(any_columns_of(self))
        turned = any_columns_of(self.copy())
        turned.vary_with(field, gyrophase)
        seen = view_or_convert(gyrophase, "gyrophase")
        intake.common_length({"x": turned["x"], "gyrophase": seen}, self.device)
        phases = intake.own_copy(turned.device, seen, turned.n, np.float64)
        _require_within(phases, -1e15, 1e15, "rad")
        require(
            conversions.convert(conversions.particles_from_centres, turned, field, phases) == 0,
            "some of these guiding centres have no particle, since B vanishes there or E × B exceeds the "
            "speed of light: leave them out, as in g[g.status == 0] after a run",
        )
        momentum_of = dict(zip(GYRATION, _MOMENTUM, strict=True))
        arrays = {momentum_of.get(name, name): column for name, column in turned.arrays.items()}
        for name, column in arrays.items():
            column.name = name
        return of_kind(Particles, arrays, turned.held_species, self.time, turned.share)

    @computed_from("u_parallel, magnetic_moment and B")
    def kinetic_energy(self) -> Array:
        """(γ − 1)mc² in J for one physical particle of each, in a read-only array beside them."""
        return energy_or_pitch(any_columns_of(self), wants_pitch=False)

    @computed_from("u_parallel, magnetic_moment and B")
    def pitch(self) -> Array:
        """v∥/v, positive along B, in a read-only array beside them."""
        return energy_or_pitch(any_columns_of(self), wants_pitch=True)

    @each_setting
    def to_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """A NumPy copy of each array, with `kinetic_energy` and `pitch`, as for `pandas.DataFrame`."""
        derived = {
            name: transfer.to_numpy(getattr(self, name)).copy() for name in ("kinetic_energy", "pitch")
        }
        return super().to_dict() | derived

    def _kind(self) -> type[Any]:
        return GuidingCentres

    ux = uy = uz = property(lambda self: no_momentum(), lambda self, values: no_momentum())


def no_momentum() -> NoReturn:
    raise AttributeError(
        "guiding centres have no ux, uy and uz: use u_parallel, pitch and kinetic_energy, "
        "or to_particles(field, gyrophase)"
    )


def _shared_columns(columns: Columns, device: Device) -> dict[str, View]:
    """Copies of those that particles and their centres have in common."""
    return {
        name: transfer.copy_to(device, column, np.float64 if name in _PLACE else None)
        for name, column in columns.arrays.items()
        if name not in (*_MOMENTUM, BIRTH_TIME.name)
    }


@each_setting
def _require_charge(species: Species) -> None:
    if not np.all(species.charge):
        raise ValueError("a particle without charge has no guiding centre: track it as Particles")


def _require_within(array: View, low: float, high: float, advice: str) -> None:
    message = f"{array.name} is {{}}, and must lie from {low:g} to {{:.3g}} {advice}"
    for value in (standard.min(array.owner), standard.max(array.owner)) if array.size else ():
        require((low <= value) & (value <= high), message, value, high)
