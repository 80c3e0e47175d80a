"""Space charge in a scan has the loop's results, to rounding."""

import numpy as np
import pytest

import numgpu as ng
from numgpu.selffields import poisson
from tests.selffields.bunches import ball, electrons, emitted_pulse, gaussian

LENS = ng.Solenoid(0.02, 0.05, 0.02)


def sizes(p):
    stats = ng.beam_stats(p)
    return np.stack([stats.sigma_x, stats.sigma_y, stats.sigma_z, stats.emittance_x])


def assert_as_loop(f, settings):
    np.testing.assert_allclose(ng.scan(f, settings), [f(k) for k in settings], rtol=1e-7)


@pytest.mark.thorough
def test_fixed_steps_of_different_numbers(device, monkeypatch):
    """A GPU takes the five grids in parts of two."""
    monkeypatch.setattr(poisson, "_NODES_AT_ONCE", 2 * 16**3)
    bunch = electrons(1e-3 * ball(1000), device, (0, 0, 2), -1e-11)

    def f(k):
        p = bunch.copy()
        p.weight *= k[0]
        ng.track(p, k[1] * LENS, 1e-11, duration=k[2], space_charge=ng.SpaceCharge((16, 16, 16), every=2))
        return sizes(p)

    assert_as_loop(
        f, np.array([[1, 1, 4e-10], [2, 0, 4e-10], [0.5, 2, 3.3e-10], [0, 1, 1e-10], [3, -1, 5e-11]])
    )


@pytest.mark.thorough
def test_guns_that_choose_their_own_blocks(device):
    bunch = emitted_pulse(device, 1000)

    def f(k):
        p = bunch.copy()
        p.weight *= k[0]
        gun = ng.UniformField(E=(0, 0, k[1])) + LENS
        return sizes(ng.track(p, gun, until=0.1, space_charge=ng.SpaceCharge(cathode=0.0)).arrived)

    assert_as_loop(f, np.array([[1, -2e7], [0.1, -3e7], [2, -1.5e7]]))


def test_only_some_settings_need_groups(device):
    x = 1e-3 * gaussian(2000)
    bunch, side = electrons(x, device, (0, 0, 1), -1e-11), np.arange(2000) % 2

    def f(apart):
        p = bunch.copy()
        p.z += apart * side
        ng.track(p, ng.UniformField(), duration=3e-10, space_charge=ng.SpaceCharge())
        return sizes(p)

    assert_as_loop(f, [0.0, 0.3, 1e-3])


@pytest.mark.thorough
def test_a_current_and_the_number_of_particles_may_vary(device):
    bunch = electrons(1e-3 * ball(1500) * [[1], [1], [0]], device, (0, 0, 1))

    def f(k):
        p = bunch[bunch.x < k[0]]
        return sizes(ng.track(p, LENS, until=0.1, space_charge=ng.SpaceCharge(current=k[1])).arrived)[:2]

    assert_as_loop(f, np.array([[1, 1.0], [5e-4, 3.0]]))


def test_a_refused_setting_leaves_the_others(device):
    bunch = electrons(1e-3 * ball(1000), device, charge=-1e-10)

    def f(dt):
        p = bunch.copy()
        ng.track(p, ng.UniformField(), dt, 5, space_charge=ng.SpaceCharge())
        return ng.beam_stats(p).sigma_x

    found = ng.scan(f, [1e-11, 3e-10, 2e-11], errors="nan")
    assert found == pytest.approx([f(1e-11), np.nan, f(2e-11)], nan_ok=True)
    assert "Make every × dt" in str(ng.scan_errors()[1])
