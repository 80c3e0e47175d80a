"""What every set of macroparticles has, whether it holds full orbits or guiding centres."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

import numpy as np

from numgpu import checks
from numgpu.ops import select, transfer
from numgpu.particles import assignment, births, intake
from numgpu.particles.columns import PHASE_SPACE, UNBORN, Columns, SpeciesColumns
from numgpu.particles.selection import selected_indices
from numgpu.runtime import choice
from numgpu.runtime.arrays import Array, View, view, view_or_convert
from numgpu.species import Species

if TYPE_CHECKING:
    from typing_extensions import Self

E = TypeVar("E", bound="Ensemble")


class Column:
    """An array attribute. Assigning to it fills the array in place."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, p: None, owner: type) -> Column: ...

    @overload
    def __get__(self, p: Ensemble, owner: type) -> Array: ...

    def __get__(self, p: Ensemble | None, owner: type) -> Any:
        if p is None:
            return self
        assignment.filled_since_read.clear()
        return self._array(p)

    def __set__(self, p: Ensemble, values: Any) -> None:
        array = self._array(p)
        if values is not array:  # `p.x += 1` ends by assigning the array to itself
            assignment.check_not_overwritten(self._name, array, values)
            assignment.fill(any_columns_of(p)[self._name], view_or_convert(values, self._name))
            assignment.note_filled(self._name, array, values)

    def _array(self, p: Ensemble) -> Array:
        columns = p._columns
        return columns.adopted.get(self._name, columns.arrays[self._name].owner)


class Ensemble:
    """The base of Particles and GuidingCentres. A subclass adds a `Column` for each array of its own."""

    _CARRIED: ClassVar[tuple[str, ...]] = ()
    """The attributes that copies and selections keep."""
    _STATE: ClassVar[tuple[str, ...]] = PHASE_SPACE
    """The six columns that tracking changes or records."""

    x = Column("Position in m.")
    y = Column("Position in m.")
    z = Column("Position in m.")
    weight = Column("Physical particles in each macroparticle.")
    id = Column("int64 labels that follow the particles; at first 0, 1, 2, ...")
    status = Column("int8: 0 while moving, k + 1 once stop k was hit, -4 before birth, else negative.")
    stop_time = Column("When each particle stopped, in s; NaN while it moves.")

    def _hold(self, arrays: dict[str, View], species: Species, adopted: dict[str, Any] | None = None) -> None:
        """Start at time 0 with x, y, z, weight and the subclass's own arrays, all dense and on one device."""
        device = choice.holding(arrays["x"])
        n = arrays["x"].size
        labels = {
            "id": transfer.arange(device, 0, n, name="id"),
            "status": view(device.zeros(n, np.int8), "status"),
            "stop_time": transfer.filled(device, n, np.nan, np.float64, "stop_time"),
        }
        self._columns = Columns(arrays | labels, adopted or {})
        self.species = species

    def _kind(self) -> type[Any]:
        """The class of copies and selections."""
        return type(self)

    if not TYPE_CHECKING:  # a type checker would take this for leave to set any attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if name not in vars(self):
                assignment.warn_if_misspelt(name, type(self))
            super().__setattr__(name, value)

    @property
    def species(self) -> Species:
        """Charge and mass."""
        return self._species

    @species.setter
    def species(self, species: Species) -> None:
        intake.check_species(species, len(self))
        if np.ndim(species.charge) or np.ndim(species.mass):
            charges, masses = (
                intake.own_copy(self._columns.device, view(np.asarray(values)), len(self), np.float64)
                for values in (species.charge, species.mass)
            )
            self._columns.species = SpeciesColumns(True, charges, masses, 0.0, 0.0)
        else:
            self._columns.species = SpeciesColumns(False, None, None, species.charge, species.mass)
        self._species = species

    @property
    def time(self) -> float:
        """The time in s at which the positions hold. `push` and `track` advance it."""
        return self._columns.time.get()

    @time.setter
    def time(self, time: float) -> None:
        births.set_time(self._columns, checks.finite("time", time))

    @property
    def time_offset(self) -> Array | None:
        """Each particle's own time minus `time`, in s, or None where all are at one time.

        Accelerator codes store a beam as it passes one z. Before such a beam is pushed, call
        `drift_to` or `births_from_offsets`.
        """
        column = self._columns.arrays.get("time_offset")
        return column and column.owner

    @time_offset.setter
    def time_offset(self, values: Any) -> None:
        if values is None:
            self._columns.remove("time_offset")
        else:
            births.require_none(self._columns)
            column = self._columns.device.new(len(self), np.float64, "time_offset")
            assignment.fill(column, view_or_convert(values, "time_offset"))
            self._columns.update({"time_offset": column})

    @property
    def device(self) -> str:
        """Where the arrays are: "cpu", "cuda" for this process's default GPU, or "cuda:N" for another."""
        return choice.name_of(self._columns.device)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the positions, momenta and weights."""
        return self._columns.dtype

    def __len__(self) -> int:
        return self._columns.n

    __iter__ = None  # one set for each particle is never what is meant

    def __repr__(self) -> str:
        kind = self._kind().__name__
        return f"<{kind}: {len(self):,} in {self.dtype} on {self.device}, at t = {self.time:g} s>"

    def to(self, device: str) -> Self:
        """A copy on a device, also if that is where the particles are."""
        backend = choice.named(device)
        return derived(self, lambda column: transfer.copy_to(backend, column), self.species)

    def copy(self) -> Self:
        """A copy on the same device."""
        return self.to(self.device)

    def to_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """A NumPy copy of each array, as for `pandas.DataFrame`. Mixed species add `charge` and `mass`."""
        columns = any_columns_of(self)
        table = {name: np.array(columns.device.download(column)) for name, column in columns.arrays.items()}
        if columns.species.mixed:
            table |= {name: np.full(len(self), getattr(self.species, name)) for name in ("charge", "mass")}
        return table

    def __copy__(self) -> Self:
        """With arrays of its own: particles that shared them would not share their time."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self), _columns=self.copy()._columns)
        return duplicate

    def __getitem__(self, selection: Any) -> Self:
        return particles_at(self, selected_indices(selection, len(self), self._columns.device))

    def __getstate__(self) -> dict[str, Any]:
        """Plain dictionaries, so that a pickle does not depend on how the columns are held."""
        p = self.copy() if self._columns.adopted else self
        return {**vars(self), "_columns": p._columns.arrays, "_time": p.time}

    def __setstate__(self, state: dict[str, Any]) -> None:
        held_elsewhere = ("_time", "_originals", "_charge_and_mass")  # the last two are in older pickles
        vars(self).update({name: value for name, value in state.items() if name not in held_elsewhere})
        self._columns = Columns(
            {name: intake.unpickled(array) for name, array in state["_columns"].items()}, {}
        )
        self._columns.time.set(state["_time"])
        self.species = state["_species"]


def any_columns_of(p: Ensemble) -> Columns:
    """The arrays of an argument `p`, after checking that it is a Particles or a GuidingCentres."""
    if not isinstance(p, Ensemble):
        raise TypeError(f"p must be a numgpu.Particles or GuidingCentres, not {checks.describe(p)}")
    columns = p._columns
    if columns.watched:
        columns.follow_adopted()
    return columns


def remove_stopped(p: E) -> E:
    """A copy of the particles that are still moving or yet to be born, in their order and with their ids."""
    status = any_columns_of(p)["status"].owner
    return particles_at(p, select.true_indices(view((status == 0) | (status == UNBORN))))


def particles_at(p: E, indices: View) -> E:
    """A copy of the particles at int64 indices on their device, which must be in range."""
    species = p.species
    if p._columns.species.mixed:
        on_host = transfer.to_numpy(indices)
        species = Species(*(v[on_host] if np.ndim(v) else v for v in (species.charge, species.mass)))
    return derived(p, lambda column: select.take(column, indices), species)


def derived(p: E, change: Callable[[View], View], species: Species) -> E:
    """Like `p`, with each column changed."""
    return with_columns(p, {name: change(each) for name, each in any_columns_of(p).arrays.items()}, species)


def with_columns(p: E, arrays: dict[str, View], species: Species) -> E:
    """A set of the kind of `p` and at its time, which holds these arrays."""
    made = of_kind(p._kind(), arrays, species, p.time)
    vars(made).update({name: vars(p)[name] for name in p._CARRIED if name in vars(p)})
    return made


def of_kind(kind: type[E], arrays: dict[str, View], species: Species, time: float) -> E:
    """A set that holds these arrays, which include id, status and stop_time."""
    made = object.__new__(kind)
    made._columns = Columns(arrays, {})
    made._columns.time.set(time)
    made.species = species
    return made
