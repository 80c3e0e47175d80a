"""How time and memory grow with the number of particles, and where the CPU wins."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numgpu as ng
from benchmarks.harness import OURS, Row, race
from benchmarks.tracking import MIRROR, MIRROR_DT, mirror

CPU_UP_TO = 10**6


def rows() -> Iterator[Row]:
    import cupy

    for power in range(2, 10):
        cupy.get_default_memory_pool().free_all_blocks()
        before = cupy.cuda.Device().mem_info[0]
        if 90 * 10**power > before:
            return
        yield from _rows(cupy, power, before)


def _rows(cupy: Any, power: int, free_before: int) -> Iterator[Row]:
    n, rng = 10**power, cupy.random.default_rng(6)
    p = ng.Particles(*[1e-2 * rng.standard_normal(n)] * 6)
    for u in ("ux", "uy", "uz"):
        setattr(p, u, 3 * rng.standard_normal(n))
    ours, on_cpu = _calls(p), _calls(p.to("cpu")) if n <= CPU_UP_TO else {}
    for name, call in ours.items():
        timings = race({OURS: call, **({"numgpu on the CPU": on_cpu[name]} if on_cpu else {})}, rounds=3)
        cupy.get_default_memory_pool().free_all_blocks()
        held = (free_before - cupy.cuda.Device().mem_info[0]) / n
        yield Row(
            f"{name}, 1e{power}" + f" ({held:.0f} bytes a particle)" * (power >= 7),
            timings,
            {},
            n,
            "particles",
        )


def _calls(p: ng.Particles) -> dict[str, Callable[[], Any]]:
    return {
        "`push`": lambda: ng.push(p, (0, 0, 0), (0, 0, 1), MIRROR_DT),
        "`sum`": lambda: ng.sum(p.ux),
        "`track` 100 steps": ng.Tracker(
            p, ng.AnalyticField(mirror, **MIRROR), MIRROR_DT, 100, progress=False
        ).run,
    }
