import pickle

import numpy as np
import pytest
from scipy.constants import c, e, epsilon_0
from scipy.special import wofz

import numgpu as ng
from tests.selffields.bunches import (
    CHARGE,
    COULOMB,
    SHAPE,
    ball,
    electrons,
    error,
    fields_at,
    gaussian,
    gaussian_field,
    quiet,
)

pytestmark = pytest.mark.filterwarnings("error::numgpu.SpaceChargeWarning")
SIGMA = 1e-3


@pytest.mark.parametrize(
    ("gamma", "direction"),
    [(1, (0, 0, 1)), (10, (0, 0, 1)), (1e4, (0, 0, -1)), (3, (1, 0, 0)), (500, (0.6, -0.48, -0.64))],
)
def test_a_gaussian_bunch_in_any_direction(device, gamma, direction):
    n = np.array(direction)[:, None]
    momentum = np.sqrt(gamma**2 - 1)
    at_rest = SIGMA * gaussian(100_000)
    x = at_rest - (1 - 1 / gamma) * n * (n.T @ at_rest) + [[0.1], [-0.2], [3.0]]
    field = ng.self_field(electrons(x, device, momentum * n), (48, 48, 48))
    E, B = fields_at(field, x, device)

    own = gaussian_field(at_rest, SIGMA)
    along = n * (n.T @ own)
    assert error(E, along + gamma * (own - along)) < 0.013
    assert error(n.T @ E, n.T @ own) < 0.013
    np.testing.assert_allclose(c * B, momentum / gamma * np.cross(n, E, axis=0), atol=1e-12 * np.abs(E).max())


def test_the_error_falls_faster_than_the_square_of_the_cell(device):
    x = SIGMA * gaussian(200_000)
    p = electrons(x, device)
    coarse, fine = (
        error(fields_at(ng.self_field(p, (n, n, n)), x, device)[0], gaussian_field(x, SIGMA))
        for n in (19, 35)
    )
    assert coarse / fine > 6


def bassetti_erskine(x, y, sigma_x, sigma_y, line_density):
    """Ey + i·Ex of a Gaussian line charge, for y ≥ 0."""
    width = np.sqrt(2 * (sigma_x**2 - sigma_y**2))
    profile = np.exp(-(x**2) / (2 * sigma_x**2) - y**2 / (2 * sigma_y**2))
    inner = wofz((x * sigma_y / sigma_x + 1j * y * sigma_x / sigma_y) / width)
    return (
        line_density
        / (2 * epsilon_0 * np.sqrt(np.pi) * width)
        * (wofz((x + 1j * y) / width) - profile * inner)
    )


def test_a_flat_beam_whose_cell_has_an_aspect_ratio_of_1e9(device):
    """WarpX's open_bc_poisson_solver test, on 64³ nodes in the place of 128³."""
    sigma = np.array([[516e-9], [7.7e-9], [300e-6]])
    p = electrons(sigma * gaussian(400_000), device, (0, 0, 25_000), charge=-3.2e-9)
    field = ng.self_field(p, (64, 64, 64))

    for axis, z in [(0, 0.0), (1, 0.0), (0, -1.5), (1, 1.5)]:
        x = sigma * np.add(np.outer(np.eye(3)[axis], np.linspace(0.2, 3.9, 20)), [[0], [0], [z]])
        density = -3.2e-9 * np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * sigma[2])
        expected = bassetti_erskine(x[0], x[1], *sigma[:2], density)
        E, _ = fields_at(field, x, device)
        np.testing.assert_allclose(E[axis], expected.real if axis else expected.imag, rtol=0.02)


def test_the_forces_within_a_bunch_sum_to_zero(device, rng):
    x = SIGMA * rng.uniform(0, 1, (3, 500)) * [[1], [30], [0.01]]
    weight = rng.uniform(0, 1e6, 500)
    E, _ = fields_at(ng.self_field(electrons(x, device, weight=weight), (12, 13, 21)), x, device)
    assert (np.abs(E @ weight) < 1e-10 * (np.abs(E) @ weight)).all()


def test_beyond_the_grid_an_ellipsoid_has_the_field_of_its_particles(device, rng):
    x = SIGMA * ball(50_000) * [[1], [0.02], [6]]
    directions = rng.normal(size=(3, 40))
    points = SIGMA * directions / np.abs(directions).max(axis=0) * np.geomspace([1.5, 0.5, 9], 1e4, 40).T
    offsets = points[:, :, None] - x[:, None]
    expected = COULOMB * CHARGE * (offsets / np.linalg.norm(offsets, axis=0) ** 3).mean(axis=2)
    E, _ = fields_at(ng.self_field(electrons(x, device), SHAPE), points, device)
    assert (np.linalg.norm(E - expected, axis=0) < 0.005 * np.linalg.norm(expected, axis=0)).all()


@pytest.mark.parametrize("distance", [2.0, 1e3])
def test_a_cathode_adds_an_image_that_moves_the_other_way(device, distance):
    """The ball and its image are round in their rest frames."""
    gamma, momentum, cathode = 1.25, 0.75, -0.3
    squeeze = np.array([[1], [1], [1 / gamma]])
    centre = np.array([[0], [0], [distance * SIGMA]])
    at_rest = SIGMA * np.hstack([ball(20_000), [[3], [0], [1]]])
    x = squeeze * (at_rest + centre) + [[0], [0], [cathode]]
    p = electrons(x[:, :-1], device, (0, 0, momentum))
    both = np.array(fields_at(ng.self_field(p, SHAPE, cathode=cathode), x, device))
    E, B = both - fields_at(ng.self_field(p, SHAPE), x, device)

    offset = at_rest + 2 * centre
    expected = -COULOMB * CHARGE * offset / np.linalg.norm(offset, axis=0) ** 3 * squeeze * gamma
    assert error(E, expected) < 1e-3
    assert error(E[:, -1], expected[:, -1]) < 1e-3
    assert error(c * B[1], -momentum / gamma * expected[0]) < 3e-3


def test_a_disc_of_no_length_has_the_radial_field_of_a_sheet(device):
    """A sheet whose density is ∝ √(1 − r²/R²) has a linear field."""
    x = SIGMA * ball(400_000) * [[1], [1], [0]]
    E, _ = fields_at(ng.self_field(electrons(x, device), (48, 48, 8)), x, device)
    inner = np.hypot(x[0], x[1]) < 0.8 * SIGMA
    assert error(E[:, inner], 3 * np.pi / 4 * COULOMB * CHARGE * x[:, inner] / SIGMA**3) < 0.02


def test_a_thin_disc_is_pulled_back_by_its_image(device):
    radius, turn, depth = quiet(50_000)
    across = SIGMA * np.sqrt(radius) * np.exp(2j * np.pi * turn)
    x = np.array([across.real, across.imag, 1e-9 * depth])
    E, _ = fields_at(ng.self_field(electrons(x, device), SHAPE, cathode=0.0), x, device)
    inner = (radius < 0.7) & (depth > 0.15)
    ahead = CHARGE * (1 - depth) / (np.pi * SIGMA**2)
    assert error(E[2, inner], -ahead[inner] / epsilon_0) < 0.02


def test_charges_of_both_signs_and_stopped_particles(device):
    x = SIGMA * gaussian(20_000)
    alone = fields_at(ng.self_field(electrons(x, device), SHAPE), x, device)[0]
    species = ng.Species(np.repeat([-e, 3 * e, e], 20_000), ng.electron.mass)
    p = electrons(np.hstack([x, x, x + 1]), device, species=species, weight=-CHARGE / e / 20_000)
    p.status = np.repeat([0, 0, 1], 20_000)
    assert error(fields_at(ng.self_field(p, SHAPE), x, device)[0], -2 * alone) < 1e-10


def test_the_field_is_a_snapshot_for_any_device_and_time(device):
    x = SIGMA * gaussian(2000)
    p = electrons(x, device, (0, 0, 2))
    p.time = 1e-6
    field = ng.self_field(p, SHAPE)
    here = np.array(fields_at(field, x, device))
    p.x = 0
    np.testing.assert_array_equal(fields_at(pickle.loads(pickle.dumps(field)), x, device), here)
    assert error(np.array(fields_at(field, x, "cpu")), here) < 1e-14
    on_cpu = ng.self_field(electrons(x, "cpu", (0, 0, 2)), SHAPE)
    assert error(np.array(fields_at(on_cpu, x, "cpu")), here) < 1e-11
