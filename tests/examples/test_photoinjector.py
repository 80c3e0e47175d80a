import numpy as np
import pytest
from scipy.constants import e, physical_constants

pytestmark = pytest.mark.filterwarnings("error::numgpu.SpaceChargeWarning")
REST_ENERGY = physical_constants["electron mass energy equivalent in MeV"][0]


@pytest.mark.slow
@pytest.mark.thorough
def test_the_example_gives_astras_apex_bunch(run_example):
    """ASTRA's values at z = 0.15 m, from lume-astra's example. The maps here are within 5% of APEX's."""
    _, found = run_example("photoinjector", "--particles", 10_000)
    stats = found["run"].stats

    def at_exit(values):
        return np.interp(0.15, stats.mean_z, values)

    assert at_exit(stats.sigma_x) == pytest.approx(2.413e-3, rel=0.03)
    assert at_exit(stats.sigma_z) == pytest.approx(2.654e-3, rel=0.03)
    assert at_exit(stats.mean_kinetic_energy) == pytest.approx(0.7585e6 * e, rel=0.001, abs=0)
    assert at_exit(stats.sigma_gamma) * REST_ENERGY == pytest.approx(3.257e-3, rel=0.05)


@pytest.mark.slow
@pytest.mark.thorough
def test_the_front_has_the_settings_that_no_other_beats(run_example):
    _, found = run_example("injector_front", "--population", 3, "--generations", 1, "--particles", 500)
    results, front = found["results"], found["front"]
    beaten = (results[None] < results[:, None]).all(axis=2).any(axis=1)
    assert sorted(front) == np.flatnonzero(~beaten).tolist()
    assert ((results > (5, 0.2)) & (results < (30, 5))).all()
