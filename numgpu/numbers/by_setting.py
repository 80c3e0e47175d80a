"""What host code uses in place of `if`, `min` and `math` on numbers that may be Parameters.

Floats give floats, and a Parameter gives in each setting the bits of that float.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from numgpu.numbers import projection, scanning
from numgpu.numbers.parameters import (
    Floats,
    Number,
    NumberVec,
    Parameter,
    Varied,
    derived,
    in_turn,
    leading,
    values_of,
    varied,
)
from numgpu.numbers.partials import Partials

Mask = Any
"""A bool, or an array or a Varied with one for each setting."""
F = TypeVar("F", bound=Callable[..., Any])

_NUMBERS = frozenset((Parameter, Varied))


def each_setting(function: F) -> F:
    """A decorator. Where a scan varies an argument, the function is called for each setting in turn."""

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if not scanning.current():
            return function(*args, **options)
        if options.get("out") is not None or options.get("comm") is not None:
            scanning.refuse(f"{function.__name__} takes no out= or comm= in a scan: leave that out")
        return in_turn(function, *args, **options)

    return cast(F, call)


def call_where(mask: Mask, function: Callable[..., Any], *args: Any) -> list[Any]:
    """Call a function with the plain values of each setting that a mask has. It is for checks that raise."""
    if not in_any(mask):
        return []
    if not (settings := np.size(values_of(mask)) * np.ndim(values_of(mask)) or projection.settings_in(args)):
        return [function(*args)]
    chosen = np.flatnonzero(np.broadcast_to(values_of(mask), settings)).tolist()
    return projection.results_by_setting(function, args, {}, chosen)


def in_first(mask: Mask, thing: Any) -> Any:
    """A thing in the first setting that a mask has, as for a warning."""
    return projection.in_setting(thing, int(np.argmax(values_of(mask))))


def common(choice: Any) -> Any:
    """The value on which all settings agree. If they do not, the scan goes on with each group by itself."""
    if not (settings := projection.settings_in(choice)):
        return choice
    each = projection.each_of(choice, settings)
    scanning.require_alike(each)
    return each[0]


def varies(*numbers: Number) -> bool:
    return not _NUMBERS.isdisjoint(map(type, numbers))


def in_any(mask: Mask) -> bool:
    return mask if type(mask) is bool else bool(values_of(mask).any())


def is_nonzero(number: Number) -> Mask:
    """Where a number has a value or a slope, so that what it scales cannot be left out."""
    if type(number) is not Parameter:
        return values_of(number) != 0
    return (number.values != 0) | (number.slopes is not None and number.slopes.any(axis=1))


def lowest(number: Number) -> Any:
    """The least value of all settings. NaN does not count."""
    return np.fmin.reduce(number.values).item() if type(number) in _NUMBERS else number


def highest(number: Number) -> Any:
    """The greatest value of all settings. NaN does not count."""
    return np.fmax.reduce(number.values).item() if type(number) in _NUMBERS else number


def total(number: Number) -> Any:
    """The sum over all settings."""
    return number.values.sum().item() if type(number) in _NUMBERS else number


def whole(number: Number) -> Any:
    """As `int`."""
    return Varied(number.name, number.values.astype(np.int64)) if varies(number) else int(number)


def table_of(numbers: Sequence[Number]) -> Floats:
    """A row for each number, with a column for each setting, or with one column if none varies."""
    if (first := leading(numbers)) is None:
        return np.array(numbers, float)[:, None]
    table = np.empty((len(numbers), len(first.values)))
    for row, number in zip(table, numbers, strict=True):
        row[:] = values_of(number)
    return table


def numbers_in(table: Floats) -> list[Number]:
    """It undoes `table_of`."""
    numbers = table[:, 0].tolist()
    if table.shape[1] > 1:
        bits = table.view(np.int64)
        for row in np.flatnonzero((bits != bits[:, :1]).any(axis=1)).tolist():
            numbers[row] = varied("a field's geometry", table[row])
    return numbers


def over(a: Number, b: Number) -> Number:
    """a / b, or infinity where b is zero."""
    is_zero = values_of(b) == 0
    return where(is_zero, math.inf, a / where(is_zero, 1.0, b))


def from_values(values: Any) -> Number:
    """A number without slopes, which is a float if it is the same in all settings."""
    if not isinstance(values, np.ndarray):
        return float(values)
    bits = values.view(np.int64)
    is_same = bits[0] == bits[-1] and (bits == bits[0]).all()
    return float(values[0]) if is_same else varied("a field's geometry", values)


def without_slopes(number: Number) -> Number:
    return from_values(number.values) if type(number) is Parameter else number


def plain_vector(vector: NumberVec) -> NumberVec:
    """`without_slopes` of each part."""
    return without_slopes(vector[0]), without_slopes(vector[1]), without_slopes(vector[2])


def has_slopes(number: Number) -> bool:
    return type(number) is Parameter and number.slopes is not None


def simplified(number: Number) -> Number:
    """A float in the place of a Parameter that has no slopes and is the same in all settings."""
    return from_values(number.values) if type(number) is Parameter and number.slopes is None else number


def simplified_vector(vector: NumberVec) -> NumberVec:
    return (
        (simplified(vector[0]), simplified(vector[1]), simplified(vector[2])) if varies(*vector) else vector
    )


def rounded(number: Number, rounding: Callable[[Any], Any]) -> Number:
    """`rounding` of the values. The slopes stay, since it stands for no change."""
    if type(number) is not Parameter:
        return float(rounding(number))
    return Parameter(number.name, rounding(number.values), number.slopes)


def stored_as(number: Number, real: str) -> Number:
    """Rounded to a type of float, and without slopes."""
    return from_values(np.asarray(values_of(number), real).astype(float)[()])


def choose(choices: Floats, options: Sequence[Number]) -> Number:
    """`options[choices[s]]` in setting s, with its slopes."""
    if len(choices) == 1:
        return options[choices[0]]
    used = np.flatnonzero(np.bincount(choices)).tolist()
    if len(used) == 1:
        return options[used[0]]
    first = leading([options[k] for k in used])
    values = np.empty(len(choices))
    slopes = np.zeros_like(first.slopes) if first is not None and first.slopes is not None else None
    for k in used:
        np.copyto(values, values_of(options[k]), where=choices == k)
        if slopes is not None and getattr(options[k], "slopes", None) is not None:
            np.copyto(slopes, options[k].slopes, where=(choices == k)[:, None])
    return from_values(values) if first is None else Parameter(first.name, values, slopes)


def where(mask: Mask, chosen: Number, otherwise: Number) -> Number:
    if type(mask) is bool or not isinstance(mask := values_of(mask), np.ndarray):
        return chosen if mask else otherwise
    if (count := np.count_nonzero(mask)) in (0, len(mask)):
        return chosen if count else otherwise
    if has_slopes(chosen) or has_slopes(otherwise):
        return choose(mask.astype(np.intp), (otherwise, chosen))
    values = np.where(mask, values_of(chosen), values_of(otherwise))
    if {type(chosen), type(otherwise)} <= {bool, int, Varied}:
        return Varied("a count", values)
    first = leading((chosen, otherwise))
    return varied(first.name, values) if first is not None else from_values(values.astype(float))


def minimum(a: Number, b: Number) -> Number:
    """As `min`, so a NaN in `a` stays."""
    return (
        where(values_of(b) < values_of(a), b, a) if type(a) in _NUMBERS or type(b) in _NUMBERS else min(a, b)
    )


def maximum(a: Number, b: Number) -> Number:
    """As `max`, so a NaN in `a` stays."""
    return (
        where(values_of(b) > values_of(a), b, a) if type(a) in _NUMBERS or type(b) in _NUMBERS else max(a, b)
    )


def largest_finite(*numbers: Number) -> Number:
    """The greatest magnitude that is finite, or zero. It has no slopes."""
    if not varies(*numbers):
        return max(map(abs, filter(math.isfinite, numbers)), default=0.0)
    largest: Any = 0.0
    for values in map(values_of, numbers):
        largest = np.maximum(largest, np.where(np.isfinite(values), abs(values), 0.0))
    return from_values(largest)


def identical(a: Any, b: Any) -> bool:
    """Whether two numbers, or nested tuples of them, agree in every value and slope."""
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    if not varies(a, b):
        return bool(a == b)
    return not (in_any(values_of(a) != values_of(b)) or in_any(is_nonzero(rounded(a - b, np.zeros_like))))


def _from_math(function: Callable[..., float], partials: Partials) -> Callable[..., Number]:
    """A function of the math module, called for each setting, since NumPy's may round otherwise."""

    def on_values(*values: Any) -> Floats:
        return np.fromiter(map(function, *(each.tolist() for each in np.broadcast_arrays(*values))), float)

    return lambda *numbers: derived(on_values, partials, *numbers) if varies(*numbers) else function(*numbers)


cos = _from_math(math.cos, [lambda f, a: -np.sin(a)])
sin = _from_math(math.sin, [lambda f, a: np.cos(a)])
length_of = _from_math(math.hypot, [lambda f, *parts, k=k: parts[k] / f for k in range(3)])


def sqrt(number: Number) -> Number:
    return np.sqrt(number) if varies(number) else math.sqrt(number)
