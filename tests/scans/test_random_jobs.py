"""Random jobs, in which any of the numbers may vary, give the bits of the loop."""

import numpy as np
import pytest
from scipy.constants import c, e, m_e

import numgpu as ng
from numgpu.runtime import choice
from tests.scans.support import assert_as_loop

pytestmark = pytest.mark.slow

WIDTH = 5
Z = np.linspace(0, 0.2, 81)
EZ = 1e7 * np.exp(-(((Z - 0.1) / 0.025) ** 2))
R = np.linspace(0, 0.02, 9)
MAP = ng.RZField(R, Z, B=(0, 0, 0.05 + 0.1 * np.outer(1 + R, Z)))
SQUARE = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])


def wiggler(x, y, z, t, B, k):
    return 0, 0, 0, 0, B * np.cos(k[0] * z), k[1]


def numbers(seed, k):
    """Each call gives a number near its argument: in half of them a varied one, by one of several routes."""
    rng = np.random.default_rng(seed)
    routes = [lambda a, b: a, lambda a, b: a * b, lambda a, b: np.sin(3 * a), np.minimum, lambda a, b: a**3]

    def near(value, spread=0.3):
        a, b, route = *rng.integers(WIDTH, size=2).tolist(), routes[rng.integers(len(routes))]
        return value * (1 + spread * route(k[a], k[b])) if rng.random() < 0.5 else value

    return near


def magnets(v):
    return (
        ng.Quadrupole(v(0.1), v(0.1), v(1.0))
        + ng.Solenoid(v(0.25), v(0.1), v(0.1))
        + v(1.0) * ng.Dipole(v(0.3), v(0.05), 1e-3).shifted((0, 0, v(0.05)))
        + ng.Multipole(v(0.5, 0.05), v(0.05), 2, v(100.0))
    )


def mixed(v):
    cavity = ng.RZField.from_axis(Z, Ez=EZ, frequency=v(1.3e9), phase=v(0.5))
    return (
        (v(1.0) * cavity).rotated((0, 1, 0), v(1e-3)).shifted((v(1e-4), 0, v(0.05)))
        + MAP.between(v(0.05), v(0.15)).shifted((0, 0, v(0.3, 0.1)))
        + ng.Quadrupole(v(0.52, 0.01), 0.05, v(1.0), radius=v(3e-4)).rotated((0, 0, 1), v(0.1))
        + ng.AnalyticField(wiggler, B=v(0.01), k=[v(60.0), v(0.01)]).between(0.6, v(0.68, 0.02))
    )


def bunch(v, kind, device):
    source = {"emittance": (v(2e-6), 1e-6), "beta": v(1.0), "alpha": v(0.5), "energy_spread": v(1e-3)}
    if kind == 0:
        place = v(1e-4), 0, -v(0.01)
        return ng.gaussian_beam(
            40, gamma=v(50.0), sigma_z=v(1e-3), charge=v(1e-9), position=place, **source, device=device
        )
    x = np.linspace(-4e-4, 4e-4, 30)
    species = ng.Species(-e, v(m_e))
    if kind == 1:
        return ng.Particles(v(1.0) * x, [v(1e-4)] * 30, 0, 0, 0, v(50.0), species, v(1.0) + 1e3 * x, device)
    p = ng.Particles(
        x, 0, 0, 0, 0, 50, device=device, extra={"mark": v(2.0)}, birth_time=v(1e-7) * (x + 4e-4)
    )
    p.y += v(1e-4)
    p.weight = v(3.0)
    return p


def job(seed, line, has_dt, device):
    def run(k):
        v = numbers(seed, k)
        p = bunch(v, seed % 3, device)
        field = line(v)
        stops = [
            ng.Cylinder((v(1e-5), 0, 0), (0, 0, 1), v(5e-4), outside=True),
            ng.Plane((0, 0, -v(0.1)), (0, 0, 1)),
        ]
        options = {"stop": stops, "screens": [ng.Plane((0, 0, v(0.4)), (v(0.1), 0, 1))]}
        options |= {"dt": v(0.004 / c)} if has_dt else {"tolerance": v(1e-6)}
        first = ng.track(p, field, until=v(0.45, 0.2), **options)
        second = ng.track(p, field, until=ng.Plane((0, 0, v(0.8, 0.1)), (0, v(0.1), 1)), **options)
        beam = second.arrived
        return {
            "particles": (p, beam, first.screens[0], p.at_stop(0), beam[beam.x > 0].in_plane()),
            "statistics": (ng.beam_stats(beam), ng.beam_stats(p, p.y > 0, include_stopped=True, ddof=1)),
            "counts": (first.stopped + second.stopped, first.missed, beam.x.size, ng.sum(p.status == 1)),
            "reductions": (
                ng.mean(p.x, p.weight),
                ng.var(p.y) ** 0.5,
                ng.argmax(abs(p.x)),
                ng.dot(p.x, p.ux),
            ),
            "histogram": ng.histogram(p.x, 4, (-v(1e-3), 1e-3), p.weight),
        }

    return run


def settings_for(seed, count):
    settings = np.random.default_rng(seed).uniform(-1, 1, (count, WIDTH))
    settings[1::3, seed % WIDTH] = 0
    return settings


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("has_dt", [False, True])
@pytest.mark.parametrize("line", [magnets, mixed])
def test_a_scan_has_the_bits_of_the_loop(device, line, has_dt):
    for seed in range(9):
        assert_as_loop(job(seed, line, has_dt, device), settings_for(seed, 1 if seed == 8 else 4))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_more_settings_than_fit_in_memory(device, monkeypatch):
    backend = type(choice.named(device))
    monkeypatch.setattr(backend, "free_memory", lambda _: 50_000)
    monkeypatch.setattr(backend, "has_room", lambda _, nbytes: nbytes <= 50_000)
    sizes = []
    run = job(0, magnets, True, device)
    assert_as_loop(lambda k: sizes.append(getattr(k, "_settings", 0)) or run(k), settings_for(0, 8), calls=4)
    assert sizes[:4] == [8, 3, 3, 2]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_rows_and_steps_that_differ_by_setting(device, dtype):
    beam = ng.gaussian_beam(3000, gamma=50, emittance=1e-6, beta=1.0, device=device, dtype=dtype)

    def run(k):
        v = numbers(3, k)
        p, line = beam.copy(), magnets(v)
        rows = ng.track(p, line, (1 + k[0] / 2) * 0.01 / c, 24, record=[7, 2], every=6, stats=True)
        ng.track(p, line, 0.01 / c, duration=(2 + k[1]) * 0.2 / c)
        return p, rows.x, rows.t, rows.stats.sigma_x, rows.stats.count, rows.stats[-1], ng.beam_stats(p)

    assert_as_loop(run, settings_for(1, 5))


def test_guiding_centres(device):
    def run(k):
        v = numbers(5, k)
        coil = ng.Coil(SQUARE * (1 + k[0] / 9), v(1e6))
        field = coil.shifted((0, 0, 1 + k[1] / 4)) + coil.rotated((0, 0, 1), k[2]).shifted((0, 0, -1))
        g = ng.GuidingCentres([0, v(0.1), 0.2], 0, 0, v(1e-16), (1 + k[3]) / 4, field, device=device)
        orbits = ng.track(g, field, duration=(2 + k[4]) * 1e-7, record=[1], every=64)
        p = g.to_particles(field, k[0])
        return g, p, ng.GuidingCentres.from_particles(p, field), orbits.pitch, orbits.invalid

    assert_as_loop(run, settings_for(2, 3))


def test_a_gun_is_phased_for_each_setting(device):
    gun = ng.RZField.from_axis(Z, Ez=1e7 * np.exp(-((Z / 0.04) ** 2)))
    bunch = ng.Particles([0, 1e-4], 0, 0, 0, 0, 1e-3, birth_time=[0, 1e-12], device=device)

    def run(k):
        def cavity(phase):
            return (2 + k[0]) * gun.oscillating(1.3e9, phase)

        p = bunch.copy()
        crest = ng.autophase(cavity, p)
        ng.track(p, cavity(crest + k[1] / 9), 1e-12, until=0.25, stop=ng.Plane((0, 0, 0), (0, 0, 1)))
        return crest, p

    crests, _ = assert_as_loop(run, settings_for(3, 3))
    assert np.ptp(crests) > 0.01
