"""A field that is linear in time between snapshots."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu import checks
from numgpu.errors import AccuracyError
from numgpu.fields import summing
from numgpu.fields.base import Field, require_no_solenoid
from numgpu.fields.extents import Detail, Part, Timing, common_timing
from numgpu.fields.gradients import without_cache
from numgpu.fields.sampler import Bounds, CellGrid, Gradient, Sampled, Sampler
from numgpu.fields.switches import Confined
from numgpu.fields.uneven import Nodes, UnevenAxis, cell_at
from numgpu.grid import rising_nodes
from numgpu.numbers.by_setting import (
    identical,
    in_any,
    is_nonzero,
    maximum,
    minimum,
)
from numgpu.numbers.roles import Numbers, plain
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import NOTHING, LocalField, add_fields, constant_field, modulated
from numgpu.physics.primitives import Real, Vec, add_scaled
from numgpu.runtime import tables
from numgpu.runtime.access import load_pair
from numgpu.runtime.arrays import view
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import Pointer, i4, scalar_type, signature_of
from numgpu.surfaces.bores import Bore
from numgpu.surfaces.edge_shapes import Pulse
from numgpu.surfaces.faces import Face
from numgpu.surfaces.stops import Stop

MAX_KINDS = 16
"""Each kind of snapshot is compiled in."""


class FieldSeries(Field):
    """`fields[k]` at `times[k]` (s), and linear in time between them. A time outside the series is refused.

    The snapshots may be any fields, on different grids too, and are not copied. Those of one kind share their
    code, so hundreds compile as two do.
    """

    _CACHES = ("_built",)

    def __init__(self, times: Any, fields: Iterable[Field]) -> None:
        self._times = UnevenAxis(rising_nodes("times", times, 2))
        if not isinstance(fields, Iterable):
            raise TypeError(
                f"fields must be a list with a field for each time, not {checks.describe(fields)}"
            )
        self._fields = tuple(fields)
        self._built: dict[tuple[Device, Numbers], tuple[Sampler, Record]] = {}
        if len(self._fields) != len(self.times):
            raise ValueError(
                f"there are {len(self.times)} times and {len(self._fields)} fields: give one for each"
            )
        for k, field in enumerate(self._fields):
            checks.instance(f"fields[{k}]", field, Field)
            require_no_solenoid(field, "be in a FieldSeries")
            if not identical(_edge_records(field), _edge_records(self._fields[0])):
                raise ValueError(
                    f"fields[{k}] stops particles at other edges than fields[0]: make the snapshots with "
                    'outside="zero", and give `track` a stop'
                )

    @property
    def times(self) -> np.ndarray[Any, Any]:
        """The snapshots' times, in s."""
        return self._times.nodes.copy()

    @property
    def fields(self) -> tuple[Field, ...]:
        """The snapshots."""
        return self._fields

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        if (device, numbers) not in self._built:
            self._built = {(device, numbers): self._tabulate(device, numbers)}
        return self._built[device, numbers]

    def _tabulate(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        table = tables.Table(device, [field._sampling(device, numbers) for field in self._fields])
        if len(table.kinds) > MAX_KINDS:
            raise ValueError(
                f"this series has {len(table.kinds)} kinds of field, and the most is {MAX_KINDS}. Each "
                "function is a kind, and so is each set of values that it captures: pass those as "
                "parameters, as in AnalyticField(f, k=2.0)"
            )
        places = device.holding_copy(view(np.array(table.places)), np.int32)
        return series(table.kinds, numbers), Series(table.rows, places, self._times.on(device))

    def _oscillating(self, frequency: float, phase: float) -> Field:
        """The snapshots may be complex, as a laser's envelope is."""
        return FieldSeries(self.times, [field._oscillating(frequency, phase) for field in self._fields])

    def _bounds(self, numbers: Numbers) -> Bounds:
        lows, highs = zip(*(field._bounds(numbers) for field in self._fields), strict=True)
        return Bounds(_across(minimum, lows), _across(maximum, highs))

    def _faces(self) -> tuple[Face, ...]:
        return self._blended([field._faces() for field in self._fields])

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        return self._blended([field._entrances(plane) for field in self._fields])

    def _blended(self, faces: list[tuple[Face, ...]]) -> tuple[Face, ...]:
        """Each snapshot's faces, whose kicks count with its weight."""
        rates = np.pad(1 / np.diff(self._times.nodes), 1).tolist()
        plain_faces, kicks = [], []
        for k, time in enumerate(self._times.nodes.tolist()):
            pulse = Pulse(time, rates[k], rates[k + 1])
            for face in faces[k]:
                if face.shape.pulse != Pulse():
                    raise AccuracyError(
                        "a series within a series cannot give the kick where its Bz ends: put all the "
                        "snapshots in one FieldSeries"
                    )
                if in_any(is_nonzero(face.solenoid)):
                    kicks.append(face._replace(shape=face.shape._replace(pulse=pulse)))
                else:
                    plain_faces.append(face)
        return (*dict.fromkeys(plain_faces), *kicks)

    def _bores(self) -> tuple[Bore, ...]:
        return tuple(dict.fromkeys(bore for field in self._fields for bore in field._bores()))

    def _switches(self) -> tuple[Stop, ...]:
        times = self._times.nodes.tolist()
        return tuple(
            Confined(switch, start=times[max(k - 1, 0)], end=times[min(k + 1, len(times) - 1)])
            for k, field in enumerate(self._fields)
            for switch in field._switches()
        )

    def _edges(self) -> tuple[Stop, ...]:
        return self._fields[0]._edges()

    def _timing(self) -> Timing:
        first, *inner, last = self._times.nodes.tolist()
        own = Timing(0.0, first, last, tuple(inner))
        return common_timing([own, *(field._timing() for field in self._fields)])

    def _detail(self) -> Detail:
        details = [term._detail() for field in self._fields for term in field._terms()]
        return Detail(*_across(maximum, details))

    def _outline(self) -> tuple[Part, ...]:
        return tuple(dict.fromkeys(part for field in self._fields for part in field._outline()))

    def _cell_grid(self) -> CellGrid | None:
        cell_grids = dict.fromkeys(cell_grid for field in self._fields if (cell_grid := field._cell_grid()))
        if not cell_grids:
            return None
        cell_grid = summing.common_cell_grid(list(cell_grids))
        return cell_grid._replace(loads=2 * cell_grid.loads, lines=2 * cell_grid.lines, cached=False)

    def __repr__(self) -> str:
        first, last = self._times.nodes[[0, -1]]
        return f"<FieldSeries of {len(self._fields)} snapshots from {first} s to {last} s>"


def _across(pick: Callable[[Any, Any], Any], rows: Sequence[Sequence[Any]]) -> Any:
    return tuple(functools.reduce(pick, column) for column in zip(*rows, strict=True))


def _edge_records(field: Field) -> tuple[Any, ...]:
    return tuple(edge._surface(CPU, plain("f8"), 0) for edge in field._edges())


class Series(NamedTuple):
    """`places` has each snapshot's kind and row in the table."""

    rows: Annotated[Any, "rows"]
    places: Pointer[i4]
    times: Nodes


@functools.cache
def series(kinds: tuple[Sampler, ...], numbers: Numbers) -> Sampler:
    """Two snapshots' cells would not fit in registers, so none is cached."""
    sample_row = tables.switch([_uncached(kind) for kind in kinds])
    cast = scalar_type(numbers.geometry if numbers.time == "f8" else numbers.time)
    nothing = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, field: Series, cache: Any) -> Sampled:
        earlier = cell_at(t, field.times)
        start, inv_interval = load_pair(field.times.cells, 2 * earlier)
        fraction = (t - start) * inv_interval
        E = B = nothing
        k = earlier
        while k <= earlier + 1:  # a loop, so that each kind is compiled once
            weight = cast(1.0 - fraction if k == earlier else fraction)
            E_k, B_k = sample_row(field.rows, field.places[2 * k], field.places[2 * k + 1], (x, t))
            E = add_scaled(E, weight, E_k)
            B = add_scaled(B, weight, B_k)
            k += 1
        return E, B, cache

    return Sampler(
        "series",
        signature_of(Series, rows=tables.rows_signature(kinds)),
        sample,
        users=tuple(user for kind in kinds for user in kind.users),
        parts=kinds,
        differentiate=functools.partial(_differentiate, kinds),
    )


@functools.cache
def _uncached(kind: Sampler) -> Callable[..., tuple[Vec, Vec]]:
    sample = kind.sample
    empty_cache = kind.empty_cache

    @jitable
    def branch(parameters: Record, operands: tuple[Vec, Real]) -> tuple[Vec, Vec]:
        E, B, _ = sample(operands[0], operands[1], parameters, empty_cache())
        return E, B

    return branch


def _differentiate(kinds: tuple[Sampler, ...], *gradients: Gradient) -> Gradient:
    gradient_of_row = tables.switch(list(map(without_cache, kinds, gradients)))

    @jitable
    def gradient(x: Vec, t: float, spacing: Any, field: Series, cache: Any) -> tuple[LocalField, Any]:
        earlier = cell_at(t, field.times)
        start, inv_interval = load_pair(field.times.cells, 2 * earlier)
        fraction = (t - start) * inv_interval
        total = constant_field(NOTHING, NOTHING)
        k = earlier
        while k <= earlier + 1:
            weight, rate = (1.0 - fraction, -inv_interval) if k == earlier else (fraction, inv_interval)
            snapshot = gradient_of_row(
                field.rows, field.places[2 * k], field.places[2 * k + 1], (x, t, spacing)
            )
            total = add_fields(total, modulated(weight, rate, snapshot))
            k += 1
        return total, cache

    return gradient
