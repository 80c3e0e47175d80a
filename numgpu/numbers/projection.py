"""Take one setting out of anything that holds varied numbers.

A class takes part in one of two ways. It has `_settings`, which is 0 if it does not vary, and `_in_setting`.
Or it has `_CACHES`, the names of those attributes that it can make again: then the others are looked into.
So are those of the user's dataclasses.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from numgpu.numbers import scanning

_PLAIN = frozenset((float, int, bool, str, type(None), np.float64))


def settings_in(thing: Any) -> int:
    """How many settings a thing has values for, or 0 if it is the same in all."""
    kind = type(thing)
    if kind in _PLAIN:
        return 0
    if hasattr(kind, "_in_setting"):
        return thing._settings
    parts = parts_of(thing)
    if _PLAIN.issuperset(map(type, parts)):
        return 0
    return next(filter(None, map(settings_in, parts)), 0)


def in_setting(thing: Any, setting: int) -> Any:
    """The thing as one setting sees it. Arrays are views."""
    return _projector(thing)(setting)


def each_of(thing: Any, settings: int) -> list[Any]:
    return list(map(_projector(thing), range(settings)))


def _projector(thing: Any) -> Callable[[int], Any]:
    if not settings_in(thing):
        return lambda setting: thing
    if hasattr(type(thing), "_in_setting"):
        return thing._in_setting
    parts = list(map(_projector, parts_of(thing)))
    return lambda setting: rebuilt(thing, [part(setting) for part in parts])


def parts_of(thing: Any) -> Sequence[Any]:
    """The items of a container, or the attributes of a class that has `_CACHES`."""
    if isinstance(thing, tuple | list):
        return thing
    if isinstance(thing, dict):
        return list(thing.values())
    if isinstance(thing, slice):
        return thing.start, thing.stop, thing.step
    if isinstance(thing, np.ndarray):
        return thing.ravel().tolist() if thing.dtype == object else ()
    return list(attributes_of(thing).values()) if is_record(thing) else ()


def is_record(thing: Any) -> bool:
    """Whether its attributes are looked into."""
    kind = type(thing)
    if hasattr(kind, "_CACHES") or kind is types.SimpleNamespace:
        return True
    is_ours = kind.__module__.startswith("numgpu.")
    return hasattr(kind, "__dataclass_fields__") and hasattr(thing, "__dict__") and not is_ours


def attributes_of(thing: Any) -> dict[str, Any]:
    kind: Any = type(thing)
    caches = _caches_of(kind)
    return {name: value for name, value in vars(thing).items() if name not in caches}


@functools.cache
def _caches_of(kind: Any) -> frozenset[str]:
    cached = (name for name in dir(kind) if isinstance(getattr(kind, name, None), functools.cached_property))
    return frozenset((*getattr(kind, "_CACHES", ()), *cached))


def rebuilt(like: Any, parts: list[Any]) -> Any:
    """Like a thing, with other `parts_of`."""
    kind: Any = type(like)
    if isinstance(like, tuple | list):
        return kind._make(parts) if hasattr(kind, "_make") else kind(parts)
    if isinstance(like, dict):
        return dict(zip(like, parts, strict=True))
    if isinstance(like, slice):
        return slice(*parts)
    if isinstance(like, np.ndarray):
        return np.array(parts).reshape(like.shape)
    made = kind.__new__(kind)
    empty = {
        name: type(each)()
        for name in getattr(kind, "_CACHES", ())
        if type(each := vars(like).get(name)) in (dict, list)
    }
    vars(made).update(zip(attributes_of(like), parts, strict=True), **empty)
    return made


def results_by_setting(
    function: Callable[..., Any], args: Sequence[Any], options: dict[str, Any], settings: Iterable[int]
) -> list[Any]:
    """Call a function for these settings in turn, as if there were no scan. Their errors are collected."""
    of_args, of_options = list(map(_projector, args)), _projector(options)
    results = []
    errors: dict[int, Exception] = {}
    with scanning.within(None):
        for setting in settings:
            try:
                results.append(function(*[each(setting) for each in of_args], **of_options(setting)))
            except scanning.FAILURES as error:
                errors[setting] = error
    if errors:
        scanning.fail(errors)
    return results
