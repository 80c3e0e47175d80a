"""Space charge in scans: a line of quadrupoles beside compiled Cheetah, and a thousand guns."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.constants import c, e, m_e

import numgpu as ng
from benchmarks.harness import ALLOWED, OURS, Row, Timing, check, race
from benchmarks.scans import GAMMA, SPEED, STRENGTH, U, quadrupole
from benchmarks.spacecharge import gun, gun_maps

N, CHARGE, NODES = 10_000, 3e-10, (32, 32, 32)
CHEETAH = "Cheetah, compiled"
LOOP = "A loop over numgpu (from 8 settings)"


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    settings = rng.uniform((0.95, -0.25, 0.9), (1.05, -0.05, 1.1), (1024, 3))
    through_gun = functools.partial(_through_gun, gun(N)[1], *gun_maps())
    workload = "a gun like APEX to z = 0.15 m, 1e4 particles, with no grid or step given"
    yield _row(workload, through_gun, settings, {}, {ALLOWED: Timing(5.0, 0.0)}, {ALLOWED: 1})

    strengths = STRENGTH * (-1.0) ** np.arange(10) * rng.uniform(0.9, 1.1, (256, 10))
    beam = ng.gaussian_beam(
        N, gamma=GAMMA, emittance=1e-6, beta=1.0, sigma_z=1e-3, charge=CHARGE, device="cuda"
    )
    through_line, theirs = functools.partial(_through_line, beam), _cheetah(beam, strengths)
    check(ng.scan(through_line, strengths), theirs(), 0.15)
    workload = "10 quadrupoles, 1e4 particles, 500 steps and 20 solves on 32³"
    yield _row(workload, through_line, strengths, {CHEETAH: theirs}, {}, {CHEETAH: 6})


def _row(
    workload: str,
    f: Any,
    settings: Any,
    peers: dict[str, Any],
    given: dict[str, Timing],
    targets: dict[str, float],
) -> Row:
    some = settings[:8]
    check(ng.scan(f, settings)[: len(some)], np.array([f(k) for k in some]), 1e-6)
    rivals = {OURS: lambda: ng.scan(f, settings), **peers, LOOP: lambda: [f(k) for k in some]}
    timings = race(rivals, wait=ng.synchronize, rounds=3, seconds=0)
    scale = len(settings) / len(some)
    timings[LOOP] = Timing(scale * timings[LOOP].median, scale * timings[LOOP].spread)
    return Row(f"{len(settings):,} × {workload}", timings | given, targets, len(settings), "settings")


def _through_gun(bunch: ng.Particles, cavity: ng.Field, solenoid: ng.Field, k: Any) -> Any:
    field = k[0] * cavity.oscillating(187e6, k[1]) + k[2] * solenoid
    run = ng.track(bunch.copy(), field, until=0.15, space_charge=ng.SpaceCharge(cathode=0.0))
    return ng.beam_stats(run.arrived).sigma_x


def _through_line(beam: ng.Particles, k: Any) -> Any:
    p, line = beam.copy(), sum(quadrupole(i, k[i]) for i in range(10))
    ng.track(p, line, 0.01 / SPEED, 500, space_charge=ng.SpaceCharge(NODES, every=25))
    return ng.beam_stats(p).sigma_x


def _cheetah(beam: ng.Particles, strengths: Any) -> Callable[[], Any]:
    """It kicks at the same places. Its force is about 10% off, so the check is loose."""
    import cheetah
    import torch

    torch.set_grad_enabled(False)
    where = {"device": "cuda", "dtype": torch.float64}
    tensor = functools.partial(torch.as_tensor, **where)
    own = beam.to_dict()
    slopes = own["ux"] / U, own["uy"] / U
    x, y = (own[name] - own["z"] * slope for name, slope in zip("xy", slopes, strict=True))
    seven = np.column_stack([x, slopes[0], y, slopes[1], -own["z"] * c / SPEED, np.zeros(N), np.ones(N)])
    charges = tensor(np.full(N, CHARGE / N))
    incoming = cheetah.ParticleBeam(tensor(seven), tensor(GAMMA * m_e * c * c / e), charges, **where)

    def drift(length: float) -> Any:
        return cheetah.Drift(tensor(length), **where)

    def kick() -> Any:
        reach = {f"grid_extent_{axis}": tensor(4.0) for axis in ("x", "y", "tau")}
        element = cheetah.SpaceChargeKick(tensor(0.25), NODES, **reach, **where)
        element.track = torch.compile(element.track, dynamic=False)
        return element

    quadrupoles = [cheetah.Quadrupole(tensor(0.1), k1=tensor(1.0), **where) for _ in range(10)]
    cells = [
        [drift(0.125), kick(), drift(0.075), each, drift(0.075), kick(), drift(0.125)] for each in quadrupoles
    ]
    segment = cheetah.Segment([part for cell in cells for part in cell])

    def run() -> Any:
        for each, k in zip(quadrupoles, tensor(strengths.T.copy()), strict=True):
            each.k1 = k
        return segment.track(incoming).sigma_x.cpu().numpy() * np.sqrt(1 - 1 / N)

    return run
