"""A user's function of x, y, z and t, with its parameters."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu import checks
from numgpu.errors import CompileError
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import in_any
from numgpu.numbers.parameters import values_of
from numgpu.numbers.projection import settings_in
from numgpu.numbers.roles import Numbers, widened
from numgpu.runtime import residents, tables
from numgpu.runtime.arrays import View, view_or_convert
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import Signature
from numgpu.runtime.user_code.program import Program, TableArgument, TableType, program, signature_for
from numgpu.runtime.user_code.snapshot import Constants, Snapshot, own_copy, snapshot
from numgpu.runtime.user_code.tracing import Traced, traced

LONGEST_TUPLE = 64
_FLOAT32 = np.finfo(np.float32)


class Formula:
    """The parameters reach the kernel as arguments, so other values need no new compile.

    A few numbers arrive as a tuple of floats, which stays in registers, unless the function needs an array.
    Numbers among which is a Parameter are held as an array of objects.
    """

    _CACHES = ("_arguments", "_copies")

    def __init__(
        self,
        function: Callable[..., Any],
        given: dict[str, Any],
        role: str,
        saved: Constants | Snapshot | None = None,
    ) -> None:
        self._original = function
        self._role = role
        self._snapshot = snapshot(function, role, saved, with_defaults=False)
        self._given = {name: _parameter(name, value) for name, value in _bound(function, given, role).items()}
        self._arguments: dict[Device, Record] = {}
        self._copies: list[View] = []
        self._values = {name: _as_tuple_if_short(name, value) for name, value in self._given.items()}
        try:
            self.program = self._compiled()
        except CompileError:
            if all(self._values[name] is value for name, value in self._given.items()):
                raise
            self._values = self._given
            self.program = self._compiled()
        self._signatures: dict[str, Signature] = {}
        self._fits_float32 = not reads_time(self._snapshot.code) and all(
            map(_fits_float32, self._values.values())
        )

    @property
    def names(self) -> tuple[str, ...]:
        """What the user may call the function, and its parameters."""
        return "f", "function", *self._given

    def _compiled(self) -> Program:
        return program(self._snapshot, ("f8",) * 4 + self._types("f8"))

    def traced(self) -> Traced:
        return traced(self.program, ("f8",) * 4 + self._types("f8"))

    def _types(self, real: str) -> tuple[Signature | TableType, ...]:
        return tuple(_type(value, real) for value in self._values.values())

    def signature(self, numbers: Numbers) -> Signature:
        """A phase ω·t needs all of ω's digits, so a function that reads the time gets float64 parameters."""
        code = numbers.parameter if self._fits_float32 else widened(numbers.parameter)
        if code not in self._signatures:
            self._signatures[code] = tuple(map(signature_for, self._types(code)))
        return self._signatures[code]

    def arguments(self, device: Device) -> Record:
        if device not in self._arguments:
            self._arguments[device] = tuple(self._argument(value, device) for value in self._values.values())
        return self._arguments[device]

    def _argument(self, value: Any, device: Device) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype == object:
            copies: Any = tables.upload_rows(device, ("f8",), [(part,) for part in value.flat])
            return TableArgument(copies, value.shape)
        table = residents.as_bytes(value)
        if device.gpu is not None:
            table = device.holding_copy(table, np.uint8)
            self._copies.append(table)
        return TableArgument(table.address, value.shape)

    def __repr__(self) -> str:
        texts = [
            f"{name}={checks.describe(value) if isinstance(value, np.ndarray) else value}"
            for name, value in self._values.items()
        ]
        return ", ".join([self._snapshot.code.co_name, *texts])


def _bound(function: Callable[..., Any], given: dict[str, Any], role: str) -> dict[str, Any]:
    """Every parameter after x, y, z and t, in their order."""
    plain = getattr(function, "py_func", function)
    declared = inspect.signature(plain, follow_wrapped=False)
    try:
        if plain.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise TypeError("it cannot take *args or **kwargs")
        bound = declared.bind(0, 0, 0, 0, **given)
    except TypeError as error:
        raise TypeError(
            f"{role} {plain.__name__}{declared} must take x, y, z, t and then the parameters given "
            f"({', '.join(given) or 'none'}): {error}"
        ) from None
    bound.apply_defaults()
    return dict(list(bound.arguments.items())[4:])


def _parameter(name: str, value: Any) -> Any:
    """A number, or a copy of an array."""
    label = f"parameter {name}"
    if not isinstance(value, tuple | list) and not getattr(value, "ndim", 0):
        return parameter_checks.finite(label, value)
    if settings_in(value):
        parts = np.array(value, object)
        for index, part in np.ndenumerate(parts):
            parts[index] = parameter_checks.finite(f"{label}{list(index)}", part)
        return parts
    seen = view_or_convert(value, label, any_unit=True)
    if seen.dtype == object:  # numbers that NumPy has no type for, such as 10**24 or a Fraction
        return own_copy(
            [parameter_checks.finite(f"{label}[{k}]", part) for k, part in enumerate(value)], label
        )
    return own_copy(seen, label)


def _as_tuple_if_short(name: str, value: Any) -> Any:
    if np.ndim(value) != 1 or not 1 <= len(value) <= LONGEST_TUPLE or value.dtype.kind not in "biufO":
        return value
    return tuple(
        parameter_checks.finite(f"parameter {name}[{k}]", part) for k, part in enumerate(value.tolist())
    )


def _type(value: Any, real: str) -> Signature | TableType:
    if isinstance(value, np.ndarray):
        return TableType(np.dtype(float) if value.dtype == object else value.dtype, value.ndim)
    return (real,) * len(value) if isinstance(value, tuple) else real


def _fits_float32(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_fits_float32, value))
    if isinstance(value, np.ndarray):
        return True
    size = abs(values_of(value))
    return not in_any((size > float(_FLOAT32.max)) | ((size > 0) & (size < float(_FLOAT32.tiny))))


def reads_time(code: Any) -> bool:
    time = code.co_varnames[3]
    used = (each.argval for each in dis.get_instructions(code) if "FAST" in each.opname)
    return time in code.co_cellvars or any(
        time in (names if isinstance(names, tuple) else (names,)) for names in used
    )
