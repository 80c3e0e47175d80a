"""What a step does to the particles, and what it refuses."""

import numba
import numpy as np
import pytest
from scipy.constants import c, e, m_e, m_p

import numgpu as ng
from numgpu.pic import on_gpu
from numgpu.pic.step import _require_resolved
from numgpu.runtime import choice
from numgpu.runtime.cuda.device import Gpu
from tests.conftest import SIMULATED
from tests.pic.support import (
    DT,
    ORIGIN,
    SPACING,
    continuity_error,
    density,
    esirkepov,
    random_field,
    random_particles,
    state,
    step,
)

SHAPE = (5, 3, 10)


@pytest.fixture
def field(rng):
    return random_field(rng, SHAPE, 1, "periodic")


@pytest.fixture(params=["in place", "packed"])
def either_way(request, monkeypatch, device):
    """On a GPU, also as large sets that have mixed are taken: in batches, which are copied to records."""
    if request.param == "packed":
        if device == "cpu":
            pytest.skip("the CPU has one way")
        monkeypatch.setattr(on_gpu, "FEWEST_TO_PACK", 1)
        monkeypatch.setattr(on_gpu, "mixed_share", lambda shape: -1)
        monkeypatch.setattr(on_gpu, "MOST_IN_A_BATCH", 70)


@pytest.mark.simulator
@pytest.mark.filterwarnings("ignore:overflow")
def test_it_is_gather_and_push_with_esirkepovs_current(device, put, rng, either_way):
    field = random_field(rng, (2, 3, 3) if SIMULATED else SHAPE, 1, "periodic")
    n = 100
    species = ng.Species(rng.choice([-e, e, 2 * e], n), rng.choice([m_e, m_p], n))
    p = random_particles(rng, field.grid, n, device, species=species)
    moving = np.arange(n) % 7 != 3
    p.status = np.where(moving, 0, 2).astype(np.int8)
    start, pushed = state(p), p.to("cpu")
    ng.push(pushed, *ng.gather(field, pushed), DT)
    J = put(np.full((3, *field.grid.shape), 1e3))
    ng.push_and_deposit(p, field, DT, J)

    found, wanted = state(p), state(pushed)
    box = (np.array(field.grid.shape) * SPACING)[:, None]
    cells = (found[:3] - ORIGIN[:, None]) / box
    turns = (found[:3] - wanted[:3]) / box
    assert p.time == DT
    assert np.array_equal(found[:, ~moving], start[:, ~moving])
    assert ((cells[:, moving] >= 0) & (cells[:, moving] < 1)).all()
    np.testing.assert_allclose(turns, np.round(turns), atol=1e-14)
    np.testing.assert_allclose(found[3:], wanted[3:], rtol=1e-12, atol=1e-13)
    charges = species.charge * pushed.weight * moving
    current = esirkepov(field.grid, 1, start[:3], wanted[:3], wanted[3:], charges, DT)
    np.testing.assert_allclose(ng.to_numpy(J) - 1e3, current, atol=1e-13 * np.abs(current).max())


def test_the_bits_depend_on_neither_order_nor_threads_nor_batches(device, put, rng, field, monkeypatch):
    start = random_particles(rng, field.grid, 30_000 if device == "cpu" else 600_000, device)
    first = start.copy()
    J = step(first, field, put)
    order = rng.permutation(len(start))
    shuffled = start[order]
    assert np.array_equal(step(shuffled, field, put), J)
    assert np.array_equal(state(shuffled), state(first)[:, order])
    assert np.array_equal(step(ng.sort_by_cell(start, field.grid, 1, "periodic"), field, put), J)
    monkeypatch.setattr(on_gpu, "MOST_PACKING_BLOCKS", 7)
    for mixed in -1, 2:
        monkeypatch.setattr(on_gpu, "mixed_share", lambda shape, share=mixed: share)
        again = start.copy()
        assert np.array_equal(step(again, field, put), J)
        assert np.array_equal(state(again), state(first))
    monkeypatch.setattr(on_gpu, "MOST_IN_A_BATCH", 100_001)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 5)
    monkeypatch.setattr(numba, "get_num_threads", lambda: 5)
    assert np.array_equal(step(start, field, put), J)
    assert np.array_equal(state(start), state(first))


def test_a_crowd_in_one_cell_does_not_overflow(device, put):
    """Each sends nearly the largest share through one face."""
    n = 200_000 if device == "cpu" else 5_000_000
    field = ng.GridField(ng.Grid(SHAPE, 1.0), (0, 0, 0), (0, 0, 0), "yee", 1, "periodic")
    p = ng.Particles(np.ones(n), 1, 1, 1e6, 0, 0, ng.Species(1.0, 1.0), 2 - 1e-9, device)
    J = step(p, field, put, 1 / c)
    assert J[0, 1, 1, 1] == pytest.approx(2 * n * c, rel=1e-8)
    assert np.count_nonzero(J) == 1


def test_no_particles_and_one(device, put, field):
    none = ng.Particles(*np.empty((6, 0)), device=device)
    assert not step(none, field, put).any()
    assert none.time == DT
    one = ng.Particles([0.0], 6e-6, 1e-6, 0.1, -0.2, 0.3, weight=5.0, device=device)
    total = step(one, field, put).sum((1, 2, 3)) * SPACING.prod()
    u = state(one)[3:, 0]
    np.testing.assert_allclose(total, -5 * e * c * u / np.sqrt(1 + u @ u), rtol=1e-12)
    one.weight = 0.0
    assert not step(one, field, put).any()


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["y", "uz", "weight"])
def test_a_particle_that_is_not_finite_spoils_the_current_unless_stopped(
    device, put, rng, field, name, value
):
    p = random_particles(rng, field.grid, 50, device)
    rest = p[1:]
    setattr(p, name, np.append(value, ng.to_numpy(getattr(rest, name))))
    stopped = p.copy()
    stopped.status = np.append(1, np.zeros(49)).astype(np.int8)
    assert np.array_equal(step(stopped, field, put), step(rest, field, put))
    assert np.isnan(step(p, field, put)).all()
    assert np.array_equal(state(p)[:, 1:], state(rest))


def test_a_float32_current(device, put, rng, field):
    p = random_particles(rng, field.grid, 50, device)
    J = put(np.zeros((3, *SHAPE), np.float32))
    ng.push_and_deposit(p.copy(), field, DT, J)
    assert np.array_equal(ng.to_numpy(J), step(p, field, put).astype(np.float32))


def test_particles_stop_off_a_grid_that_says_so(device, put, rng):
    field = random_field(rng, (6, 1, 7), 2, "stop")
    p = random_particles(rng, field.grid, 500, device)

    def is_off(x):
        cells = (x[[0, 2]] - ORIGIN[[0, 2], None]) / SPACING[[0, 2], None]
        return ((cells < -1e-9) | (cells > np.array([[5], [6]]) + 1e-9)).any(0)

    start, before = state(p), density(p, field, 2, "zero")
    J = step(p, field, put)
    assert continuity_error(before, density(p, field, 2, "zero"), J, field.grid, False) < 1e-14
    assert np.array_equal(state(p)[:, is_off(start)], start[:, is_off(start)])
    assert np.array_equal(ng.to_numpy(p.status), -2 * is_off(state(p)))
    wanted = np.where(is_off(start), 0, np.where(is_off(state(p)), DT, np.nan))
    np.testing.assert_array_equal(ng.to_numpy(p.stop_time), wanted)


def _yee(grid, **options):
    return ng.GridField(grid, (1, 0, 0), staggering="yee", **options)


_GRID = ng.Grid(SHAPE, SPACING)
REFUSALS = {
    "could cross 1 cells along x.*at most": {"dt": SPACING[0] / c * (1 + 1e-14)},
    "could cross 2.85 cells": {"dt": -3 * DT},
    "dt is 0": {"dt": 0},
    "dt must be": {"dt": np.nan},
    "pusher": {"pusher": "euler"},
    "grid_field must be": {"grid_field": ng.UniformField((0, 0, 0), (0, 0, 1))},
    'staggering="yee"': {"grid_field": ng.GridField(_GRID, (1, 0, 0))},
    "without cells=True": {"grid_field": _yee(_GRID, cells=True)},
    r"J has shape \(5, 3, 10, 3\), and must have shape \(3, 5, 3, 10\)": {"J": np.zeros((*SHAPE, 3))},
    "J has dtype int64": {"J": np.zeros((3, *SHAPE), np.int64)},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_write_nothing(device, put, rng, field, message):
    p = random_particles(rng, field.grid, 10, device)
    start = state(p)
    arguments = {"grid_field": field, "dt": DT, "J": np.zeros((3, *SHAPE)), **REFUSALS[message]}
    J = arguments["J"] = put(arguments["J"])
    with pytest.raises((ValueError, TypeError), match=message):
        ng.push_and_deposit(p, **arguments)
    assert p.time == 0
    assert np.array_equal(state(p), start)
    assert not ng.to_numpy(J).any()


def test_more_refusals(rng, field):
    J = np.zeros((3, *SHAPE))
    p = random_particles(rng, field.grid, J.size, "cpu")
    with pytest.raises(ValueError, match="overlap"):
        ng.push_and_deposit(p, field, DT, p.weight.reshape(J.shape))
    with pytest.raises(ValueError, match="strided"):
        ng.push_and_deposit(p, field, DT, np.asfortranarray(J))
    with pytest.raises(ValueError, match="push_and_deposit needs even cells"):
        ng.push_and_deposit(p, ng.GridField(ng.Grid.from_axes([0, 1, 3], [0, 1], [0, 1]), (1, 0, 0)), DT, J)
    with pytest.raises(ValueError, match="complex"):
        ng.push_and_deposit(p, ng.GridField(_GRID, J + 1j, staggering="yee").oscillating(1e9), DT, J)
    p.time_offset = 1e-15
    with pytest.raises(ValueError, match="own time"):
        ng.push_and_deposit(p, field, DT, J)


def test_a_table_that_does_not_fit_moves_no_particle(device, put, rng, field, monkeypatch):
    p = random_particles(rng, field.grid, 10, device)
    start = state(p)
    monkeypatch.setattr("numgpu.pic.scheme.Table.cells", 1 << 50)
    with pytest.raises(ng.OutOfMemoryError):
        step(p, field, put)
    assert np.array_equal(state(p), start)
    assert p.time == 0


@pytest.mark.parametrize("deposits", [True, False])
def test_the_unborn_wait_unseen_and_then_fly_straight(device, put, rng, field, deposits):
    def advance(p, dt=DT):
        return step(p, field, put, dt) if deposits else ng.push(p, (1e9, 0, 0), (0, 0, 50), dt)

    p = random_particles(rng, field.grid, 4, device, birth_time=np.array([0, 0.25, 1, 1.5]) * DT)
    p.weight = [1, 1, 1, 1e30]
    first, start = p[:1], state(p)
    first.birth_time = None
    assert np.array_equal(advance(p), advance(first))
    assert np.array_equal(state(p)[:, :1], state(first))
    assert ng.to_numpy(p.status).tolist() == [0, 0, 0, -4]
    assert np.array_equal(state(p)[:, 2:], start[:, 2:])
    u = start[3:, 1]
    np.testing.assert_allclose(state(p)[:, 1], [*start[:3, 1] + 0.75 * c * DT * u / np.sqrt(1 + u @ u), *u])
    advance(p, -DT)
    assert ng.to_numpy(p.status).tolist() == [0, -4, -4, -4]


def test_a_step_back_over_a_birth_returns_to_its_place(device):
    p = ng.Particles(np.ones(2), 2, 3, 0.1, 0.2, 0.3, device=device, birth_time=[0, 0.3e-9])
    start = state(p)
    for dt in 1e-9, 1e-9, -1e-9, -1e-9:
        ng.push(p, (0, 0, 0), (0, 0, 0), dt)
    np.testing.assert_allclose(state(p), start, rtol=1e-14)


def test_positions_must_resolve_a_cell(rng):
    """At 2¹⁷ cells from zero, float32 has steps of 1/64 cell."""
    p = ng.Particles(0, 0, [2.0**17 - 3], 0, 0, 1, dtype="f4")
    near, far = (ng.Grid((1, 1, 8), 1.0, (0, 0, 2**17 - k)) for k in (8, 7))
    _require_resolved(near, p.x.dtype)
    with pytest.raises(ValueError, match=r"float32 positions near z = 131073 m .* use float64"):
        step(p, _yee(far), np.asarray, 1e-9)


@pytest.mark.gpu
def test_scratch_that_does_not_fit_is_halved(rng, field, monkeypatch):
    p = random_particles(rng, field.grid, 1 << 20, "cuda")
    J, halved = (choice.named("cuda").zeros((3, *SHAPE), "f8") for _ in range(2))
    ng.push_and_deposit(p.copy(), field, DT, J)
    empty = Gpu.empty
    monkeypatch.setattr(Gpu, "empty", lambda gpu, n, dtype: empty(gpu, n if n < 1 << 22 else 1 << 50, dtype))
    ng.push_and_deposit(p, field, DT, halved)
    assert np.array_equal(ng.to_numpy(J), ng.to_numpy(halved))
