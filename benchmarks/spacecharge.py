"""Space charge: one kick beside xfields and Cheetah, and a whole run through a gun."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.constants import c, e, epsilon_0, m_e
from scipy.special import erf
from scipy.stats import truncnorm

import numgpu as ng
from benchmarks.harness import ALLOWED, OURS, Row, Timing, race

GAMMA, SIGMA, CHARGE = 10.0, 1e-3, 1e-9  # σ is the rest frame's
MOMENTUM = np.sqrt(GAMMA**2 - 1)
LENGTH = 1e-6  # of a kick, in m: so short that the bunch stays as it is
DT = LENGTH / (c * MOMENTUM / GAMMA)
STEPS = 200
ALONE = "numgpu, a call for each kick"

Kick = Callable[[], Any]


def rows() -> Iterator[Row]:
    yield kick_row(10**6, 64, {"xfields": 8})
    yield kick_row(10**6, 128, {"xfields": 4})
    yield kick_row(10**7, 128, {"Cheetah": 20})
    yield gun_row(10**6, 32)


def kick_row(n: int, nodes: int, targets: dict[str, float]) -> Row:
    """numgpu's kick is a whole step, with its drift and a new grid. xfields keeps one grid, over ±5σ."""
    x = np.random.default_rng(0).normal(0, SIGMA, (3, n)) / [[1], [1], [GAMMA]]
    p = ng.Particles(*x, *np.outer([0, 0, MOMENTUM], np.ones(n)), weight=CHARGE / e / n, device="cuda")
    tracker = ng.Tracker(p, ng.UniformField(), DT, STEPS, space_charge=ng.SpaceCharge((nodes,) * 3))
    tracker.run(1)
    error = kick_error(x, ng.to_numpy(p.ux), ng.to_numpy(p.uy))
    workload = f"One space-charge kick, {n:.0e} on {nodes}³; rms error {error:.2%}"
    rivals = {OURS: tracker.run, ALONE: lambda: tracker.run(1), "Cheetah": cheetah_kick(x, nodes)}
    if "xfields" in targets:
        rivals["xfields"], their_error = xfields_kick(x, nodes)
        workload += f", xfields {their_error:.2%}"
    if error > (0.012 if nodes > 64 else their_error):
        raise AssertionError(workload)
    timings = race(rivals, rounds=5)
    timings[OURS] = Timing(timings[OURS].median / STEPS, timings[OURS].spread / STEPS)
    return Row(workload, timings, targets, n, "particles")


def kick_error(x: np.ndarray, ux: np.ndarray, uy: np.ndarray) -> float:
    """The rms error of the transverse kick within 3σ, against the closed form."""
    s = np.sqrt(x[0] ** 2 + x[1] ** 2 + (GAMMA * x[2]) ** 2) / SIGMA
    enclosed = CHARGE * (erf(s / np.sqrt(2)) - np.sqrt(2 / np.pi) * s * np.exp(-s * s / 2))
    exact = e * DT / (m_e * c * GAMMA) * enclosed / (4 * np.pi * epsilon_0 * (s * SIGMA) ** 3) * x[:2]
    return float(np.linalg.norm(([ux, uy] - exact)[:, s < 3]) / np.linalg.norm(exact[:, s < 3]))


def xfields_kick(x: np.ndarray, nodes: int) -> tuple[Kick, float]:
    """The kick and its error. The particles are made on the host, which is ten times quicker."""
    import xfields
    import xobjects
    import xtrack

    context = xobjects.ContextCupy()
    weight = np.full(x.shape[1], CHARGE / e / x.shape[1])
    reference = {"gamma0": GAMMA, "mass0": xtrack.ELECTRON_MASS_EV, "q0": -1}
    particles = xtrack.Particles(x=x[0], y=x[1], zeta=x[2], weight=weight, **reference).copy(_context=context)
    reach = np.array([-5, 5]) * SIGMA
    grid = {
        "x_range": reach,
        "y_range": reach,
        "z_range": reach / GAMMA,
        "nx": nodes,
        "ny": nodes,
        "nz": nodes,
    }
    element = xfields.SpaceCharge3D(
        _context=context, length=LENGTH, solver="FFTSolver3D", gamma0=GAMMA, **grid
    )
    element.track(particles)
    error = kick_error(x, MOMENTUM * particles.px.get(), MOMENTUM * particles.py.get())
    return lambda: element.track(particles), error


def cheetah_kick(x: np.ndarray, nodes: int) -> Kick:
    """For its time alone: it deposits and gathers half a cell apart, which makes an error of 10%."""
    import cheetah
    import torch

    where = {"device": "cuda", "dtype": torch.float64}
    n = x.shape[1]
    coordinates = torch.zeros((n, 7), **where)
    coordinates[:, 0:6:2] = torch.tensor(x.T, **where)
    coordinates[:, 6] = 1
    energy = torch.tensor(GAMMA * m_e * c**2 / e, **where)
    beam = cheetah.ParticleBeam(coordinates, energy, torch.full((n,), CHARGE / n, **where), **where)
    reach = {f"grid_extent_{axis}": torch.tensor(5.0, **where) for axis in ("x", "y", "tau")}
    element = cheetah.SpaceChargeKick(torch.tensor(LENGTH, **where), (nodes,) * 3, **reach, **where)
    return lambda: element.track(beam)


def gun_maps() -> tuple[ng.Field, ng.Field]:
    """Like APEX's cavity, at rest, and its solenoid."""
    z = np.linspace(0, 0.2, 201)
    Ez = -10.136e6 * (np.tanh((z + 0.0375) / 0.015) - np.tanh((z - 0.0375) / 0.015))
    Bz = 0.057 * (1 + ((2.5 * z - 0.24653) / 0.066) ** 2) ** -1.5
    return ng.RZField.from_axis(z, Ez=Ez), ng.RZField.from_axis(2.5 * z, Bz=Bz)


def gun_field() -> ng.Field:
    cavity, solenoid = gun_maps()
    return cavity.oscillating(187e6, np.radians(-8.54)) + solenoid


def gun(n: int) -> tuple[ng.Field, ng.Particles]:
    """That field, and APEX's bunch."""
    rng = np.random.default_rng(0)
    spot = 0.5e-3 * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    ux, uy, uz = rng.normal(0, 7e-4, (3, n))
    births = 8.5e-12 * truncnorm.rvs(-3, 3, size=n, random_state=rng)
    state = spot.real, spot.imag, np.zeros(n), ux, uy, np.abs(uz)
    return gun_field(), ng.Particles(*state, weight=1e-10 / e / n, birth_time=births, device="cuda")


def gun_row(n: int, nodes: int) -> Row:
    """To z = 0.15 m, in steps of 0.1 ps during emission and 1 ps after."""
    field, bunch = gun(n)

    def run() -> ng.Particles:
        p = bunch.copy()
        space_charge = ng.SpaceCharge((nodes,) * 3, cathode=0.0)
        ng.track(p, field, 1e-13, 520, space_charge=space_charge)
        ng.track(p, field, 1e-12, 578, space_charge=space_charge)
        return p

    if abs(ng.beam_stats(run()).sigma_x / 2.4e-3 - 1) > 0.05:
        raise AssertionError("the bunch's size is not that of the APEX gun")
    timings = race({OURS: run}, rounds=3, seconds=0) | {ALLOWED: Timing(3.0, 0.0)}
    return Row(
        f"A gun like APEX, {n:.0e} on {nodes}³ with the image, 1,098 steps",
        timings,
        {ALLOWED: 1},
        1098 * n,
        "steps",
    )
