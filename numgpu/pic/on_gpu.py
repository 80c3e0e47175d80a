"""A PIC step on the GPU: sort the particles into tiles, in scratch memory, and step each tile's own."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from numgpu.errors import OutOfMemoryError
from numgpu.ops.scatter.spec import FLAGS, FilledTable
from numgpu.pic.motion import Scheme, Source, Step
from numgpu.pic.scheme import Axis, Shape, Table
from numgpu.pic.tiles.layout import (
    JOB,
    MOST_IN_A_JOB,
    RECORD,
    SORT_THREADS,
    SURVEY_STRIDE,
    TALLIES,
    THREADS,
    Batch,
    Sums,
    mixed_share,
    tiling,
)
from numgpu.runtime.arrays import View
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from numgpu.runtime.packing import array_argument
from numgpu.runtime.records import signature_of

MOST_IN_A_BATCH = 1 << 25
"""A batch is halved for as long as its scratch does not fit, which changes no bit."""
FEWEST_TO_PACK = 1 << 18
"""Fewer particles stay in the L2 cache, where their order matters little."""
MOST_PACKING_BLOCKS = 1 << 14
"""Only the GPU knows whether to pack, and even blocks that have nothing to do take time."""
_JOBS_TO_FILL_A_GPU = 1024
_BYTES_EACH = 8 * (RECORD + 1)
_REGISTERS = 128
"""Two blocks then share a multiprocessor. More would crowd each other's particles out of its cache."""
_SORT_BLOCK = (SORT_THREADS, 1, 1)


class Kernels(NamedTuple):
    tickets: CudaKernel
    allot: CudaKernel
    place: CudaKernel
    step: CudaKernel
    unpack: CudaKernel


class _Scratch(NamedTuple):
    """For batches of up to `size` particles. `slots` holds records if they `may_pack`, and else the order."""

    size: int
    may_pack: bool
    job_size: int
    tickets: View
    slots: View
    jobs: View


def prepare(gpu: Any, scheme: Scheme, n: int, step: Step, table: Table) -> Callable[[], FilledTable]:
    """Compile and allocate, and return a function that steps n particles and gives their currents' sums."""
    count, allot, place, step_tiles, unpack = map(gpu.bind, kernels(scheme))
    tile = tiling(scheme.shape)
    tiles = [
        1 if axis.nodes == 1 else axis.nodes // k + 1
        for axis, k in zip(table.folding, tile.cells, strict=True)
    ]
    all_tiles = math.prod(tiles)
    words = gpu.new(2 * table.cells + FLAGS, np.int64)
    counts = gpu.new(TALLIES + all_tiles * tile.size, np.uint32)
    scratch = _scratch(gpu, _batch_size(gpu, n), all_tiles)
    sums = Sums(array_argument(words), table.strides)
    mixed = mixed_share(scheme.shape)

    def run() -> FilledTable:
        gpu.clear(words)
        for first in range(0, n, scratch.size):
            size = min(scratch.size, n - first)
            surveyed = -(-size // (SURVEY_STRIDE * SORT_THREADS)) * SORT_THREADS
            batch = Batch(
                first=first,
                n=size,
                tiles_y=tiles[1],
                tiles_z=tiles[2],
                job_size=scratch.job_size,
                most_apart=math.floor(mixed * surveyed) if scratch.may_pack else surveyed,
                counts=array_argument(counts),
                tickets=scratch.tickets,
                jobs=scratch.jobs,
                order=scratch.slots,
                records=scratch.slots,
            )
            blocks = (-(-size // SORT_THREADS), 1, 1)
            few_blocks = (min(blocks[0], MOST_PACKING_BLOCKS), 1, 1)
            gpu.clear(counts)
            count.launch(blocks, _SORT_BLOCK, (step.particles, step.axes, batch))
            allot.launch((all_tiles, 1, 1), (tile.size, 1, 1), (batch,))
            place.launch(few_blocks, _SORT_BLOCK, (step.particles, batch))
            step_tiles.launch((scratch.jobs.size // JOB, 1, 1), (THREADS, 1, 1), (step, batch, sums))
            if scratch.may_pack:
                unpack.launch(few_blocks, _SORT_BLOCK, (step.particles, batch))
        return FilledTable(words, copies=1, step=1, gap=table.cells, flags=words.size - FLAGS)

    return run


def _batch_size(gpu: Any, n: int) -> int:
    """Rounded up, so that the same blocks of memory serve while the number of particles changes a little."""
    grain = 1 << max(n.bit_length() - 4, 0)
    return min(-(-n // grain) * grain, MOST_IN_A_BATCH, gpu.reusable_bytes // (2 * _BYTES_EACH))


def _scratch(gpu: Any, size: int, tiles: int) -> _Scratch:
    may_pack = size >= FEWEST_TO_PACK
    job_size = min(-(-size // (_JOBS_TO_FILL_A_GPU * THREADS)) * THREADS, MOST_IN_A_JOB)
    try:
        slots = gpu.new(size * RECORD, np.float64) if may_pack else gpu.new(size, np.int32)
        tickets = gpu.new(size, np.int64)
        jobs = gpu.new(JOB * (min(tiles, size) + size // job_size), np.int32)
        return _Scratch(size, may_pack, job_size, tickets, slots, jobs)
    except OutOfMemoryError:
        if not may_pack:
            raise
    slots = tickets = None
    return _scratch(gpu, size // 2, tiles)


@functools.cache
def kernels(scheme: Scheme) -> Kernels:
    def make() -> Any:
        from numgpu.pic.tiles import stepping

        return stepping.tile_step(scheme)

    signature = (scheme.signature, signature_of(Batch), signature_of(Sums))
    step = CudaKernel(scheme.name, signature, make, _REGISTERS)
    place, unpack = _packing_kernels(scheme.real)
    return Kernels(_count_kernel(scheme.shape, scheme.real), _ALLOT, place, step, unpack)


@functools.cache
def _count_kernel(shape: Shape, real: str) -> CudaKernel:
    def make() -> Any:
        from numgpu.pic.tiles import sorting

        return sorting.count(shape)

    signature = (signature_of(Source, real=real), (signature_of(Axis),) * 3, signature_of(Batch))
    return CudaKernel(f"count_in_tiles_{shape.name}_{real}", signature, make)


def _make_allot() -> Any:
    from numgpu.pic.tiles import sorting

    return sorting.allot


_ALLOT = CudaKernel("allot_tiles", (signature_of(Batch),), _make_allot)


@functools.cache
def _packing_kernels(real: str) -> tuple[CudaKernel, CudaKernel]:
    def kernel(name: str) -> CudaKernel:
        def make() -> Any:
            from numgpu.pic.tiles import packing

            return getattr(packing, name)

        return CudaKernel(
            f"{name}_tiles_{real}", (signature_of(Source, real=real), signature_of(Batch)), make
        )

    return kernel("place"), kernel("unpack")
