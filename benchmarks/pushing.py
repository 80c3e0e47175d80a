"""One step at a time, against FBPIC's GPU kernels and a device copy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numgpu as ng
from benchmarks.harness import COPY, OURS, Row, check, memory_limit, race

Q, M, DT = ng.electron.charge, ng.electron.mass, 1e-16
LARGE = 1 << 25


def random_state(xp: Any, n: int) -> tuple[list[Any], list[Any]]:
    """x, y, z, ux, uy, uz and inv_gamma; and the six fields. `xp` is NumPy or CuPy."""
    rng = xp.random.default_rng(1)
    x, u, E, B = ([size * rng.standard_normal(n) for _ in range(3)] for size in (1e-5, 3.0, 1e10, 1e2))
    return [*x, *u, 1 / xp.sqrt(1 + sum(part * part for part in u))], [*E, *B]


def rows() -> Iterator[Row]:
    timings = _push_p(LARGE)
    yield Row("`push_p`, 2²⁵", timings, {COPY: 0.97}, LARGE, "particles", timings[COPY].median)
    yield Row("`push`, 2²⁵", _push(), {"FBPIC": 1.28}, LARGE, "particles", memory_limit(145 * LARGE))
    yield Row("`push_p` call, 1,000 particles", _push_p(1000), {"FBPIC": 3})


def _fbpic(n: int) -> tuple[Any, Any, Any]:
    """Its two kernels, and the blocks and threads that its Particles class launches them with."""
    ng.patch_numba()  # FBPIC's kernels do not compile with numba-cuda 0.30 on NumPy 2.5 otherwise
    from fbpic.particles.push.cuda_methods import push_p_gpu, push_x_gpu
    from fbpic.utils.cuda import cuda_tpb_bpg_1d

    return push_p_gpu, push_x_gpu, cuda_tpb_bpg_1d(n)


def _push_p(n: int) -> dict[str, Any]:
    import cupy

    state, fields = random_state(cupy, n)
    ours, theirs = state[3:], [array.copy() for array in state[3:]]
    their_push_p, _, launch = _fbpic(n)
    rivals = {
        OURS: lambda: ng.push_p(*ours, *fields, Q, M, n, DT),
        "FBPIC": lambda: their_push_p[launch](*theirs, *fields, Q, M, n, DT),
    }
    for call in rivals.values():
        call()
    check(cupy.stack(ours), cupy.stack(theirs), 1e-13)
    if n == LARGE:  # the same 112 bytes a particle
        source, target = cupy.random.random(7 * n), cupy.empty(7 * n)
        rivals[COPY] = lambda: cupy.copyto(target, source)
    return race(rivals)


def _push() -> dict[str, Any]:
    import cupy

    state, fields = random_state(cupy, LARGE)
    p = ng.Particles(*state[:6])
    their_push_p, their_push_x, launch = _fbpic(LARGE)

    def theirs() -> None:
        their_push_p[launch](*state[3:], *fields, Q, M, LARGE, DT)
        their_push_x[launch](*state, DT, 1.0, 1.0, 1.0)

    rivals = {OURS: lambda: ng.push(p, fields[:3], fields[3:], DT, pusher="vay"), "FBPIC": theirs}
    for call in rivals.values():
        call()
    check(p.x, state[0], 1e-13)
    check(p.uz, state[5], 1e-13)
    return race(rivals)
