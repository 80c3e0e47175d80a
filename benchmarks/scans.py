"""Many settings in one scan, from the numbers on the host to each result on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.constants import c, e, m_e

import numgpu as ng
from benchmarks.harness import OURS, Row, Timing, check, race
from benchmarks.spacecharge import gun_field

GAMMA, STRENGTH, N = 50.0, 17.6, 1000
U = np.sqrt(GAMMA**2 - 1)
RIGIDITY = m_e * c * U / e
SPEED = c * U / GAMMA
ONE_BUNCH = "One bunch of as many particles"


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    beam = _beam(N)
    strengths = STRENGTH * (-1.0) ** np.arange(10) * rng.uniform(0.9, 1.1, (4096, 10))
    whole = _beam(N * len(strengths))
    for name, how in (("500 steps", {"dt": 0.01 / SPEED, "steps": 500}), ("`until=`", {"until": 5.0})):
        spot = functools.partial(_spot, beam, how)
        peers = {ONE_BUNCH: functools.partial(_spot, whole, how, strengths[0])}
        targets = {ONE_BUNCH: 0.7}
        if "dt" in how:
            for method in "linear", "drift_kick_drift":
                peers[f"Cheetah, {method}"] = theirs = _cheetah(beam, method, strengths)
                check(ng.scan(spot, strengths), theirs(), 1e-2)
        yield _row(f"10 quadrupoles, 1e3 particles, {name}", spot, strengths, peers, targets)

    errors = rng.normal(0, (1e-4, 1e-4, 1e-3), (1000, 100, 3))
    job = functools.partial(_misaligned, beam)
    peers = {"Cheetah, linear": _cheetah_misaligned(beam, errors)}
    for theirs in peers.values():
        check(ng.scan(job, errors), theirs(), 0.1)
    yield _row("100 shifted and rolled quadrupoles, 1e3 particles, 5,000 steps", job, errors, peers, {}, 100)

    gun = functools.partial(_phased_gun, gun_field(), ng.Particles(5e-4, 0, 0, 0, 0, 5.584e-4, device="cuda"))
    yield _row(
        "A cavity after a gun, with `autophase`, 1 electron",
        gun,
        rng.uniform(0.8, 1.2, 1024),
        {},
        {},
    )


def _row(
    workload: str, f: Any, settings: Any, peers: dict[str, Any], targets: dict[str, float], of_loop: float = 0
) -> Row:
    """The loop is timed on 16 of the settings."""
    some = settings[:16]
    np.testing.assert_array_equal(ng.scan(f, settings)[: len(some)], [f(k) for k in some])
    loop = "A loop over numgpu (from 16 settings)"
    rivals = {OURS: lambda: ng.scan(f, settings), **peers, loop: lambda: [f(k) for k in some]}
    timings = race(rivals, wait=ng.synchronize, rounds=5)
    scale = len(settings) / len(some)
    timings[loop] = Timing(scale * timings[loop].median, scale * timings[loop].spread)
    name = f"{len(settings):,} × {workload}"
    return Row(name, timings, targets | ({loop: of_loop} if of_loop else {}), len(settings), "settings")


def _beam(n: int) -> ng.Particles:
    return ng.gaussian_beam(n, gamma=GAMMA, emittance=1e-6, beta=1.0, device="cuda")


def quadrupole(number: int, strength: Any) -> ng.Field:
    return ng.Quadrupole(0.2 + 0.5 * number, 0.1, -strength * RIGIDITY)


def _spot(beam: ng.Particles, how: dict[str, Any], k: Any) -> Any:
    p = beam.copy()
    ng.track(p, sum(quadrupole(i, k[i]) for i in range(10)), **how)
    return ng.beam_stats(p).sigma_x


def _misaligned(beam: ng.Particles, errors: Any) -> Any:
    line = sum(
        quadrupole(i, (-1) ** i * STRENGTH).rotated((0, 0, 1), roll).shifted((x, y, 0))
        for i, (x, y, roll) in enumerate(errors)
    )
    p = beam.copy()
    ng.track(p, line, 0.01 / SPEED, 5000)
    return ng.beam_stats(p).mean_x


def _phased_gun(gun: ng.Field, electron: ng.Particles, amplitude: Any) -> Any:
    z = np.linspace(0.5, 0.7, 101)
    Ez = 2e7 * np.exp(-(((z - 0.6) / 0.025) ** 2))

    def line(phase: Any) -> ng.Field:
        return gun + amplitude * ng.RZField.from_axis(z, Ez=Ez, frequency=1.3e9, phase=phase)

    return ng.autophase(line, electron)


def _cheetah_line(
    beam: ng.Particles, method: str, count: int
) -> tuple[Callable[[Any], Any], Any, list[Any], Any]:
    """A function that makes tensors, the segment, its quadrupoles and the beam."""
    import cheetah
    import torch

    torch.set_grad_enabled(False)
    where = {"device": "cuda", "dtype": torch.float64}
    tensor = functools.partial(torch.as_tensor, **where)
    own = beam.to_dict()
    zeros = np.zeros(len(beam))
    seven = np.column_stack([own["x"], own["ux"] / U, own["y"], own["uy"] / U, zeros, zeros, zeros + 1])
    incoming = cheetah.ParticleBeam(tensor(seven), tensor(GAMMA * m_e * c * c / e), **where)
    options = {"tracking_method": method, **where}
    quadrupoles = [cheetah.Quadrupole(tensor(0.1), k1=tensor(1.0), **options) for _ in range(count)]
    parts = [cheetah.Drift(tensor(0.2), **options)]
    for each in quadrupoles:
        parts += [each, cheetah.Drift(tensor(0.2 if each is quadrupoles[-1] else 0.4), **options)]
    return tensor, cheetah.Segment(parts), quadrupoles, incoming


def _cheetah(beam: ng.Particles, method: str, strengths: Any) -> Callable[[], Any]:
    tensor, segment, quadrupoles, incoming = _cheetah_line(beam, method, 10)

    def run() -> Any:
        for each, k in zip(quadrupoles, tensor(strengths.T.copy()), strict=True):
            each.k1 = k
        return segment.track(incoming).sigma_x.cpu().numpy() * np.sqrt(1 - 1 / len(beam))

    return run


def _cheetah_misaligned(beam: ng.Particles, errors: Any) -> Callable[[], Any]:
    tensor, segment, quadrupoles, incoming = _cheetah_line(beam, "linear", 100)
    for i, each in enumerate(quadrupoles):
        each.k1 = tensor((-1) ** i * STRENGTH)

    def run() -> Any:
        for each, own in zip(quadrupoles, tensor(errors.swapaxes(0, 1).copy()), strict=True):
            each.misalignment, each.tilt = own[:, :2], own[:, 2]
        return segment.track(incoming).mu_x.cpu().numpy()

    return run
