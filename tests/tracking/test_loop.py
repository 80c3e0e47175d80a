"""The one loop: where it accepts a step, and which particles it gives threads."""

import numpy as np
import pytest
from scipy.constants import c

import numgpu as ng
from numgpu.physics.jitable import jitable
from numgpu.tracking.host import pacing, plan
from numgpu.tracking.host.run import Run
from numgpu.tracking.kernel.arguments import Variant
from tests.tracking.test_runs import bits

STEPS, DT = 60, 0.01 / c
UNIFORM = ng.UniformField(B=(0, 0, 0.01))


@jitable
def note_step(state, constants, step, i, run):
    """Counts in the ids, by the digits of a number that only each step once and in order gives."""
    run.ids[i] += 1001 if run.ids[i] % 1000 == step else 1_000_000_000
    return state


def counted_steps(monkeypatch, p, field, **options):
    monkeypatch.setattr(plan, "Variant", lambda *flags, **named: Variant(*flags, **named, process=note_step))
    monkeypatch.setattr(pacing, "first_length", lambda *_: 7)
    p.id = np.zeros(len(p), np.int64)
    ng.track(p, field, DT, STEPS, **options)
    ids = ng.to_numpy(p.id)
    assert (ids // 1000 == ids % 1000).all()
    return ids % 1000


def beam(device, n=70):
    return ng.Particles(1e-3, 0, np.linspace(0, 0.2, n), 0, 0, 1e3, device=device)


def test_each_step_is_accepted_once_also_before_a_failure(device, monkeypatch):
    p = beam(device)
    start = ng.to_numpy(p.z).copy()
    field = ng.AnalyticField(lambda x, y, z, t: (0, 0, 0, 0, 0, np.nan if z > 0.7 else 0.01))
    with pytest.warns(RuntimeWarning, match="non-finite"):
        counts = counted_steps(monkeypatch, p, field)
    np.testing.assert_array_equal(counts, np.minimum(STEPS, np.floor((0.7 - start) / 0.01 + 0.0001)))


@pytest.mark.parametrize("field", [UNIFORM, ng.Quadrupole(0.205, 0.1, 1) + ng.Solenoid(0.333, 0.004, 1)])
def test_each_step_is_accepted_once_through_faces_and_up_to_a_stop(device, monkeypatch, field):
    p = beam(device)
    counts = counted_steps(monkeypatch, p, field, stop=ng.Plane((0, 0, 0.7013), (0, 0, 1)))
    expected = np.nan_to_num(ng.to_numpy(p.stop_time) // DT, nan=STEPS)
    assert 0 < (expected < STEPS).sum() < len(p)
    np.testing.assert_array_equal(counts, expected)


def test_an_adaptive_step_is_accepted_once_whatever_its_substeps(device, monkeypatch):
    g = ng.GuidingCentres([0, 0.1], 0, 0, 1e-16, 0.5, UNIFORM, device=device)
    assert counted_steps(monkeypatch, g, UNIFORM, tolerance=1e-9).tolist() == [STEPS] * 2


@pytest.mark.simulator
def test_stopped_particles_give_up_their_threads_and_no_bit_changes(device, monkeypatch, rng):
    z = np.where(rng.random(90) < 0.8, 0.999, rng.random(90))
    start = ng.Particles(1e-3, 0, z, 0.1, 0, 10, device=device)
    options = {"stop": ng.Plane((0, 0, 1), (0, 0, 1)), "record": [z.argmax(), z.argmin()], "every": 5}
    whole, in_parts = start.copy(), start.copy()
    expected = ng.track(whole, UNIFORM, DT, STEPS, **options)

    threads, launch = [], Run._launch
    monkeypatch.setattr(pacing, "first_length", lambda *_: 2)
    monkeypatch.setattr(Run, "_launch", lambda run, n: (threads.append(run._order.threads), launch(run, n)))
    found = ng.track(in_parts, UNIFORM, DT, STEPS, **options)
    assert threads[:2] == [90, (z < 0.98).sum() + 1]
    assert threads[-1] < threads[1]
    assert bits(in_parts) == bits(whole)
    assert (found.stopped, found.z.tolist()) == (expected.stopped, expected.z.tolist())
