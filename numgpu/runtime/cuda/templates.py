"""The `@cuda.jit` kernels around a loop's body and around a reduction."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from numgpu.runtime.cuda.reduce_plan import (
    THREADS,
    WRITE_FLOAT32,
    WRITE_FLOAT64,
    WRITE_STATE,
    Output,
    Scratch,
)
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import scalar_type
from numgpu.runtime.teams import is_in_team

_WARP = 32
_WARPS = THREADS // _WARP
_ALL_LANES = 0xFFFFFFFF
_PIECE = 32
"""Without shuffles, half a block passes on this much of its states at a time, through shared memory."""


def loop(body: Callable[..., None], threads: int) -> Any:
    """One thread for each element. The index is 64-bit, which `cuda.grid` is not on every Numba."""

    @cuda.jit
    def kernel(n: int, args: Any) -> None:
        i = np.int64(cuda.blockIdx.x) * threads + cuda.threadIdx.x
        if i < n:
            body(i, args)

    return kernel


def loop_in_teams(body: Callable[..., None], threads: int) -> Any:
    """Like `loop`, but a block of several rows has one element for each row."""

    @cuda.jit
    def kernel(n: int, args: Any) -> None:
        block = np.int64(cuda.blockIdx.x)
        i = block * cuda.blockDim.y + cuda.threadIdx.y if is_in_team() else block * threads + cuda.threadIdx.x
        if i < n:
            body(i, args)

    return kernel


def reduction(spec: Reduction, shuffles: bool) -> Any:
    """Each block leaves one partial state, and the block that ends last merges them in a fixed order."""
    start = spec.start
    add = spec.add
    merge = spec.merge
    answer = spec.answer
    is_needless = spec.is_needless
    width = spec.width
    unroll = spec.unroll
    item = scalar_type(spec.state)
    shuffles = shuffles and hasattr(cuda, "shfl_down_sync")
    merge_block = _block_merge(merge, width, shuffles)
    tile = THREADS * unroll
    slots = width * _WARPS if shuffles else min(width, _PIECE) * (THREADS // 2)

    @cuda.jit
    def kernel(n: int, args: Any, scratch: Scratch, out: Output) -> None:
        state = cuda.local.array(width, item)
        other = cuda.local.array(width, item)
        exchange = cuda.shared.array(slots, item)
        is_last = cuda.shared.array(1, np.int32)
        thread = cuda.threadIdx.x
        block = np.int64(cuda.blockIdx.x)
        blocks = np.int64(cuda.gridDim.x)

        if is_needless(args):
            return
        start(state)
        i = block * tile + thread
        while i + (tile - THREADS) < n:
            for j in range(unroll):
                add(state, i + j * THREADS, args)
            i += blocks * tile
        while i < n:
            add(state, i, args)
            i += THREADS
        merge_block(state, other, exchange)

        if blocks > 1:
            if thread == 0:
                for k in range(width):
                    scratch.partials[k * blocks + block] = state[k]
                cuda.threadfence()
                is_last[0] = cuda.atomic.add(scratch.finished, 0, 1) == blocks - 1
                cuda.threadfence()
            cuda.syncthreads()
            if not is_last[0]:
                return
            start(state)
            for partial in range(thread, blocks, THREADS):
                for k in range(width):
                    other[k] = scratch.partials[k * blocks + partial]
                merge(state, other)
            merge_block(state, other, exchange)

        if thread == 0:
            scratch.finished[0] = 0
            if out.write != WRITE_STATE:
                number = answer(state, args)
                if out.write & WRITE_FLOAT64:
                    out.float64[0] = number
                elif out.write & WRITE_FLOAT32:
                    out.float32[0] = number
                else:
                    out.int64[0] = number
            if out.write & WRITE_STATE:
                for k in range(width):
                    out.state[k] = state[k]

    return kernel


@functools.cache
def _block_merge(merge: Any, width: int, shuffles: bool) -> Any:
    """A device function that leaves the block's state in thread 0: by halves in each warp, then across."""
    piece = min(width, _PIECE)

    @cuda.jit(device=True)
    def through_shared(state: Any, other: Any, exchange: Any, rank: int, half: int, first_slot: int) -> None:
        """Ranks below `half` take in the states of the next `half` ranks."""
        for first in range(0, width, piece):
            if half <= rank < 2 * half:
                for k in range(min(piece, width - first)):
                    exchange[(first_slot + rank - half) * piece + k] = state[first + k]
            cuda.syncthreads()
            if rank < half:
                for k in range(min(piece, width - first)):
                    other[first + k] = exchange[(first_slot + rank) * piece + k]
            cuda.syncthreads()
        if rank < half:
            merge(state, other)

    @cuda.jit(device=True)
    def shared_only(state: Any, other: Any, exchange: Any) -> None:
        warp = cuda.threadIdx.x // _WARP
        lane = cuda.threadIdx.x % _WARP
        for half in (16, 8, 4, 2, 1):
            through_shared(state, other, exchange, lane, half, warp * (_WARP // 2))
        for half in (4, 2, 1):
            through_shared(state, other, exchange, warp if lane == 0 else _WARP, half, 0)

    @cuda.jit(device=True)
    def shuffled(state: Any, other: Any, exchange: Any) -> None:
        warp = cuda.threadIdx.x >> 5
        lane = cuda.threadIdx.x & 31
        for step in range(8):
            if step == 5:  # each warp is done; the first one now takes their results
                if lane == 0:
                    for k in range(width):
                        exchange[warp * width + k] = state[k]
                cuda.syncthreads()
                if warp != 0:
                    return
                for k in range(width):
                    state[k] = exchange[(lane & (_WARPS - 1)) * width + k]
            half = np.int32(16 >> step if step < 5 else 128 >> step)
            for k in range(width):
                other[k] = cuda.shfl_down_sync(_ALL_LANES, state[k], half)
            merge(state, other)

    return shuffled if shuffles else shared_only
