"""Tracking with space charge: in each block of steps, a particle holds the push of its bunch.

The push acts as an E, so any integrator takes it, and E and B need not cancel in a fast bunch. It is that of
the block's middle, which a copy of the particles reaches first, by the same kernel and without any push.
"""

from __future__ import annotations

import functools
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields.sampler import Sampled, Sampler
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add
from numgpu.runtime.access import load
from numgpu.runtime.generating import generated
from numgpu.runtime.records import Pointer, f8, flag, scalar_type
from numgpu.runtime.tables import Pair
from numgpu.selffields.block import DT, FIRST, LAST, START, duration_of, start_of
from numgpu.selffields.sources import Pushes
from numgpu.tracking.integrators.integrator import Clock
from numgpu.tracking.kernel.arguments import Span, Tracking


class InBlock(NamedTuple):
    """A run's `field`. With `goes_halfway`, the steps end in the block's middle."""

    external: Annotated[Any, "field"]
    push: Pushes
    block: Pointer[f8]
    goes_halfway: flag


@functools.cache
def with_push(external: Sampler, numbers: Numbers) -> Sampler:
    """Its record is a Pair of the external field's and one particle's push."""
    sample_external = external.sample
    to = scalar_type(numbers.state)

    @jitable
    def sample(x: Vec, t: float, field: Pair, cache: Any) -> Sampled:
        E, B, cache = sample_external(x, t, field.first, cache)
        return add(E, (to(field.second[0]), to(field.second[1]), to(field.second[2]))), B, cache

    return external.wrapped("pushed", external.signature, sample)


_NEW = ("clock", "field")
_changed = generated(
    ["run", *_NEW],
    f"return Tracking({', '.join(name if name in _NEW else f'run.{name}' for name in Tracking._fields)})",
    Tracking=Tracking,
)


@jitable
def in_block(i: int, run: Tracking, span: Span) -> tuple[Tracking, Span]:
    """The run as particle i sees it, and the part of the span that lies in the present block."""
    block = run.field.block
    first: Any = np.int64(block[FIRST])
    last: Any = np.int64(block[LAST])
    if run.field.goes_halfway:
        first, last = 0, (last - first + 1) // 2
        clock, push = Clock(start_of(block), 0.5 * duration_of(block) / max(last, 1)), (0.0, 0.0, 0.0)
    else:
        first = max(first, span.first)
        last = max(first, min(last, span.last))
        clock, push = Clock(block[START], block[DT]), load(run.field.push, i)
    row = 1 if first > 0 else 0
    if first > run.every:
        row = (first + run.every - 1) // run.every
    return _changed(run, clock, Pair(run.field.external, push)), Span(first, last, row)
