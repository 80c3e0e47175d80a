"""The kernels of space charge."""

from __future__ import annotations

from collections.abc import Iterator

from numgpu.fields.analytic import uniform
from numgpu.fields.gather_kernel import gather_kernel
from numgpu.numbers.roles import plain
from numgpu.runtime.kernels import Kernel, by_setting
from numgpu.selffields import deposit, field, green, laying, moments, rest_frame
from numgpu.selffields.accuracy import direct_sum, grouping, pace
from numgpu.tracking.integrators.drift_kick_drift import drift_kick_drift
from numgpu.tracking.kernel.arguments import Variant
from numgpu.tracking.kernel.in_blocks import with_push
from numgpu.tracking.kernel.loop import tracking_kernel


def covering() -> Iterator[Kernel]:
    yield from (
        moments.moments("f4"),
        rest_frame.CHOOSE_FRAME,
        laying.LAY_GRID,
        green.PROFILES,
        green.TRANSFORM,
    )
    yield from (by_setting(deposit.on_gpu("f8")), direct_sum.SUM_PAIRS, grouping.sharing("f8"), pace.NOTE)
    yield gather_kernel(field.sampler(plain("f8")), plain("f8"))
    pushed = drift_kick_drift("boris", False, with_push(uniform(plain("f8")), plain("f8")), plain("f8"))
    yield tracking_kernel(Variant(pushed, in_blocks=True))
