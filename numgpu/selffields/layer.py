"""Give the charge that is piled up at a cathode a group of its own.

Particles leave it slowly, so during emission half of them are within the first cell of a grid over all. That
grid would miss much of the field at the cathode, which limits the charge that comes out.
The layer is measured on the first group, which has the latest pulse.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import positive_sqrt
from numgpu.runtime.kernels import Loop, Reduction
from numgpu.runtime.records import Pointer, f8, signature_of
from numgpu.selffields import notes
from numgpu.selffields.block import LAYER, NEARNESS, PER_HEIGHT, WITH_LAYER
from numgpu.selffields.frame import ramp
from numgpu.selffields.sources import Sources, read_source
from numgpu.selffields.sums import summing

FADES = 0.86, 0.92
"""In evenness, which is the squared mean of √z over the mean of z. A slab on the cathode has 8/9."""
WIDTH = 3
_WEIGHT, _ROOTS, _HEIGHTS = range(WIDTH)


@jitable
def _add(state: Pointer[f8], i: int, sources: Sources) -> None:
    source = read_source(i, sources)
    if source.presence > 0:
        weight = (
            abs(source.charge) * source.presence * (sources.shares.values[i] if sources.shares.given else 1.0)
        )
        height = source.x[2] - sources.cathode.z + 1e-60
        state[_WEIGHT] += weight
        state[_ROOTS] += weight * positive_sqrt(height)
        state[_HEIGHTS] += weight * height


@functools.cache
def heights(real: str) -> Reduction:
    return summing(f"heights_{real}", signature_of(Sources, real=real), WIDTH, _add)


class SetLayer(NamedTuple):
    sums: Pointer[f8]
    block: Pointer[f8]
    notes: Pointer[f8]


@jitable
def _set_layer(_: int, args: SetLayer) -> None:
    sums, block = args.sums, args.block
    block[LAYER] = 0.0
    if block[NEARNESS] == WITH_LAYER and sums[_HEIGHTS] > 0:
        block[PER_HEIGHT] = sums[_WEIGHT] / sums[_HEIGHTS]
        evenness = (sums[_ROOTS] / sums[_WEIGHT]) ** 2 * block[PER_HEIGHT]
        block[LAYER] = 1 - ramp(evenness, FADES[0], FADES[1])
        args.notes[notes.EVENNESS] = evenness


SET_LAYER = Loop("space_charge_layer", signature_of(SetLayer), _set_layer, threads=32)
