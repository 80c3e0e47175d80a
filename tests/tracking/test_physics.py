"""Published and closed-form problems. Fields of one kind share a kernel, which keeps these quick."""

import math

import numpy as np
import pytest
from scipy.constants import c, e
from scipy.integrate import solve_ivp

import numgpu as ng

UNIT = ng.Species(1.0, 1.0)
EARTH_B, EARTH_R = 3.07e-5, 6378137.0


def mirror(x, y, z, t, B0, L):
    return 0, 0, 0, -B0 * x * z / L**2, -B0 * y * z / L**2, B0 * (1 + z * z / L**2)


def dipole(x, y, z, t):
    r2 = x * x + y * y + z * z
    k = -EARTH_B * EARTH_R**3 / (r2 * r2 * math.sqrt(r2))
    return 0, 0, 0, 3 * k * x * z, 3 * k * y * z, k * (3 * z * z - r2)


def smooth(x, y, z, t):
    """Of order one for q = m = 1, with lengths in light-seconds."""
    return c * np.sin(y / c + t), c * np.cos(z / c), 0.3 * x, np.exp(-t), 0.5 * z / c, 1 + np.sin(x / c)


def gamma(p):
    return np.sqrt(1 + sum(ng.to_numpy(u) ** 2 for u in (p.ux, p.uy, p.uz)))


def upward_crossings(t, z):
    k = np.flatnonzero((z[:-1] < 0) & (z[1:] >= 0))
    return t[k] + (t[k + 1] - t[k]) * z[k] / (z[k] - z[k + 1])


def test_uniform_electric_field_from_rest(device):
    p = ng.Particles(0, 0, 0, 0, 0, 0, species=UNIT, device=device)
    ng.track(p, ng.UniformField(E=(1, 0, 0)), 1e3, 1_000_000)
    exact = math.hypot(1, 1e9 / c)
    assert gamma(p)[0] == pytest.approx(exact, rel=1e-10) == pytest.approx(3.48231253)
    assert (p.x[0], p.time) == (pytest.approx(c * c * (exact - 1), rel=1e-10), 1e9)


@pytest.mark.parametrize("pusher", ["boris", "vay", "higuera-cary"])
def test_second_order_against_an_ode_solver_and_back_again(device, pusher):
    def slope(t, state):
        v, fields = c * state[3:] / math.sqrt(1 + state[3:] @ state[3:]), np.array(smooth(*state[:3], t))
        return [*v, *(fields[:3] + np.cross(v, fields[3:])) / c]

    start, errors = np.array([0, 0, 0, 1, 0.5, -0.3]), []
    exact = solve_ivp(slope, (1, 4), start, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    for steps in (100, 200, 400):
        p = ng.Particles(*start, species=UNIT, device=device)
        p.time = 1
        ng.track(p, ng.AnalyticField(smooth), 3 / steps, steps, pusher)
        errors.append([abs(p.x[0] - exact[0]), abs(p.uy[0] - exact[4])])
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), 4, rtol=0.02)
    ng.track(p, ng.AnalyticField(smooth), -3 / steps, steps, pusher)
    assert (p.x[0] / c, p.ux[0], p.time) == pytest.approx((0, 1, 1), abs=1e-12)


def test_mirror_turns_at_its_length(device):
    u = math.sqrt((100**2 - 1) / 2)
    L, speed = 100 * c * u, c * u / 100  # with q = m = B0 = 1 the gyroradius is c u
    p = ng.Particles(0, c * u, 0, u, 0, u, species=UNIT, device=device)
    orbits = ng.track(p, ng.AnalyticField(mirror, B0=1, L=L), 2 * np.pi * 100 / 50, 22_000, record=[0])
    assert orbits.z.max() == pytest.approx(L, rel=1e-3)
    assert np.diff(upward_crossings(orbits.t, orbits.z[:, 0])).mean() == pytest.approx(
        2 * np.pi * L / speed, rel=1e-5
    )
    assert gamma(p)[0] == pytest.approx(100, rel=1e-13)


@pytest.mark.parametrize(
    ("species", "MeV", "bounce", "drift", "bounces"),
    [(ng.electron, 1, 0.36162, 1148.94, 4), (ng.proton, 10, 2.3485, -77.00, 33)],
)
def test_bounce_and_drift_in_the_earths_dipole(device, species, MeV, bounce, drift, bounces):
    lorentz = 1 + MeV * 1e6 * e / (species.mass * c * c)
    u, frequency = math.sqrt(lorentz**2 - 1), e * EARTH_B / 64 / species.mass
    radius, dt = c * u / 2 / frequency, 2 * np.pi * lorentz / frequency / 1000
    p = ng.Particles(
        4 * EARTH_R, math.copysign(radius, species.charge), 0, u / 2, 0, u * 0.75**0.5, species, 1, device
    )
    o = ng.track(p, ng.AnalyticField(dipole), dt, int((bounces + 0.2) * bounce / dt), record=0, every=20)
    times = upward_crossings(o.t, o.z[:, 0])
    assert times[-1] / len(times) == pytest.approx(bounce, rel=3e-4)

    k = np.searchsorted(o.t, times[-1])
    x, momentum = np.array([o.x[k], o.y[k], o.z[k]])[:, 0], np.array([o.ux[k], o.uy[k], o.uz[k]])[:, 0]
    B = np.array(dipole(*x, 0)[3:])
    centre = x + species.mass * c * np.cross(momentum, B) / (species.charge * B @ B)
    assert 2 * np.pi * o.t[k] / (math.atan2(centre[1], centre[0]) - 2 * np.pi * (drift < 0)) == pytest.approx(
        drift, rel=3e-3
    )


def test_radiation_reaction_of_warpx(device):
    B = np.array([917978.2333474257, 1376967.350021139, 2753934.700042278])
    across = np.array([-47.91574237499548, 6.388765649999412, 12.777531299998806])
    exact, errors = np.array([1000.0005, 38.2282313, 139.55064]), []
    for refine in (1, 2, 4):
        p = ng.Particles(
            0, 0, 0, *np.transpose([1000 * B / np.linalg.norm(B), across, 20 * across]), device=device
        )
        ng.track(
            p, ng.UniformField(B=B), 4.814583003866176e-17 / refine, 64 * refine, radiation_reaction=True
        )
        errors.append(np.abs(gamma(p) / exact - 1))
    assert np.max(errors) < 1e-6


def test_radiation_reaction_in_a_plane_wave_follows_its_exact_solution(device):
    """In crossed fields 1/(γ − u_z) grows linearly with the phase (Di Piazza, Lett. Math. Phys. 83, 305)."""
    from scipy.constants import epsilon_0, m_e

    B, errors = 3e5, []
    rate = e**2 / (6 * np.pi * epsilon_0 * m_e * c**3) * (e * B / m_e) ** 2
    for steps in (50, 100):
        p = ng.Particles(0, 0, 0, 0, 0, -500, device=device)
        ng.track(p, ng.UniformField((c * B, 0, 0), (0, B, 0)), 5e-15 / steps, steps, radiation_reaction=True)
        exact = 1 / (math.hypot(1, 500) + 500) + rate * (p.time - p.z[0] / c)
        errors.append(abs(exact * (gamma(p)[0] - p.uz[0]) - 1))
    assert errors[1] < 1e-2
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.15)


@pytest.mark.simulator
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-14), (np.float32, 1e-5)])
def test_each_particle_has_its_own_charge_and_mass(device, dtype, tolerance):
    charge, mass = np.array([-e, 0, 2 * e]), np.array([1e-30, 2e-30, 6e-27])
    p = ng.Particles(np.zeros(3), 0, 0, 0, 0, 0.75, ng.Species(charge, mass), device=device, dtype=dtype)
    ng.track(p, ng.UniformField(E=(1e6, 0, 0)), 1e-10, 10)
    np.testing.assert_allclose(ng.to_numpy(p.ux), charge * 1e-3 / (mass * c), rtol=tolerance)
    assert p.z[1] == pytest.approx(0.6 * c * 1e-9, rel=tolerance)
