"""An element's field within a radius of its axis."""

from __future__ import annotations

import dataclasses
import functools
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields.sampler import Sampled, Sampler
from numgpu.numbers.by_setting import without_slopes
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec
from numgpu.runtime.records import geometry, scalar_type, signature_of
from numgpu.surfaces.curves import Curve
from numgpu.surfaces.edge_shapes import RADII, EdgeShape
from numgpu.surfaces.faces import Face

_EVEN_DISC = Curve(np.append(np.ones(len(RADII)), 0.0))


def kicking_within(face: Face, radius: float) -> Face:
    return face._replace(shape=EdgeShape(_EVEN_DISC, without_slopes(radius)))


class InRadius(NamedTuple):
    inner: Annotated[Any, "inner"]
    radius_squared: geometry


@functools.cache
def in_radius(inner: Sampler, numbers: Numbers) -> Sampler:
    sample_inner = inner.sample
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, field: InRadius, cache: Any) -> Sampled:
        if x[0] * x[0] + x[1] * x[1] >= field.radius_squared:
            return zero, zero, cache
        return sample_inner(x, t, field.inner, cache)

    wrapper = inner.wrapped("in_radius", signature_of(InRadius, numbers, inner=inner.signature), sample)
    return dataclasses.replace(wrapper, time_independent=True)
