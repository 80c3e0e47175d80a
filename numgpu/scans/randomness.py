"""Refuse a scanned function that draws from a generator which outlives it.

A loop would give each setting other numbers, and a scan the same ones to all.
"""

from __future__ import annotations

import functools
import pickle
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from numgpu.runtime.fingerprint import is_library, names_used

_DEPTH = 4
"""Of helpers, and of attributes of objects, through which a generator is looked for."""
_MOST_ITEMS = 64


class Generators:
    """NumPy's and Python's global ones, and those that a function reaches by name."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self._readers: dict[str, Callable[[], Any]] = {
            "np.random": np.random.get_state,
            "random": random.getstate,
        }
        self._readers.update(_reached(f, "", _DEPTH, set()))
        self._states = self._read()

    def _read(self) -> dict[str, bytes]:
        return {name: pickle.dumps(read()) for name, read in self._readers.items()}

    def require_unused(self) -> None:
        for name, state in self._read().items():
            if state != self._states[name]:
                raise TypeError(
                    f"the function draws random numbers from {name}, so all settings would get the same "
                    "ones: draw them before the scan, as columns of the settings. For numbers that all "
                    "should share, use a seed within the function, as in np.random.default_rng(1)"
                )


def _reached(thing: Any, name: str, depth: int, seen: set[int]) -> Iterator[tuple[str, Callable[[], Any]]]:
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, np.random.Generator):
        yield name, lambda: thing.bit_generator.state
    elif isinstance(thing, np.random.RandomState):
        yield name, thing.get_state
    elif type(thing) is random.Random:
        yield name, thing.getstate
    elif depth:
        for own_name, part in _named_parts(thing):
            yield from _reached(part, own_name, depth - 1, seen)


def _named_parts(thing: Any) -> list[tuple[str, Any]]:
    if isinstance(thing, types.MethodType):
        return [("self", thing.__self__), ("", thing.__func__)]
    if isinstance(thing, types.FunctionType):
        if is_library(thing) and thing.__module__ != "__main__":
            return []
        code = thing.__code__
        cells = dict(zip(code.co_freevars, map(_contents, thing.__closure__ or ()), strict=True))
        used = {name: thing.__globals__[name] for name in names_used(code) & thing.__globals__.keys()}
        defaults = [("a default argument", each) for each in thing.__defaults__ or ()]
        return [*cells.items(), *used.items(), *defaults]
    if isinstance(thing, types.ModuleType | type) or type(thing).__module__.startswith("numgpu"):
        return []
    if isinstance(thing, tuple | list | dict):
        items = thing.values() if isinstance(thing, dict) else thing
        return [("a container's item", each) for each in items] if len(thing) <= _MOST_ITEMS else []
    if isinstance(thing, functools.partial):
        return [("", thing.func), *(("an argument", each) for each in thing.args), *thing.keywords.items()]
    return list(getattr(thing, "__dict__", {}).items())


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that is not set yet
        return None
