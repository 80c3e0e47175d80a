"""The physics, against published values, closed forms and the full orbit."""

import math

import numpy as np
import pytest
from scipy.constants import c, e

import numgpu as ng
from tests.guiding import cases
from tests.guiding.cases import EARTH, F_TOKAMAK, FAR, MEV, earth, formula, host, in_tokamak, tokamak

MIDPLANE = ng.Screen((0, 0, 0), (0, 0, 1), direction=0, crossings=4)


def canonical_momentum(run, field, species):
    """qψ + p∥ F/B at each row."""
    flux = field.flux(np.hypot(run.x, run.y), run.z)
    return species.charge * flux + species.mass * c * run.u_parallel * F_TOKAMAK / run.B


@pytest.mark.parametrize(("steps", "tolerance"), [(200, None), (1, 1e-8)])
def test_the_banana_of_ascot5s_equilibrium(device, steps, tolerance):
    field = tokamak()
    g = ng.GuidingCentres(7.6, 0, 0, 10 * MEV, 0.4, field, ng.positron, device=device)
    run = in_tokamak(g.copy(), 1e-6 / steps, steps, tolerance=tolerance, screens=[MIDPLANE])
    x, y, offset = host(run.screens[0], "x", "y", "time_offset")
    assert np.hypot(x, y) == pytest.approx([7.64972, 7.6], rel=1e-5)
    assert run.screens[0].time + offset[1] == pytest.approx(0.93835e-6, rel=1e-4)

    run = in_tokamak(g, 2e-10, 2000, tolerance=tolerance, screens=[MIDPLANE], record=[0])
    tip = np.abs(run.u_parallel).argmin()
    assert (np.hypot(run.x, run.y)[tip, 0], abs(run.z[tip, 0])) == pytest.approx((6.36325, 1.18744), rel=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:screen 0")
@pytest.mark.parametrize(
    ("species", "energy", "pitch", "period"),
    [(ng.positron, 10 * MEV, [0.4, -0.9], 0.94e-6), (ng.alpha, 3.5 * MEV, [0.3], 26e-6)],
)
def test_the_invariants_hold_over_1000_bounces(device, species, energy, pitch, period):
    g = ng.GuidingCentres(7.6, 0, 0, energy, pitch, tokamak(), species, device=device)
    run = in_tokamak(g, 10 * period, 100, tolerance=1e-10, screens=[MIDPLANE], record=g.id)
    assert run.missed[0] >= (2000 - MIDPLANE.crossings) * len(g)
    momentum = canonical_momentum(run, tokamak(), species)
    assert np.abs(momentum / momentum[0] - 1).max() < 1e-6
    assert np.abs(run.kinetic_energy / energy - 1).max() < 1e-6


@pytest.mark.parametrize(("dt", "runs"), [(1e-7, 1), (1e-7, 50), (1e-6, 1)])
def test_long_fixed_steps_keep_the_canonical_momentum(device, dt, runs):
    g = ng.GuidingCentres(7.3, 0, 0, 3.5 * MEV, [-0.9, 0.2, 0.9], tokamak(), ng.alpha, device=device)
    steps = round(5e-3 / dt / runs)
    rows = [in_tokamak(g, dt, steps, record=g.id, every=steps) for _ in range(runs)]
    first, last = (canonical_momentum(rows[k], tokamak(), ng.alpha)[k] for k in (0, -1))
    assert np.abs(last - first).max() < 2e-3 * 7.3 * math.sqrt(2 * ng.alpha.mass * 3.5 * MEV)


@pytest.mark.parametrize(("twist", "E", "dt"), [(1.0, 0.0, 2e-8), (0.0, 1e5, 4e-6)])
def test_long_fixed_steps_keep_a_circle_on_which_b_hardly_turns(device, twist, E, dt):
    field = formula(cases.COLUMN, twist, E)
    g = ng.GuidingCentres(0.01, 0, 0, 1e-3 * MEV, [0.1, 0.9], field, device=device)
    ng.track(g, field, dt, 2000, stop=FAR)
    assert np.hypot(*host(g, "x", "y")) == pytest.approx(0.01, rel=2e-4)


def test_short_fixed_steps_stay_whole(device):
    """The bits would otherwise depend on the time at the start."""
    g = ng.GuidingCentres(7.3, 0, 0, 3.5 * MEV, np.linspace(-1, 1, 20), tokamak(), ng.alpha, device=device)
    later = g.copy()
    later.time = 3e-4
    for centres in (g, later):
        in_tokamak(centres, 3e-8, 1000)
    assert np.array_equal(host(g, "x", "u_parallel"), host(later, "x", "u_parallel"))


def test_the_fixed_step_is_of_fourth_order(device):
    def end(steps):
        g = ng.GuidingCentres(4 * EARTH, 0, 0, MEV, 0.8, earth(), device=device)
        ng.track(g, earth(), 0.3 / steps, steps, stop=FAR)
        return np.ravel(host(g, "x", "y", "z"))

    coarse, middle, fine = end(200), end(400), end(800)
    assert np.linalg.norm(coarse - middle) / np.linalg.norm(middle - fine) == pytest.approx(16, rel=0.15)


@pytest.mark.parametrize(
    ("species", "energy", "bounce", "drift", "error"),
    [(ng.electron, MEV, 0.36162, 1148.94, 1e-4), (ng.proton, 10 * MEV, 2.3495, -77.28, 5e-3)],
)
def test_the_periods_in_the_earths_dipole(device, species, energy, bounce, drift, error):
    """The proton's gyroradius is a tenth of the field's scale, which the values of theory leave out."""
    g = ng.GuidingCentres(4 * EARTH, 0, 0, energy, math.cos(math.pi / 6), earth(), species, device=device)
    run = ng.track(g, earth(), 2.1 * bounce, 1, tolerance=1e-9, screens=[MIDPLANE], stop=FAR)
    x, y, offset = host(run.screens[0], "x", "y", "time_offset")
    time = run.screens[0].time + offset[3]
    assert time / 2 == pytest.approx(bounce, rel=error)
    assert 2 * np.pi * time / np.arctan2(y[3], x[3]) == pytest.approx(drift, rel=error)


def test_the_full_orbit_is_approached_as_the_gyroradius_shrinks(device):
    """In the Earth's field, so that a heavier charge at the same speed changes nothing but the gyroradius."""

    def distance(charges):
        species = ng.Species(charges * e, ng.proton.mass)
        g = ng.GuidingCentres(4 * EARTH, 0, 0, 10 * MEV, 0.6, earth(), species, device=device)
        p = g.to_particles(earth(), 1.0)
        ng.track(g, earth(), 0.01, 300, stop=FAR)
        ng.track(p, earth(), 3 / (20_000 * charges), 20_000 * charges)
        found = ng.GuidingCentres.from_particles(p, earth())
        return np.linalg.norm(np.subtract(host(g, "x", "y", "z"), host(found, "x", "y", "z"))) / EARTH

    large, small = distance(4), distance(40)
    assert small < large / 6 < 0.01


@pytest.mark.parametrize(("steps", "tolerance"), [(200, None), (1, 1e-10)])
def test_a_growing_field_compresses_and_heats_and_e_accelerates(device, steps, tolerance):
    field = formula(cases.COMPRESSING, 3e3, 2.0)
    g = ng.GuidingCentres([0.2, 0], [0, 0.1], 0, [0.1 * MEV, 0], 0, field, device=device)
    ng.track(g, field, 1e-3 / steps, steps, tolerance=tolerance, stop=FAR)
    rest = ng.electron.mass * c**2
    along = -e * 2.0 * 1e-3 * c / rest
    across_squared = 4 * np.array([(1 + 0.1 * MEV / rest) ** 2 - 1, 0])
    assert np.array(host(g, "x", "y")) == pytest.approx(np.diag([0.1, 0.05]), abs=1e-9)
    assert ng.to_numpy(g.u_parallel) == pytest.approx(along, rel=1e-9)
    assert ng.to_numpy(g.kinetic_energy) / rest + 1 == pytest.approx(np.sqrt(1 + along**2 + across_squared))


def test_a_turning_field_drifts_a_centre_as_it_does_the_particle(device):
    field = formula(cases.TURNING, 1e5)
    g = ng.GuidingCentres(0, 0, 0, 1e-3 * MEV, 0.9, field, ng.proton, device=device)
    p = g.to_particles(field, 0.0)
    ng.track(g, field, 1e-7, 50, stop=FAR)
    ng.track(p, field, 1e-10, 50_000)
    found = ng.GuidingCentres.from_particles(p, field)
    assert ng.to_numpy(g.y) == pytest.approx(ng.to_numpy(found.y), rel=0.02)


def test_a_centre_that_turns_nan_has_not_hit_the_wall(device):
    g = ng.GuidingCentres(7.6, 0, 0, 10 * MEV, 0.4, tokamak(), species=ng.positron, device=device)
    g.u_parallel = np.array([1e200])
    with pytest.warns(RuntimeWarning, match="stopped with status -"):
        in_tokamak(g, 1e-9, 2)
    assert ng.to_numpy(g.status)[0] < 0
