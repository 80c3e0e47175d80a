"""The `@cuda.jit` kernels around a Scatter.

A thread sums in its registers for as long as its shares go to one cell. Such a run is (cell, low, high), and
costs one atomic addition when it ends. That keeps sorted particles, and a single crowded bin, quick.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import cuda

from numgpu.backends.cuda.scatter import BATCH, LIMBS, STENCIL_BATCH, STENCIL_THREADS
from numgpu.kernels.scattering import FIXED, Arithmetic, Scatter
from numgpu.kernels.spec import scalar_type

Args = tuple[Any, ...]
_LIMB, _LIMB_TYPE = 0xFFFFFFFF, np.dtype(np.uint32)


def _global_flush(arithmetic: Arithmetic) -> Any:
    add, wide = arithmetic.add, arithmetic.words == 2

    @cuda.jit(device=True)
    def flush(run: Args, table: Any, first: int, gap: int) -> None:
        cell, low, high = run
        if (low != 0) | (high != 0):
            before = cuda.atomic.add(table, np.uint64(first + cell), low)
            if wide:
                high += add(before, low)[1]
                if high != 0:
                    cuda.atomic.add(table, np.uint64(first + cell + gap), high)

    return flush


@cuda.jit(device=True)
def _shared_flush(run: Args, limbs: Any, first: int, copies: int) -> None:
    cell, low, high = run
    at = first + cell * copies * LIMBS
    if (low != 0) | (high != 0):
        before = np.int64(cuda.atomic.add(limbs, np.uint32(at), np.uint32(low & _LIMB)))
        middle = (low >> 32) + ((before + (low & _LIMB)) >> 32)
        if middle != 0:
            before = np.int64(cuda.atomic.add(limbs, np.uint32(at + 1), np.uint32(middle & _LIMB)))
            high += (before + middle) >> 32
        if high != 0:
            cuda.atomic.add(limbs, np.uint32(at + 2), np.uint32(high & _LIMB))


def _extender(arithmetic: Arithmetic, flush: Any) -> Any:
    """A device function that adds a share to a run, after ending the run if the cell is another."""
    cut, add = arithmetic.cut, arithmetic.add

    @cuda.jit(device=True)
    def extend(run: Args, cell: int, share: float, table: Any, first: int, step: int) -> Args:
        word = cut(share)
        if cell != run[0]:
            flush(run, table, first, step)
            return cell, word, np.int64(0)
        low, carry = add(run[1], word)
        return cell, low, run[2] + carry

    return extend


def _sweeper(scatter: Scatter, arithmetic: Arithmetic, flush: Any) -> Any:
    """A device function that takes a thread through its elements, each of which goes to one cell."""
    read, amount_of, place = scatter.read, scatter.amount, scatter.place
    select, extend, word = arithmetic.select, _extender(arithmetic, flush), scalar_type(arithmetic.word)

    @cuda.jit(device=True)
    def take(run: Args, row: Args, args: Args, scale: Args, table: Any, first: int, step: int) -> Args:
        amount, cell = select(amount_of(row, args), scale), place(row, args)[0]
        return extend(run, cell, amount, table, first, step) if (cell >= 0) & (amount != 0) else run

    @cuda.jit(device=True)
    def sweep(n: int, args: Args, scale: Args, table: Any, first: int, step: int) -> None:
        run, threads = (np.int64(0), word(0), np.int64(0)), np.int64(cuda.blockDim.x)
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
    sweep = _sweeper(scatter, arithmetic, _global_flush(arithmetic))

    @cuda.jit
    def kernel(n: int, args: Args, table: Any, copies: int, layout: Args, scale: Args) -> None:
        sweep(n, args, scale, table, cuda.blockIdx.x % copies * layout[0], copies * layout[0])

    return kernel


def points_in_shared(scatter: Scatter) -> Any:
    """Single cells, added to copies of the table in shared memory, and from there to the table."""
    sweep, flush, add = _sweeper(scatter, FIXED, _shared_flush), _global_flush(FIXED), FIXED.add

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
                low, carry = add(low, word)
                high += carry + np.int32(limbs[at + 2]) - (word >> 63)
            flush((cell, low, high), table, 0, cells)

    return kernel


def _stager(scatter: Scatter, arithmetic: Arithmetic, record: int) -> Any:
    """A device function that stores an element's cell and factors, with the amount among the first."""
    amount_of, place, select = scatter.amount, scatter.place, arithmetic.select
    rows, columns, layers = scatter.stencil

    @cuda.jit(device=True)
    def stage(row: Args, exists: bool, args: Args, scale: Args, slot: int, cells: Any, staged: Any) -> None:
        amount = select(amount_of(row, args), scale)
        cell, factors = place(row, args)
        cells[slot] = cell if exists else -1
        for k in range(rows):
            staged[slot * record + k] = amount * factors[0][k]
        for k in range(columns):
            staged[slot * record + rows + k] = factors[1][k]
        for k in range(layers):
            staged[slot * record + rows + columns + k] = factors[2][k]

    return stage


def stencils(scatter: Scatter, arithmetic: Arithmetic) -> Any:
    """A block places a tile of elements. Then each team, of a thread for each cell of the box, walks a part.

    Neighbouring cells are thus added by one instruction, which the memory serves as one request.
    """
    rows, columns, layers = scatter.stencil
    team_size, tile = math.prod(scatter.stencil), STENCIL_THREADS * STENCIL_BATCH
    part = -(-tile // (STENCIL_THREADS // team_size))
    record = (rows + columns + layers) | 1  # odd, so that neighbours use different banks
    numbers, read, word = tile * record, scatter.read, scalar_type(arithmetic.word)
    flush = _global_flush(arithmetic)
    stage, extend = _stager(scatter, arithmetic, record), _extender(arithmetic, flush)

    @cuda.jit
    def kernel(n: int, args: Args, table: Any, copies: int, layout: Args, scale: Args) -> None:
        cells = cuda.shared.array(tile, np.int64)
        staged = cuda.shared.array(numbers, np.float64)
        thread = np.int64(cuda.threadIdx.x)
        start, member = thread // team_size * part, thread % team_size
        steps = min(part, tile - start) if thread // team_size < STENCIL_THREADS // team_size else 0
        a, b, c = member // (columns * layers), member // layers % columns, member % layers
        first, gap = (
            cuda.blockIdx.x % copies * layout[0] + a * layout[1] + b * layout[2] + c,
            copies * layout[0],
        )
        run, i = (np.int64(0), word(0), np.int64(0)), np.int64(cuda.blockIdx.x) * tile + thread
        while i - thread < n:
            near, far = read(min(i, n - 1), args), read(min(i + STENCIL_THREADS, n - 1), args)
            stage(near, i < n, args, scale, thread, cells, staged)
            stage(far, i + STENCIL_THREADS < n, args, scale, thread + STENCIL_THREADS, cells, staged)
            cuda.syncthreads()
            for step in range(part):
                if (tile % part == 0 and STENCIL_THREADS % team_size == 0) or step < steps:
                    cell, at = cells[start + step], (start + step) * record
                    share = staged[at + a] * staged[at + rows + b] * staged[at + rows + columns + c]
                    if cell >= 0:
                        run = extend(run, cell, share, table, first, gap)
            cuda.syncthreads()
            i += np.int64(cuda.gridDim.x) * tile
        flush(run, table, first, gap)

    return kernel
