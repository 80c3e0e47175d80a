"""What a scan takes, returns and refuses."""

import collections
import copy
import dataclasses
import io
import math
import random
import signal

import numpy as np
import pytest
from scipy import linalg
from scipy.constants import c, e, m_e

import numgpu as ng
from numgpu.tracking.host.run import Run
from tests.scans.support import assert_as_loop

K = np.array([[1.0, 0.5, -2.0], [2.0, 0.25, 0.0], [0.5, 3.0, 1.0]])
Pair = collections.namedtuple("Pair", "a b")


def few(device="cpu"):
    return ng.Particles([-1e-3, 2e-3, 5e-4], 0, 0, 0, 0, 50, device=device)


def size_after(gradient, p, length=0.1):
    ng.track(p, ng.Quadrupole(0.1, length, gradient) + ng.Quadrupole(0.3, 0.1, 1.0), 0.005 / c, 100)
    return ng.beam_stats(p).sigma_x


@pytest.mark.parametrize(
    "f",
    [
        lambda k: 3,
        lambda k: (np.mean([k[0], k[1]]), divmod(k[1], 0.3), (k[0] + 1j * k[1]) ** 2 * (k[2] + 0.3j)),
        lambda k: k,
        lambda k: (np.sum(k**2), k @ k, np.linalg.norm(k[:2]), k.max(), k[::-1], np.outer(k, k).T),
        lambda k: Pair(np.where(k[0] > 1, k[1], 7), {"b": [k[0], 1.0], "c": np.array([k[1], k[2]]) * 2}),
        lambda k: (
            np.asarray(k) + 1,
            np.exp(np.array([k[0], k[1]])),
            sum(k),
            np.clip(k[2], -1, 0.5),
            round(k[1], 1),
        ),
        lambda k: (
            np.interp(k[0], [0, 3], [1, 5]),
            np.polyval(k, 2.0),
            k[np.argmax(k)],
            (k > 0).sum(),
            len(k),
        ),
        lambda k: (np.arange(4.0) * k[0] + k[1] ** 0.5, k[k > 0.6], np.cumsum(k), np.sort(k), k[0] > 1),
    ],
)
def test_numpy_gives_each_setting_its_own(f):
    assert_as_loop(f, K)


def test_settings_of_any_shape_and_none():
    assert ng.scan(lambda k: 2 * k, [1, 2]).tolist() == [2, 4]
    assert_as_loop(lambda k: k[1, 0] - k.sum(axis=0), K.reshape(1, 3, 3))
    assert ng.scan(lambda k: 1 / 0, np.empty((0, 3))).shape == ng.scan(abs, []).shape == (0,)
    for bad in 1.0, ["a"], [1j]:
        with pytest.raises(TypeError, match="settings must be an array of real numbers"):
            ng.scan(abs, bad)
    with pytest.raises(ValueError, match="unknown errors 'skip'"):
        ng.scan(abs, K, errors="skip")


@pytest.mark.simulator
def test_each_setting_follows_its_own_matrix(device):
    start = few(device)
    gradients = np.array([-2.0, 0.0, 3.0])

    def end(gradient):
        p = start.copy()
        ng.track(p, ng.Quadrupole(0.02, 0.1, gradient), 0.005 / c, 40)
        return p.x, p.z, ng.beam_stats(p)

    x, z, stats = assert_as_loop(end, gradients)
    for row, k in enumerate(gradients * -e / (50 * m_e * c)):
        size, slope = np.outer(linalg.expm(0.1 * np.array([[0, 1], [-k, 0]]))[:, 0], ng.to_numpy(start.x))
        np.testing.assert_allclose(x[row], size + (z[row] - 0.12) * slope, rtol=1e-3)
    np.testing.assert_allclose(stats.sigma_x, x.std(axis=1))
    assert stats.covariance.shape == (3, 6, 6)


@pytest.mark.simulator
def test_columns_change_in_place_and_are_selected(device):
    def f(k):
        p = few(device)
        p.x += 1e-3 * k[2]
        p.ux[:2] = k[1]
        p.uy = p.x * k[0]
        p.x[p.x > 1.5e-3] = 0
        p.time = k[0]
        ng.push(p, *ng.gather(ng.Quadrupole(0, 1, k[0]), p), 1e-12)
        kept = p[p.x < 1e-4]
        part = kept.y[:1]
        part += 2
        return (
            p,
            kept,
            ng.sum(kept.x),
            ng.concatenate([kept, p]),
            p[1:],
            ng.beam_stats(kept) + ng.beam_stats(p),
        )

    assert_as_loop(f, K)


def test_integer_settings_are_seeds(device):
    def f(seed):
        beam = ng.gaussian_beam(5, gamma=10, emittance=1e-6, beta=1 + seed, seed=seed, device=device)
        return beam, ng.thermal_plasma(
            5, density=1, temperature=1e6, box=[(0, 1)] * 3, seed=seed, device=device
        )

    assert_as_loop(f, range(3))


def assign_item(k):
    values = np.zeros(3)
    values[0] = k[0]


def add_in_place(k):
    values = np.zeros(3)
    values += k[0]


def swallow(k):
    try:
        return math.sqrt(k[0])
    except Exception:
        return 1e9


def penalised(work, kind):
    try:
        return work()
    except kind:
        return 1e9


OUTER = few()
GRID = ng.Grid((3, 3, 3), 1.0)


@pytest.mark.parametrize(
    ("f", "cure"),
    [
        (lambda k: 1 if k[0] > 0 else 2, r"k\[0\] has a value for each setting.*`if`.*np.where"),
        (lambda k: max(k[1], 0.0), "np.maximum"),
        (lambda k: float(2 * k[1]), r"k\[1\] .* leave float\(\) out"),
        (lambda k: np.asarray(k, float), "one plain array"),
        (lambda k: list(range(int(k[0]))), "one integer|one float"),
        (lambda k: ng.Grid((2, 2, 2), k[0]), "spacing.* cannot differ by setting"),
        (assign_item, "an item of a plain array"),
        (add_in_place, r"a = a \+ b"),
        (lambda k: OUTER.x[k > 0.6], "np.extract"),
        (lambda k: ng.StopWhere(lambda x, y, z, t: x > k[0]), "as a parameter"),
        (lambda k: ng.gaussian_beam(3, gamma=2, emittance=0, beta=k[0], seed=None), "give a seed"),
        (lambda k: np.save(io.BytesIO(), k), "be written"),
        (lambda k: penalised(lambda: np.linalg.det(np.array([[k[0], 1], [1, 2]])), Exception), "caught"),
        (lambda k: penalised(lambda: np.errstate(all="raise")(np.log)(k[2]), FloatingPointError), "caught"),
        (swallow, "np.sqrt"),
        (lambda k: len((p := few())[p.x > 1e-3 * k[2]]), "p.x.size"),
        (lambda k: size_after(k[0], OUTER), r"p.copy\(\)"),
        (lambda k: size_after(1.0, OUTER), r"p.copy\(\)"),
        (lambda k: setattr(OUTER, "x", k[0]), r"p.copy\(\)"),
        (lambda k: ng.push(few(), (0, 0, 0), (0, 0, k[0]), 1e-9), "Bz cannot differ"),
        (lambda k: ng.push_x(*[k * n for n in range(7)], 1e-9), "in a scan"),
        (lambda k: ng.GridField(GRID, B=k[0] * np.ones((3, 3, 3, 3))), "vary a factor"),
        (lambda k: ng.FieldSeries([0, k[0]], [ng.UniformField()] * 2), "FieldSeries cannot take"),
        (lambda k: ng.RZField.from_axis(np.arange(9), Ez=k[0] * np.ones(9)), "vary a factor"),
        (
            lambda k: ng.push_and_deposit(ng.Particles(k, 0, 0, 0, 0, 1), ng.UniformField(), GRID, 1e-12),
            "scan",
        ),
        (lambda k: ng.sum(k, out=np.zeros(1)), "no out="),
        (lambda k: ng.scan(abs, [1]), "within a scan"),
    ],
)
def test_what_cannot_follow_the_settings_is_refused_with_its_line(f, cure):
    with pytest.raises(TypeError, match=cure) as caught:
        ng.scan(f, K, errors="nan")
    assert "test_scan.py, line " in str(caught.value)
    assert OUTER.x.tolist() == few().x.tolist()


def test_numbers_from_a_generator_outside_are_refused(rng):
    def helper():
        return rng.normal()

    def unseeded(k):
        return k + np.random.default_rng().normal()

    for f in lambda k: k + helper(), lambda k: k + np.random.rand(), lambda k: k + random.random(), unseeded:
        with pytest.raises(TypeError, match=r"draws random numbers from .* as columns of the settings"):
            ng.scan(f, K)
    assert_as_loop(lambda k: k + np.random.default_rng(1).normal(), K)


def test_a_column_that_is_held_follows_its_particles():
    def f(k):
        p = few()
        x, status, first, flipped = p.x, p.status, p.y[:1], np.flip(p.ux)
        p.x[:2] += 1e-4 * k[1]
        flipped[0] = 0.01
        size_after(k[0], p)
        p.status[x > 1e-3] = 1
        x -= 1e-3
        return p, x, status, first, flipped, np.extract(status == 0, OUTER.x)

    assert_as_loop(f, K)


def test_pythons_numbers_keep_pythons_rules():
    assert ng.scan(lambda n: 10**n * 3, [18, 20]).tolist() == [3e18, 3e20]
    assert ng.scan(lambda n: 10**-n, [1, 2]).tolist() == [0.1, 0.01]
    assert ng.scan(lambda n: (n > 0) + (n > 1), [1, 2]).tolist() == [1, 2]
    assert ng.scan(lambda x: round(x, 1), [0.15, 0.35]).tolist() == [0.1, 0.3]
    assert_as_loop(lambda x: round(x, 1), [0.15, 0.35])

    def f(k):
        p = ng.Particles([0, 1], 0, 0, 0, 0, 1, dtype="f4")
        stats = ng.beam_stats(p, p.x < k[2] / 5 + 0.9)
        return penalised(lambda: 1 / stats.mean_x, ZeroDivisionError), p.x / (3 * stats.weight + 1)

    assert assert_as_loop(f, K, calls=3)[0].tolist() == [1e9, 1e9, 2]


@dataclasses.dataclass
class Result:
    size: float
    label: str


def test_the_users_own_objects_are_taken_apart_or_refused():
    assert ng.scan(lambda k: Result(copy.deepcopy(k), "a"), [1.0, 2.0]) == [Result(1, "a"), Result(2, "a")]
    for f in lambda k: {f"at {k:.1f}": 1}, lambda k: [Result(k, str(k))], lambda k: collections.deque([k]):
        with pytest.raises(TypeError, match=r"after the scan|return a dict"):
            ng.scan(f, [1.0, 2.0])
    with pytest.raises(TypeError, match=r"(?s)failed in a scan.*np\.apply_along_axis"):
        ng.scan(lambda k: np.linalg.inv(np.array([[k[0], 1], [1, 2]])), K, errors="nan")
    assert_as_loop(
        lambda k: (np.linalg.inv(np.block([[k[0], 1], [1, 3]])), np.apply_along_axis(max, 0, k)), K
    )


def table_of_two(x, y, z, t, index, table, B):
    return 0, 0, 0, 0, B * table[int(index)], 0


def faulty(device):
    def f(k):
        p = few(device)
        size = size_after(1.0, p, length=k[1])
        ng.track(p, ng.AnalyticField(table_of_two, index=k[2], table=np.ones(2), B=k[0]), 1e-12, 1)
        return {"size": size, "count": ng.beam_stats(p).count, "stats": ng.beam_stats(p)}

    return f


FAULTY = np.array(
    [[1, 0.1, 0], [1, -0.1, 0], [2, 0.1, 1], [1e9, 0.1, 0], [1, 0.1, 5], [1, -0.2, 0], [3, 0.1, 0]]
)


@pytest.mark.slow
def test_failed_settings_are_nan_with_the_loops_reasons_and_the_others_untouched(device):
    f = faulty(device)
    found = ng.scan(f, FAULTY, errors="nan")
    reasons = ng.scan_errors()
    assert list(reasons) == [1, 3, 4, 5]
    for row, k in enumerate(FAULTY):
        if row in reasons:
            with pytest.raises(type(reasons[row])) as caught:
                f(k)
            assert str(caught.value) == str(reasons[row])
            assert np.isnan([found["size"][row], found["count"][row], found["stats"].sigma_x[row]]).all()
        else:
            assert (found["size"][row], found["stats"][row]) == (f(k)["size"], f(k)["stats"])
    assert np.isnan(ng.scan(f, FAULTY[1:2], errors="nan")).tolist() == [True]
    ng.scan(f, FAULTY[:1], errors="nan")
    assert ng.scan_errors() == {}


@pytest.mark.slow
@pytest.mark.parametrize(("row", "kind"), [(1, ValueError), (3, ng.AccuracyError), (4, ng.FunctionError)])
def test_a_failed_setting_raises_with_its_row(device, row, kind):
    with pytest.raises(kind, match=r"(?s)row 2 of the settings fails: .*That row is \[ ?1"):
        ng.scan(faulty(device), FAULTY[[0, 2, row, 6]])


def test_an_except_in_the_function_acts_for_the_failing_settings_alone():
    def f(k):
        try:
            return size_after(k[0], few(), length=k[2])
        except ValueError:
            return 1e9

    assert assert_as_loop(f, K / 20, calls=3).tolist().count(1e9) == 1


def test_a_mistake_of_the_function_is_raised_as_it_is():
    with pytest.raises(ValueError, match=r"^unknown pusher"):
        ng.scan(lambda k: ng.track(few(), ng.Dipole(0, 1, k[0]), 1e-12, 1, pusher="no"), K, errors="nan")


def test_ctrl_c_ends_the_scan_and_keeps_the_parts_that_are_done(ctrl_c_works, monkeypatch, capsys):
    launch, launches = Run._launch, []

    def interrupted(run, steps):
        launches.append(steps)
        if len(launches) == 2:
            signal.raise_signal(signal.SIGINT)
        launch(run, steps)

    def f(k):
        try:
            return size_after(1.0, few(), length=k)
        except ValueError:
            return size_after(1.0, few(), length=-k)

    monkeypatch.setattr(Run, "_launch", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        ng.scan(f, [0.1, -0.1], progress=True)
    np.testing.assert_array_equal(caught.value.results, [f(0.1), np.nan])
    assert "setting" in capsys.readouterr().err
    assert float(size_after(1.0, OUTER.copy())) == f(0.1)
