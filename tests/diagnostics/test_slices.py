import pickle

import numpy as np
import pytest
from scipy.constants import c, e

import numgpu as ng


def assert_slices(s, rows, w, counted):
    z, gamma = rows[2], np.sqrt(1 + (rows[3:] ** 2).sum(0))
    flow = np.histogram(z[counted], s.edges, weights=(-e * w * c * rows[5] / gamma)[counted])[0]
    np.testing.assert_allclose(s.current, flow / np.diff(s.edges), rtol=1e-10)
    np.testing.assert_array_equal(s.count, np.histogram(z[counted], s.edges)[0], strict=True)
    for k in np.flatnonzero(s.count > 2):
        here = counted & (z >= s.edges[k]) & ((z < s.edges[k + 1]) | (k == len(s) - 1) & (z == s.edges[-1]))
        covariance = np.cov(rows[:, here], aweights=w[here], ddof=0)
        np.testing.assert_allclose(s.covariance[k], covariance, atol=1e-12)
        assert s.emittance_x[k] ** 2 == pytest.approx(np.linalg.det(covariance[::3, ::3]), rel=1e-9)
        assert s.sigma_gamma[k] ** 2 == pytest.approx(
            np.cov(gamma[here], aweights=w[here], ddof=0), rel=1e-11
        )
        assert s[k].sigma_gamma == s.sigma_gamma[k]


@pytest.mark.parametrize(("n", "bins"), [(50, 3), (5000, 1), (40_000, 70)])
def test_each_slice_agrees_with_numpy(device, rng, n, bins):
    rows, w = rng.normal(size=(6, n)) + np.c_[[0, 0, 0, 0, 0, 9]], rng.random(n)
    s = ng.slice_stats(ng.Particles(*rows, weight=w, device=device), bins)
    np.testing.assert_array_equal(s.edges, np.histogram_bin_edges(rows[2], bins))
    assert_slices(s, rows, w, np.ones(n, bool))
    assert sum(s).count == n


@pytest.mark.simulator
def test_the_slices_span_the_particles_that_count(device, rng):
    rows, w = rng.normal(size=(6, 90)) + np.c_[[0, 0, 0, 0, 0, 9]], rng.random(90)
    p, mask = ng.Particles(*rows, weight=w, device=device), (rows[2] > -1) & (rows[0] < 1)
    p.status = (rows[2] > 1).astype(int)
    s, counted = ng.slice_stats(p, 2, mask=mask), mask & (rows[2] <= 1)
    assert s.edges[[0, -1]].tolist() == [rows[2][counted].min(), rows[2][counted].max()]
    assert_slices(s, rows, w, counted)


def test_a_flat_top_with_a_chirp(device):
    """1 nC over 1 mm at β = 0.6 is 179.9 A. A chirp leaves each slice a spread of its range over √12."""
    z = (np.arange(100_000) + 0.5) * 1e-8
    p = ng.Particles(0, 0, z, 0, 0, 0.75, ng.proton, 1e-14 / e, device=device)
    s = ng.slice_stats(p, 10, (0, 1e-3))
    np.testing.assert_allclose(s.current, 1e-6 * 0.6 * c, rtol=1e-12)
    np.testing.assert_allclose(s.z, np.linspace(0.5e-4, 9.5e-4, 10))
    p.uz = 1e6 + 1e4 * z
    np.testing.assert_allclose(ng.slice_stats(p, 10, (0, 1e-3)).sigma_gamma, 12**-0.5, rtol=1e-7)


@pytest.mark.filterwarnings("error")
def test_empty_slices_and_beams(device):
    p = ng.Particles(0, 0, [0.5, 2.5, np.nan], 0, 0, 1, device=device)
    s = pickle.loads(pickle.dumps(ng.slice_stats(p, [0, 1, 2, 3])))
    assert (s.count.tolist(), s.current[1], np.isnan(s.mean_z).tolist()) == (
        [1, 0, 1],
        0,
        [False, True, False],
    )
    assert "current (A)" in str(s)
    assert not ng.slice_stats(p[:0], 4).count.any()
    with pytest.raises(ValueError, match=r"z spans.*range="):
        ng.slice_stats(p, 3)
    with pytest.raises(ValueError, match="too many"):
        ng.slice_stats(p, 10**6)


def test_a_beam_at_fixed_z_is_sliced_and_deposited_at_one_time(device):
    """1 nC that passes in 10 ps is 100 A."""
    p = ng.Particles(np.zeros(1000), 0, 0, 0, 0, 0.75, ng.proton, 1e-12 / e, device=device)
    p.time_offset = (np.arange(1000) + 0.5) * 1e-14
    length = 0.6 * c * 1e-11
    np.testing.assert_allclose(ng.slice_stats(p, 5, (-length, 0)).current, 100)
    np.testing.assert_allclose(ng.slice_stats(p, 5).current, 100, rtol=2e-3)
    grid = ng.Grid((1, 1, 4), (1, 1, length / 4))
    np.testing.assert_allclose(ng.to_numpy(ng.deposit_current(p, grid, outside="periodic")[2]), 100)
    assert p.time_offset is not None
    assert not ng.to_numpy(p.z).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("along", "place"), [("z", "z = 2 m"), ("t", "t = 0 s")])
def test_a_beam_with_no_length_has_all_but_a_current(along, place):
    p = ng.Particles([0, 1], 0, 2, 0, 0, 1)
    if along == "t":
        p.time_offset = 0.0
    s = pickle.loads(pickle.dumps(ng.slice_stats(p, 3, along=along)))
    with pytest.raises(ng.AccuracyError, match=f"all particles are at {place}.*pass range="):
        _ = s.current
    assert s.sigma_x[1] == 0.5
    assert np.ptp(s.edges) == 0
    assert np.isnan(s.to_dict()["current"]).all()
    assert "nan" in repr(s)
    assert ng.slice_stats(p, 1, (-4, 4), along=along).current[0] < 0
