"""A Parameter computes as the floats of its settings would, and refuses what needs a single value."""

import math
import operator
import pickle

import numpy as np
import pytest

from numgpu.numbers import by_setting, parameter_checks
from numgpu.numbers.parameters import Parameter
from numgpu.numbers.partials import PARTIALS

OPERATORS = [getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")]
FUNCTIONS = [
    *((ufunc, ufunc.nin) for ufunc in PARTIALS),
    *((function, 2) for function in (*OPERATORS, by_setting.minimum, by_setting.maximum)),
    *((function, 1) for function in (operator.neg, operator.pos, abs, by_setting.cos, by_setting.sin)),
    (by_setting.length_of, 3),
    (lambda a: a**2 + 3**a - np.float64(2) * a / np.int64(3) + (1 - a) % 0.3 + 1 / a, 1),
]


@pytest.mark.parametrize(("function", "arity"), FUNCTIONS)
def test_values_have_the_bits_of_floats_and_slopes_match_differences(function, arity, rng):
    values = rng.uniform(0.05, 0.95, (arity, 300)) + (function is np.arccosh)
    result = function(*(Parameter("k", row, np.eye(arity)[[k] * 300]) for k, row in enumerate(values)))

    def plain(columns):
        return np.array([function(*column) for column in columns.T.tolist()])

    np.testing.assert_array_equal(result.values, plain(values))
    differences = [
        (plain(values + step) - plain(values - step)) / 2e-8 for step in 1e-8 * np.eye(arity)[..., None]
    ]
    np.testing.assert_allclose(result.slopes.T, differences, rtol=1e-5, atol=1e-6)


def test_a_slope_of_zero_stays_zero_where_a_function_is_steep():
    k = Parameter("k", [0.0, 0.0], [[0.0], [1.0]])
    assert np.sqrt(k).slopes.tolist() == [[0], [math.inf]]
    assert (k**2).slopes.tolist() == (k**0).slopes.tolist() == [[0], [0]]


@pytest.mark.parametrize(
    "use",
    [bool, float, int, math.sin, range, lambda k: not k < 1, lambda k: k in [1, 2], lambda k: max(k, 0.0)],
)
def test_what_needs_one_value_is_refused_by_name(use):
    with pytest.raises(TypeError, match=r"k\[3\] has a value for each setting"):
        use(2 * Parameter("k[3]", [1.0, 2.0]))


def test_shapes_must_agree():
    k = Parameter("k", [1, 2], [[1], [1]])
    with pytest.raises(ValueError, match=r"<k in 2 .* <q in 1 .* the same settings"):
        k + Parameter("q", [1])
    with pytest.raises(ValueError, match=r"k and q .* as many slopes"):
        k * Parameter("q", [1, 2], np.ones((2, 3)))
    for values, slopes in ([], None), ([[1]], None), ([1, 2], [1, 2]), ([1, 2], [[1]]):
        with pytest.raises(ValueError, match=r"k need"):
            Parameter("k", values, slopes)


def test_it_keeps_its_own_copy_and_pickles():
    values = np.array([1.0, 2.0])
    k = Parameter("k", values, np.eye(2))
    values[0] = 5
    assert by_setting.identical(pickle.loads(pickle.dumps(k)), Parameter("k", [1, 2], np.eye(2)))
    assert not by_setting.identical(k, Parameter("k", [1, 2]))


@pytest.mark.parametrize(
    ("check", "bad"),
    [
        (parameter_checks.finite, math.nan),
        (parameter_checks.finite, math.inf),
        (parameter_checks.positive, 0.0),
    ],
)
def test_checks_name_the_setting_that_fails(check, bad):
    with pytest.raises(ValueError, match=rf"radius must be .*, not {bad}"):
        check("radius", Parameter("k", [1.0, bad, 2.0]))
    with pytest.raises(ValueError, match="radius has a slope that is not finite"):
        check("radius", Parameter("k", [1.0, 2.0], [[0], [math.inf]]))
