"""A field that is zero outside a range of z."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Annotated, Any, NamedTuple

from numgpu.fields.adjustment import Adjustment
from numgpu.fields.entrances import JUST_INSIDE, Entrances, is_between, just_inside, only_where
from numgpu.fields.extents import Part, Slab
from numgpu.fields.gradients import of_windowed
from numgpu.fields.sampler import Bounds, Sampled, Sampler
from numgpu.fields.switches import Confined
from numgpu.numbers.by_setting import (
    highest,
    in_any,
    is_nonzero,
    lowest,
    maximum,
    minimum,
    stored_as,
    where,
    without_slopes,
)
from numgpu.numbers.parameters import Number, values_of
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec
from numgpu.runtime.device import Record
from numgpu.runtime.records import parameter, scalar_type, signature_of
from numgpu.surfaces.bores import Bore
from numgpu.surfaces.faces import AXES, Face, at_z, is_present
from numgpu.surfaces.stops import Stop


@dataclasses.dataclass(frozen=True)
class Window(Adjustment):
    """From z0, which is inside, to z1, which is not: so neighbours do not overlap."""

    z0: Number
    z1: Number

    def sampling(self, inner: Sampler, parameters: Record, numbers: Numbers) -> tuple[Sampler, Record]:
        return windowed(inner, numbers), Windowed(parameters, self.z0, self.z1)

    def describe(self, inner: str) -> str:
        return f"{inner}.between({self.z0!r}, {self.z1!r})"

    def bounds(self, inner: Bounds, numbers: Numbers) -> Bounds:
        z0, z1 = self._rounded(numbers)
        low = maximum(inner.low[2], z0)
        high = maximum(low, minimum(inner.high[2], z1))
        return Bounds((*inner.low[:2], low), (*inner.high[:2], high))

    def slabs(self, inner: tuple[Slab, ...], numbers: Numbers) -> tuple[Slab, ...]:
        return (*inner, Slab(AXES[2], *self._rounded(numbers)))

    def _rounded(self, numbers: Numbers) -> list[Number]:
        return [stored_as(z, numbers.geometry) for z in (self.z0, self.z1)]

    def faces(self, inner: tuple[Face, ...]) -> tuple[Face, ...]:
        kept = [face for face in map(self._clipped, inner) if is_present(face)]
        ends = at_z(self.z0, self.z1 - self.z0), at_z(self.z1)
        return (*kept, *(face for face in ends if math.isfinite(lowest(face.point[2]))))

    def cuts(self, inner: Entrances) -> tuple[Face, ...]:
        planes = at_z(self.z0), at_z(self.z1)._replace(direction=(0.0, 0.0, -1.0), is_inside=False)
        faces = [
            face._replace(is_inside=plane.is_inside)
            for plane in planes
            if math.isfinite(lowest(plane.point[2]))
            for face in inner(plane)
        ]
        return only_where(values_of(self.z0) < values_of(self.z1), faces)

    def entrances(self, inner: Entrances, plane: Face) -> tuple[Face, ...]:
        return tuple(
            kept
            for face in inner(plane)
            for kept in only_where(is_between(just_inside(face)[2], self.z0, self.z1), [face])
        )

    def bores(self, inner: tuple[Bore, ...]) -> tuple[Bore, ...]:
        return tuple(bore.between(self.z0, self.z1) for bore in inner)

    def _clipped(self, face: Face) -> Face:
        """A kick at one of the window's own ends is left to `cuts`."""
        if in_any(is_nonzero(face.solenoid)):
            keeps_kick = is_between(face.point[2], self.z0 + JUST_INSIDE, self.z1 - JUST_INSIDE)
            face = face._replace(solenoid=where(keeps_kick, face.solenoid, 0.0))
        low = without_slopes(maximum(face.low[2], self.z0))
        high = without_slopes(minimum(face.high[2], self.z1))
        is_left = values_of(low) <= values_of(high)
        return face._replace(
            low=(*face.low[:2], where(is_left, low, math.nan)),
            high=(*face.high[:2], where(is_left, high, math.nan)),
        )

    def switches(self, inner: tuple[Stop, ...]) -> tuple[Stop, ...]:
        return tuple(Confined(switch, self.z0, self.z1) for switch in inner)

    def outline(self, inner: tuple[Part, ...]) -> tuple[Part, ...]:
        parts = inner or (Part("field", -math.inf, math.inf),)
        clipped = [
            part._replace(z0=maximum(part.z0, self.z0), z1=minimum(part.z1, self.z1)) for part in parts
        ]
        kept = [part for part in clipped if 0 <= highest(part.z1 - part.z0) < math.inf]
        return tuple(part._replace(z1=maximum(part.z1, part.z0)) for part in kept)


class Windowed(NamedTuple):
    inner: Annotated[Any, "inner"]
    z0: parameter
    z1: parameter


@functools.cache
def windowed(inner: Sampler, numbers: Numbers) -> Sampler:
    sample_inner = inner.sample
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, field: Windowed, cache: Any) -> Sampled:
        if (x[2] < field.z0) | (x[2] >= field.z1):
            return zero, zero, cache
        return sample_inner(x, t, field.inner, cache)

    return inner.wrapped(
        "windowed", signature_of(Windowed, numbers, inner=inner.signature), sample, of_windowed
    )
