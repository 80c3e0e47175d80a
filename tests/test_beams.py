import numpy as np
import pytest
from scipy import constants, special, stats

import numgpu as ng

BEAM = {"gamma": 200.0, "emittance": 1e-6, "beta": 0.5}
PLASMA = {"density": 1e18, "temperature": 1e5, "box": [(0, 1), (-1, 1), (2, 5)]}
REST_TEMPERATURE = constants.m_e * constants.c**2 / constants.k


def test_a_gaussian_beam_has_what_was_asked_for():
    twiss = {"emittance": (1e-6, 3e-7), "beta": (0.5, 4), "alpha": (-1.5, 0.7)}
    p = ng.gaussian_beam(
        200_000, gamma=80, **twiss, sigma_z=1e-3, energy_spread=0.01, charge=1e-9, position=(1, 2, 3)
    )
    s = ng.beam_stats(p)
    for name, wanted in twiss.items():
        assert np.divide([getattr(s, f"{name}_x"), getattr(s, f"{name}_y")], wanted) == pytest.approx(
            1, abs=0.015
        )
    assert s.sigma_x == pytest.approx((1e-6 * 0.5 / 80) ** 0.5, rel=0.01)
    assert (s.sigma_z, s.sigma_gamma) == pytest.approx((1e-3, 0.8), rel=0.01)
    assert (s.mean_x, s.mean_y, s.mean_z, s.mean_gamma) == pytest.approx((1, 2, 3, 80), rel=1e-4)
    assert s.charge / -1e-9 == pytest.approx(1, rel=1e-12)
    assert ng.beam_stats(ng.gaussian_beam(1000, **BEAM)).sigma_gamma < 1e-13


def test_a_cool_plasma_is_maxwellian_and_uniform():
    p = ng.thermal_plasma(50_000, **PLASMA, species=ng.proton)
    sigma = (constants.k * 1e5 / constants.m_p) ** 0.5 / constants.c
    assert all(stats.kstest(u / sigma, "norm").pvalue > 0.01 for u in (p.ux, p.uy, p.uz))
    assert stats.kstest((p.z - 2) / 3, "uniform").pvalue > 0.01
    assert p.weight.sum() == pytest.approx(6e18)
    assert not ng.thermal_plasma(9, **{**PLASMA, "temperature": 0}).ux.any()


@pytest.mark.parametrize("theta", [0.05, 1, 30])
@pytest.mark.parametrize("drift", [(0, 0, 0), (2, 0, -1)])
def test_a_hot_plasma_has_the_moments_of_maxwell_and_juttner(theta, drift):
    """With the enthalpy h = K₃/K₂ at 1/θ: ⟨u⟩ = hU and ⟨γ⟩ = hΓ − θ/Γ."""
    s = ng.beam_stats(
        ng.thermal_plasma(200_000, **{**PLASMA, "temperature": theta * REST_TEMPERATURE}, drift=drift)
    )
    h, boost = special.kn(3, 1 / theta) / special.kn(2, 1 / theta), np.sqrt(1 + np.dot(drift, drift))
    error = 4 * s.sigma_ux / s.count**0.5
    assert (s.mean_ux, s.mean_uy, s.mean_uz) == pytest.approx(h * np.array(drift), abs=error)
    assert s.mean_gamma == pytest.approx(h * boost - theta / boost, abs=4 * s.sigma_gamma / s.count**0.5)


@pytest.mark.parametrize(("make", "options"), [(ng.gaussian_beam, BEAM), (ng.thermal_plasma, PLASMA)])
def test_a_seed_gives_the_same_particles_on_every_device(device, make, options):
    p = make(100, **options, seed=5, device=device, dtype="f4")
    assert (p.device, p.dtype) == (device, np.float32)
    np.testing.assert_array_equal(ng.to_numpy(p.uy), make(100, **options, seed=5).uy.astype("f4"))
    assert (ng.to_numpy(p.uy) != make(100, **options, seed=6, dtype="f4").uy).all()
    assert len(make(0, **options, device=device)) == 0


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (ng.gaussian_beam, {**BEAM, "gamma": 0.5}, "above 1"),
        (ng.gaussian_beam, {**BEAM, "beta": (1, 0)}, "beta must be above zero"),
        (ng.gaussian_beam, {**BEAM, "emittance": (1, 2, 3)}, "a pair"),
        (ng.gaussian_beam, {**BEAM, "energy_spread": 2}, "no momentum along z"),
        (ng.gaussian_beam, {**BEAM, "species": ng.Species(0, 1), "charge": 1}, "neutral"),
        (ng.thermal_plasma, {**PLASMA, "temperature": -1}, "temperature must be zero or more"),
        (ng.thermal_plasma, {**PLASMA, "box": [(0, 1), (1, 1), (0, 1)]}, r"box\[1\]"),
        (ng.thermal_plasma, {**PLASMA, "species": ng.Species([1, 2], 1)}, "one charge"),
    ],
)
def test_bad_input(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(100, **options)
