"""A field that is scaled, shifted or rotated."""

from __future__ import annotations

import dataclasses
import functools
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields import segments
from numgpu.fields.adjustment import Adjustment
from numgpu.fields.entrances import Entrances
from numgpu.fields.extents import Detail, Part, Slab
from numgpu.fields.gradients import of_rotated, of_shifted
from numgpu.fields.sampler import Bounds, CellGrid, Sampled, Sampler
from numgpu.fields.segments import Segment
from numgpu.fields.wires import Wire
from numgpu.numbers.by_setting import (
    common,
    has_slopes,
    largest_finite,
    maximum,
    minimum,
    plain_vector,
    where,
    without_slopes,
)
from numgpu.numbers.parameters import Number, in_turn
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec, dot, scale, subtract
from numgpu.runtime.device import Record
from numgpu.runtime.records import ParameterVec, parameter, signature_of
from numgpu.surfaces import faces
from numgpu.surfaces.bores import Bore
from numgpu.surfaces.faces import Face
from numgpu.surfaces.frames import Frame, box_from, in_lab, nested, point_from, point_in, vector_from
from numgpu.surfaces.stops import Placed, Stop

_LAB = Frame()
_UPRIGHT = 0.9
"""The cosine of the widest tilt at which an r-z map keeps its cells along z."""


@dataclasses.dataclass(frozen=True)
class Placement(Adjustment):
    """The field times `factor`, in `frame`. `text` is its repr, with {} for the inner field.

    `rotated` chooses the kernel whatever the angle, so that a scan through zero compiles once.
    """

    text: str
    factor: Number = 1.0
    frame: Frame = _LAB
    rotated: bool = False

    def sampling(self, inner: Sampler, parameters: Record, numbers: Numbers) -> tuple[Sampler, Record]:
        if self.rotated:
            return rotated(inner, numbers), Rotated(parameters, self.factor, self.frame)
        return shifted(inner, numbers), Shifted(parameters, self.factor, self.frame.origin)

    def describe(self, inner: str) -> str:
        return self.text.replace("{}", inner, 1)

    def merged(self, earlier: Adjustment) -> Adjustment | None:
        if not isinstance(earlier, Placement):
            return None
        frame = nested(self.frame, earlier.frame)
        factor = self.factor * earlier.factor
        return Placement(self.describe(earlier.text), factor, frame, self.rotated or earlier.rotated)

    def bounds(self, inner: Bounds, numbers: Numbers) -> Bounds:
        low, high = box_from(self.frame, *inner)
        margin = (self._margin([*low, *high], numbers),) * 3
        return Bounds(subtract(low, margin), subtract(high, scale(-1, margin)))

    def slabs(self, inner: tuple[Slab, ...], numbers: Numbers) -> tuple[Slab, ...]:
        def placed(slab: Slab) -> Slab:
            normal = plain_vector(in_lab(self.frame, slab.normal))
            shift = without_slopes(dot(normal, self.frame.origin))
            margin = self._margin([slab.low, slab.high], numbers)
            return Slab(normal, slab.low + shift - margin, slab.high + shift + margin)

        return tuple(map(placed, inner))

    def _margin(self, lengths: list[Number], numbers: Numbers) -> Number:
        """What rounding can add to a position on its way into the frame."""
        largest = largest_finite(*lengths, *self.frame.origin)
        return 16 * float(np.finfo(numbers.geometry).eps) * largest

    def detail(self, inner: Detail) -> Detail:
        factor = without_slopes(abs(self.factor))
        return inner._replace(gradient=factor * inner.gradient, thickness=factor * inner.thickness)

    def faces(self, inner: tuple[Face, ...]) -> tuple[Face, ...]:
        return tuple(faces.placed(face, self.frame, self.factor) for face in inner)

    def entrances(self, inner: Entrances, plane: Face) -> tuple[Face, ...]:
        normal = point_in(self.frame._replace(origin=_LAB.origin), plane.direction)
        return self.faces(inner(Face(point_in(self.frame, plane.point), normal)))

    def bores(self, inner: tuple[Bore, ...]) -> tuple[Bore, ...]:
        return tuple(bore.placed(self.frame, self.factor) for bore in inner)

    def segments(self, inner: tuple[Segment, ...]) -> tuple[Segment, ...]:
        if self.rotated:
            return ()
        return tuple(segments.placed(segment, self.frame.origin, self.factor) for segment in inner)

    def wires(self, inner: tuple[Wire, ...]) -> tuple[Wire, ...]:
        if not inner or any(has_slopes(number) for vector in self.frame for number in vector):
            return ()
        return tuple(
            Wire(np.column_stack(point_from(self.frame, tuple(wire.points.T))), self.factor * wire.strength)
            for wire in inner
        )

    def edges(self, inner: tuple[Stop, ...]) -> tuple[Stop, ...]:
        return tuple(Placed(edge, self.frame) for edge in inner)

    def cell_grid(self, inner: CellGrid) -> CellGrid:
        """Cells along the lab's axes that are about as large."""
        frame = Frame._make(map(plain_vector, self.frame))
        if inner.radial:
            z = frame.origin[2] + frame[3][2] * inner.origin[2]
            if common(abs(frame[3][2]) < _UPRIGHT):
                inner = inner._replace(spacing=(min(inner.spacing[::2]),) * 3)
            length = inner.spacing[2] * inner.shape[2]
            return inner._replace(origin=(*inner.origin[:2], where(frame[3][2] > 0, z, z - length)))
        nearest = common(in_turn(lambda axes: tuple(np.abs(axes).argmax(axis=0).tolist()), frame[1:]))
        x, y, z = (inner.spacing[k] for k in nearest)
        end = [
            low + cells * size
            for low, cells, size in zip(inner.origin, inner.shape, inner.spacing, strict=True)
        ]
        origin, _ = box_from(frame, inner.origin, (end[0], end[1], end[2]))
        return inner._replace(origin=origin, spacing=(x, y, z), shape=tuple(inner.shape[k] for k in nearest))

    def outline(self, inner: tuple[Part, ...]) -> tuple[Part, ...]:
        def placed(part: Part) -> Part:
            z0, z1 = (point_from(self.frame, (0.0, 0.0, z))[2] for z in (part.z0, part.z1))
            return Part(part.kind, minimum(z0, z1), maximum(z0, z1), self.factor * part.strength)

        return tuple(map(placed, inner))


class Shifted(NamedTuple):
    inner: Annotated[Any, "inner"]
    factor: parameter
    origin: ParameterVec


@functools.cache
def shifted(inner: Sampler, numbers: Numbers) -> Sampler:
    sample_inner = inner.sample

    @jitable
    def sample(x: Vec, t: Real, field: Shifted, cache: Any) -> Sampled:
        E, B, cache = sample_inner(subtract(x, field.origin), t, field.inner, cache)
        return scale(field.factor, E), scale(field.factor, B), cache

    return inner.wrapped("shifted", signature_of(Shifted, numbers, inner=inner.signature), sample, of_shifted)


class Rotated(NamedTuple):
    inner: Annotated[Any, "inner"]
    factor: parameter
    frame: Frame


@functools.cache
def rotated(inner: Sampler, numbers: Numbers) -> Sampler:
    sample_inner = inner.sample

    @jitable
    def sample(x: Vec, t: Real, field: Rotated, cache: Any) -> Sampled:
        E, B, cache = sample_inner(point_in(field.frame, x), t, field.inner, cache)
        E = vector_from(field.frame, scale(field.factor, E))
        B = vector_from(field.frame, scale(field.factor, B))
        return E, B, cache

    signature = signature_of(Rotated, numbers, inner=inner.signature)
    return dataclasses.replace(inner.wrapped("rotated", signature, sample, of_rotated), rotates=True)
