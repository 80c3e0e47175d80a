"""A copy of a user's function and of its helpers, with the values that their globals have now."""

from __future__ import annotations

import builtins
import contextlib
import dis
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks
from numgpu.numbers import scanning
from numgpu.numbers.projection import settings_in
from numgpu.runtime.arrays import view_or_convert
from numgpu.runtime.choice import holding
from numgpu.runtime.fingerprint import declared_signatures, fingerprint, is_library, names_used
from numgpu.runtime.user_code.blame import compile_error, start_of

Constants = dict[tuple[str, ...], dict[str, Any]]
"""For each function or module, by the names that lead to it, the numbers and arrays that are read there.

Older pickles hold these, where newer ones hold a definition.
"""


class Origin(NamedTuple):
    """Where a function was defined. Its own `__module__` and `__qualname__` may be those of one it wraps."""

    module: str
    name: str

    @staticmethod
    def of(function: types.FunctionType) -> Origin:
        name = function.__code__.co_name
        dotted = function.__qualname__ if function.__qualname__.rpartition(".")[2] == name else name
        return Origin(str(function.__globals__.get("__name__")), dotted)


@dataclass(frozen=True, eq=False)
class Declared:
    """A helper that was given signatures, each a result type and parameter types."""

    function: types.FunctionType
    signatures: list[tuple[Any, tuple[Any, ...]]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`digest` is None if the function uses something whose effect on the code cannot be told."""

    function: types.FunctionType | Declared
    code: types.CodeType
    origins: dict[types.FunctionType, Origin]
    digest: str | None


_taken: dict[tuple[str, str, int], Snapshot] = {}


def snapshot(
    function: Any, role: str, saved: Constants | Snapshot | None = None, with_defaults: bool = True
) -> Snapshot:
    """`saved` is an earlier snapshot, or its constants, which count for more than today's globals.

    Functions that differ in their defaults alone are equal for a caller that passes every argument.
    """
    if isinstance(saved, Snapshot):
        return saved
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, types.FunctionType):
        raise TypeError(f"{role} must be a plain Python function, not {checks.describe(function)}")
    copier = Copier(saved or {})
    copy = copier.function(plain, ())
    if not with_defaults:
        copy.__defaults__ = None
    return interned(_as_declared(copy, function), copier.origins)


def interned(copy: types.FunctionType | Declared, origins: dict[types.FunctionType, Origin]) -> Snapshot:
    """The one snapshot for all copies that are equal."""
    code = undeclared(copy).__code__
    taken = Snapshot(copy, code, origins, fingerprint(copy))
    if taken.digest is None:
        return taken
    return _taken.setdefault((taken.digest, code.co_filename, code.co_firstlineno), taken)


def undeclared(copy: types.FunctionType | Declared) -> types.FunctionType:
    return copy.function if isinstance(copy, Declared) else copy


def blank_function(code: types.CodeType, name: str) -> types.FunctionType:
    """One with no globals, no defaults and empty cells."""
    scope = {"__builtins__": builtins, "__name__": "user_code"}
    cells = tuple(types.CellType() for _ in code.co_freevars)
    # Numba passes by position, and takes a keyword for any parameter.
    flat = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return types.FunctionType(flat, scope, name, None, cells)


def _as_declared(copy: types.FunctionType, original: Any) -> types.FunctionType | Declared:
    if typed := getattr(original, "locals", None):
        name, kind = next(iter(typed.items()))
        raise compile_error(
            start_of(copy.__code__),
            f"numgpu cannot honour locals={typed}: leave that out, and convert the value where it is "
            f"assigned, as in {name} = numba.{kind}(...)",
        )
    signatures = declared_signatures(original)
    return Declared(copy, signatures) if signatures else copy


class Copier:
    def __init__(self, saved: Constants) -> None:
        self.origins: dict[types.FunctionType, Origin] = {}
        self._saved = saved
        self._copies: dict[Any, Any] = {}

    def function(self, function: types.FunctionType, path: tuple[str, ...]) -> types.FunctionType:
        if function in self._copies:
            return self._copies[function]
        code = function.__code__
        copy = self._copies[function] = blank_function(code, function.__name__)
        copy.__defaults__ = _defaults(function) or None
        scope, cells = copy.__globals__, copy.__closure__ or ()
        self.origins[copy] = Origin.of(function)

        names = names_used(code)
        seen = {
            name: function.__globals__[name] for name in _global_names(code) & function.__globals__.keys()
        }
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a cell that is still empty
                seen[f"captured {name}"] = cell.cell_contents
        for name, value in seen.items() if scanning.current() else ():
            if settings_in(value):
                scanning.refuse(
                    f"{function.__name__} uses {name.removeprefix('captured ')}, which has a value for each "
                    "setting: pass it as a parameter, as in AnalyticField(f, a=k[0]) or StopWhere(f, a=k[0])"
                )
        scope.update(self._values(seen, names, path))
        for name, cell in zip(code.co_freevars, cells, strict=True):
            if f"captured {name}" in scope:
                cell.cell_contents = scope.pop(f"captured {name}")
        return copy

    def _values(
        self, seen: Mapping[str, Any], names: frozenset[str], path: tuple[str, ...]
    ) -> dict[str, Any]:
        given = sorted({**seen, **self._saved.get(path, {})}.items())
        return {name: self._value(value, names, (*path, name)) for name, value in given}

    def _value(self, value: Any, names: frozenset[str], path: tuple[str, ...]) -> Any:
        """`names` are the attributes that the code at hand might take from a module."""
        plain = getattr(value, "py_func", value) if callable(value) else value
        if isinstance(plain, types.FunctionType) and not is_library(plain):
            return _as_declared(self.function(plain, path), value)
        if isinstance(value, types.ModuleType) and not is_library(value):
            if (value, names) not in self._copies:
                copy = self._copies[value, names] = types.ModuleType(value.__name__)
                seen = {name: vars(value)[name] for name in names & vars(value).keys()}
                vars(copy).update(self._values(seen, names, path))
            return self._copies[value, names]
        return with_own_arrays(value, f"global {path[-1]}")


def with_own_arrays(value: Any, name: str) -> Any:
    return _mapped_arrays(value, lambda array: own_copy(array, name))


def own_copy(values: Any, name: str) -> Any:
    """A plain C-ordered NumPy array, from any device. An array with no axes is its number."""
    seen = view_or_convert(values, name, any_unit=True)
    if seen.dtype.kind not in "biufcV" or seen.dtype.hasobject or seen.dtype == np.float16:
        raise TypeError(f"{name} must hold integers, or floats of 32 or 64 bits, not {seen.dtype}")
    copy = np.array(holding(seen).download(seen), seen.dtype.newbyteorder("="), order="C")
    return copy if copy.ndim else copy[()]


def _mapped_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """A value with each array in it changed, however deep in tuples."""
    if isinstance(value, tuple):
        parts = [_mapped_arrays(part, change) for part in value]
        return getattr(value, "_make", tuple)(parts)
    return (
        change(value) if hasattr(type(value), "__dlpack__") and not isinstance(value, np.generic) else value
    )


def _defaults(function: types.FunctionType) -> tuple[Any, ...]:
    """Those of the last parameters, with the keyword-only ones among them."""
    code = function.__code__
    keywords = function.__kwdefaults__ or {}
    defaults: tuple[Any, ...] = ()
    for name in reversed(code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]):
        if name not in keywords:
            return defaults
        defaults = (keywords[name], *defaults)
    return (function.__defaults__ or ()) + defaults


def _global_names(code: types.CodeType) -> set[str]:
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return own.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))
