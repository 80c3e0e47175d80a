"""The `@cuda.jit` kernels around a Scatter.

A thread sums in its registers for as long as its shares go to one cell. Such a run costs one atomic addition
when it ends, which keeps sorted particles, and a single crowded bin, quick. A run is (cell, low, rough): the
integer sum modulo 2⁶⁴, and the float sum, which is near enough to tell how often that has wrapped around.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import cuda

from numgpu.backends.cuda.scatter import BATCH, LIMBS, STENCIL_BATCH, STENCIL_THREADS
from numgpu.kernels.scattering import FIXED, Arithmetic, Scatter, wrapping_sum

Args = tuple[Any, ...]
_LIMB, _LIMB_TYPE = 0xFFFFFFFF, np.dtype(np.uint32)
_carrying_add = FIXED.add


@cuda.jit(device=True)
def _high_word(run: Args) -> int:
    _, low, rough = run
    return np.int64(round((rough - low) * 2.0**-64)) if abs(rough) > 2.0**62 else np.int64(0)


@cuda.jit(device=True)
def _add_to_table(table: Any, at: int, gap: int, low: int, high: int) -> None:
    if (low | high) != 0:
        high += _carrying_add(cuda.atomic.add(table, at, low), low)[1]
        if high != 0:
            cuda.atomic.add(table, at + gap, high)


@cuda.jit(device=True)
def _flush_fixed(run: Args, table: Any, first: int, gap: int) -> None:
    _add_to_table(table, first + np.int64(run[0]), gap, run[1], _high_word(run))


@cuda.jit(device=True)
def _flush_float(run: Args, table: Any, first: int, gap: int) -> None:
    if run[2] != 0:
        cuda.atomic.add(table, first + np.int64(run[0]), run[2])


@cuda.jit(device=True)
def _flush_shared(run: Args, limbs: Any, first: int, copies: int) -> None:
    at, low, high = first + run[0] * copies * LIMBS, run[1], _high_word(run)
    before = np.int64(cuda.atomic.add(limbs, np.uint32(at), np.uint32(low & _LIMB)))
    middle = (low >> 32) + ((before + (low & _LIMB)) >> 32)
    if middle != 0:
        before = np.int64(cuda.atomic.add(limbs, np.uint32(at + 1), np.uint32(middle & _LIMB)))
        high += (before + middle) >> 32
    if high != 0:
        cuda.atomic.add(limbs, np.uint32(at + 2), np.uint32(high & _LIMB))


def _extender(arithmetic: Arithmetic, flush: Any) -> Any:
    """A device function that adds a share to a run, after ending the run if the cell is another."""
    cut, fixed = arithmetic.cut, arithmetic is FIXED

    @cuda.jit(device=True)
    def extend(run: Args, cell: Any, share: float, table: Any, first: int, step: int) -> Args:
        _, low, rough = run
        if cell != run[0]:
            flush(run, table, first, step)
            low, rough = np.int64(0), 0.0
        return cell, wrapping_sum(low, np.int64(cut(share))) if fixed else low, rough + share

    return extend


def _sweeper(scatter: Scatter, arithmetic: Arithmetic, flush: Any) -> Any:
    """A device function that takes a thread through its elements, each of which goes to one cell."""
    read, amount_of, place = scatter.read, scatter.amount, scatter.place
    select, extend = arithmetic.select, _extender(arithmetic, flush)

    @cuda.jit(device=True)
    def take(run: Args, row: Args, args: Args, scale: Args, table: Any, first: int, step: int) -> Args:
        amount, cell = select(amount_of(row, args), scale), place(row, args)[0]
        return extend(run, cell, amount, table, first, step) if (cell >= 0) & (amount != 0) else run

    @cuda.jit(device=True)
    def sweep(n: int, args: Args, scale: Args, table: Any, first: int, step: int) -> None:
        run, threads = (np.int64(0), np.int64(0), 0.0), np.int64(cuda.blockDim.x)
        i = np.int64(cuda.blockIdx.x) * threads * BATCH + cuda.threadIdx.x
        while i + (BATCH - 1) * threads < n:
            a, b = read(i, args), read(i + threads, args)
            c, d = read(i + 2 * threads, args), read(i + 3 * threads, args)
            run = take(run, a, args, scale, table, first, step)
            run = take(run, b, args, scale, table, first, step)
            run = take(run, c, args, scale, table, first, step)
            run = take(run, d, args, scale, table, first, step)
            i += threads * BATCH * cuda.gridDim.x
        while i < n:
            run = take(run, read(i, args), args, scale, table, first, step)
            i += threads
        flush(run, table, first, step)

    return sweep


def points(scatter: Scatter, arithmetic: Arithmetic) -> Any:
    """Single cells, added straight to the table."""
    sweep = _sweeper(scatter, arithmetic, _flush_fixed if arithmetic is FIXED else _flush_float)

    @cuda.jit
    def kernel(n: int, args: Args, table: Any, copies: int, layout: Args, scale: Args) -> None:
        sweep(n, args, scale, table, cuda.blockIdx.x % copies * layout[0], copies * layout[0])

    return kernel


def points_in_shared(scatter: Scatter) -> Any:
    """Single cells, added to copies of the table in shared memory, and from there to the table."""
    sweep = _sweeper(scatter, FIXED, _flush_shared)

    @cuda.jit
    def kernel(n: int, args: Args, table: Any, copies: int, layout: Args, scale: Args) -> None:
        limbs = cuda.shared.array(0, _LIMB_TYPE)
        thread, threads, cells = cuda.threadIdx.x, cuda.blockDim.x, layout[0]
        for at in range(thread, cells * copies * LIMBS, threads):
            limbs[at] = 0
        cuda.syncthreads()
        sweep(n, args, scale, limbs, (thread & (copies - 1)) * LIMBS, copies)
        cuda.syncthreads()
        for cell in range(thread, cells, threads):
            low, high = np.int64(0), np.int64(0)
            for turn in range(copies):
                at = (cell * copies + ((cell + turn) & (copies - 1))) * LIMBS
                word = np.int64(limbs[at]) | (np.int64(limbs[at + 1]) << 32)
                low, carry = _carrying_add(low, word)
                high += carry + np.int32(limbs[at + 2]) - (word >> 63)
            _add_to_table(table, cell, cells, low, high)

    return kernel


def _stager(scatter: Scatter, arithmetic: Arithmetic) -> Any:
    """A device function that stores an element's cell, its shares on two axes, and its factors on the third."""
    amount_of, place, select = scatter.amount, scatter.place, arithmetic.select
    rows, columns, layers = scatter.stencil

    @cuda.jit(device=True)
    def stage(row: Args, exists: bool, args: Args, scale: Args, staged: Any, at: int) -> None:
        amount = select(amount_of(row, args), scale)
        cell, factors = place(row, args)
        amount = amount if exists & (cell >= 0) else 0.0
        staged[np.uint32(at)] = cell
        for a in range(rows):
            for b in range(columns):
                staged[np.uint32(at + 1 + a * columns + b)] = amount * factors[0][a] * factors[1][b]
        for c in range(layers):
            staged[np.uint32(at + 1 + rows * columns + c)] = factors[2][c]

    return stage


def stencils(scatter: Scatter, arithmetic: Arithmetic) -> Any:
    """A block places a tile of elements. Then each team, of a thread for each cell of the box, walks a part.

    Neighbouring cells are thus added by one instruction, which the memory serves as one request.
    """
    (rows, columns, layers), threads, read = scatter.stencil, STENCIL_THREADS, scatter.read
    team_size, tile = math.prod(scatter.stencil), STENCIL_THREADS * STENCIL_BATCH
    part = -(-tile // (threads // team_size))
    # The padding of records and parts spreads a warp's accesses over the banks.
    record = (1 + rows * columns + layers) | 1
    pitch = part * record + 4
    numbers = -(-tile // part) * pitch
    flush = _flush_fixed if arithmetic is FIXED else _flush_float
    stage, extend = _stager(scatter, arithmetic), _extender(arithmetic, flush)

    @cuda.jit
    def kernel(n: int, args: Args, table: Any, copies: int, layout: Args, scale: Args) -> None:
        staged = cuda.shared.array(numbers, np.float64)
        thread = np.int64(cuda.threadIdx.x) & (threads - 1)
        team, line, c = thread // team_size, thread % team_size // layers, thread % layers
        steps = min(part, tile - team * part)
        first = line // columns * layout[1] + line % columns * layout[2] + c
        first, gap = first + cuda.blockIdx.x % copies * layout[0], copies * layout[0]
        run, i = (0.0, np.int64(0), 0.0), np.int64(cuda.blockIdx.x) * tile + thread
        while i - thread < n:
            near, far, slot = read(min(i, n - 1), args), read(min(i + threads, n - 1), args), thread + threads
            stage(near, i < n, args, scale, staged, thread // part * pitch + thread % part * record)
            stage(far, i + threads < n, args, scale, staged, slot // part * pitch + slot % part * record)
            cuda.syncthreads()
            at, end = np.int32(team * pitch), np.int32(team * pitch + steps * record)
            while at < end:
                share = staged[np.uint32(at + 1 + line)] * staged[np.uint32(at + 1 + rows * columns + c)]
                run = extend(run, staged[np.uint32(at)], share, table, first, gap)
                at = np.int32(at + record)
            cuda.syncthreads()
            i += np.int64(cuda.gridDim.x) * tile
        flush(run, table, first, gap)

    return kernel
