"""What all elements share: a place along z, and perhaps a radius."""

from __future__ import annotations

import abc
import math
from typing import ClassVar

import numpy as np

from numgpu.fields import entrances
from numgpu.fields.base import Field
from numgpu.fields.elements.radius import InRadius, in_radius, kicking_within
from numgpu.fields.extents import SMOOTH, Detail, Part
from numgpu.fields.sampler import Bounds, Sampler
from numgpu.fields.segments import Segment
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import (
    stored_as,
    where,
    without_slopes,
)
from numgpu.numbers.parameters import values_of
from numgpu.numbers.roles import Numbers
from numgpu.runtime.device import Device, Record
from numgpu.surfaces.faces import Face, at_z, cylinder

_STEPS_IN_A_MULTIPOLE = 8
"""The fewest. Its gradient depends on where the particle is."""


class Element(Field):
    """A field from z, which is inside, to z + length, which is not. It is zero from any `radius` outwards."""

    _kind: ClassVar[str]
    _radius: float | None = None  # older pickles have none

    def __init__(self, z: float, length: float, strength: float, radius: float | None) -> None:
        self._z = parameter_checks.finite("z", z)
        self._length = parameter_checks.finite("length", length)
        if type(self._length) is not float or self._length < 0:
            negative = "length is {:g} m, and must not be negative: z is where it begins"
            parameter_checks.require(values_of(self._length) >= 0, negative, self._length)
        self._end = parameter_checks.finite("z + length", self._z + self._length)
        self._strength = strength
        self._radius = None if radius is None else parameter_checks.positive("radius", radius)

    @property
    def z(self) -> float:
        """Where it begins, in m."""
        return self._z

    @property
    def length(self) -> float:
        """In m."""
        return self._length

    @property
    def radius(self) -> float | None:
        """The distance from its axis at which the field ends, in m, or None if it has no end."""
        return self._radius

    @abc.abstractmethod
    def _segment(self) -> Segment:
        """The field without the radius."""

    @abc.abstractmethod
    def _endless_sampling(self, numbers: Numbers) -> tuple[Sampler, Record]: ...

    def _segments(self) -> tuple[Segment, ...]:
        return (self._segment(),) if self._radius is None else ()

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        sampler, parameters = self._endless_sampling(numbers)
        if self._radius is not None:
            return in_radius(sampler, numbers), InRadius(parameters, self._radius * self._radius)
        return sampler, parameters

    def _bounds(self, numbers: Numbers) -> Bounds:
        z0, z1 = (stored_as(z, numbers.geometry) for z in (self._z, self._end))
        r = math.inf if self._radius is None else without_slopes(self._radius)
        r = r * (1 + 4 * float(np.finfo(numbers.geometry).eps))
        return Bounds((-r, -r, z0), (r, r, z1))

    def _ends(self) -> tuple[Face, Face]:
        return at_z(self._z, self._length), at_z(self._end)

    def _faces(self) -> tuple[Face, ...]:
        if self._radius is None:
            return self._ends()
        wall = cylinder(*map(without_slopes, (self._radius, self._z, self._end)))
        ends = (kicking_within(end, self._radius) for end in self._ends())
        return *(end._replace(low=wall.low, high=wall.high) for end in ends), wall

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        kicks = entrances.of_segments([self._segment()], plane)
        return tuple(kick if self._radius is None else kicking_within(kick, self._radius) for kick in kicks)

    def _detail(self) -> Detail:
        segment = self._segment()
        gradient = without_slopes(abs(segment.coefficient if segment.order == 1 else segment.dBy_dx))
        length = without_slopes(self._length)
        fineness = _STEPS_IN_A_MULTIPOLE / where(length > 0, length, math.inf) if segment.order > 1 else 0.0
        return SMOOTH._replace(gradient=gradient, thickness=gradient * length**2, fineness=fineness)

    def _outline(self) -> tuple[Part, ...]:
        return (Part(self._kind, self._z, self._end, self._strength),)

    def _arguments(self) -> tuple[float, ...]:
        return self._z, self._length, self._strength

    def __repr__(self) -> str:
        radius = "" if self._radius is None else f", radius={self._radius!r}"
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments()))}{radius})"
