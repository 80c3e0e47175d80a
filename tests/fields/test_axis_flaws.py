"""Tables on the axis that were resampled, joined or rounded, against the closed forms behind them."""

import contextlib
import pickle

import numpy as np
import pytest

import numgpu as ng
from numgpu.fields.axis import posterior
from tests.fields.test_on_axis import RADIUS, coil, gun, loop_off_axis, loop_on_axis, printed, slope_error


@pytest.mark.parametrize("form", ["%r", "%.6e"])
@pytest.mark.parametrize(("coarse", "fine"), [(31, 301), (41, 2000)])
def test_a_linear_interpolation_is_as_good_as_its_corners(coarse, fine, form):
    corners, z = np.linspace(-0.3, 0.3, coarse), np.linspace(-0.3, 0.3, fine)
    table = printed(np.interp(z, corners, loop_on_axis(corners)).tolist(), form)
    assert slope_error(z, table, loop_on_axis) < 0.01


def test_interpolation_does_not_hide_too_few_points():
    corners, z = np.linspace(-0.4, 0.4, 21), np.linspace(-0.4, 0.4, 1001)
    with pytest.raises(ng.AccuracyError, match=r"straight between 21 of its points.*too few points"):
        ng.RZField.from_axis(z, Bz=np.interp(z, corners, coil(corners)))


def test_a_faint_seam_does_not_narrow_the_radius():
    z = np.linspace(-0.3, 0.3, 5001)
    field = ng.RZField.from_axis(z, Bz=loop_on_axis(z) * (1 + 5e-4 * (z > 0.04)))
    assert np.isfinite(field.at(0.3 * RADIUS, 0, z)[1]).all()


@pytest.mark.parametrize("least", [8e-4, 5e-3])
def test_nor_does_a_tail_that_was_set_to_zero(least):
    z = np.linspace(0, 0.25, 2001)
    field = ng.RZField.from_axis(z, Ez=np.where((z > 0.2) & (np.abs(gun(z)) < least), 0, gun(z)))
    assert np.isfinite(field.at(0.02, 0, z)[0]).all()


@pytest.mark.parametrize(("n", "form"), [(101, "%.2e"), (301, "%.2e")])
@pytest.mark.parametrize("profile", [loop_on_axis, coil])
def test_three_digits_at_any_scale(profile, n, form):
    z = np.linspace(-0.4, 0.4, n)
    assert slope_error(z, printed((1.23 * profile(z)).tolist(), form) / 1.23, profile) < 0.04


@pytest.mark.parametrize("n", [41, 301, 1001])
def test_two_digits_can_be_too_few(n):
    z = np.linspace(-0.4, 0.4, n)
    with pytest.raises(ng.AccuracyError, match=r"a last digit is worth 8.3% of its peak"):
        ng.RZField.from_axis(z, Bz=0.37 * printed((1.23 * coil(z)).tolist(), "%.1e"))


@pytest.mark.parametrize(("z_form", "form"), [("%.3f", "%.4f"), ("%.2e", "%.2e"), ("%.6f", "%.3f")])
def test_uneven_z_with_few_digits(z_form, form):
    exact = 0.8 * np.linspace(0, 1, 201) ** 2 - 0.4
    z, kept = np.unique(printed(exact.tolist(), z_form), return_index=True)
    assert slope_error(z, printed(coil(exact[kept]).tolist(), form), coil) < 0.05


def recessed(z):
    """Ez rises by a quarter within 3 mm of the metal."""
    return gun(z) - 0.25 / (1 + (z / 2.5e-3) ** 2) ** 2


@pytest.mark.parametrize(
    ("size", "seed", "message"),
    [(0.01, 3, "rough and at its steepest at its end, z = 0 m"), (0.003, 13, "at z = 0 m the table's noise")],
)
def test_errors_that_pass_for_a_steep_rise_at_an_end_are_refused(size, seed, message):
    z = np.linspace(0, 0.2, 801)
    table = recessed(z) + size * np.exp(-z / 5e-4) * np.random.default_rng(seed).normal(size=len(z))
    with pytest.raises(ng.AccuracyError, match=message):
        ng.RZField.from_axis(z, Bz=table)


def test_a_recessed_cathode_keeps_its_focusing(rng):
    z = np.linspace(0, 0.2, 801)
    table = recessed(z) + 0.003 * np.exp(-z / 1e-3) * rng.normal(size=len(z))
    Er = ng.RZField.from_axis(z, Ez=table).at(1e-5, 0, z)[0][0]
    exact = -5e-6 * recessed(z + 1e-20j).imag / 1e-20
    assert abs(Er[0]) < 1e-12
    assert np.abs(Er - exact).max() < 0.15 * np.abs(exact).max()


def with_errors_at_the_start(z, profile, size, seed):
    return profile(z) + size * np.exp((z[0] - z) / 1e-3) * np.random.default_rng(seed).normal(size=len(z))


@pytest.mark.parametrize(("n", "seed"), [(801, 3), (801, 26), (801, 79), (801, 93), (1601, 6)])
def test_errors_in_a_recess_are_neither_a_slope_nor_a_flatter_recess(n, seed):
    z = np.linspace(0, 0.2, n)
    Er = ng.RZField.from_axis(z, Ez=with_errors_at_the_start(z, recessed, 0.003, seed)).at(1e-5, 0, z)[0][0]
    exact = -5e-6 * recessed(z + 1e-20j).imag / 1e-20
    assert np.abs(Er - exact).max() < 0.08 * np.abs(exact).max()


@pytest.mark.parametrize(("size", "seed"), [(0.003, 13), (0.01, 2), (0.01, 3), (0.01, 4)])
def test_a_recess_that_its_errors_leave_unsure_is_refused(size, seed):
    z = np.linspace(0, 0.2, 801)
    with pytest.raises(ng.AccuracyError, match=r"at z = 0\.000\d+ m the table's noise .* unsure by 1\d\.\d%"):
        ng.RZField.from_axis(z, Ez=with_errors_at_the_start(z, recessed, size, seed))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_shallow_recess_is_not_smoothed_away(seed):
    z = np.linspace(0, 0.2, 1601)
    errors = 0.01 * np.exp(-z / 2.3e-3) * np.random.default_rng(seed).normal(size=len(z))
    with pytest.raises(ng.AccuracyError, match="the table's noise leaves its slope"):
        ng.RZField.from_axis(z, Ez=gun(z) - 0.05 / (1 + (z / 2.4e-3) ** 2) ** 2 + errors)


def test_errors_in_a_recess_of_five_points_are_refused():
    z = np.linspace(0, 0.2, 401)
    with pytest.raises(ng.AccuracyError, match="rough and bends within a few points of its end, z = 0 m"):
        ng.RZField.from_axis(z, Ez=with_errors_at_the_start(z, recessed, 0.003, 46))


def test_errors_at_a_sloping_end_do_not_make_it_a_cathode():
    z = np.linspace(0.03, 0.2, 1601)
    assert slope_error(z, with_errors_at_the_start(z, gun, 0.003, 0), gun, "Ez") < 0.08


@pytest.mark.parametrize(("n", "form"), [(41, "%r"), (51, "%r"), (81, "%.3f"), (201, "%r"), (201, "%.2e")])
def test_a_coarse_or_rounded_table_is_right_out_to_its_radius(n, form):
    """The exact field is a mean of the complex profile over a circle, and the coil's radius is 30 mm."""
    nodes = np.linspace(-0.4, 0.4, n)
    r, z = np.meshgrid(np.linspace(0.001, 0.029, 57), np.linspace(0.05, 0.15, 101))
    _, B = ng.RZField.from_axis(nodes, Bz=printed(coil(nodes).tolist(), form)).at(r, 0, z)
    across = 1j * np.cos((np.arange(32) + 0.5) * np.pi / 32)
    around = coil(z[..., None] + r[..., None] * across)
    exact = np.array([(across * around).mean(axis=-1).real, around.mean(axis=-1).real])
    is_given = np.isfinite(B[2])
    assert is_given[r < 0.015].all()
    assert np.abs(B[::2] - exact)[:, is_given].max() < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_make_a_sloping_end_a_cathode(seed):
    z = np.linspace(0.012, 0.125, 1601)
    assert slope_error(z, gun(z) + 1e-3 * np.random.default_rng(seed).normal(size=len(z)), gun, "Ez") < 0.03
    z = np.linspace(0.012, 0.2, 401)
    assert slope_error(z, with_errors_at_the_start(z, gun, 0.003, seed + 1), gun, "Ez") < 0.01


@pytest.mark.parametrize("n", [201, 801])
def test_two_decimals_can_give_the_slope_to_the_ends(n):
    z = np.linspace(-0.4, 0.4, n)
    assert slope_error(z, coil(z).round(2), coil) < 0.03


def test_two_decimals_do_not_where_a_table_is_cut_on_an_edge():
    z = np.linspace(-0.1, 0.4, 101)
    message = r"at z = -0.1 m the table's last digit, .* 1.04% .* unsure by 1\d\.\d%.*five digits.*extend it"
    with pytest.raises(ng.AccuracyError, match=message):
        ng.RZField.from_axis(z, Bz=coil(z).round(2))


def test_noise_in_a_flat_table_is_no_doubt(rng):
    z = np.linspace(0, 1, 201)
    _, B = ng.RZField.from_axis(z, Bz=1 + 1e-3 * rng.normal(size=len(z))).at(0.01, 0, z)
    assert np.abs(B[0]).max() < 2e-4


@pytest.mark.parametrize("n", [31, 35])
def test_a_coarse_coil_is_within_the_bound(n):
    z = np.linspace(-0.4, 0.4, n)
    assert slope_error(z, coil(z), coil) < 0.1


def test_an_edge_between_two_points_is_refused():
    z = np.linspace(0.085, 0.4, 17)
    with pytest.raises(ng.AccuracyError, match=r"too few points from z = .* unsure by .*twice as many"):
        ng.RZField.from_axis(z, Bz=coil(z))


def test_the_radius_allows_for_a_coil_beyond_a_rounded_table():
    """A plain fit to this tail of a loop is too smooth, and would seem to hold far out."""
    nodes = np.linspace(0.034, 0.255, 925)
    table = (loop_on_axis(nodes) / loop_on_axis(nodes[0])).round(2) * loop_on_axis(nodes[0])
    field = ng.RZField.from_axis(nodes, Bz=table)
    r, z = np.meshgrid(np.linspace(0.001, 0.1, 100), nodes[::10])
    _, B = field.at(r, 0, z)
    is_given = np.isfinite(B[2])
    assert is_given[r < 0.015].all()
    assert np.abs(B[::2] - loop_off_axis(r, z))[:, is_given].max() < 0.05 * table.max()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(field)).at(r, 0, z)[1], B)


def test_random_noisy_tables_are_right_or_refused():
    rng, errors = np.random.default_rng(26), []
    for profile, name, length in [(coil, "Bz", 0.4), (loop_on_axis, "Bz", 0.3), (gun, "Ez", 0.2)] * 10:
        z = np.linspace(*length * rng.uniform((-0.4, 0.6), (0.1, 1)), rng.integers(100, 1000))
        table = profile(z) + 10 ** rng.uniform(-3.5, -2.3) * rng.normal(size=len(z))
        with contextlib.suppress(ng.AccuracyError):
            errors.append(slope_error(z, table, profile, name))
    assert len(errors) >= 15
    assert np.max(errors) < 0.1


def test_the_covariance_is_that_of_the_dense_inverse(rng):
    rows = rng.normal(size=(9, 6, 8))
    blocks, sums, matrix = rows @ rows.transpose(0, 2, 1), rng.normal(size=14), np.zeros((14, 14))
    for k, block in enumerate(blocks):
        matrix[k : k + 6, k : k + 6] += block
    inverse = np.linalg.inv(matrix)
    solution, covariances = posterior._solved(blocks, sums)
    np.testing.assert_allclose(solution, inverse @ sums)
    np.testing.assert_allclose(covariances, [inverse[k : k + 6, k : k + 6] for k in range(9)], atol=1e-12)
