"""Assignment to the attributes of Particles, and the mistakes that it invites."""

from __future__ import annotations

import collections
import difflib
import sys
import warnings
import weakref
from typing import Any, NamedTuple

from numgpu.numbers import scanning
from numgpu.numbers.parameters import Varied
from numgpu.ops import transfer
from numgpu.particles import extra, intake
from numgpu.particles.columns import Columns
from numgpu.runtime import choice
from numgpu.runtime.arrays import Array, View, require_numbers, require_outputs, view, view_or_convert

_OTHER_NAMES = {
    "w": "weight",
    "t": "time",
    **dict.fromkeys(("charge", "mass"), "species"),
    **{letter + axis: "u" + axis for letter in "pv" for axis in "xyz"},
}


class _Filled(NamedTuple):
    name: str
    array: weakref.ref[Array]
    source_ids: tuple[int, int]


_filled_since_read: collections.deque[_Filled] = collections.deque(maxlen=32)
"""The arrays assigned to since any array attribute was read. `a, b = c, d` reads both before it assigns."""


def read(columns: Columns, name: str) -> Array:
    """A column as the user sees it. It is called by the attribute's getter."""
    if scanning.current():
        columns.lend(sys._getframe(2))
    _filled_since_read.clear()
    return _array(columns, name)


def assign(columns: Columns, name: str, values: Any, stacklevel: int) -> None:
    """Fill a column in place. `stacklevel` counts the frames from here to the user's line."""
    columns.vary_with(values)
    array = _array(columns, name)
    if values is array:  # `p.x += 1` ends by assigning the array to itself
        return
    _check_not_overwritten(name, array, values, stacklevel + 1)
    if name in columns.extra:
        given = extra.values_of(name, values)
        extra.require_exact(columns[name], given)
    else:
        given = view_or_convert(values, name)
    fill(columns[name], given)
    _note_filled(name, array, values)


def _array(columns: Columns, name: str) -> Array:
    return columns.adopted.get(name, columns.arrays[name].owner)


def fill(column: View, values: View) -> None:
    require_numbers(values)
    require_outputs([column])
    if values.shape not in ((), column.shape):
        raise ValueError(f"{column.name} takes a number or {column.size} values, not shape {values.shape}")
    if column.dtype.kind != "f":
        intake.check_integers(column, values)
    device = choice.holding(column)
    device.copy(column, transfer.copy_to(device.shared, values, column.dtype))


def _note_filled(name: str, array: Array, values: Any) -> None:
    if type(array).__weakrefoffset__:
        _filled_since_read.append(_Filled(name, weakref.ref(array), (id(values), id(_whole(values)))))


def _check_not_overwritten(name: str, array: Array, values: Any, stacklevel: int) -> None:
    """Refuse the second half of a swap, and warn of other values that were overwritten after being read."""
    earlier = list(_filled_since_read)
    for filled in earlier:
        overwritten = filled.array()
        if overwritten is not None and (overwritten is values or overwritten is _whole(values)):
            problem = (
                f"{name} is given the array {filled.name}, whose earlier values have just been overwritten: "
                "assignment fills an array in place. To exchange arrays, take them from a copy, as in "
                f"old = p.copy(); p.{filled.name}, p.{name} = old.{name}, old.{filled.name}"
            )
            if any(id(array) in each.source_ids for each in earlier):
                raise ValueError(problem)
            warnings.warn(problem, stacklevel=stacklevel)
            return


def _whole(values: Any) -> Any:
    """The array that `values` is a slice of, if any."""
    base = getattr(values, "base", None)
    return values if base is None else base


def check_attribute(p: Any, name: str, value: Any) -> None:
    """For an attribute of the program's own: refuse a value for each particle, and warn of a misspelling."""
    attributes = vars(p)
    meant = None if name in attributes else _meant_by(name, type(p))
    is_same = name in attributes and attributes[name] is value  # an older pickle's array, after `p.spin += 1`
    if "_columns" in attributes and _has_entry_for_each(value, p._columns.n) and not is_same:
        raise AttributeError(
            f"p.{name} is given a value for each of the {p._columns.n:,} particles, which would not "
            f"follow them through selections, sorts and files: call p.add_column({name!r}, values)"
            + (f". Or did you mean p.{meant}?" if meant else "")
        )
    if meant:
        warnings.warn(
            f"numgpu does not use p.{name}: did you mean p.{meant}? "
            "For an attribute of your own, choose another name",
            stacklevel=3,
        )


def _has_entry_for_each(value: Any, n: int) -> bool:
    """Arrays of (n, 3) and (3, n) count too. An empty list does not, since a rank may have no particles."""
    if isinstance(value, list):
        return len(value) == n > 0
    shape = view(value).shape if isinstance(value, Varied) else getattr(value, "shape", None)
    return isinstance(shape, tuple) and hasattr(value, "dtype") and n in (*shape[:1], *shape[-1:])


def _meant_by(name: str, kind: type) -> str | None:
    """The attribute that `name` misspells. Names such as `label`, `x0` and `weight_before` misspell none."""
    if name[-1:].isdigit() or hasattr(kind, name):
        return None
    settable = [each for each in dir(kind) if hasattr(getattr(kind, each), "__set__")]
    close = difflib.get_close_matches(name.lower(), settable, n=1, cutoff=0.8)
    return close[0] if close else _OTHER_NAMES.get(name)
