"""The forms that kernels take for the settings of a scan."""

from __future__ import annotations

from collections.abc import Iterator

from numgpu.fields.analytic import uniform
from numgpu.numbers.roles import plain
from numgpu.ops import select
from numgpu.particles.arrivals import own_times_kernel
from numgpu.runtime.kernels import Kernel, by_setting
from numgpu.runtime.tables import EXPAND
from numgpu.tracking.host.census import CENSUS
from numgpu.tracking.integrators.drift_kick_drift import drift_kick_drift
from numgpu.tracking.kernel.arguments import Variant
from numgpu.tracking.kernel.loop import tracking_kernel


def covering() -> Iterator[Kernel]:
    yield from (EXPAND, own_times_kernel("f8"))
    tracking = tracking_kernel(Variant(drift_kick_drift("boris", False, uniform(plain("f8")), plain("f8"))))
    yield from map(by_setting, (tracking, CENSUS, select.FIND_TRUE))
