"""A real field times a cosine of time."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from numgpu.fields.adjustment import Adjustment
from numgpu.fields.extents import Part, Timing
from numgpu.fields.sampler import Gradient, Sampled, Sampler
from numgpu.numbers.by_setting import (
    in_any,
    is_nonzero,
    without_slopes,
)
from numgpu.numbers.dual import slope_count
from numgpu.numbers.parameters import Number
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import LocalField, modulated
from numgpu.physics.primitives import Real, Vec, scale
from numgpu.physics.turns import cos_sin_of_turns
from numgpu.runtime.device import Record
from numgpu.runtime.records import signature_of, time
from numgpu.surfaces.faces import Face


class Wave(NamedTuple):
    """The frequency in Hz, and the phase at t = 0 in turns."""

    frequency: time
    turns: time


@jitable
def turns_at(wave: Wave, t: float) -> float:
    return wave.frequency * t + wave.turns


def cos_sin_for(numbers: Numbers) -> Callable[[Real], tuple[Real, Real]]:
    """The function that gives the cosine and sine of `turns_at`, with any slopes. A cut gives a time some."""
    if slope_count(numbers.time) or slope_count(numbers.state):
        return cos_sin_of_turns("f8", True)
    return cos_sin_of_turns(numbers.geometry)


@dataclasses.dataclass(frozen=True)
class Oscillation(Adjustment):
    frequency: Number
    phase: Number

    @property
    def wave(self) -> Wave:
        return Wave(self.frequency, self.phase / (2 * math.pi))

    def sampling(self, inner: Sampler, parameters: Record, numbers: Numbers) -> tuple[Sampler, Record]:
        return oscillating(inner, numbers), Oscillating(parameters, self.wave)

    def describe(self, inner: str) -> str:
        return f"{inner}.oscillating({self.frequency!r}, {self.phase!r})"

    def faces(self, inner: tuple[Face, ...]) -> tuple[Face, ...]:
        return tuple(each for face in inner for each in self._modulated(face))

    def _modulated(self, face: Face) -> tuple[Face, ...]:
        """The product of two cosines is the mean of those of the sum and the difference."""
        if not in_any(is_nonzero(face.solenoid)):
            return (face,)
        shape, wave = face.shape, self.wave
        signs = (1, -1) if in_any(is_nonzero(shape.frequency) | is_nonzero(shape.turns)) else (1,)
        return tuple(
            face._replace(
                solenoid=face.solenoid / len(signs),
                shape=shape._replace(
                    frequency=wave.frequency + sign * shape.frequency, turns=wave.turns + sign * shape.turns
                ),
            )
            for sign in signs
        )

    def of_amplitudes(self, faces: tuple[Face, ...]) -> tuple[Face, ...]:
        """For the faces of an amplitude's real and imaginary parts, whose `turns` tell them apart."""
        frequency, turns = self.wave
        return tuple(
            face._replace(shape=face.shape._replace(frequency=frequency, turns=turns + face.shape.turns))
            for face in faces
        )

    def timing(self, inner: Timing) -> Timing:
        return inner._replace(frequency=inner.frequency + without_slopes(abs(self.frequency)))

    def outline(self, inner: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(part._replace(kind="cavity") if part.kind == "map" else part for part in inner)


class Oscillating(NamedTuple):
    inner: Annotated[Any, "inner"]
    wave: Wave


@functools.cache
def oscillating(inner: Sampler, numbers: Numbers) -> Sampler:
    sample_inner = inner.sample
    cos_sin = cos_sin_for(numbers)

    @jitable
    def sample(x: Vec, t: Real, field: Oscillating, cache: Any) -> Sampled:
        E, B, cache = sample_inner(x, t, field.inner, cache)
        cos, _ = cos_sin(turns_at(field.wave, t))
        return scale(cos, E), scale(cos, B), cache

    return inner.wrapped(
        "oscillating", signature_of(Oscillating, numbers, inner=inner.signature), sample, _differentiate
    )


def _differentiate(inner: Gradient) -> Gradient:
    cos_sin = cos_sin_of_turns("f8")

    @jitable
    def gradient(x: Vec, t: float, spacing: Any, field: Oscillating, cache: Any) -> tuple[LocalField, Any]:
        amplitude, cache = inner(x, t, spacing, field.inner, cache)
        cos, sin = cos_sin(turns_at(field.wave, t))
        return modulated(cos, -2.0 * math.pi * field.wave.frequency * sin, amplitude), cache

    return gradient
