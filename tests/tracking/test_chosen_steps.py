"""Runs until a plane or for a duration, against closed forms and SciPy.

The lines here have the same kinds of field, so that they share a few kernels.
"""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy.constants import c, e, epsilon_0, m_e
from scipy.integrate import solve_ivp

import numgpu as ng
from numgpu.tracking.host.schedule import ROWS

RIGIDITY = m_e * c / -e
COLUMNS = ("x", "y", "z", "ux", "uy", "uz")
Z = np.linspace(0, 0.1, 201)
AXIS = ng.RZField.from_axis(Z, Ez=np.sin(np.pi * Z / 0.1) ** 4, frequency=1.3e9)
ZEROS = np.zeros((3, 5, 5, 41))


def state(p):
    return np.array([ng.to_numpy(getattr(p, name)) for name in COLUMNS])


def plane(z):
    return ng.Plane((0, 0, z), (0, 0, 1))


def magnets(*parts):
    return sum(parts) + ng.Quadrupole(-9, 0.1, 0) + ng.Dipole(-9, 0.1, 0)


def beam(device, n=200, **options):
    return ng.gaussian_beam(n, gamma=40, emittance=1e-6, beta=1, sigma_z=1e-4, device=device, **options)


def along_z(field, start, t, edges, solenoids=()):
    """SciPy's x, u and t at the last edge, with z as the variable, begun anew at each edge.

    A solenoid's edge keeps the canonical momentum and |u|.
    """

    def rates(z, y, low, high):
        u = y[2:5]
        E, B = field.at(y[0], y[1], min(max(z, low + 1e-13), high - 1e-13), y[5] / c)
        gamma = math.hypot(1, *u)
        return np.array([*u[:2], *(E * gamma / c + np.cross(u, B)) / RIGIDITY, gamma]) / u[2]

    y = np.array([*start[:2], *start[3:], c * t])
    for low, high in itertools.pairwise([start[2], *edges]):
        y = solve_ivp(rates, (low, high), y, "DOP853", args=(low, high), rtol=1e-10, atol=1e-13).y[:, -1]
        jump = sum(each.B * (int(high == each.z) - int(high == each.z + each.length)) for each in solenoids)
        squared = y[2:5] @ y[2:5]
        y[2:4] += 0.5 * jump / RIGIDITY * np.array([y[1], -y[0]])
        y[4] = math.sqrt(squared - y[2:4] @ y[2:4])
    return np.array([*y[:2], edges[-1], *y[2:5]]), y[5] / c


def test_a_triplet_gives_its_matrices_with_no_step_given(device):
    parts = [(0.05, 0.03, -54), (0.12, 0.06, 87), (0.22, 0.03, -110)]
    p = ng.Particles([1e-6, 0], 0, 0, [0, 4e-4], 0, 400, device=device)
    run = ng.track(p, magnets(*(ng.Quadrupole(*part) for part in parts)), until=1.0)
    matrix, z = np.eye(2), 0
    for start, length, gradient in [*parts, (1, 0, 1)]:
        k = np.sqrt(complex(gradient / (400 * RIGIDITY)))
        cos, sin = np.cos(k * length), np.sin(k * length)
        matrix = np.real([[cos, sin / k], [-k * sin, cos]]) @ [[1, start - z], [0, 1]] @ matrix
        z = start + length
    x, _, z, ux, _, _ = state(run.arrived)
    np.testing.assert_allclose([x / 1e-6, ux / 4e-4], matrix, rtol=1e-6)
    np.testing.assert_allclose(z, 1, rtol=1e-14)
    assert run.arrived.time == pytest.approx(math.hypot(1, 400) / 400 / c, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_lines_are_right_or_refused(device, seed):
    """Elements, tables and series that are moved, windowed and overlap, with steps chosen, good and bad."""
    rng = np.random.default_rng(seed)
    at = np.sort(rng.uniform(0.01, 1, 6))
    lengths = 10 ** rng.uniform(-4, -1, 6)
    solenoid = ng.Solenoid(at[0], 0.3, rng.uniform(-0.3, 0.3))
    kicks = [ng.UniformField(E=(Ex, 0, 0)) for Ex in (0, 0, rng.uniform(1e5, 1e6), 0, 0)]
    times = np.array([-1, *(at[5] + np.sort(rng.uniform(0, 0.05, 3))), 1e3]) / c
    field = (
        solenoid
        + ng.Quadrupole(at[1], lengths[1], rng.uniform(-0.2, 0.2) / lengths[1]).shifted((1e-3, 0, 0))
        + ng.Quadrupole(1.2, 0.15, rng.uniform(-10, 10))
        + ng.Dipole(at[2], lengths[2], 1e-3 / lengths[2])
        + ng.Multipole(at[3], lengths[3], 2, 10 / lengths[3])
        + rng.uniform(1e6, 2e7) * AXIS.shifted((0, 0, at[4]))
        + ng.FieldSeries(times, kicks)
    )
    ends = [at[0] + 0.3, *(at[1:4] + lengths[1:4]), at[4] + 0.1]
    edges = sorted([*at[:5], *ends, *np.linspace(at[5], at[5] + 0.06, 13), 1.2, 1.35, 1.5])
    start = np.array([*rng.normal(0, 1e-3, 2), 0, *rng.normal(0, 0.02, 2), rng.uniform(20, 60)])
    expected, arrival = along_z(field, start, 0, edges, [solenoid])
    straight = start[:2] + 1.5 * start[3:5] / start[5]
    for steps, allowed in (
        ({}, 1e-5),
        ({"tolerance": 1e-10}, 1e-6),
        ({"dt": 0.3 / c, "tolerance": 1e-6}, 1e-5),
        ({"dt": 1e-3 / c}, 1e-3),
        ({"dt": 10 ** rng.uniform(-2, 0.5) / c}, 2e-2),
    ):
        arrived = ng.track(ng.Particles(*start, device=device), field, until=1.5, **steps).arrived
        x = state(arrived)[:, 0]
        assert np.linalg.norm(x[:3] - expected[:3]) < allowed * np.linalg.norm(expected[:2] - straight)
        assert np.linalg.norm(x[3:] - expected[3:]) < allowed * np.linalg.norm(expected[3:] - start[3:])
        assert arrived.time == pytest.approx(arrival, rel=allowed * 1e-2)


@pytest.mark.simulator
def test_a_particle_from_rest_follows_its_hyperbola(device):
    p = ng.Particles(0, 0, 0, 0, 0, 0, device=device)
    ng.track(p, ng.UniformField(E=(0, 0, -1e7)), until=0.1)
    rate = 1e7 * e / (m_e * c * c)
    assert ng.to_numpy(p.gamma)[0] == pytest.approx(1 + 0.1 * rate, rel=1e-6)
    assert p.time == pytest.approx(math.sqrt((1 + 0.1 * rate) ** 2 - 1) / rate / c, rel=1e-6)


@pytest.mark.parametrize("turns", [0.25, -10.25, 30_000.25])
def test_a_gyration_keeps_its_energy_and_its_phase_however_long(device, turns):
    p = ng.Particles(0, 0, 0, 1, 0, 0, device=device)
    duration = turns * 2 * np.pi * math.sqrt(2) * m_e / e
    run = ng.track(p, ng.UniformField(B=(0, 0, 1)), duration=duration, record=[0])
    assert (p.time, len(run.t)) == (pytest.approx(duration, rel=1e-15), ROWS + 1)
    np.testing.assert_allclose(state(p)[3:, 0], [0, np.sign(turns), 0], atol=2e-3)
    np.testing.assert_allclose(np.hypot(run.ux, run.uy), 1, rtol=1e-9)


def test_radiation_drains_a_gyration_as_landau_and_lifshitz_say(device):
    p = ng.Particles(0, 0, 0, 1000, 0, 0, device=device)
    rate = e**4 * 1e8 / (6 * np.pi * epsilon_0 * m_e**3 * c**3)
    ng.track(p, ng.UniformField(B=(0, 0, 1e4)), duration=1e-3 / rate, radiation_reaction=True)
    expected = 1 / math.tanh(1e-3 + math.atanh(1 / math.hypot(1, 1000)))
    assert ng.to_numpy(p.gamma)[0] == pytest.approx(expected, rel=1e-5)


def bump(x, y, z, t, at, width, jump):
    return 0, 0, 0, 0, 1e-3 * (math.exp(-(((z - at) / width) ** 2)) + (jump if z > at else 0.0)), 0


@pytest.mark.parametrize(("width", "jump"), [(1e-3, 0), (0.1, 0), (1e-30, 1)])
def test_a_narrow_feature_of_a_function_is_not_stepped_over(device, width, jump):
    p = ng.Particles(0, 0, -np.linspace(0, 0.01, 30), 0, 0, 2000, device=device)
    ng.track(p, ng.AnalyticField(bump, at=0.7, width=width, jump=jump), until=2.0)
    integral = 1e-3 * (math.sqrt(math.pi) * width + 1.3 * jump)
    np.testing.assert_allclose(ng.to_numpy(p.ux), -integral / RIGIDITY, rtol=1e-4)


def test_one_node_of_a_map_is_not_stepped_over(device):
    B = ZEROS.copy()
    B[1, :, :, 29] = 1e-3
    field = ng.GridField(ng.Grid(B.shape[1:], (0.1, 0.1, 0.01), (-0.2, -0.2, 3)), B=B)
    p = ng.Particles(0, 0, -np.linspace(0, 0.1, 30), 0, 0, 2000, device=device)
    ng.track(p, field, until=10.0)
    np.testing.assert_allclose(ng.to_numpy(p.ux), -1e-5 / RIGIDITY, rtol=1e-3)


LINE = magnets(ng.Quadrupole(0.1, 0.2, 0.5), ng.Solenoid(0.4, 0.2, 0.1), ng.Dipole(0.7, 0.1, 0.05))


def test_the_particles_end_on_the_plane_and_go_on_from_there(device):
    whole, parts = beam(device), beam(device)
    whole.add_column("tag", np.arange(200))
    run = ng.track(whole, LINE, until=1.0, screens=[plane(0.15), plane(1.0)])
    assert (run.stopped, ng.to_numpy(run.arrived.tag).tolist()) == (0, list(range(200)))
    for same in (run.arrived, pickle.loads(pickle.dumps(run)).arrived):
        assert (state(same) == state(whole)).all()
        assert ng.beam_stats(same).sigma_t == ng.beam_stats(whole).sigma_t
    np.testing.assert_allclose(state(run.screens[1]), state(whole), rtol=1e-9)
    ng.track(parts, LINE, until=0.15)
    np.testing.assert_allclose(state(parts), state(run.screens[0]), rtol=1e-6, atol=1e-9)
    for z in (0.4, 0.6, 0.75, 1.0):  # the first two are a solenoid's edges
        ng.track(parts, LINE, until=z)
    np.testing.assert_allclose(state(parts), state(whole), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(ng.to_numpy(parts.time_offset), ng.to_numpy(whole.time_offset), atol=1e-18)


def test_every_run_has_the_same_bits_whatever_its_launches(device, monkeypatch):
    first = ng.track(beam(device), LINE, until=1.0).arrived
    monkeypatch.setattr("numgpu.tracking.host.pacing.first_length", lambda *_: 1)
    monkeypatch.setattr("numgpu.tracking.host.pacing.next_length", lambda *_: 1)
    assert (state(ng.track(beam(device), LINE, until=1.0).arrived) == state(first)).all()


def test_rows_last_until_the_first_arrival_and_have_the_whole_beam(device):
    p = beam(device)
    run = ng.track(p, LINE, until=1.0, stats=True, record=range(200), every=2)
    assert run.z.shape == (ROWS // 2 + 1, 200)
    assert 0.9999 < run.z[-1].max() < 1
    assert set(run.stats.count) == {200}
    assert run.stats.sigma_y[-1] == pytest.approx(ng.beam_stats(p).sigma_y, rel=1e-2)


def test_a_given_dt_gives_the_fixed_steps_screen(device):
    seen = ng.track(beam(device), LINE, 1e-11, 400, stop=plane(9), screens=plane(1.0)).screens[0]
    run = ng.track(beam(device), LINE, 1e-11, until=1.0, record=[0], every=10)
    np.testing.assert_allclose(state(run.arrived), state(seen), rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(np.diff(run.t), 1e-10)
    p = beam(device)
    assert len(ng.track(p, LINE, 1e-11, duration=1.05e-10, stop=plane(9)).t) == 12
    assert p.time == pytest.approx(1.05e-10, rel=1e-15)


def test_stopped_particles_stay_among_the_others_and_slow_or_late_ones_are_waited_for(device):
    u = np.array([40, -40, 1e-4, 40])
    p = ng.Particles(0, 0, 0, 0, 0, u, birth_time=[0, 0, 0, 1e-3], device=device)
    run = ng.track(p, magnets(), until=1.0, stop=plane(-1))
    assert (run.stopped, ng.to_numpy(p.status).tolist()) == (1, [0, 1, 0, 0])
    assert ng.to_numpy(run.arrived.id).tolist() == [0, 2, 3]
    expected = np.hypot(1, u) / np.abs(u) / c + [0, 0, 0, 1e-3]
    np.testing.assert_allclose(p.time + ng.to_numpy(p.time_offset), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("z", "u", "options", "cause"),
    [
        (0, (0, 0, 0), {}, "is at rest"),
        (2, (0, 0, 40), {}, "flies away from it"),
        (0, (40, 0, 0), {}, "comes no nearer"),
        (0, (0, 0, 0.1), {}, "flies away from it"),
        (0.75, (0, 0, 0.1), {}, "traps it"),
        (0, (0, 0, 1e-3), {"duration": 1e-8}, "within the duration of 1e-08 s"),
    ],
)
def test_one_that_never_arrives_is_named_and_nothing_is_changed(device, z, u, options, cause):
    p = ng.Particles(0, 0, [0, z], *np.transpose([(0, 0, 40), u]), device=device)
    p.time = 1e-9
    before = state(p).copy()
    with pytest.raises(
        ng.AccuracyError, match=rf"1 particle\(s\) have not reached .*{cause}.*p is as it was"
    ):
        ng.track(p, magnets(ng.Dipole(0.7, 0.1, 0.05)), until=1.0, **options)
    assert (state(p) == before).all()
    assert (p.time, p.time_offset) == (1e-9, None)


@pytest.mark.parametrize("angle", [1e-9, 1e-6, 1e-4, 0.01, 1.0, 3.0])
def test_a_dipole_reflects_a_slow_particle_at_any_angle(device, angle):
    u = 0.1 * np.array([math.cos(angle), 0, math.sin(angle)])
    p = ng.Particles(0, 0, 0.7 - u[2], *u, device=device)
    ng.track(p, magnets(ng.Dipole(0.7, 0.1, 0.05)), duration=2 * 0.1 / (0.1 * c) + 1e-9)
    np.testing.assert_allclose(state(p)[3:, 0], u * [1, 1, -1], atol=1e-5 * u[2] + 4e-6 * (angle < 1e-3))


def test_a_plasma_crosses_the_walls_of_a_map_at_every_angle(device, rng):
    """Inside is a uniform B, so each particle's canonical angular momentum about the axis is kept."""
    r, z = np.linspace(0, 0.01, 5), np.linspace(-1, 1, 5)
    field = ng.RZField(r, z, B=np.array([0, 0, 0.05])[:, None, None] * np.ones((5, 5)))
    x = rng.uniform(-0.012, 0.012, (3, 5000))
    x[:2, :100] *= 0.01 / np.hypot(*x[:2, :100])
    u = rng.normal(0, 0.05, (3, 5000))
    u[:2, :50] = 5 * x[1, :50], -5 * x[0, :50]

    def canonical(x, y, z, ux, uy, uz):
        return x * uy - y * ux + 0.025 * np.minimum(x * x + y * y, 1e-4) / RIGIDITY

    p = ng.Particles(*x, *u, device=device)
    ng.track(p, field, duration=3e-9)
    np.testing.assert_allclose(canonical(*state(p)), canonical(*x, *u), atol=1e-8)


def pole(x, y, z, t, at, width, jump):
    return 0, 0, -1e3 * (at - z) / abs(at - z) ** 3, 0, 0, 0


def test_a_singular_field_is_refused(device):
    p = ng.Particles(0, 0, 0, 0, 0, 0.1, device=device)
    with pytest.raises(ng.AccuracyError, match=r"1 particle\(s\) met a singular or noisy field"):
        ng.track(p, ng.AnalyticField(pole, at=0.7, width=0, jump=0), duration=1e-7)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"steps": 10}, TypeError, "pass dt or duration too"),
        ({"dt": 1e-9, "steps": 2, "duration": 1}, ValueError, "duration of 2e-09 s already"),
        ({"until": 1, "steps": 2}, ValueError, "leave out steps"),
        ({"until": 1, "dt": -1e-9}, ValueError, "goes forwards"),
        ({"until": "end"}, TypeError, "a z in m or a Plane"),
        ({"until": math.nan}, ValueError, "until"),
        ({"duration": math.inf}, ValueError, "duration"),
        ({"until": 1, "tolerance": 0.1}, ValueError, "must lie from"),
        ({"until": 1, "pusher": "boris"}, ValueError, "has a fixed step"),
        ({"until": 1, "space_charge": ng.SpaceCharge(every=2)}, ValueError, "leave out `every`"),
        ({}, TypeError, "the run has no end"),
    ],
)
def test_arguments_that_give_no_run_are_refused(options, error, match):
    with pytest.raises(error, match=match):
        ng.track(beam("cpu"), ng.UniformField(), **options)


def test_float32_is_refused_a_tolerance():
    with pytest.raises(ValueError, match="make them in float64"):
        ng.track(beam("cpu", dtype=np.float32), LINE, until=1.0)


def test_an_undulators_map_of_order_one_keeps_a_small_divergence(device):
    """Its field has no integral, so it leaves every angle as it was, though it wiggles 200 times as far."""
    grid = ng.Grid(shape=(2, 2, 401), spacing=(0.02, 0.02, 1e-3), origin=(-0.01, -0.01, 0.01))
    By = np.cos(math.tau * grid.axes[2] / 0.02) + np.zeros(grid.shape)
    p = ng.gaussian_beam(50, gamma=400, emittance=1e-6, beta=5, sigma_z=1e-4, device=device)
    ux = ng.to_numpy(p.ux).copy()
    arrived = ng.track(p, ng.GridField(grid, B=(0, By, 0)), until=0.5).arrived
    np.testing.assert_allclose(ng.to_numpy(arrived.ux), ux, rtol=0, atol=1e-4 * ux.std())


def test_a_long_gyration_keeps_its_pitch(device):
    p = ng.Particles(0, 0, 0, 0.1, 0, 0.01, device=device)
    ng.track(p, ng.UniformField(B=(0, 0, 1)), duration=1e-7)  # 2,800 turns
    assert ng.to_numpy(p.uz)[0] == pytest.approx(0.01, rel=1e-10)
