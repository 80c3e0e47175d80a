"""The particles' arrays as numgpu's operations see them. `columns_of(p)` is the one way to them."""

from __future__ import annotations

import functools
import math
import types
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers import scanning
from numgpu.numbers.by_setting import simplified
from numgpu.numbers.parameters import Parameter, Varied, stacked
from numgpu.numbers.projection import in_setting
from numgpu.ops import transfer
from numgpu.particles.declarations import (
    BIRTH_TIME,
    BUILT_IN,
    MOMENTUM,
    POSITION,
    TIME_OFFSET,
    Declaration,
    declare,
)
from numgpu.particles.held_species import HeldSpecies
from numgpu.particles.shares import Share
from numgpu.particles.timekeeping import ParticleTime
from numgpu.physics.jitable import jitable
from numgpu.runtime import choice
from numgpu.runtime.access import Vectors
from numgpu.runtime.arrays import View, require_contiguous, require_outputs, view
from numgpu.runtime.arrays.anchors import pin, watch
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, code, f8, flag
from numgpu.runtime.scan_device import with_room

PHASE_SPACE = tuple(column.name for column in (*POSITION, *MOMENTUM))
UNBORN = -4
"""The status of a particle whose `birth_time` is later than the time of its set."""


class SpeciesColumns(NamedTuple):
    """In C and kg: an array of each if the particles are `mixed`, and else one number of each."""

    mixed: flag
    charges: Pointer[f8]
    masses: Pointer[f8]
    charge: f8
    mass: f8


@jitable
def charge_and_mass(species: SpeciesColumns, i: int) -> tuple[float, float]:
    if species.mixed:
        return species.charges[i], species.masses[i]
    return species.charge, species.mass


class TimeOffsets(NamedTuple):
    """Each particle's own time minus that of the set, in s, where they are `given`."""

    given: flag
    values: Pointer[f8]


@jitable
def time_offset(offsets: TimeOffsets, i: int) -> float:
    return offsets.values[i] if offsets.given else 0.0


class BirthTimes(NamedTuple):
    """In s, where they are `given`. A particle that has always existed has minus infinity."""

    given: flag
    values: Pointer[f8]


@jitable
def birth_time(births: BirthTimes, i: int) -> float:
    return births.values[i] if births.given else -math.inf


class Columns:
    """Dense arrays of one length on one device, by name. `extra` names the user's own, in order.

    `share` says that the particles are one rank's part of a beam. Copies keep it, and pickles do not.

    `adopted` holds the user's own array for each column that lies in their memory. `watched` has, for each of
    those that can change, a function that tells its state, and the state that its View stands for.

    In a scan the arrays may be Stacks, on a ScanDevice. Then `n` may be Counts, and the time a Parameter.
    """

    species: SpeciesColumns
    held_species: HeldSpecies
    extra: tuple[str, ...]
    share: Share | None = None

    def __init__(self, arrays: dict[str, View], adopted: dict[str, Any]) -> None:
        self.arrays: dict[str, View] = {}
        self.adopted = adopted
        self.watched = {name: (state, state()) for name in adopted if (state := watch(adopted[name]))}
        self.time = ParticleTime()
        self.n = arrays["x"].size
        self.dtype = arrays["x"].dtype
        self.real = code(self.dtype)
        self._pins: dict[str, Any] = {}
        self.update(arrays)
        if part := scanning.current():
            part.sets.add(self)

    def update(self, arrays: dict[str, View]) -> None:
        """Add or replace columns."""
        self._known_writable = not self.adopted
        self.arrays.update(arrays)
        self.extra = tuple(name for name in self.arrays if name not in BUILT_IN)
        self.position = Vectors(self["x"], self["y"], self["z"])
        if "ux" in self.arrays:  # guiding centres have none
            self.momentum = Vectors(self["ux"], self["uy"], self["uz"])
        self._pins.update({name: pin(array) for name, array in arrays.items()})

    def remove(self, name: str) -> None:
        for each in (self.arrays, self._pins, self.adopted, self.watched):
            each.pop(name, None)
        self.extra = tuple(other for other in self.extra if other != name)

    def hold_species(self, species: HeldSpecies) -> None:
        self.held_species = species
        charge, mass = species.values
        if isinstance(charge, View) or isinstance(mass, View):
            self.species = SpeciesColumns(True, self._as_array(charge), self._as_array(mass), 0.0, 0.0)
        else:
            self.species = SpeciesColumns(False, None, None, charge, mass)

    def _as_array(self, values: float | View) -> View:
        return values if isinstance(values, View) else transfer.filled(self.device, self.n, values, "f8")

    def declarations(self) -> dict[str, Declaration]:
        return {name: declare(name, array.dtype) for name, array in self.arrays.items()}

    def follow_adopted(self) -> None:
        """Look again at adopted arrays that have changed, as a tensor does when its `.data` is replaced."""
        for name, (state, known) in self.watched.items():
            if (now := state()) != known:
                array = view(self.adopted[name], name)
                self._require_fit(array)
                self.update({name: array})
                self.watched[name] = state, now

    def _require_fit(self, array: View) -> None:
        own = self[array.name]
        has_memory = array.address or not self.n
        if (array.shape, array.dtype, array.gpu) != (own.shape, own.dtype, own.gpu) or not has_memory:
            raise ValueError(
                f"the adopted array {array.name} has been resized, freed or moved: it is {array.dtype} of "
                f"shape {array.shape} on {array.place}, and the particles are {self.n:,} of {own.dtype} on "
                f"{own.place}. Make new Particles from it"
            )
        require_contiguous([array])

    def __getitem__(self, name: str) -> View:
        return self.arrays[name]

    @functools.cached_property
    def device(self) -> Device:
        return choice.holding(self.arrays["x"])

    @property
    def has_offsets(self) -> bool:
        return TIME_OFFSET.name in self.arrays

    @property
    def has_births(self) -> bool:
        return BIRTH_TIME.name in self.arrays

    @property
    def time_offsets(self) -> TimeOffsets:
        return TimeOffsets(self.has_offsets, self.arrays.get(TIME_OFFSET.name))

    @property
    def birth_times(self) -> BirthTimes:
        return BirthTimes(self.has_births, self.arrays.get(BIRTH_TIME.name))

    def vary_with(self, *things: Any) -> None:
        """Before a change in place. If a scan varies any of the things, each setting gets its own arrays."""
        if not (part := scanning.current()):
            return
        if self not in part.sets or self.adopted:
            scanning.refuse(
                "a scan cannot change particles or arrays that were made outside its function, since each "
                "setting would start where the last has ended: work on p.copy()"
            )
        device = with_room(self.device, self.n, things)
        if device is not self.device:
            self.update(
                {name: device.holding_copy(array, array.dtype) for name, array in self.arrays.items()}
            )
            self.device = device

    def lend(self, reader: types.FrameType) -> None:
        """Before an array is handed out. One that a scanned function holds has to follow later changes."""
        part = scanning.current()
        if part and self in part.sets and not self.adopted and not scanning.is_ours(reader.f_code):
            self.vary_with(Varied("the settings", np.arange(part.settings)))

    @property
    def _settings(self) -> int:
        return self.device.settings

    def _in_setting(self, setting: int) -> Columns:
        own = Columns(in_setting(self.arrays, setting), {})
        own.time.set(in_setting(self.time.get(), setting))
        own.hold_species(in_setting(self.held_species, setting))
        own.share = self.share
        return own

    def _stacked(self, each: list[Columns]) -> Columns:
        scanning.require_alike([tuple(own.declarations().items()) for own in each])
        arrays = {name: stacked([own[name].owner for own in each], name) for name in self.arrays}
        whole = Columns({name: view(array, name) for name, array in arrays.items()}, {})
        whole.time.set(simplified(Parameter("the time", [own.time.get() for own in each])))
        whole.hold_species(HeldSpecies.of_each([own.held_species for own in each], whole.device))
        whole.share = self.share
        return whole

    def require_writable(self) -> None:
        self.vary_with()
        if not self._known_writable:
            require_outputs([self[name] for name in (*PHASE_SPACE, *self.extra)], [self["weight"]])
            self._known_writable = True

    def require_whole(self, comm: Any, harm: str) -> None:
        """Refuse one rank's share where no communicator is given. `harm` says what would go wrong."""
        if self.share and comm is None:
            raise self.share.refusal(harm)

    def require_one_time(self) -> None:
        if not self.has_offsets:
            return
        if "u_parallel" in self.arrays:
            raise ValueError(
                "these guiding centres are each at their own time, as a screen's are: in a static field, "
                "set g.time_offset = None to start them all at g.time"
            )
        raise ValueError(
            "these particles are each at their own time, as a beam stored at fixed z is: "
            "call p.drift_to() first to bring them to one time in straight lines or, if they are in a "
            "field, p.births_from_offsets() to let each start from where it is at its own time"
        )
