"""Bunches that one upright grid in one frame cannot serve: their force is right, or refused."""

import contextlib
import re

import numpy as np
import pytest
from scipy.constants import e

import numgpu as ng
from numgpu.selffields.accuracy import layouts, mixture
from tests.selffields.bunches import (
    COULOMB,
    ball,
    electrons,
    error,
    fields_at,
    gaussian,
    gaussian_field,
    quiet,
    state,
)
from tests.selffields.mixtures import KINDS, Blob, particles, push_error, random_blobs

ROUND = (1e-3, 1e-3, 1e-3)
LONG = (1e-3, 1e-3, 1.0)
BUNCHES = {
    "a rolled flat beam": [Blob(20_000, (1e-3, 1e-5, 1e-2), turn=(0, 0, np.pi / 4))],
    "a yawed long one": [Blob(20_000, (1e-4, 1e-4, 3e-2), turn=(0, 0.1, 0), u=(0, 0, 30))],
    "a train": [Blob(4000, ROUND, centre=(0, 0, 0.1 * k)) for k in range(10)],
    "a core in a halo": [Blob(18_000, ROUND), Blob(2000, (1e-2,) * 3)],
    "a core in a vast halo": [Blob(18_000, ROUND), Blob(2000, (1.0,) * 3)],
    "a spike": [Blob(15_000, ROUND), Blob(5000, (2e-5,) * 3, centre=(1e-3, 0, 0))],
    "a current spike": [
        Blob(18_000, (2e-4,) * 3, u=(0, 0, 200)),
        Blob(2000, (2e-4, 2e-4, 2e-6), u=(0, 0, 200)),
    ],
    "a sheet within a cloud": [Blob(16_700, (2e-4, 1.3e-3, 5e-4)), Blob(3300, (2e-4, 1.3e-3, 5e-6))],
    "a few ions": [Blob(10_000, LONG, u=(0, 0, 100)), Blob(10_000, LONG, weight=1.0, species=ng.proton)],
    "two energies": [
        Blob(10_000, ROUND, u=(0, 0, 3)),
        Blob(10_000, ROUND, centre=(0, 0, 2e-3), u=(0, 0, 30)),
    ],
    "colliding bunches": [Blob(10_000, ROUND, u=(0, 0, 5)), Blob(10_000, ROUND, u=(0, 0, -5))],
}


def test_the_quadrature_gives_a_round_gaussians_field():
    x = 1e-3 * gaussian(50)
    assert error(Blob(1, ROUND, weight=1.0).fields(x)[0], gaussian_field(x, 1e-3, -e)) < 1e-5


@pytest.mark.parametrize("name", BUNCHES)
def test_with_no_shape_the_force_is_right(device, rng, name):
    p = particles(BUNCHES[name], device, rng)
    assert push_error(BUNCHES[name], p, ng.self_field(p)) < 0.1


def test_a_neutral_beam_is_pinched(device):
    """Each ion lies on an electron, or their shot noise would hide the force."""
    blobs = [Blob(50_000, LONG, u=(0, 0, 0.6)), Blob(50_000, LONG, species=ng.proton)]
    p = ng.concatenate([particles([blob], device, np.random.default_rng(0)) for blob in blobs])
    assert push_error(blobs, p, ng.self_field(p)) < 0.1


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.thorough] * (k == "chirped")) for k in KINDS]
)
def test_random_bunches_are_right_or_refused(device, kind):
    errors = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        blobs = random_blobs(kind, 20_000, rng)
        p = particles(blobs, device, rng)
        with contextlib.suppress(ng.AccuracyError):
            errors.append(push_error(blobs, p, ng.self_field(p)))
    assert errors
    assert max(errors) < 0.1


def test_a_shape_that_is_too_coarse_is_refused_with_one_that_would_do(device):
    x = 1e-3 * gaussian(5000)
    p = electrons(x, device, (0, 0, 0))
    with pytest.raises(ng.AccuracyError, match=r"with shape=\(8, 8, 8\).*off a direct sum") as refusal:
        ng.track(p, ng.UniformField(), 1e-12, 3, space_charge=ng.SpaceCharge((8, 8, 8)))
    assert p.time == 0
    np.testing.assert_array_equal(state(p)[:3], x)
    shape = tuple(map(int, re.search(r"pass shape=\((\d+), (\d+), (\d+)\)", str(refusal.value)).groups()))
    assert error(fields_at(ng.self_field(p, shape), x, device)[0], gaussian_field(x, 1e-3)) < 0.1


def test_the_narrow_end_of_a_flared_beam_from_a_quiet_start(device):
    along, area, turn = quiet(10_000)
    z, radius = 3 * along, 5e-3 + 0.075 * np.maximum(3 * along - 0.3, 0)
    spot = radius * np.sqrt(area) * np.exp(2j * np.pi * turn)
    x = np.array([spot.real, spot.imag, z])
    E, _ = fields_at(ng.self_field(electrons(x, device, charge=-3e-9)), x, device)
    narrow = (z > 0.05) & (z < 0.25)
    assert np.polyfit(x[0, narrow], E[0, narrow], 1)[0] == pytest.approx(-2e-9 * COULOMB / 5e-3**2, rel=0.1)


def test_a_faint_bunch_beside_a_strong_one_has_its_own_field(device):
    x = 1e-3 * gaussian(2000)
    faint = 0.2 * x - np.c_[[0, 0, 0.1]]
    p = electrons(np.hstack([x, faint]), device, weight=np.repeat([1e4, 1.0], 2000))
    found = fields_at(ng.self_field(p), faint, device)[0]
    assert error(found[:2], gaussian_field(0.2 * x, 2e-4, -2000 * e)[:2]) < 0.1


def test_too_many_clumps_are_refused(device, rng, monkeypatch):
    monkeypatch.setattr(mixture, "MOST_GROUPS", 4)
    monkeypatch.setattr(layouts, "_MOST_NODES", 1 << 16)
    x = 1e-5 * rng.normal(size=(3, 4000)) + np.repeat(rng.random((3, 20)), 200, axis=1)
    with pytest.raises(ng.AccuracyError, match="too many separate clumps"):
        ng.self_field(electrons(x, device))


def test_bunches_that_part_in_a_run_get_groups_and_grow_as_each_does_alone(device):
    x, side = 1e-3 * ball(2000), np.array([[0], [0], [0.3]])

    def grown(p):
        ng.track(p, ng.UniformField(), duration=1e-9, space_charge=ng.SpaceCharge())
        return state(p)[0, :2000].std()

    both = electrons(np.hstack([x, x]), device, (0, 0, np.repeat([0.5, -0.5], 2000)), -2e-12)
    both.z += np.repeat([0.02, -0.02], 2000)
    assert grown(both) == pytest.approx(grown(electrons(x + side, device, (0, 0, 0.5), -1e-12)), rel=0.01)
