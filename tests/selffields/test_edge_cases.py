import numpy as np
import pytest
from scipy.constants import e

import numgpu as ng
from numgpu.runtime import choice
from tests.selffields.bunches import (
    CHARGE,
    COULOMB,
    SHAPE,
    electrons,
    error,
    fields_at,
    gaussian,
    gaussian_field,
    state,
)

pytestmark = pytest.mark.filterwarnings("error::numgpu.SpaceChargeWarning")
SIGMA = 1e-3
CORE = SIGMA * gaussian(20_000)


def field_in_core(p, device, **options):
    return fields_at(ng.self_field(p, SHAPE, **options), CORE, device)[0]


def test_no_charge_makes_no_field(device):
    assert not field_in_core(electrons(np.zeros((3, 0)), device), device).any()
    assert not field_in_core(electrons(CORE, device, weight=0.0), device, cathode=-1.0).any()


def test_a_bunch_that_has_all_stopped_stays_as_it_is(device):
    p = electrons(1e-3 * gaussian(100), device, (0, 0, 1))
    p.status = 1
    before = state(p)
    run = ng.track(p, ng.UniformField(), 1e-12, 40, space_charge=ng.SpaceCharge(SHAPE))
    assert (run.stopped, p.time) == (0, 40 * 1e-12)
    assert np.array_equal(state(p), before)


def test_one_particle_has_coulombs_field_but_at_itself(device):
    at = np.array([[0.1], [0.2], [0.3]])
    field = ng.self_field(electrons(at, device, weight=3.0), SHAPE)
    expected = -3 * e * COULOMB * CORE / np.linalg.norm(CORE, axis=0) ** 3
    np.testing.assert_allclose(fields_at(field, at + CORE, device)[0], expected, rtol=1e-7, atol=1e-12)
    assert not np.any(fields_at(field, at, device))


@pytest.mark.parametrize("apart", [(0, 0, 1), (1, 1, 0), (1, -2, 3)])
def test_two_particles_repel(device, apart):
    x = SIGMA * np.outer(apart, [0, 1])
    E, _ = fields_at(ng.self_field(electrons(x, device, weight=1.0), SHAPE), x, device)
    assert error(E, np.outer(x[:, 1], [1, -1]) * e * COULOMB / np.linalg.norm(x) ** 3) < 0.005


@pytest.mark.parametrize("distances", [[30], [1e2, -1e8], [1e15]])
def test_a_few_strays_cost_no_resolution(device, distances):
    strays = SIGMA * np.outer([1, 0.5, -1], distances)
    field = ng.self_field(electrons(np.hstack([CORE, strays]), device), SHAPE)
    assert error(fields_at(field, CORE, device)[0], field_in_core(electrons(CORE, device), device)) < 2e-3
    np.testing.assert_allclose(fields_at(field, strays, device)[0], gaussian_field(strays, SIGMA), rtol=1e-3)


@pytest.mark.parametrize("count", [100, 2000, 20_000])
def test_a_second_bunch_far_away_has_its_own_field(device, count):
    far = CORE[:, :count] + np.array([[0], [0], [10]])
    field = ng.self_field(electrons(np.hstack([CORE, far]), device, weight=1.0), SHAPE)
    assert error(fields_at(field, CORE, device)[0], gaussian_field(CORE, SIGMA, -20_000 * e)) < 0.02
    if count >= 2000:
        assert (
            error(fields_at(field, far, device)[0], gaussian_field(CORE[:, :count], SIGMA, -count * e)) < 0.04
        )


@pytest.mark.parametrize("column", ["x", "uz", "weight"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_what_is_not_finite_is_left_out_and_warned_of(device, column, value):
    p = electrons(CORE, device)
    getattr(p, column)[:2] = value
    with pytest.warns(ng.SpaceChargeWarning, match="leaves out 2 particles"):
        E = field_in_core(p, device)
    assert error(E, field_in_core(p[np.arange(2, len(p))], device)) < 1e-12


def test_behind_the_cathode_there_is_no_charge_and_no_field(device):
    behind = CORE[2] < 0
    with pytest.warns(ng.SpaceChargeWarning, match=f"{behind.sum():,} particles are behind the cathode"):
        E = field_in_core(electrons(CORE, device), device, cathode=0.0)
    assert not E[:, behind].any()
    assert error(E, field_in_core(electrons(CORE, device)[~behind], device, cathode=0.0)) < 2e-3
    with pytest.raises(ng.AccuracyError, match="all particles are behind the cathode"):
        ng.self_field(electrons(CORE, device), cathode=1.0)


def test_float32_works_until_its_rounding_reaches_a_cell(device):
    found = field_in_core(electrons(CORE, device, dtype=np.float32), device)
    assert error(found, field_in_core(electrons(CORE, device), device)) < 1e-6
    with pytest.raises(ng.AccuracyError, match="float32 rounds positions"):
        ng.self_field(electrons(np.add(CORE, [[0], [0], [1e4]]), device, dtype=np.float32), SHAPE)


@pytest.mark.slow
def test_the_longest_axis(device):
    x = CORE * [[1], [1], [1000]]
    E, _ = fields_at(ng.self_field(electrons(x, device), (16, 16, 4096)), x, device)
    line_density = CHARGE / (2 * np.sqrt(np.pi) * 1000 * SIGMA)
    assert np.mean(x[0] * E[0]) == pytest.approx(COULOMB * line_density / 2, rel=0.1)


def test_a_grid_that_does_not_fit_is_refused(device, monkeypatch):
    monkeypatch.setattr(choice.named(device), "free_memory", lambda: 100 << 30)
    with pytest.raises(ng.OutOfMemoryError, match=r"\(1024, 1024, 512\) needs about 175 GiB.*smaller shape"):
        ng.self_field(electrons(CORE, device), (1024, 1024, 512))


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((32,), TypeError, "shape must have three components"),
        (((32, 32),), ValueError, "three components"),
        (((32, 32, 7),), ValueError, "8 to 4,096 nodes"),
        (((8, 4097, 8),), ValueError, "8 to 4,096 nodes"),
        (((1024, 1024, 513),), ValueError, r"2\*\*29"),
        (((32.0, 32, 32),), TypeError, r"shape\[0\] must be an integer"),
        ((SHAPE, 0), ValueError, "every must be at least 1"),
        ((SHAPE, 1, np.nan), ValueError, "cathode must be finite"),
        ((SHAPE, 1, True), TypeError, "cathode is a plane's z"),
    ],
)
def test_bad_settings(arguments, kind, message):
    with pytest.raises(kind, match=message):
        ng.SpaceCharge(*arguments)
