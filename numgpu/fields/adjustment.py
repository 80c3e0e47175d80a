"""How one field is made of another."""

from __future__ import annotations

import abc

from numgpu.fields.entrances import Entrances
from numgpu.fields.extents import Detail, Part, Slab, Timing
from numgpu.fields.sampler import Bounds, CellGrid, Sampler
from numgpu.fields.segments import Segment
from numgpu.fields.wires import Wire
from numgpu.numbers.roles import Numbers
from numgpu.runtime.device import Record
from numgpu.surfaces.bores import Bore
from numgpu.surfaces.faces import Face
from numgpu.surfaces.stops import Stop


class Adjustment(abc.ABC):
    """Each method takes what the inner field's hook of that name gave, and by default leaves it as it is."""

    _CACHES = ()

    @abc.abstractmethod
    def sampling(self, inner: Sampler, parameters: Record, numbers: Numbers) -> tuple[Sampler, Record]: ...

    @abc.abstractmethod
    def describe(self, inner: str) -> str:
        """The repr of the adjusted field."""

    def merged(self, earlier: Adjustment) -> Adjustment | None:
        """One adjustment that does the work of an earlier one and then of this, if there is one."""
        return None

    def bounds(self, inner: Bounds, numbers: Numbers) -> Bounds:
        return inner

    def slabs(self, inner: tuple[Slab, ...], numbers: Numbers) -> tuple[Slab, ...]:
        return inner

    def faces(self, inner: tuple[Face, ...]) -> tuple[Face, ...]:
        return inner

    def cuts(self, inner: Entrances) -> tuple[Face, ...]:
        """The kicks at the faces that this adjustment adds."""
        return ()

    def entrances(self, inner: Entrances, plane: Face) -> tuple[Face, ...]:
        return self.faces(inner(plane))

    def bores(self, inner: tuple[Bore, ...]) -> tuple[Bore, ...]:
        return inner

    def segments(self, inner: tuple[Segment, ...]) -> tuple[Segment, ...]:
        """Unlike the other hooks, by default none."""
        return ()

    def wires(self, inner: tuple[Wire, ...]) -> tuple[Wire, ...]:
        """By default none, as for `segments`."""
        return ()

    def edges(self, inner: tuple[Stop, ...]) -> tuple[Stop, ...]:
        return inner

    def switches(self, inner: tuple[Stop, ...]) -> tuple[Stop, ...]:
        """By default they go where the edges go."""
        return self.edges(inner)

    def cell_grid(self, inner: CellGrid) -> CellGrid:
        return inner

    def timing(self, inner: Timing) -> Timing:
        return inner

    def detail(self, inner: Detail) -> Detail:
        return inner

    def outline(self, inner: tuple[Part, ...]) -> tuple[Part, ...]:
        return inner
