"""Runs that choose when to solve, and those whose steps or physics are refused."""

import numpy as np
import pytest
from scipy.constants import c, e, epsilon_0, m_e
from scipy.integrate import solve_ivp

import numgpu as ng
from tests.selffields.bunches import COULOMB, ball, electrons, emitted_pulse, error, quiet, state

FREE = ng.UniformField()
CHARGE, RADIUS = -1e-11, 1e-3
TAU = np.sqrt(m_e * RADIUS**3 / (COULOMB * -CHARGE * e))


def explosion(times):
    """The radius of a cold ball, in its own units."""
    found = solve_ivp(lambda t, y: [y[1], y[0] ** -2], (0, times[-1]), [1, 0], t_eval=times, rtol=1e-9)
    return found.y[0]


def disc(device, n, radius, momentum, **options):
    area, turn = quiet(n, 2)
    spot = radius * np.sqrt(area) * np.exp(2j * np.pi * turn)
    return electrons([spot.real, spot.imag, 0 * area], device, (0, 0, momentum), **options)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_coulomb_explosion_and_its_rows(device, direction):
    p = electrons(RADIUS * ball(3000), device, charge=CHARGE)
    options = {"stats": True, "record": [5], "space_charge": ng.SpaceCharge()}
    run = ng.track(p, FREE, duration=direction * 20 * TAU, steps=10, **options)
    expected = explosion(np.linspace(0, 20, 11))
    np.testing.assert_allclose(run.stats.sigma_x / run.stats.sigma_x[0], expected, rtol=0.005)
    np.testing.assert_allclose(run.x[:, 0] / run.x[0, 0], expected, rtol=0.05)
    assert p.time == run.t[-1] == pytest.approx(direction * 20 * TAU)


def test_a_long_step_is_refused_with_one_that_would_do(device):
    p = electrons(RADIUS * ball(3000), device, charge=CHARGE)
    before = state(p)
    with pytest.raises(ng.AccuracyError, match="Make every × dt") as refusal:
        ng.track(p, FREE, 2 * TAU, 10, space_charge=ng.SpaceCharge())
    assert p.time == 0
    np.testing.assert_array_equal(state(p), before)
    dt = float(str(refusal.value).split("every × dt ")[1].split()[0])
    ng.track(p, FREE, dt, duration=20 * TAU, space_charge=ng.SpaceCharge())
    assert state(p)[0].std() / before[0].std() == pytest.approx(explosion([20])[0], rel=0.02)


@pytest.mark.thorough
def test_a_refusal_at_a_runs_end_puts_the_particles_back(device):
    p = electrons(RADIUS * ball(1000), device, (0, 0, 0.2), -1e-13)
    before = state(p)
    with pytest.raises(ng.AccuracyError, match=r"Make every × dt.*p is as it was"):
        ng.track(p, ng.PlasmaLens(0.02, 9, -10.0), 1e-10, 10, space_charge=ng.SpaceCharge())
    assert p.time == 0
    np.testing.assert_array_equal(state(p), before)


def envelope(radius, momentum, current, species, length, focusing=lambda z: 0.0):
    perveance = 2 * COULOMB * abs(species.charge) * current / (species.mass * (c * momentum) ** 3)
    slopes = lambda z, y: [y[1], perveance / y[0] - focusing(z) * y[0]]  # noqa: E731
    return solve_ivp(slopes, (0, length), [radius, 0], rtol=1e-9, atol=1e-14, max_step=length / 500).y[0, -1]


def test_a_coasting_beam_follows_its_envelope(device):
    momentum = np.sqrt((1 + 50e3 * e / (ng.proton.mass * c**2)) ** 2 - 1)
    assert envelope(5e-3, momentum, 0.02, ng.proton, 0.5) == pytest.approx(24.4112e-3, rel=1e-5)
    p = disc(device, 2000, 5e-3, momentum, species=ng.proton)
    run = ng.track(p, FREE, until=0.5, space_charge=ng.SpaceCharge(current=0.02))
    assert 2 * ng.beam_stats(run.arrived).sigma_x == pytest.approx(24.4112e-3, rel=0.002)


@pytest.mark.thorough
def test_a_thin_lens_late_in_a_drift_is_not_missed(device):
    """The beam passes a waist behind it. The screen lies in blocks that are taken again."""
    momentum, gradient = 2.0, -0.8
    lens, screen = ng.PlasmaLens(2.0, 0.01, gradient), ng.Plane((0, 0, 2.05), (0, 0, 1))
    strength = abs(gradient) * e / (m_e * c * momentum)
    p = disc(device, 2000, 2e-3, momentum)
    run = ng.track(p, lens, until=3.2, screens=screen, space_charge=ng.SpaceCharge(current=0.5))
    assert (len(run.screens[0]), run.missed) == (2000, (0,))
    for beam, z in (run.screens[0], 2.05), (run.arrived, 3.2):
        expected = envelope(2e-3, momentum, 0.5, ng.electron, z, lambda z: strength * (2.0 < z < 2.01))
        assert 2 * ng.beam_stats(beam).sigma_x == pytest.approx(expected, rel=0.02)


@pytest.mark.thorough
def test_a_coasting_beam_must_move_and_be_one_slice(device):
    coasting = ng.SpaceCharge(current=10.0)
    with pytest.raises(ng.AccuracyError, match="has to move"):
        ng.track(disc(device, 100, 1e-3, 0.0), FREE, 1e-12, 2, space_charge=coasting)
    with pytest.raises(ng.AccuracyError, match="Start them all in one plane"):
        ng.track(
            electrons(ball(1000) * [[1e-3], [1e-3], [1]], device, (0, 0, 1)),
            FREE,
            until=2,
            space_charge=coasting,
        )
    with pytest.raises(ValueError, match="no cathode"):
        ng.SpaceCharge(cathode=0.0, current=1.0)


@pytest.mark.thorough
def test_a_long_bunch_at_a_plane_keeps_its_field_on_both_sides(device):
    """It is longer than the way from one plane to the next."""
    p = electrons(ball(4000) * [[1e-3], [1e-3], [0.05]] - [[0], [0], [0.05]], device, (0, 0, 0.3), -1e-10)
    whole = ng.track(
        p.copy(), FREE, until=0.1, screens=ng.Plane((0, 0, 0.03), (0, 0, 1)), space_charge=ng.SpaceCharge()
    )
    first = ng.track(p, FREE, until=0.03, space_charge=ng.SpaceCharge()).arrived
    assert error(state(first)[3:5], state(whole.screens[0])[3:5]) < 0.02
    second = ng.track(p, FREE, until=0.1, space_charge=ng.SpaceCharge()).arrived
    assert error(state(second)[3:5], state(whole.arrived)[3:5]) < 0.05


def test_the_field_at_the_cathode_is_that_of_all_the_charge_that_is_out(device):
    """In the sheet model. On one grid, half of a rising pulse is in the first cell."""
    E0, radius = 1e6, 0.05
    limit = epsilon_0 * E0 * np.pi * radius**2
    p = emitted_pulse(device, 10_000, radius, 5e-12, -0.8 * limit)
    birth = ng.to_numpy(p.birth_time)
    ng.track(p, ng.UniformField(E=(0, 0, -E0)), duration=3.2e-11, space_charge=ng.SpaceCharge(cathode=0))
    x, y, z, *_ = state(p)
    inner = np.hypot(x, y) < 0.8 * radius
    ahead = np.argsort(np.argsort(birth)) / len(birth)
    expected = 0.5 * e * E0 / m_e * (1 - 0.8 * ahead) * (p.time - birth) ** 2
    assert np.mean(z[inner] / expected[inner]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("steps", [{"dt": 2e-11, "steps": 50}, {"duration": 1e-9}], ids=["fixed", "chosen"])
def test_the_emittance_is_smooth_in_the_radius(device, steps):
    def emittance(radius):
        p = disc(device, 1000, 1e-3 * radius, 2.3, charge=-1e-10)
        p.z = 3e-3 * quiet(1000)[2]
        ng.track(p, FREE, space_charge=ng.SpaceCharge(), **steps)
        return ng.beam_stats(p).emittance_x

    slopes = [(emittance(1 + d) - emittance(1 - d)) / d for d in (1e-2, 1e-4, 1e-7)]
    assert np.ptp(slopes) < 0.02 * abs(slopes[0])


def through_chicane(device, charge):
    gamma = 9785.76
    B = -gamma * m_e * c / e / 10.34622837
    line = sum(ng.Dipole(z, 0.5, sign * B) for z, sign in [(0, 1), (5.5, -1), (7, -1), (12.5, 1)])
    optics = {"emittance": 1e-6, "beta": (40, 13), "alpha": 2.6, "sigma_z": 2e-4, "energy_spread": 2e-6}
    p = ng.gaussian_beam(2000, gamma=gamma, charge=charge, device=device, **optics)
    p.uz *= 1 - 36 * p.z
    p.z -= 2e-3
    before = ng.beam_stats(p).mean_kinetic_energy
    ng.track(p, line, duration=15 / c, space_charge=ng.SpaceCharge())
    return (ng.beam_stats(p).mean_kinetic_energy - before) / e


@pytest.mark.thorough
def test_a_chicane_is_refused_where_it_would_radiate(device):
    with pytest.raises(ng.AccuracyError, match=r"coherent synchrotron radiation \(CSR\)"):
        through_chicane(device, 1e-9)


@pytest.mark.thorough
def test_a_chicane_gives_a_faint_bunch_no_energy(device):
    """Compression takes from it, though less than the potential energy that it has at the end."""
    assert -2.5 * COULOMB * 1e-12 / 2e-5 < through_chicane(device, 1e-12) < 0


@pytest.mark.parametrize("gap", [7.7e-10, 1e-6])
@pytest.mark.thorough
def test_each_pulse_of_a_train_grows_as_a_lone_one(device, gap):
    def sizes(count):
        pulses = [emitted_pulse(device, 500, duration=3e-12, charge=-1e-11) for _ in range(count)]
        for number, pulse in enumerate(pulses):
            pulse.birth_time = ng.to_numpy(pulse.birth_time) + number * gap
            pulse.time = -1e-11
        gun, space_charge = ng.UniformField(E=(0, 0, -5e6)), ng.SpaceCharge(cathode=0.0)
        arrived = ng.track(ng.concatenate(pulses), gun, until=0.02, space_charge=space_charge).arrived
        return state(arrived)[0].reshape(count, -1).std(axis=1)

    np.testing.assert_allclose(sizes(3), sizes(1)[0], rtol=0.03)


def test_bunches_that_pass_each_other_get_their_kick(device):
    """Fixed steps that would miss it are refused."""
    momentum, offset, charge = 2.0, 5e-3, -1e-15
    beta, x = momentum / np.hypot(1, momentum), RADIUS * ball(1000)
    both = np.hstack([x - np.c_[[0, 0, 1]], x + np.c_[[offset, 0, 1]]])
    p = electrons(both, device, (0, 0, np.repeat([momentum, -momentum], 1000)), 2 * charge)
    with pytest.raises(ng.AccuracyError, match="Make every × dt"):
        ng.track(p, FREE, 2 / (beta * c) / 20, 20, space_charge=ng.SpaceCharge())
    ng.track(p, FREE, duration=2 / (beta * c), space_charge=ng.SpaceCharge())
    kick = COULOMB * charge * e * (1 + beta**2) / (offset * beta * m_e * c**2)
    assert state(p)[3, :1000].mean() == pytest.approx(kick, rel=0.02)


def test_a_bunch_kicks_the_faint_ions_that_it_passes(device):
    x, offset = RADIUS * ball(1000), 4e-3
    bunch = electrons(x - np.c_[[0, 0, 0.5]], device, (0, 0, 20), -1e-12)
    ions = electrons(0.1 * x + np.c_[[offset, 0, 0]], device, species=ng.proton, weight=1e-9)
    p = ng.concatenate([bunch, ions])
    ng.track(p, FREE, duration=1 / c, space_charge=ng.SpaceCharge())
    kick = -2 * COULOMB * 1e-12 * e / (offset * ng.proton.mass * c**2)
    assert state(p)[3, 1000:].mean() == pytest.approx(kick, rel=0.02)


@pytest.mark.thorough
def test_a_bunch_that_is_born_all_at_once_grows_as_the_one_before(device):
    x = RADIUS * ball(500)
    p = electrons(np.hstack([x, x]), device, (0, 0, 1), -2e-11, birth_time=np.repeat([0, 1e-7], 500))
    sizes = (
        state(ng.track(p, FREE, until=0.3, space_charge=ng.SpaceCharge()).arrived)[0]
        .reshape(2, -1)
        .std(axis=1)
    )
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)
    assert sizes[0] > 2 * x[0].std()
