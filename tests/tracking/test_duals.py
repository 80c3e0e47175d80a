"""The tracking kernel on dual numbers and an axis of settings, against differences of ordinary runs."""

import copy

import numpy as np
import pytest
from scipy.constants import c

import numgpu as ng
from numgpu.numbers.parameters import Parameter
from numgpu.numbers.roles import Numbers
from numgpu.runtime.access import Vectors
from numgpu.runtime.arrays import view
from numgpu.runtime.cuda import compiler
from numgpu.runtime.kernels import by_setting
from numgpu.runtime.setting_rows import rows_of
from numgpu.surfaces.face_table import tabulate_faces
from numgpu.tracking.host.plan import Plan
from numgpu.tracking.host.run import Run
from numgpu.tracking.kernel.arguments import Order, Span, TrackingLaunch
from numgpu.tracking.kernel.loop import tracking_kernel
from tests.compat.support import needs_compiler

pytestmark = pytest.mark.slow

DUAL = Numbers("d2", "d2", "f8", "f8")
COLUMNS = ("x", "y", "z", "ux", "uy", "uz", "stop_time")
U = 3.0
DT = 0.01 * np.hypot(1, U) / (U * c)
"""A step is 1 cm long."""
STEPS = 90
START = np.array([[2e-3, -1e-3, 0.0031, 0.01, 0.02, U], [-1e-3, 3e-3, 0.0177, -0.03, 0.0, 0.8 * U]])


def magnets(gradient=0.05, length=0.1234, z=0.3057, B=2e-3, solenoid=0.02, stop=0.6042):
    line = (
        ng.Quadrupole(0.1013, length, gradient) + ng.Dipole(z, 0.05, B) + ng.Solenoid(z + 0.1, 0.1, solenoid)
    )
    return {"field": line, "stop": (ng.Plane((0, 0, stop), (0.1, 0, 1)),)}


def cavity(E=2e6, end=0.2468):
    return {
        "field": ng.UniformField(E=(0.1 * E, 0, E)).between(0.1013, end).oscillating(1e9, 0.4),
        "stop": (),
    }


def tracker(start, device, job):
    return ng.Tracker(ng.Particles(*start.T, device=device), dt=DT, **job)


def tracked(start, device, job):
    """Indexed by particle and column. Times are in m of light."""
    run = tracker(start, device, job)
    run.run(STEPS)
    return in_metres(np.transpose([ng.to_numpy(getattr(run.p, name)) for name in COLUMNS]))


def in_metres(results):
    results[:, -1] = np.nan_to_num(c * results[:, -1])
    return results


def dual_plan(plain, job):
    options = copy.copy(plain)
    vars(options).update(job)
    plan = Plan(options, DUAL)
    return plan, plan.variant


def with_slopes(start, device, make, names, settings, seeds=0.0):
    """Indexed by setting, particle, column, and then the value and the slope by each name."""
    count = len(settings)
    given = zip(names, np.transpose(settings), np.eye(2), strict=True)
    job = make(**{name: Parameter(name, values, [unit] * count) for name, values, unit in given})
    plain = tracker(np.tile(start, (count, 1)), device, make())
    plan, variant = dual_plan(plain, job)
    backend = plan.columns.device

    first = np.zeros((7, count, len(start), 3))
    first[:6, ..., 0] = start.T[:, None]
    first[:6, ..., 1:] = seeds
    columns = [backend.holding_copy(view(column), np.float64) for column in first]
    *state, stop_time = (rows_of(column, count) for column in columns)
    run = Run(Plan(plain), STEPS).arguments._replace(
        columns=plan.state._replace(position=Vectors(*state[:3]), momentum=Vectors(*state[3:])),
        status=rows_of(plan.columns["status"], count),
        stop_time=stop_time,
        field=plan.field,
        surfaces=plan.surfaces,
        faces=tabulate_faces(plan.faces, (), backend, DUAL),
    )
    args = TrackingLaunch(run, Span(0, STEPS, 0), Order(False, None))
    backend.foreach_by_setting(tracking_kernel(variant), np.full(count, len(start)), args)
    return np.array([in_metres(each) for each in np.stack(list(map(backend.download, columns)), axis=2)])


def differences(run, size):
    step = 1e-6 * size
    return (run(step) - run(-step)) / (2 * step)


def check(start, device, make, sizes, settings, tolerance=1e-6):
    """`sizes` has the two numbers' names, and how much of each changes the result by about 1."""
    for setting, found in zip(settings, with_slopes(start, device, make, sizes, settings), strict=True):
        numbers = dict(zip(sizes, setting, strict=True))
        values = tracked(start, device, make(**numbers))
        np.testing.assert_allclose(found[..., 0], values, rtol=1e-11, atol=1e-13)
        for k, (name, size) in enumerate(sizes.items(), 1):

            def run(step, numbers=numbers, name=name):
                return tracked(start, device, make(**{**numbers, name: numbers[name] + step}))

            expected = differences(run, size)
            assert abs(expected).max() > 1e-3 / size
            np.testing.assert_allclose(
                found[..., k], expected, atol=tolerance * abs(expected).max(), err_msg=name
            )


@pytest.mark.parametrize(
    ("sizes", "settings"),
    [
        ({"gradient": 10, "B": 0.1}, [(0.05, 2e-3), (0.0, 0.0)]),
        ({"length": 1, "z": 1}, [(0.1234, 0.3057), (0.0042, 0.2181)]),
        ({"solenoid": 1, "stop": 1}, [(0.02, 0.6042), (0.0, 0.6042), (0.02, 0.4444)]),
    ],
    ids=["strengths", "edges", "stop"],
)
def test_slopes_through_magnets_and_up_to_a_stop(device, sizes, settings):
    check(START, device, magnets, sizes, settings)


@pytest.mark.thorough
def test_slopes_through_a_field_that_oscillates_also_at_zero(device):
    check(START, device, cavity, {"E": 1e7, "end": 1}, [(2e6, 0.2468)])
    found = with_slopes(START, device, cavity, ["E", "end"], [(0.0, 0.2468)])[0]
    expected = differences(lambda E: tracked(START, device, cavity(E)), 1e7)
    np.testing.assert_allclose(found[..., 1], expected, atol=1e-6 * abs(expected).max())


def test_slopes_of_faces_on_which_a_step_ends(device):
    """The particles meet the dipole's entrance a few last places before or after the end of a step.

    The run's slope has a small jump there, of which differences give the middle.
    """
    start = np.array([[0, 0, 0.25 + k * 2.0**-54, 0, 0, U] for k in range(-12, 13)])
    check(start, device, magnets, {"z": 1, "B": 0.1}, [(0.3, 2e-3)], tolerance=1e-3)


def test_slopes_by_the_starting_point(device):
    seeds = np.zeros((6, 1, 1, 2))
    seeds[2, ..., 0] = seeds[3, ..., 1] = 1
    found = with_slopes(START, device, lambda **_: magnets(), "ab", [(0, 0)], seeds)[0]
    for k, column in ((1, 2), (2, 3)):
        shift = np.eye(6)[column]
        expected = differences(lambda step, shift=shift: tracked(START + step * shift, device, magnets()), 1)
        np.testing.assert_allclose(found[..., k], expected, atol=1e-6)


def test_values_have_the_bits_of_an_ordinary_run_on_the_cpu():
    found = with_slopes(START, "cpu", magnets, ["length", "B"], [(0.1234, 2e-3)])[0]
    assert found[..., 0].tolist() == tracked(START, "cpu", magnets()).tolist()


def test_a_stop_that_has_no_slopes_is_refused():
    stop = ng.StopWhere(lambda x, y, z, t: z > 0.5)
    with pytest.raises(ValueError, match="StopWhere is found by bisection"):
        dual_plan(tracker(START, "cpu", magnets()), {"stop": (stop,)})


@needs_compiler
@pytest.mark.thorough
def test_the_kernel_compiles_for_a_gpu():
    kernel = tracking_kernel(dual_plan(tracker(START, "cpu", magnets()), {})[1])
    assert compiler.build(by_setting(kernel), "sm_80").entry.endswith("_by_setting")
