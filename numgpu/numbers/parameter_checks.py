"""The checks of `numgpu.checks` for arguments that may be Parameters, whose every setting has to pass."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from numgpu import checks
from numgpu.numbers.by_setting import Mask, call_where, length_of, varies
from numgpu.numbers.parameters import Number, NumberVec, Parameter, values_of


def real(name: str, value: Any) -> Number:
    """A real number, which may be infinite or NaN."""
    return _as_parameter(value) if varies(value) else checks.real(name, value)


def finite(name: str, value: Any) -> Number:
    """A finite real number."""
    if type(value) is float and value - value == 0:
        return value
    return _checked(checks.finite, name, value, -math.inf) if varies(value) else checks.finite(name, value)


def positive(name: str, value: Any) -> Number:
    """A finite number above zero."""
    return _checked(checks.positive, name, value, 0.0) if varies(value) else checks.positive(name, value)


def not_negative(name: str, value: Any) -> Number:
    """A finite number that is zero or more."""
    number = finite(name, value)
    require(values_of(number) >= 0, f"{name} must be zero or more, not {{}}", number)
    return number


def vector(name: str, value: Any) -> NumberVec:
    """Three finite numbers."""
    x, y, z = checks.triple(name, value)
    return finite(f"{name}[0]", x), finite(f"{name}[1]", y), finite(f"{name}[2]", z)


class UnitVector(tuple[Number, Number, Number]):
    """A direction that has unit length already. Scaling it again could change its last bits."""


def direction(name: str, value: Any) -> NumberVec:
    """The unit vector along three finite numbers."""
    x, y, z = vector(name, value)
    if type(value) is UnitVector:
        return x, y, z
    length = length_of(x, y, z)
    require(values_of(length) != 0, f"{name} must have a direction, and is (0, 0, 0)", length)
    return x / length, y / length, z / length


def require(holds: Mask, message: str, *numbers: Any, error: type[Exception] = ValueError) -> None:
    """Raise for the settings in which a condition fails. The message is formatted with their numbers."""

    def refuse(*own: Any) -> NoReturn:
        raise error(message.format(*own))

    if holds is not True:
        call_where(np.logical_not(values_of(holds)), refuse, *numbers)


def _as_parameter(value: Any) -> Parameter:
    if value.values.dtype.kind == "c":
        raise TypeError(f"{value!r} is complex, and must be a real number")
    return value if type(value) is Parameter and not value.is_python else Parameter(value.name, value.values)


def _checked(check: Callable[[str, float], float], name: str, value: Any, above: float) -> Parameter:
    number = _as_parameter(value)
    call_where(~((above < number.values) & (number.values < math.inf)), check, name, number)
    if number.slopes is not None:
        require(np.isfinite(number.slopes).all(axis=1), f"{name} has a slope that is not finite", number)
    return number
