"""What a user's function reaches by name: its globals, helpers and objects."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

from numgpu.numbers.scanning import is_users
from numgpu.runtime.fingerprint import names_used

_DEPTH = 5
_MOST_ITEMS = 64
"""Of a container that is looked into."""


class Reached:
    """`things` with their names, and the `codes` of the user's functions among them."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.things: list[tuple[str, Any]] = []
        seen: set[int] = set()
        level: list[tuple[str, Any]] = [("", f)]
        for _ in range(_DEPTH):
            level = [(name, each) for name, each in level if id(each) not in seen]
            seen.update(id(each) for _, each in level)
            self.things += level
            level = [part for _, each in level for part in _named_parts(each)]
        functions = (each.__code__ for _, each in self.things if isinstance(each, types.FunctionType))
        self.codes = [code for outer in filter(is_users, functions) for code in _with_inner(outer)]


def _with_inner(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_inner(constant)


def _named_parts(thing: Any) -> list[tuple[str, Any]]:
    if isinstance(thing, types.MethodType):
        return [("self", thing.__self__), ("", thing.__func__)]
    if isinstance(thing, types.FunctionType):
        if not is_users(thing.__code__):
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
    return [*getattr(thing, "__dict__", {}).items(), *_methods(type(thing))]


def _methods(kind: type) -> list[tuple[str, Any]]:
    return [(name, each) for name, each in vars(kind).items() if isinstance(each, types.FunctionType)]


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that is not set yet
        return None
