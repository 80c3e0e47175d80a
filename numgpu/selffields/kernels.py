"""The kernels of a solve, so that a run can compile them all at once before it makes its solver."""

from __future__ import annotations

from numgpu.ops.fft.on_gpu import PAD
from numgpu.runtime.kernels import Kernel
from numgpu.selffields import block, deposit, field, green, layer, laying, moments, notes, poisson, rest_frame
from numgpu.selffields.accuracy import direct_sum, grouping, pace


def particle_kernels(real: str) -> list[Kernel]:
    """Those that a GPU's scan launches for each setting."""
    return [
        *(field.gather(real), rest_frame.CHOOSE_FRAME, moments.moments(real), pace.pace(real), pace.NOTE),
        *(layer.heights(real), layer.SET_LAYER, *direct_sum.direct_sum_kernels(real), grouping.sharing(real)),
        *(laying.edges(real), laying.LAY_GRID, deposit.on_gpu(real), deposit.COLLECT_FACES),
        *(block.BEGIN, block.NEXT, notes.FORGET),
    ]


GRID_KERNELS = green.PROFILES, green.TRANSFORM, green.SUM_TERMS, poisson.MULTIPLY, poisson.DIFFERENTIATE, PAD
"""Those that take the grids of all settings."""
