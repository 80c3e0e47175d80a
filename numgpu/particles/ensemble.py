"""What every set of macroparticles has, whether it holds full orbits or guiding centres."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

import numpy as np

from numgpu import checks, pickling
from numgpu.numbers import parameter_checks, scanning
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.parameters import in_turn
from numgpu.ops import select, transfer
from numgpu.particles import assignment, births, extra, intake, unpickling
from numgpu.particles.columns import PHASE_SPACE, UNBORN, Columns
from numgpu.particles.declarations import BUILT_IN, ID, STATUS, STOP_TIME, TIME_OFFSET
from numgpu.particles.held_species import HeldSpecies
from numgpu.particles.selection import selected_indices
from numgpu.particles.shares import Share
from numgpu.runtime import choice
from numgpu.runtime.arrays import Array, View, view, view_or_convert
from numgpu.runtime.arrays.stacks import in_use
from numgpu.species import Species

if TYPE_CHECKING:
    from typing_extensions import Self

E = TypeVar("E", bound="Ensemble")


class Column:
    """The attribute for a declared column. Assigning to it fills the array in place."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self.__doc__ = BUILT_IN[name].doc

    @overload
    def __get__(self, p: None, owner: type) -> Column: ...

    @overload
    def __get__(self, p: Ensemble, owner: type) -> Array: ...

    def __get__(self, p: Ensemble | None, owner: type) -> Any:
        return self if p is None else assignment.read(p._columns, self._name)

    def __set__(self, p: Ensemble, values: Any) -> None:
        assignment.assign(any_columns_of(p), self._name, values, stacklevel=4)


class Ensemble:
    """The base of Particles and GuidingCentres. A subclass adds a `Column` for each array of its own."""

    _CARRIED: ClassVar[tuple[str, ...]] = ()
    """The attributes that copies and selections keep."""
    _STATE: ClassVar[tuple[str, ...]] = PHASE_SPACE
    """The six columns that tracking changes or records."""
    _CACHES = ()

    x = Column()
    y = Column()
    z = Column()
    weight = Column()
    id = Column()
    status = Column()
    stop_time = Column()

    def _hold(self, arrays: dict[str, View], species: Species, adopted: dict[str, Any] | None = None) -> None:
        """Start at time 0 with x, y, z, weight and any other arrays, all dense and on one device."""
        device = choice.holding(arrays["x"])
        n = arrays["x"].size
        labels = (
            transfer.arange(device, 0, n, name=ID.name),
            view(device.zeros(n, STATUS.dtype), STATUS.name),
            transfer.filled(device, n, np.nan, STOP_TIME.dtype, STOP_TIME.name),
        )
        built_in = {name: array for name, array in arrays.items() if name in BUILT_IN}
        self._columns = Columns(built_in | {each.name: each for each in labels} | arrays, adopted or {})
        self.species = species

    def _kind(self) -> type[Any]:
        """The class of copies and selections."""
        return type(self)

    if not TYPE_CHECKING:  # a type checker would take these for leave to use any attribute

        def __getattr__(self, name: str) -> Any:
            if name in self.extra_columns:
                return assignment.read(self._columns, name)
            return super().__getattribute__(name)  # for its error

        def __setattr__(self, name: str, value: Any) -> None:
            if not name.startswith("_") and not hasattr(getattr(type(self), name, None), "__set__"):
                if name in self.extra_columns:
                    return assignment.assign(any_columns_of(self), name, value, stacklevel=3)
                assignment.check_attribute(self, name, value)
            return super().__setattr__(name, value)

        def __dir__(self) -> list[str]:
            return [*super().__dir__(), *self.extra_columns]

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """The names of the user's own columns, in the order in which they were added."""
        columns = vars(self).get("_columns")  # a subclass may set attributes before it has any
        return () if columns is None else columns.extra

    def add_column(self, name: str, values: Any) -> None:
        """Give each particle a value of your own, which follows it everywhere, as the attribute `name`.

        `values` is a number, or an array of booleans, integers or floats. It is copied, and keeps its dtype.
        """
        columns = any_columns_of(self)
        extra.check_name(name, type(self))
        if name in columns.extra:
            raise ValueError(f"there is a column {name} already: fill it with p.{name} = values")
        if vars(self).get(name, values) is not values:
            raise ValueError(
                f"p.{name} is an attribute of your own: del p.{name} first, or choose another name"
            )
        columns.vary_with(values)
        given = extra.values_of(name, values)
        column = columns.device.new(columns.n, extra.dtype_of(given), name)
        assignment.fill(column, given)
        columns.update({name: column})
        vars(self).pop(name, None)

    def remove_column(self, name: str) -> None:
        """Drop a column that `extra` or `add_column` made."""
        if name not in self.extra_columns:
            raise ValueError(
                f"{checks.describe(name)} is no column of your own, which are: "
                f"{', '.join(self.extra_columns) or 'none'}"
            )
        self._columns.remove(name)

    @property
    def species(self) -> Species:
        """Charge and mass."""
        return self._columns.held_species.on_host()

    @species.setter
    def species(self, species: Species) -> None:
        intake.check_species(species, self._columns.n)
        if hasattr(self._columns, "held_species"):
            self._columns.vary_with(species)
        self._columns.hold_species(HeldSpecies.of(species, self._columns.device))

    @property
    def time(self) -> float:
        """The time in s at which the positions hold. `push` and `track` advance it."""
        return self._columns.time.get()

    @time.setter
    def time(self, time: float) -> None:
        births.set_time(self._columns, parameter_checks.finite("time", time))

    @property
    def time_offset(self) -> Array | None:
        """Each particle's own time minus `time`, in s, or None where all are at one time.

        Accelerator codes store a beam as it passes one z. Before such a beam is pushed, call
        `drift_to` or `births_from_offsets`.
        """
        return assignment.read(self._columns, TIME_OFFSET.name) if self._columns.has_offsets else None

    @time_offset.setter
    def time_offset(self, values: Any) -> None:
        self._columns.vary_with(values)
        if values is None:
            self._columns.remove(TIME_OFFSET.name)
        else:
            births.require_none(self._columns)
            column = self._columns.device.new(self._columns.n, TIME_OFFSET.dtype, TIME_OFFSET.name)
            assignment.fill(column, view_or_convert(values, column.name))
            self._columns.update({column.name: column})

    @property
    def device(self) -> str:
        """Where the arrays are: "cpu", "cuda" for this process's default GPU, or "cuda:N" for another."""
        return choice.name_of(self._columns.device)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the positions, momenta and weights."""
        return self._columns.dtype

    def __len__(self) -> int:
        if type(n := self._columns.n) is not int:
            scanning.refuse(
                "the number of these particles differs by setting, so they have no len(): use p.x.size, or "
                "beam_stats(p).count"
            )
        return n

    __iter__ = None  # one set for each particle is never what is meant

    def __repr__(self) -> str:
        kind = self._kind().__name__
        own = f", with {', '.join(self.extra_columns)}" if self.extra_columns else ""
        n = in_use(self._columns.n)
        return f"<{kind}: {n:,} in {self.dtype} on {self.device}, at t = {self.time:g} s{own}>"

    def to(self, device: str) -> Self:
        """A copy on a device, also if that is where the particles are."""
        backend = choice.named(device)
        return derived(self, lambda column: transfer.copy_to(backend, column))

    def copy(self) -> Self:
        """A copy on the same device."""
        return self.to(self.device)

    @each_setting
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

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = copy.copy(self)
        attributes = {name: value for name, value in vars(self).items() if name != "_columns"}
        vars(duplicate).update(copy.deepcopy(attributes, memo))
        return duplicate

    def __getitem__(self, selection: Any) -> Self:
        if scanning.current() and getattr(selection, "dtype", None) != np.bool_:
            return in_turn(_selected, self, selection)
        return _selected(self, selection)

    __reduce__ = pickling.reduce

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpickling.set_state(self, state)


def any_columns_of(p: Ensemble) -> Columns:
    """The arrays of an argument `p`, after checking that it is a Particles or a GuidingCentres."""
    if not isinstance(p, Ensemble):
        raise TypeError(f"p must be a numgpu.Particles or GuidingCentres, not {checks.describe(p)}")
    columns = p._columns
    if columns.watched:
        columns.follow_adopted()
    return columns


def _selected(p: E, selection: Any) -> E:
    return particles_at(p, selected_indices(selection, p._columns.n, p._columns.device))


def remove_stopped(p: E) -> E:
    """A copy of the particles that are still moving or yet to be born, in their order and with their ids."""
    status = any_columns_of(p)["status"].owner
    return particles_at(p, select.true_indices(view((status == 0) | (status == UNBORN))))


def particles_at(p: E, indices: View) -> E:
    """A copy of the particles at int64 indices on their device, which must be in range."""
    return derived(p, lambda column: select.take(column, indices))


def derived(p: E, change: Callable[[View], View]) -> E:
    """Like `p`, with each column changed."""
    columns = any_columns_of(p)
    arrays = {name: change(each) for name, each in columns.arrays.items()}
    return with_columns(p, arrays, columns.held_species.changed(change))


def with_columns(p: E, arrays: dict[str, View], species: HeldSpecies) -> E:
    """A set of the kind of `p` and at its time, which holds these arrays."""
    made = of_kind(p._kind(), arrays, species, p.time, p._columns.share)
    vars(made).update({name: vars(p)[name] for name in p._CARRIED if name in vars(p)})
    return made


def of_kind(
    kind: type[E],
    arrays: dict[str, View],
    species: Species | HeldSpecies,
    time: float,
    share: Share | None = None,
) -> E:
    """A set that holds these arrays, which include id, status and stop_time."""
    made = object.__new__(kind)
    made._columns = Columns(arrays, {})
    made._columns.time.set(time)
    made._columns.share = share
    if isinstance(species, HeldSpecies):
        made._columns.hold_species(species)
    else:
        made.species = species
    return made
