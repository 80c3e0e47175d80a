"""The GPU's deposit. Importing this imports Numba."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import cuda

from numgpu.selffields.shares import FACE, THREADS, GpuDeposit, nearest, place

_STAGED = 5 * THREADS


@cuda.jit
def kernel(n: int, args: GpuDeposit) -> None:
    """Each thread places a particle. Then each four threads take their four particles in turn.

    The blocks begin with the last particles, which the pass before has left in the cache.
    """
    staged = cuda.shared.array(_STAGED, np.float64)
    thread = np.int64(cuda.threadIdx.x) & (THREADS - 1)
    i: Any = (np.int64(cuda.gridDim.x) - 1 - cuda.blockIdx.x) * THREADS + thread
    node, quanta, along_x, along_y, along_z = place(min(i, n - 1), args.sources, args.frame, args.nodes)
    staged[thread] = node
    staged[THREADS + thread] = quanta * along_x[0] if i < n else 0.0
    staged[2 * THREADS + thread] = quanta * along_x[1] if i < n else 0.0
    staged[3 * THREADS + thread] = along_y[1]
    staged[4 * THREADS + thread] = along_z[1]
    cuda.syncthreads()
    corner = thread & (FACE - 1)
    for turn in range(FACE):
        other = (thread & -FACE) + turn
        y = staged[3 * THREADS + other]
        z = staged[4 * THREADS + other]
        weight = (y if corner & 2 else 1 - y) * (z if corner & 1 else 1 - z)
        first = FACE * np.int64(staged[other]) + corner
        for a in range(2):
            share = nearest(staged[(1 + a) * THREADS + other] * weight)
            if share != 0:
                cuda.atomic.add(args.words, first + a * FACE * args.nodes.y * args.nodes.z, share)
