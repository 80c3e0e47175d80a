"""What all fields share: their sums, and the fields that are made of one other."""

from __future__ import annotations

import abc
import functools
import math
from typing import Any

import numpy as np

from numgpu import checks, pickling, units
from numgpu.fields import entrances, probing, seams, segments, summing, wires
from numgpu.fields.adjustment import Adjustment
from numgpu.fields.extents import ALWAYS, Detail, Part, Slab, Timing, common_timing
from numgpu.fields.mesh_data import MeshData
from numgpu.fields.oscillation import Oscillation
from numgpu.fields.placement import Placement
from numgpu.fields.probing import NDArray
from numgpu.fields.sampler import Bounds, CellGrid, Sampler, Term
from numgpu.fields.segments import Segment
from numgpu.fields.window import Window
from numgpu.fields.within_bores import WithinBores, within_bores
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import (
    each_setting,
    is_nonzero,
    lowest,
    varies,
)
from numgpu.numbers.parameters import values_of
from numgpu.numbers.roles import Numbers, plain
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.device import Device, Record
from numgpu.surfaces.bores import Bore, OutsideBores, tabulate_bores
from numgpu.surfaces.faces import AXES, Face
from numgpu.surfaces.frames import Frame, covering, turned
from numgpu.surfaces.stops import Stop
from numgpu.unchanging import Unchanging

EVERYWHERE = Bounds((-math.inf,) * 3, (math.inf,) * 3)


class Field(Unchanging, abc.ABC):
    """Base of all fields, which give E in V/m and B in T.

    `a + b`, `a - b`, `sum(fields)` and `2.0 * a` are fields too. These and the methods copy no map, and their
    numbers are arguments of the kernel, so a scan compiles once.
    """

    __array_ufunc__ = None  # so that a NumPy number leaves its product to __rmul__

    __reduce__ = pickling.reduce

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        units.outrank_pint(cls)

    def shifted(self, offset: Any) -> Field:
        """The field moved by (dx, dy, dz), in m."""
        offset = parameter_checks.vector("offset", offset)
        return self._adjusted(Placement(f"{{}}.shifted({offset})", frame=Frame(offset)))

    def rotated(self, axis: Any, angle: float) -> Field:
        """The field turned about a direction through the origin, by a right-handed angle in rad."""
        axis = parameter_checks.direction("axis", axis)
        angle = parameter_checks.finite("angle", angle)
        return self._adjusted(Placement(f"{{}}.rotated({axis}, {angle})", 1.0, turned(axis, angle), True))

    def between(self, z0: float, z1: float) -> Field:
        """The field from z0 to z1, in m, and zero outside. A Bz that is cut off gives its radial kick."""
        z0 = parameter_checks.finite("z0", z0) if varies(z0) else parameter_checks.real("z0", z0)
        z1 = parameter_checks.finite("z1", z1) if varies(z1) else parameter_checks.real("z1", z1)
        low, high = values_of(z0), values_of(z1)
        is_range = (low <= high) & (low != math.inf) & (high != -math.inf)
        parameter_checks.require(
            is_range, "between({}, {}) is no range of z: give the lower end first", z0, z1
        )
        return self._adjusted(Window(z0, z1))

    def oscillating(self, frequency: float, phase: float = 0.0) -> Field:
        """Re[F exp(−i(2π·frequency·t + phase))] of this field F, maybe a complex map. In Hz and rad."""
        require_no_solenoid(self, "oscillate")
        frequency = parameter_checks.finite("frequency", frequency)
        own = self._timing().frequency
        parameter_checks.require(
            abs(abs(frequency) - own) >= 0.01 * own,
            "{!r} oscillates at {:.6g} Hz already, and would be multiplied by a second cosine: leave "
            "oscillating() out, and give phase= where the field is made or read",
            self,
            own,
        )
        return self._oscillating(frequency, parameter_checks.finite("phase", phase))

    @each_setting
    def at(self, x: Any, y: Any, z: Any, t: Any = 0.0) -> tuple[NDArray, NDArray]:
        """E and B as NumPy arrays of shape (3, ...), at points (m) and times (s) that broadcast together."""
        return probing.probe(*reading(self, CPU, plain("f8")), self._timing(), x=x, y=y, z=z, t=t)

    def __add__(self, other: Field) -> Field:
        return _Sum(self._terms() + other._terms()) if isinstance(other, Field) else NotImplemented

    def __radd__(self, other: Any) -> Field:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __sub__(self, other: Field) -> Field:
        return self + -other if isinstance(other, Field) else NotImplemented

    def __neg__(self) -> Field:
        return self * -1.0

    def __mul__(self, factor: float) -> Field:
        factor = parameter_checks.finite("a field's factor", factor)
        return self._adjusted(Placement(f"({factor} * {{}})", factor))

    def __rmul__(self, factor: float) -> Field:
        return self * factor

    def __truediv__(self, divisor: float) -> Field:
        return self * (1 / parameter_checks.finite("a field's divisor", divisor))

    @abc.abstractmethod
    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        """The compiled side for these types of number, and its parameters on the device.

        Equal kinds of field give the same Sampler. A Parameter stays one in the record.
        """

    def _bounds(self, numbers: Numbers) -> Bounds:
        """A box outside of which the field is zero, with room for rounding."""
        return EVERYWHERE

    def _slabs(self, numbers: Numbers) -> tuple[Slab, ...]:
        """The field is zero outside each of these too."""
        sides = zip(AXES, *self._bounds(numbers), strict=True)
        return tuple(Slab(axis, low, high) for axis, low, high in sides if lowest(high - low) < math.inf)

    def _faces(self) -> tuple[Face, ...]:
        """Where the field jumps, so that a step has to be cut."""
        return ()

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        """The kicks that the field would give if it began at a plane, on the side to which that points."""
        return entrances.of_segments(self._segments(), plane)

    def _bores(self) -> tuple[Bore, ...]:
        """The tubes beyond which the field is not known."""
        return ()

    def _switches(self) -> tuple[Stop, ...]:
        """Where a user's function in it jumps, so that a step has to be cut there too."""
        return ()

    def _map_ends(self) -> seams.Ends | None:
        """For a map that another may continue."""
        return None

    def _segments(self) -> tuple[Segment, ...]:
        """The whole field as magnets along z, if it is made of those alone."""
        return ()

    def _wires(self) -> tuple[wires.Wire, ...]:
        """The whole field as currents in thin wires, if it is made of those alone."""
        return ()

    def _edges(self) -> tuple[Stop, ...]:
        """Where particles stop because the field ends."""
        return ()

    def _timing(self) -> Timing:
        return ALWAYS

    def _detail(self) -> Detail:
        return Detail()

    def _outline(self) -> tuple[Part, ...]:
        """What to draw along z. Each part is finite."""
        return ()

    def _cell_grid(self) -> CellGrid | None:
        return None

    def _terms(self) -> tuple[Field, ...]:
        return (self,)

    def _adjusted(self, adjustment: Adjustment) -> Field:
        return _Adjusted(self, adjustment)

    def _oscillating(self, frequency: float, phase: float) -> Field:
        """A field with an imaginary part overrides this."""
        return _Adjusted(self, Oscillation(frequency, phase))


class _Sum(Field):
    """A table is built once, and again only for another device or type."""

    _CACHES = ("_built", "_known_faces")
    _known_faces: tuple[int, tuple[Face, ...]] = (-1, ())

    def __init__(self, fields: tuple[Field, ...], in_table: bool = False) -> None:
        self._fields = fields
        self._in_table = in_table
        self._built: dict[tuple[Device, Numbers], tuple[Sampler, Record]] = {}

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        built = self._built.get((device, numbers))
        if built is None:
            built = self._build(device, numbers)
            self._built = {(device, numbers): built}
        return built

    def _build(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        """The magnets along z make one line, and all coils one term."""
        terms = []
        magnets: list[Segment] = []
        coils: list[wires.Wire] = []
        in_line = [field._segments() for field in self._fields]
        crowded = segments.crowded(in_line)
        for k, field in enumerate(self._fields):
            if in_line[k] and k not in crowded:
                magnets += in_line[k]
            elif own_wires := field._wires():
                coils += own_wires
            else:
                bounds = Bounds(*covering(*field._bounds(numbers)))
                terms.append(Term(*field._sampling(device, numbers), bounds, field._slabs(numbers)))
        if coils:
            terms.append(Term(*wires.joined(coils, device, numbers), EVERYWHERE))
        return summing.sum_of(terms, magnets, device, numbers, self._in_table)

    def _faces(self) -> tuple[Face, ...]:
        """A map's kicks change when it is updated."""
        if self._known_faces[0] != MeshData.updates:
            faces = tuple(face for field in self._fields for face in field._faces())
            self._known_faces = MeshData.updates, seams.without_seams(faces, self._seams)
        return self._known_faces[1]

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        return tuple(face for field in self._fields for face in field._entrances(plane))

    def _bores(self) -> tuple[Bore, ...]:
        return self._all_bores

    @functools.cached_property
    def _seams(self) -> list[seams.Seam]:
        return seams.find_seams(ends for field in self._fields if (ends := field._map_ends()))

    @functools.cached_property
    def _all_bores(self) -> tuple[Bore, ...]:
        return tuple(bore for field in self._fields for bore in field._bores())

    def _timing(self) -> Timing:
        return common_timing(field._timing() for field in self._fields)

    def _outline(self) -> tuple[Part, ...]:
        return tuple(part for field in self._fields for part in field._outline())

    def _adjusted(self, adjustment: Adjustment) -> Field:
        """Each term is adjusted, so that it keeps bounds of its own."""
        return _Sum(tuple(field._adjusted(adjustment) for field in self._fields))

    def _oscillating(self, frequency: float, phase: float) -> Field:
        return _Sum(tuple(field._oscillating(frequency, phase) for field in self._fields))

    def _edges(self) -> tuple[Stop, ...]:
        return tuple(edge for field in self._fields for edge in field._edges())

    def _switches(self) -> tuple[Stop, ...]:
        return tuple(switch for field in self._fields for switch in field._switches())

    def _cell_grid(self) -> CellGrid | None:
        return self._common_cell_grid

    @functools.cached_property
    def _common_cell_grid(self) -> CellGrid | None:
        cell_grids = [cell_grid for field in self._fields if (cell_grid := field._cell_grid())]
        return summing.common_cell_grid(cell_grids) if cell_grids else None

    def _terms(self) -> tuple[Field, ...]:
        return self._fields

    def _argument_names(self) -> set[str]:
        """Those that all terms have, except that a line's own `z` and `length` are the user's to note."""
        first, *others = (field._argument_names() for field in self._fields)
        return set(first).intersection(*others) - {"z", "length"} | {"fields"}

    def __setstate__(self, state: dict[str, Field]) -> None:
        if "_first" in state:  # older pickles hold a sum as two parts
            _Sum.__init__(self, state.pop("_first")._terms() + state.pop("_second")._terms())
        vars(self).update(state)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self._fields))


class _Adjusted(Field):
    def __init__(self, inner: Field, adjustment: Adjustment) -> None:
        self._inner = inner
        self._adjustment = adjustment

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        return self._adjustment.sampling(*self._inner._sampling(device, numbers), numbers)

    def _bounds(self, numbers: Numbers) -> Bounds:
        return self._adjustment.bounds(self._inner._bounds(numbers), numbers)

    def _slabs(self, numbers: Numbers) -> tuple[Slab, ...]:
        return self._adjustment.slabs(self._inner._slabs(numbers), numbers)

    def _faces(self) -> tuple[Face, ...]:
        return self._adjustment.faces(self._inner._faces()) + self._adjustment.cuts(self._inner._entrances)

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        return self._adjustment.entrances(self._inner._entrances, plane)

    def _bores(self) -> tuple[Bore, ...]:
        return self._adjustment.bores(self._inner._bores())

    def _switches(self) -> tuple[Stop, ...]:
        return self._adjustment.switches(self._inner._switches())

    def _segments(self) -> tuple[Segment, ...]:
        return self._adjustment.segments(self._inner._segments())

    def _wires(self) -> tuple[wires.Wire, ...]:
        return self._adjustment.wires(self._inner._wires())

    def _edges(self) -> tuple[Stop, ...]:
        return self._adjustment.edges(self._inner._edges())

    def _timing(self) -> Timing:
        return self._adjustment.timing(self._inner._timing())

    def _detail(self) -> Detail:
        return self._adjustment.detail(self._inner._detail())

    def _outline(self) -> tuple[Part, ...]:
        return self._adjustment.outline(self._inner._outline())

    def _cell_grid(self) -> CellGrid | None:
        return self._own_cell_grid

    @functools.cached_property
    def _own_cell_grid(self) -> CellGrid | None:
        cell_grid = self._inner._cell_grid()
        return cell_grid and self._adjustment.cell_grid(cell_grid)

    def _adjusted(self, adjustment: Adjustment) -> Field:
        merged = adjustment.merged(self._adjustment)
        return _Adjusted(self._inner, merged) if merged else _Adjusted(self, adjustment)

    def _oscillating(self, frequency: float, phase: float) -> Field:
        """The oscillation goes innermost, where a complex map can take it."""
        if isinstance(self._adjustment, Oscillation):
            return super()._oscillating(frequency, phase)
        return self._inner._oscillating(frequency, phase)._adjusted(self._adjustment)

    def _argument_names(self) -> set[str]:
        own = {Window: ("z0", "z1"), Oscillation: ("frequency", "phase")}
        placing = "factor", "offset", "axis", "angle"
        return {*self._inner._argument_names(), *own.get(type(self._adjustment), placing)}

    def __repr__(self) -> str:
        return self._adjustment.describe(repr(self._inner))


def in_table(field: Field) -> Field:
    """The same field, with a kernel that depends on the kinds of its terms and not on their number."""
    return _Sum(field._terms(), in_table=True)


def stops_of(field: Field) -> tuple[Stop, ...]:
    """Where particles stop because the field ends or is not known."""
    bores = field._bores()
    return (*field._edges(), OutsideBores(bores)) if bores else field._edges()


def reading(field: Field, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
    """The field for those who look at it, whom nothing stops: it is NaN where it is not known."""
    sampler, parameters = field._sampling(device, numbers)
    if not (bores := field._bores()):
        return sampler, parameters
    return within_bores(sampler, numbers), WithinBores(parameters, tabulate_bores(bores, device, numbers))


def require_no_solenoid(field: Field, change: str) -> None:
    """A Bz that changes induces an E, which a Solenoid lacks."""
    for part in field._outline():
        if part.kind == "solenoid":
            parameter_checks.require(
                np.logical_not(is_nonzero(part.strength)),
                f"a Solenoid cannot {change}, since it is static: use a map, such as "
                "RZField.from_axis(z, Bz=...)",
            )


def require_field(field: Any) -> None:
    if callable(field):
        raise TypeError("field is a function: wrap it, as in numgpu.AnalyticField(function)")
    checks.instance("field", field, Field)
