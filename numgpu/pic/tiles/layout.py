"""What the tiles' kernels and their launches must agree on."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from numgpu.pic.scheme import Shape, Strides, strides_of
from numgpu.runtime.records import AtomicArray, Pointer, f8, i4, i8, u4

THREADS = 256
"""Those of a block that steps a tile."""
SORT_THREADS = 256
RECORD = 8
"""A packed Particle is so many float64: two whole sectors of memory, which any order reads at full speed."""
RANK_BITS = 27
"""A ticket is a particle's cell, above its rank among those of that cell."""
NO_TICKET = -1
"""That of a particle that has stopped."""
MOST_IN_A_JOB = 3840
"""A block's 64-bit sums hold 4,096 shares of the largest size."""
SURVEY_STRIDE = 16
"""One block in so many tells how many of its particles are in another tile than their neighbour in memory."""

TALLIES = 3
PLACED, JOBS, APART = range(TALLIES)
"""What the sort counts: the particles that move, the jobs, and the surveyed that are apart."""
JOB = 3
"""A job is three numbers: its tile, its first slot, and how many particles it has."""


class Tiling(NamedTuple):
    """A tile's cells along each axis, and the nodes that its particles' currents can reach."""

    cells: tuple[int, ...]
    nodes: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.cells)

    @property
    def strides(self) -> Strides:
        return strides_of(self.nodes)


@functools.cache
def tiling(shape: Shape) -> Tiling:
    """The currents of a tile fit in the shared memory of any GPU, several times over."""
    lengths = iter(((), (128,), (16, 16), (4, 4, 8))[shape.flat.count(False)])
    cells = tuple(1 if flat else next(lengths) for flat in shape.flat)
    nodes = tuple(1 if flat else n + shape.order + 2 for n, flat in zip(cells, shape.flat, strict=True))
    return Tiling(cells, nodes)


def sorts_by_tile_alone(shape: Shape) -> bool:
    """Whether particles that are not packed are best read as they lie in memory, whatever their cells.

    That was measured in three dimensions. Order 3 gains more from neighbours that share their nodes.
    """
    return shape.order < 3 and not any(shape.flat)


def mixed_share(shape: Shape) -> float:
    """Particles are packed if a greater share of them are in another tile than their neighbour in memory."""
    return 0.7 if sorts_by_tile_alone(shape) else 0.4


class Batch(NamedTuple):
    """The particles from `first` on, n of them, and the memory in which they are sorted.

    `counts` has the tallies, and then each cell's particles, tile after tile, and later its first slot.
    If more than `most_apart` of the surveyed particles are apart, each slot gets a copy of its particle in
    `records`, and a ticket becomes its slot. If not, each slot gets its particle's number in `order`.
    """

    first: i8
    n: i8
    tiles_y: i8
    tiles_z: i8
    job_size: i8
    most_apart: i8
    counts: AtomicArray[u4]
    tickets: Pointer[i8]
    jobs: Pointer[i4]
    order: Pointer[i4]
    records: Pointer[f8]


class Sums(NamedTuple):
    """The table of currents: all low words, all high ones, and the flags."""

    words: AtomicArray[i8]
    strides: Strides
