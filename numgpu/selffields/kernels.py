"""The kernels of a solve, so that a run can compile them all at once before it makes its solver."""

from __future__ import annotations

from numgpu.ops.fft.on_gpu import PAD
from numgpu.runtime.kernels import Kernel
from numgpu.selffields import block, deposit, field, green, layer, laying, moments, notes, poisson, rest_frame
from numgpu.selffields.accuracy import direct_sum, grouping, pace


def particle_kernels(real: str, on_gpu: bool) -> list[Kernel]:
    """Those that a scan launches for each setting."""
    depositing = (
        (deposit.on_gpu(real), deposit.COLLECT_FACES)
        if on_gpu
        else (deposit.on_cpu(real), deposit.COLLECT_COPIES)
    )
    return [
        *(field.gather(real), rest_frame.CHOOSE_FRAME, moments.moments(real), pace.pace(real), pace.NOTE),
        *(layer.heights(real), layer.SET_LAYER, *direct_sum.direct_sum_kernels(real)),
        *(
            grouping.sharing(real),
            laying.edges(real),
            laying.LAY_GRID,
            *depositing,
            block.BEGIN,
            block.NEXT,
            notes.FORGET,
        ),
    ]


def grid_kernels(on_gpu: bool) -> list[Kernel]:
    """Those that take the grids of all settings."""
    kernels: list[Kernel] = [
        green.PROFILES,
        green.TRANSFORM,
        green.SUM_TERMS,
        poisson.MULTIPLY,
        poisson.DIFFERENTIATE,
    ]
    return [*kernels, PAD] if on_gpu else kernels
