import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.constants import c, e, m_e
from scipy.integrate import quad, solve_ivp
from scipy.special import elliprd

import numgpu as ng
from numgpu.runtime import choice
from numgpu.tracking.host import pacing
from numgpu.tracking.host.own_field import own_field_kernels
from tests.mpi.launcher import run_python
from tests.selffields.bunches import COULOMB, SHAPE, ball, electrons, error, gaussian, quiet, state

pytestmark = pytest.mark.filterwarnings("error::numgpu.SpaceChargeWarning")
FREE = ng.UniformField()
RADIUS = 1e-3
GAMMA = 1 + 250e6 * e / (m_e * c**2)
MOMENTUM = np.sqrt(GAMMA**2 - 1)
DOUBLING_TIME = 6.0003 / (c * MOMENTUM / GAMMA)


def sphere(device, n=20_000):
    """ImpactX's expanding beam."""
    return electrons(RADIUS * ball(n) / [[1], [1], [GAMMA]], device, (0, 0, MOMENTUM))


def expanded(device, steps, every=1, shape=SHAPE):
    p = sphere(device)
    ng.track(p, FREE, DOUBLING_TIME / steps, steps, space_charge=ng.SpaceCharge(shape, every))
    return state(p)


def exact_growth():
    """Each shell feels the charge within it. One time in the lab is later at the tail, in the rest frame."""
    x = RADIUS * ball(20_000)
    start = np.linalg.norm(x, axis=0)
    push = COULOMB * 1e-9 * e / (m_e * c**2) * (start / RADIUS) ** 3

    def slopes(_, y):
        r, u = y.reshape(2, -1)
        beta = u / np.hypot(1, u)
        return (np.array([beta, push / r**2]) / (1 + MOMENTUM / GAMMA * beta * x[2] / start)).ravel()

    end = solve_ivp(slopes, (0, c * DOUBLING_TIME / GAMMA), np.r_[start, 0 * start], rtol=1e-7, atol=1e-12)
    return (x * end.y[: len(start), -1] / start).std(axis=1) / x.std(axis=1)


def test_a_cold_sphere_doubles_its_size(device):
    growth = expanded(device, 40, shape=(32, 32, 32))[:3].std(axis=1) / state(sphere(device))[:3].std(axis=1)
    np.testing.assert_allclose(exact_growth(), (2, 2, 2.006), rtol=1e-4)
    np.testing.assert_allclose(growth, exact_growth(), rtol=1e-3)


@pytest.mark.parametrize("every", [1, 3])
def test_the_error_falls_fourfold_when_the_step_halves(device, every):
    coarse, middle, fine = (expanded(device, blocks * every, every)[:3].std(axis=1) for blocks in (4, 8, 16))
    np.testing.assert_allclose((coarse - middle) / (middle - fine), 4, rtol=0.15)


def own_kick(device, field, radius, charge, momentum, duration, steps):
    """The rms of what a ball's charge adds to uy."""
    heavy, light = (electrons(radius * ball(5000), device, (0, 0, momentum), q) for q in (charge, -1e-30))
    for p in (heavy, light):
        ng.track(p, field, duration / steps, steps, space_charge=ng.SpaceCharge(SHAPE))
    return np.std(state(heavy)[4] - state(light)[4])


@pytest.mark.parametrize("field", [{"E": (0, 0, -5e6)}, {"B": (0, 0.004, 0)}], ids=["gun", "bend"])
def test_so_it_does_while_the_frame_changes(device, field):
    """These steps are short enough to be taken whole."""
    coarse, middle, fine = (
        own_kick(device, ng.UniformField(**field), RADIUS, -1e-12, 2, 1e-9, steps) for steps in (10, 20, 40)
    )
    assert (coarse - middle) / (middle - fine) == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(
    ("field", "momentum", "gain", "duration", "steps"),
    [
        ({"E": (0, 0, -5e7)}, 0, 5e7 * e / (m_e * c), 1e-10, 8),
        ({"B": (0, 0.005, 0)}, 0.5, 0, 1e-9, 5),
        ({"B": (0, 0.1, 0)}, 100, 0, 6e-9, 5),
    ],
    ids=["gun", "bend", "fast bend"],
)
def test_a_divided_step_keeps_the_bunchs_own_force(device, field, momentum, gain, duration, steps):
    """Within a step the bunch leaves its tangent by more than its radius.

    With so little charge it stays a ball in the lab. At rest it is then γ times as long as it is wide.
    """
    radius, charge = 5e-5, -1e-18

    def push(t):
        gamma = np.hypot(1, momentum + gain * t)
        gradient = COULOMB * charge / radius**3 * elliprd(1, gamma**2, 1)
        return -e / (m_e * c) * gradient / gamma

    exact = quad(push, 0, duration)[0] * radius / np.sqrt(5)
    field = ng.UniformField(**field) + ng.UniformField().oscillating(1e9)  # which divides the bends' steps
    found = own_kick(device, field, radius, charge, momentum, duration, steps)
    assert found == pytest.approx(exact, rel=0.01)


@pytest.mark.thorough
def test_a_long_step_along_a_strong_field_does_not_cool_a_bunch(device):
    def run(steps):
        p = electrons(RADIUS * ball(5000), device, (0, 0, 0.2), -1e-13)
        ng.track(p, ng.UniformField(B=(0, 0, 0.1)), 1e-9 / steps, steps, space_charge=ng.SpaceCharge(SHAPE))
        return state(p)[3:] - [[0], [0], [0.2]]

    assert error(run(10), run(80)) < 0.02


@pytest.mark.parametrize("every", [1, 3])
def test_a_run_that_is_cut_and_pickled_has_the_same_bits(device, every):
    """On a GPU the whole run is long enough for a CUDA graph, and with every=3 its parts are not."""
    p = sphere(device)
    space_charge = ng.SpaceCharge(SHAPE, every)
    ng.track(p, FREE, DOUBLING_TIME / 49, 24, space_charge=space_charge)
    p, space_charge = pickle.loads(pickle.dumps((p, space_charge)))
    ng.track(p, FREE, DOUBLING_TIME / 49, 25, space_charge=space_charge)
    np.testing.assert_array_equal(state(p), expanded(device, 49, every))


def test_steps_allocate_nothing_and_wait_only_now_and_then(device, monkeypatch):
    calls = []
    for name in ("empty", "zeros", "download"):
        method = getattr(choice.named(device), name)
        monkeypatch.setattr(
            choice.named(device), name, lambda *a, f=method, name=name: calls.append(name) or f(*a)
        )
    monkeypatch.setattr(pacing, "next_length", lambda *_: 1000)

    def counted(steps):
        p = sphere(device, 2000)
        calls.clear()
        ng.track(
            p, ng.UniformField(B=(0, 0, 1)), 1e-13, steps, space_charge=ng.SpaceCharge(SHAPE, cathode=-1.0)
        )
        return len(calls) - calls.count("download"), calls.count("download")

    few, many = counted(20), counted(20 + 64)
    assert np.subtract(many, few).tolist() == [0, 8]


def test_none_or_one_particle_moves_as_without_space_charge(device):
    field = ng.UniformField(B=(0, 1, 0))
    for x in (np.zeros((3, 0)), [[0.1], [0.2], [0.3]]):
        alone, charged = (electrons(x, device, (0.3, 0, 1)) for _ in range(2))
        ng.track(alone, field, 1e-12, 10)
        ng.track(charged, field, 1e-12, 10, space_charge=ng.SpaceCharge(SHAPE, every=4))
        np.testing.assert_allclose(state(charged), state(alone), rtol=1e-13)


def test_particles_at_one_point_are_refused(device):
    with pytest.raises(ng.AccuracyError, match="all 5 particles are at one point"):
        ng.track(electrons(np.ones((3, 5)), device), FREE, 1e-12, 2, space_charge=ng.SpaceCharge(SHAPE))


def test_a_particle_that_is_not_finite_stops_alone(device):
    p = sphere(device)
    p.x[7] = np.nan
    with pytest.warns(RuntimeWarning), pytest.warns(ng.SpaceChargeWarning, match="leaves out 1 particles"):
        run = ng.track(p, FREE, DOUBLING_TIME / 4, 4, space_charge=ng.SpaceCharge(SHAPE))
    assert run.non_finite == 1
    assert error(np.delete(state(p), 7, axis=1)[:2], np.delete(expanded(device, 4), 7, axis=1)[:2]) < 1e-3


def test_a_field_that_fails_stops_only_the_particles_that_meet_that(device):
    table = np.zeros(1)

    def field(x, y, z, t):
        return table[int(z)], 0.0, 0.0, 0.0, 0.0, 0.0

    p = sphere(device)
    p.z[7] = 1.5
    with pytest.raises(ng.FunctionError, match="index 1 is out of range"):
        ng.track(p, ng.AnalyticField(field), 1e-10, 1, space_charge=ng.SpaceCharge(SHAPE))
    others = sphere(device)[np.arange(len(p)) != 7]
    ng.track(others, FREE, 1e-10, 1, space_charge=ng.SpaceCharge(SHAPE))
    assert np.flatnonzero(ng.to_numpy(p.status)).tolist() == [7]
    assert error(np.delete(state(p), 7, axis=1)[3:5], state(others)[3:5]) < 1e-3


def test_a_bunch_keeps_its_growth_round_a_bend(device):
    """After a whole turn, particles of one energy are back where they began, but for their own push."""
    momentum, B = 2.0, 0.01
    gamma = np.hypot(1, momentum)
    x = RADIUS * gaussian(5000) * [[1], [0.2], [3]]
    p = electrons(x, device, (0, 0, momentum), charge=-1e-14)
    dt = 2 * np.pi * gamma * m_e / (e * B) / 200
    space_charge = ng.SpaceCharge(SHAPE)
    ng.track(p, ng.UniformField(B=(0, B, 0)), dt, 50, space_charge=space_charge)
    before = state(p)
    E, B_own = (ng.to_numpy(each) for each in ng.gather(ng.self_field(p, SHAPE), p))
    ng.track(p, FREE, dt / 1000, 1, space_charge=space_charge)
    force = -e * (E + np.cross(c * before[3:] / gamma, B_own, axis=0))
    assert abs(before[3].mean()) == pytest.approx(momentum, rel=1e-3)
    assert error(state(p)[4] - before[4], force[1] * dt / 1000 / (m_e * c)) < 1e-3


def envelope(gradient, edges):
    """The semi-axes in the rest frame of a cold ellipsoid, after a drift, a quadrupole and a drift."""
    perveance = COULOMB * 1e-10 * e / (m_e * c**2 * MOMENTUM**2)

    def slopes(_, y, k):
        own = [elliprd(*np.roll(y[:3] ** 2, 2 - axis)) for axis in range(3)]
        return [*y[3:], *(y[:3] * (perveance * np.array(own) + [k, -k, 0]))]

    y = [RADIUS] * 3 + [0] * 3
    for span, k in zip(itertools.pairwise(edges), [0, e * gradient / (m_e * c * MOMENTUM), 0], strict=True):
        y = solve_ivp(slopes, span, y, args=(k,), rtol=1e-9, atol=1e-15).y[:, -1]
    return y[:3]


def test_a_quadrupole_a_screen_and_a_stop_agree_with_the_envelope_equations(device):
    p = electrons(RADIUS * ball(20_000) / [[1], [1], [GAMMA]], device, (0, 0, MOMENTUM), charge=-1e-10)
    run = ng.track(
        p,
        ng.Quadrupole(5.03, 1.0, gradient=0.05),
        dt=0.37 / c,
        steps=50,
        stop=ng.Plane((0, 0, 17), (0, 0, 1)),
        screens=[ng.Plane((0, 0, 16), (0, 0, 1))],
        space_charge=ng.SpaceCharge(SHAPE),
    )
    sizes = np.sqrt(5) * state(run.screens[0])[:2].std(axis=1)
    np.testing.assert_allclose(sizes, envelope(0.05, [0, 5.03, 6.03, 16])[:2], rtol=0.005)
    assert run.stopped == len(p)


def emitted_disc(device, n, duration, charge):
    radius, turn, birth = quiet(n)
    spot = 10 * RADIUS * np.sqrt(radius) * np.exp(2j * np.pi * turn)
    return electrons([spot.real, spot.imag, 0 * birth], device, charge=charge, birth_time=duration * birth)


def test_emission_from_the_first_particle_follows_the_sheet_model(device):
    """In a wide thin disc, the charge that is ahead of a particle, with its image, weakens the field."""
    duration, E0 = 1e-11, 1e6
    limit = E0 * (10 * RADIUS) ** 2 / (4 * COULOMB)
    p = emitted_disc(device, 20_000, duration, -0.5 * limit)
    birth = ng.to_numpy(p.birth_time)
    ng.track(
        p, ng.UniformField(E=(0, 0, -E0)), duration / 20, 40, space_charge=ng.SpaceCharge(SHAPE, cathode=0)
    )
    x, y, _, _, _, uz = state(p)
    inner = np.hypot(x, y) < 8 * RADIUS
    expected = e * E0 * (1 - 0.5 * birth / duration) * (p.time - birth) / (m_e * c)
    assert not ng.to_numpy(p.status).any()
    assert error(uz[inner], expected[inner]) < 0.02


@pytest.mark.parametrize("every", [1, 2, 3, 5])
def test_the_first_particle_out_is_not_thrown_by_its_own_charge(device, every):
    """A pulse's tail leaves one particle alone for many steps."""
    p = emitted_disc(device, 200, 1e-11, -1e-11)
    p = ng.concatenate([electrons([[0], [0], [0]], device, charge=-5e-14, birth_time=[-1e-11]), p])
    start, E0 = p.time, 2e7
    ng.track(p, ng.UniformField(E=(0, 0, -E0)), 3e-13, 30, space_charge=ng.SpaceCharge(SHAPE, every, 0))
    assert state(p)[5, 0] == pytest.approx(e * E0 * (p.time - start) / (m_e * c), rel=0.01)


@pytest.mark.parametrize("steps", [20, 23, 30])
def test_the_last_particle_back_is_not_thrown_by_its_image(device, steps):
    """As in a gun at the wrong phase. The others are behind the cathode already."""
    x = RADIUS * ball(200) * [[1], [1], [0]] - [[0], [0], [1e-9]]
    x[2, 0] = 1e-5
    p = electrons(x, device, (0, 0, -0.01), charge=-1e-11, birth_time=np.full(200, -1.0))
    p.time = 0.0
    with pytest.warns(ng.SpaceChargeWarning, match="behind the cathode"):
        ng.track(p, FREE, 4e-12 / steps, steps, space_charge=ng.SpaceCharge(SHAPE, cathode=0))
    assert state(p)[5, 0] == pytest.approx(-0.01, rel=0.02)


def test_a_checkpoint_during_emission_changes_nothing(device, tmp_path):
    pytest.importorskip("h5py")
    whole, part = (emitted_disc(device, 2000, 1e-11, -1e-10) for _ in range(2))
    gun = ng.UniformField(E=(0, 0, -1e6))
    dt = 2.0**-40  # so that the clock does not round
    space_charge = ng.SpaceCharge((12, 12, 12), every=2, cathode=0)
    whole.time = part.time = 0.0
    ng.track(whole, gun, dt, 16, space_charge=space_charge)
    ng.track(part, gun, dt, 6, space_charge=space_charge)
    ng.io.write_particles(tmp_path / "checkpoint.h5", part)
    part = ng.io.read_particles(tmp_path / "checkpoint.h5", device=device)
    ng.track(part, gun, dt, 10, space_charge=space_charge)
    np.testing.assert_array_equal(state(part), state(whole))


def test_a_run_backwards_retraces_the_expansion(device):
    p = sphere(device)
    for dt in (DOUBLING_TIME / 20, -DOUBLING_TIME / 20):
        ng.track(p, FREE, dt, 10, space_charge=ng.SpaceCharge(SHAPE))
    assert error(state(p)[:2], state(sphere(device))[:2]) < 1e-4


def test_one_particle_falls_towards_its_image(device):
    p = electrons([[0], [0], [RADIUS]], device, charge=-1e-13)
    pull = COULOMB * 1e-13 * e / (4 * m_e)
    ng.track(p, FREE, 1e-11, 100, space_charge=ng.SpaceCharge((8, 8, 8), cathode=0))
    exact = solve_ivp(lambda t, y: (y[1], -pull / y[0] ** 2), (0, 1e-9), (RADIUS, 0), rtol=1e-10, atol=1e-16)
    assert c * state(p)[5, 0] == pytest.approx(exact.y[1, -1], rel=1e-4)


def test_float32_keeps_the_force_where_E_and_B_cancel(device):
    def kick(dtype):
        p = electrons(RADIUS * ball(2000) / [[1], [1], [1e4]], device, (0, 0, 1e4), dtype=dtype)
        ng.track(p, FREE, 1e-12, 1, space_charge=ng.SpaceCharge(SHAPE))
        return state(p)[3:5]

    assert error(kick(np.float32), kick(np.float64)) < 1e-4


@pytest.mark.thorough
def test_float32_keeps_what_each_step_adds_far_from_the_origin(device):
    def run(dtype):
        p = electrons(RADIUS * ball(2000) + np.c_[[0, 0, 10]], device, (0, 0, 5), -1e-10, dtype=dtype)
        ng.track(p, FREE, 6e-11, 100, space_charge=ng.SpaceCharge())
        assert (p.dtype, p.time) == (dtype, pytest.approx(6e-9))
        return state(p).astype(float).std(axis=1)

    np.testing.assert_allclose(run(np.float32), run(np.float64), rtol=1e-3)


@pytest.mark.slow
def test_ranks_share_their_charge(device):
    assert run_python(2, Path(__file__).with_name("ranks.py"), device).count("passed") == 2


@pytest.mark.gpu
def test_a_million_particles_double_their_sphere_as_on_the_cpu_with_the_same_bits_each_time():
    def run(device, steps):
        p = sphere(device, 10**6)
        ng.track(p, FREE, DOUBLING_TIME / 100, steps, space_charge=ng.SpaceCharge((64, 64, 64)))
        return state(p)

    first = run("cuda", 100)
    np.testing.assert_allclose(
        first[:3].std(axis=1) / run("cuda", 0)[:3].std(axis=1), exact_growth(), rtol=1.2e-3
    )
    assert np.array_equal(run("cuda", 100), first)
    assert error(run("cuda", 3)[3:5], run("cpu", 3)[3:5]) < 1e-8


@pytest.mark.gpu
def test_a_solver_launches_only_kernels_that_were_compiled_together(monkeypatch):
    p = sphere("cuda")
    gpu, bound = p._columns.device, set()
    bind = gpu.binder.bind
    monkeypatch.setattr(gpu.binder, "bind", lambda kernel: bound.add(kernel.name) or bind(kernel))
    ng.track(p, FREE, 1e-12, 2, space_charge=ng.SpaceCharge(SHAPE, cathode=-1.0))
    listed = {kernel.name for kernel in own_field_kernels()}
    assert {name for name in bound - listed if name.startswith(("space_charge", "green", "fft"))} == set()
