"""A counting sort of the particles by tile and cell. Their order within a cell changes no bit of a step."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import cuda

from numgpu.pic.esirkepov import shape_at
from numgpu.pic.motion import Source, in_cells
from numgpu.pic.scheme import Axis, Shape
from numgpu.pic.tiles.layout import (
    APART,
    JOB,
    JOBS,
    NO_TICKET,
    PLACED,
    RANK_BITS,
    SORT_THREADS,
    SURVEY_STRIDE,
    TALLIES,
    Batch,
    mixed_share,
    sorts_by_tile_alone,
    tiling,
)
from numgpu.runtime.access import load

_ONE = np.uint32(1)


@cuda.jit(device=True)
def _single_cell(x: Any, axis: Axis) -> Any:
    return np.int64(0)


def _cell_finder(shape: Shape) -> Any:
    """A device function that gives a position's tile, and its cell within that."""
    periodic = shape.periodic
    at = shape_at(shape.order, periodic)
    lowest = shape.lowest_node
    along_x, along_y, along_z = tiling(shape).cells

    @cuda.jit(device=True)
    def cell_along(x: Any, axis: Axis) -> Any:
        s, _ = in_cells(x, axis, periodic)
        first, _ = at(s, axis)
        return np.int64(np.uint32(np.int32(first) - lowest))

    cell_x, cell_y, cell_z = (_single_cell if flat else cell_along for flat in shape.flat)

    @cuda.jit(device=True)
    def find(x: Any, axes: Any, batch: Batch) -> tuple[Any, Any]:
        i = cell_x(x[0], axes[0])
        j = cell_y(x[1], axes[1])
        k = cell_z(x[2], axes[2])
        tile = (i // along_x * batch.tiles_y + j // along_y) * batch.tiles_z + k // along_z
        return tile, (i % along_x * along_y + j % along_y) * along_z + k % along_z

    return find


@cuda.jit(device=True)
def _rank_in_cell(moving: bool, cell: int, counts: Any, owners: Any, tallies: Any, bases: Any) -> Any:
    """Count a particle, and give its rank. All threads of a block call this together.

    Neighbours in memory often share a cell, so a block first counts in a small table. A cell that gets a
    place in it then takes one addition in global memory, and any other takes one for each particle.
    """
    owners[cuda.threadIdx.x] = 0
    tallies[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    place = cell & (SORT_THREADS - 1)
    tag = np.int32(cell // SORT_THREADS)
    if moving:
        cuda.atomic.max(owners, place, tag)
    cuda.syncthreads()
    has_place = moving and owners[place] == tag
    rank = np.int64(0)
    if has_place:
        rank = np.int64(cuda.atomic.add(tallies, place, _ONE))
    cuda.syncthreads()
    base = np.int64(0)
    if moving and rank == 0:
        base = np.int64(cuda.atomic.add(counts, cell, tallies[place] if has_place else _ONE))
        if has_place:
            bases[place] = base
    cuda.syncthreads()
    return rank + (np.int64(bases[place]) if has_place else base)


@cuda.jit(device=True)
def _count_apart(tile: int, tiles: Any) -> int:
    """How many of a block's particles are in another tile than their neighbour. All threads call this."""
    tiles[cuda.threadIdx.x] = tile
    cuda.syncthreads()
    return cuda.syncthreads_count(np.int32(tiles[cuda.threadIdx.x ^ 1] != tile))


def count(shape: Shape) -> Any:
    """Count each cell's particles, and give each its ticket.

    To sort by tile alone, a block that has hardly mixed puts all that share a tile in one of its cells.
    """
    find = _cell_finder(shape)
    size = tiling(shape).size
    most_apart = int(mixed_share(shape) * SORT_THREADS) if sorts_by_tile_alone(shape) else -1

    @cuda.jit
    def kernel(source: Source, axes: Any, batch: Batch) -> None:
        owners = cuda.shared.array(SORT_THREADS, np.int32)
        tallies = cuda.shared.array(SORT_THREADS, np.uint32)
        bases = cuda.shared.array(SORT_THREADS, np.uint32)
        i = np.int64(cuda.blockIdx.x) * SORT_THREADS + cuda.threadIdx.x
        at = batch.first + (i if i < batch.n else 0)
        moving = (source.status[at] == 0) & (i < batch.n)
        tile, cell = find(load(source.position, at), axes, batch)
        is_surveyed = cuda.blockIdx.x % SURVEY_STRIDE == 0
        apart = np.int64(_count_apart(tile, owners)) if is_surveyed or most_apart >= 0 else 0
        cell = cell if apart > most_apart else tile & (size - 1)
        cell += TALLIES + tile * size
        rank = _rank_in_cell(moving, cell, batch.counts, owners, tallies, bases)
        if i >= batch.n:
            return
        ticket = np.int64(cell) << RANK_BITS | np.int64(rank)
        batch.tickets[i] = ticket if moving else np.int64(NO_TICKET)
        if is_surveyed and cuda.threadIdx.x == 0:
            cuda.atomic.add(batch.counts, APART, np.uint32(apart))

    return kernel


@cuda.jit
def allot(batch: Batch) -> None:
    """Give each cell its slots, and cut each tile into jobs. A block is a tile, and a thread a cell."""
    shared = cuda.shared.array(3, np.uint32)
    thread = cuda.threadIdx.x
    cell = TALLIES + np.int64(cuda.blockIdx.x) * cuda.blockDim.x + thread
    particles = batch.counts[cell]
    if thread == 0:
        shared[0] = 0
    cuda.syncthreads()
    before = cuda.atomic.add(shared, 0, particles)
    cuda.syncthreads()
    total = np.int64(shared[0])
    if total == 0:
        return
    jobs = (total + batch.job_size - 1) // batch.job_size
    if thread == 0:
        shared[1] = cuda.atomic.add(batch.counts, PLACED, np.uint32(total))
        shared[2] = cuda.atomic.add(batch.counts, JOBS, np.uint32(jobs))
    cuda.syncthreads()
    batch.counts[cell] = shared[1] + before
    for job in range(thread, jobs, cuda.blockDim.x):
        at = JOB * (np.int64(shared[2]) + job)
        first = job * batch.job_size
        batch.jobs[at] = cuda.blockIdx.x
        batch.jobs[at + 1] = np.int64(shared[1]) + first
        batch.jobs[at + 2] = min(batch.job_size, total - first)
