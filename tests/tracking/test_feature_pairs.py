"""The features of a run, in pairs: cutting it changes no bit, and both back ends agree.

All have the same kinds of field and stop, so one kernel serves all but those with float32 or space charge.
"""

import contextlib
import itertools
import pickle
import signal
import zlib
from unittest import mock

import numpy as np
import pytest
from scipy.constants import e, m_e

import numgpu as ng
from numgpu.particles import PHASE_SPACE, UNBORN
from numgpu.tracking.host import pacing
from numgpu.tracking.host.run import Run

pytestmark = pytest.mark.filterwarnings("ignore::numgpu.SpaceChargeWarning")

PHYSICS = ["births", "screens", "stops", "space_charge", "edges", "float32", "backwards", "mixed_species"]
FEATURES = [*PHYSICS, "ctrl_c", "pickling", "checkpoint"]
N, STEPS, EVERY = 150, 48, 4
DT = 2.0**-38
"""The beam goes 0.8 mm in a step. Its multiples are exact, so a run that starts later has the same times."""


def cases():
    """All pairs, and some larger sets. Those in float32, and the large with space charge, wait for a GPU."""
    rng = np.random.default_rng(18)
    larger = [tuple(itertools.compress(FEATURES, rng.random(len(FEATURES)) < 0.6)) for _ in range(30)]
    for features in [*itertools.combinations(FEATURES, 2), *larger, tuple(FEATURES)]:
        is_dear = "float32" in features or ("space_charge" in features and 2 < len(features) < len(FEATURES))
        yield pytest.param(features, id="+".join(features), marks=[pytest.mark.gpu] * is_dear)


def generator(features):
    return np.random.default_rng(zlib.crc32(" ".join(features).encode()))


def beam(features, device):
    rng = generator(features)
    mixed = ng.Species(-e * rng.integers(1, 3, N), m_e * rng.uniform(1, 3, N))
    p = ng.Particles(
        *rng.normal(0, 1e-3, (3, N)),
        *rng.normal([[0], [0], [1]], 0.03, (3, N)),
        species=mixed if "mixed_species" in features else ng.electron,
        weight=rng.uniform(1e6, 2e6, N),
        dtype=np.float32 if "float32" in features else np.float64,
    )
    if "births" in features:
        steps = rng.uniform(0, 12, N)
        steps[:20] = np.round(steps[:20])
        steps[-1] = 2 * STEPS
        p.birth_time = DT * steps
    if "backwards" in features:
        p.drift_to((STEPS + 6) * DT)
    return p.to(device)


def settings(features):
    lenses = ng.Quadrupole(-1, 2, 0.5) + ng.Solenoid(-1, 2, 0.02)
    short = ng.Quadrupole(0.005, 0.004, 8) + ng.Solenoid(0.012, 0.01, 0.1) + ng.Dipole(0.025, 3e-4, 0.05)
    screens = [ng.Plane((0, 0, 0.016), (1, 0, 2)), ng.Screen((0, 0, 0), (0, 1, 0), direction=0, crossings=9)]
    return {
        "field": short if "edges" in features else lenses,
        "dt": -DT if "backwards" in features else DT,
        "stop": ng.Plane((1e-3 if "stops" in features else 1, 0, 0.02), (1, 0, 0.02)),
        "screens": screens if "screens" in features else [],
        "space_charge": ng.SpaceCharge((14, 14, 14)) if "space_charge" in features else None,
        "record": range(0, N, 7),
        "every": EVERY,
        "stats": True,
    }


def unbroken(features, device):
    p = beam(features, device)
    return p, [ng.track(p, steps=STEPS, **settings(features))]


@contextlib.contextmanager
def launches_of(length):
    with mock.patch.multiple(pacing, first_length=lambda *_: length, next_length=lambda *_: length):
        yield


def interrupted(p, options, steps):
    """Ctrl-C comes within the launch that ends after `steps`."""
    launch = Run._launch

    def launch_and_signal(run, length):
        if run._done + length == steps:
            signal.raise_signal(signal.SIGINT)
        launch(run, length)

    with (
        launches_of(1),
        mock.patch.object(Run, "_launch", launch_and_signal),
        pytest.raises(KeyboardInterrupt) as caught,
    ):
        ng.track(p, steps=STEPS, **options)
    return caught.value.orbits


def in_parts(features, device, folder):
    """Three runs, of which the first ends amid the births. Launches are short too."""
    rng = generator(features)
    p = beam(features, device)
    options = settings(features)
    runs = []
    for steps in EVERY * np.diff([0, rng.integers(1, 3), rng.integers(3, 12), STEPS // EVERY]):
        if "ctrl_c" in features:
            runs.append(interrupted(p, options, steps))
        else:
            with launches_of(int(rng.integers(1, 6))):
                runs.append(ng.track(p, steps=steps, **options))
        if "pickling" in features:
            p, options, runs = pickle.loads(pickle.dumps((p, options, runs)))
        if "checkpoint" in features:
            p = ng.io.read_particles(ng.io.write_particles(folder / "checkpoint.h5", p), device=device)
    return p, runs


def outcome(p, runs):
    """Everything that some runs in a row have given, as arrays by name."""

    def joined(rows):
        return np.concatenate([rows[0][:1], *[each[1:] for each in rows]])

    found = p.to_dict() | {"time": np.array(p.time), "stopped": np.array(sum(run.stopped for run in runs))}
    found |= {f"orbits {name}": joined([getattr(run, name) for run in runs]) for name in ("t", *PHASE_SPACE)}
    for name in ("time", "count", "charge", "mean_z", "sigma_x", "sigma_uy"):
        found[f"stats {name}"] = joined([np.asarray(getattr(run.stats, name)) for run in runs])
    for k, parts in enumerate(zip(*[run.screens for run in runs], strict=True)):
        seen = ng.concatenate(parts, keep_ids=True)
        table = seen.to_dict()
        order = np.argsort(table["id"], kind="stable")
        found |= {f"screen {k} {name}": table[name][order] for name in ("id", "weight", *PHASE_SPACE)}
        found[f"screen {k} arrival"] = (seen.time + table["time_offset"])[order]
    return found


def assert_close(name, found, expected, tolerance):
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    atol = tolerance * largest if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol, err_msg=name)


@pytest.mark.parametrize("features", list(cases()))
def test_cutting_a_run_changes_no_bit(device, features, tmp_path, ctrl_c_works):
    if "checkpoint" in features:
        pytest.importorskip("h5py", reason="needs the io extra")
    expected = outcome(*unbroken(features, device))
    found = outcome(*in_parts(features, device, tmp_path))
    assert found.keys() == expected.keys()
    rounding = 1e-4 * ({"float32", "space_charge"} <= set(features))  # each run ends its float64 copy
    for name in expected.keys() - ({"screen 1 y"} if rounding else set()):  # that is zero, but for rounding
        # A time of arrival is held as an offset from the mean of its own run.
        assert_close(name, found[name], expected[name], max(rounding, 1e-15 * name.endswith("arrival")))
    assert (0 < expected["stopped"] < N - 1) == ("stops" in features)
    assert (UNBORN in expected["status"]) == ("births" in features)
    assert all(len(values) for values in expected.values() if values.ndim)


@pytest.mark.gpu
@pytest.mark.parametrize("features", list(cases()))
def test_both_back_ends_agree(features):
    expected = outcome(*unbroken(features, "cpu"))
    found = outcome(*unbroken(features, "cuda"))
    for name in expected.keys() - {"screen 1 y"}:  # that is zero, but for rounding
        assert_close(name, found[name], expected[name], 1e-3 if "float32" in features else 1e-9)


@pytest.mark.parametrize("direction", ["forwards", "backwards"])
def test_with_any_step_the_launches_change_no_bit(device, direction):
    features = ("births", "screens", "stops", "edges", "mixed_species", direction)
    options = settings(features)
    options["dt"] *= 0.97
    results = []
    for length in (STEPS, 1, 5):
        p = beam(features, device)
        with launches_of(length):
            results.append(outcome(p, [ng.track(p, steps=STEPS, **options)]))
    np.testing.assert_equal(results[1:], results[:1] * 2)


def test_rows_hold_the_born_and_a_run_backwards_takes_them_home(device):
    features = ("births", "mixed_species")
    born = beam(features, "cpu")
    p, (run,) = unbroken(features, device)
    np.testing.assert_array_equal(run.stats.count, (born.birth_time <= run.t[:, None]).sum(axis=1))
    is_waiting = born.birth_time[run.id] >= run.t[:, None]
    np.testing.assert_array_equal(run.z == born.z[run.id], is_waiting)
    ng.track(p, steps=STEPS, **settings((*features, "backwards")))
    for name, expected in born.to_dict().items():
        assert_close(name, p.to_dict()[name], expected, 1e-10)


@pytest.mark.parametrize("seen_by", ["screen", "stop"])
def test_a_beam_seen_inside_a_field_is_tracked_on_to_second_order(device, seen_by, tmp_path):
    pytest.importorskip("h5py", reason="needs the io extra")
    field = settings(["edges"])["field"]
    middle = ng.Plane((0, 0, 0.016), (1, 0, 2))
    end = ng.Plane((0, 0, 0.03), (0, 0, 1))

    def error(dt):
        direct, halted = (beam(["births"], device)[:-1] for _ in range(2))
        steps = round(2 * STEPS * DT / dt)
        (seen,) = ng.track(direct, field, dt, steps, stop=end, screens=middle).screens
        if seen_by == "stop":
            ng.track(halted, field, dt, steps, stop=middle)
            seen = halted.at_stop()
        seen = ng.io.read_particles(ng.io.write_particles(tmp_path / "seen.h5", seen), device=device)
        seen.births_from_offsets()
        ng.track(seen, field, dt, steps, stop=end)
        found, expected = seen.to_dict(), direct.to_dict()
        assert (found["status"] == 1).all()
        assert_close("stop_time", found["stop_time"], expected["stop_time"], 1e-4)
        return np.std(found["x"] - expected["x"])

    assert error(DT / 4) < error(DT) / 12 < 1e-7
