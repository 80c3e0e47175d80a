"""Checks of plain arguments. Each returns the clean value or raises an error that names the argument."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
import sys
import traceback
import warnings
from collections.abc import Collection
from typing import Any

from numgpu import units

Vector = tuple[float, float, float]


def real(name: str, value: Any) -> float:
    """A real number, which may be infinite or NaN. One with a unit is taken in SI."""
    if type(value) in (float, int):
        return float(value)
    if not isinstance(value, float):
        value = _bare(name, value)
    if not isinstance(value, str | bytes | complex) and getattr(value, "ndim", 0) == 0:
        try:
            return float(value)
        except (TypeError, ValueError):
            pass
    raise TypeError(f"{name} must be a real number, not {describe(value)}")


def finite(name: str, value: Any) -> float:
    """A finite real number."""
    if type(value) is float and value - value == 0:
        return value
    number = real(name, value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    if type(value) is float and 0 < value < math.inf:
        return value
    number = finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be above zero, not {number}")
    return number


def count(name: str, value: Any, least: int = 0) -> int:
    """A whole number of at least `least` that fits in 62 bits."""
    if type(value) is int and least <= value < 1 << 62:
        return value
    value = _bare(name, value)
    try:
        number = operator.index(value)
    except TypeError:
        hint = f"; write int({value!r})" if isinstance(value, float) and math.isfinite(value) else ""
        raise TypeError(f"{name} must be an integer, not {describe(value)}{hint}") from None
    if isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value}")
    if not least <= number < 1 << 62:
        raise ValueError(f"{name} must be at least {least} and below 2**62, not {number}")
    return number


def is_sequence(value: Any) -> bool:
    """Whether it is several things, as opposed to a number or a string."""
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) != 0


def triple(name: str, value: Any) -> tuple[Any, Any, Any]:
    """Three things, one for each axis."""
    if type(value) is tuple and len(value) == 3:
        return value
    if not is_sequence(value):
        raise TypeError(f"{name} must have three components, not be {describe(value)}")
    if len(value) != 3:
        raise ValueError(f"{name} must have three components, not {len(value)}")
    return value[0], value[1], value[2]


def vector(name: str, value: Any) -> Vector:
    """Three finite numbers."""
    x, y, z = triple(name, value)
    return finite(f"{name}[0]", x), finite(f"{name}[1]", y), finite(f"{name}[2]", z)


def choice(name: str, value: Any, options: Collection[Any]) -> Any:
    """One of `options`."""
    if not (type(value) is str or isinstance(value, numbers.Integral | str)) or value not in options:
        raise ValueError(f"unknown {name} {value!r}: choose one of {', '.join(map(repr, options))}")
    return value


def instance(name: str, value: Any, kind: type) -> None:
    """An object of one of numgpu's classes."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a numgpu.{kind.__name__}, not {describe(value)}")


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the nearest line outside numgpu. Python shows a warning only once for each line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda name: name.startswith("numgpu."), modules)
    warnings.warn(message, category, stacklevel=1 + len(list(inside)))


def _bare(name: str, value: Any) -> Any:
    if hasattr(type(value), "_refuse_as"):  # a number of a scan
        value._refuse_as(name)
    if units.library_of(type(value)):
        value = units.in_si(name, value, units.unit_of(name))
    if getattr(value, "ndim", None) == 0:
        if hasattr(value, "filled") and value.mask:
            raise TypeError(f"{name} is masked: pass a number")
        if getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M"):
            raise TypeError(f"{name} is {value!r}, whose unit would be lost: pass a number of seconds")
    return value


def describe(value: Any) -> str:
    """A short account of a value, for an error message."""
    if getattr(value, "shape", ()):
        return f"an array of shape {tuple(value.shape)}"
    text = repr(value)
    return text if len(text) <= 60 else f"a {type(value).__name__}"
