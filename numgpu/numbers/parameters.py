"""Numbers, arrays and other things that have a value for each setting of a scan.

Arithmetic and NumPy's functions give in each setting the bits that plain values would. The usual ones take
all settings in one call of NumPy, and any other is called for each in turn.
"""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from numgpu.numbers import projection, scanning
from numgpu.numbers.partials import PARTIALS, Partials

Floats: TypeAlias = np.ndarray[Any, Any]

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_NEED_NO_DATA = {np.ndim: "ndim", np.shape: "shape", np.size: "size"}
_WRITING = frozenset(
    "copyto dump fill fill_diagonal partition place put put_along_axis putmask resize save savetxt savez "  # noqa: SIM905
    "savez_compressed sort tofile".split()
)
ARRAYS = "Make an array of such numbers with np.stack([a, b]) or np.block([[a, 1], [1, b]])"
_ATTRIBUTES = ("name", "values", "slopes", "counts", "is_python")
_PYTHONS = frozenset((bool, int, float))
_EXACT_IN_ANY_ORDER = ("all", "any", "cumsum", "sum")
"""Of integers and booleans."""


def _operators(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """A binary operator, and its reflection."""
    call = getattr(operator, f"__{_OPERATORS[ufunc]}__")

    def apply(self: Any, other: Any) -> Any:
        if getattr(other, "__array_ufunc__", ...) is None:  # a field scales itself
            return NotImplemented
        return _elementwise(ufunc, call, (self, other))

    return apply, lambda self, other: _elementwise(ufunc, call, (other, self))


def _operator(ufunc: np.ufunc, call: Callable[..., Any]) -> Any:
    return lambda *operands: _elementwise(ufunc, call, operands)


def _in_place_operator(ufunc: np.ufunc) -> Any:
    return lambda self, other: in_place(ufunc, self, other)


class Varied:
    """An integer or a boolean for each setting, and the base of the other kinds.

    `values` has the settings along its first axis. A result takes the `name` of one of its operands.
    `is_python` says that a loop would have one of Python's numbers here, and not one of NumPy's.
    """

    __slots__ = ("is_python", "name", "values")
    counts: Floats | None = None

    def __init__(self, name: str, values: Any) -> None:
        self.name = name
        self.values = values
        self.is_python = False

    @property
    def _settings(self) -> int:
        return len(self.values)

    def _in_setting(self, setting: int) -> Any:
        return self.values.item(setting)

    def _as_in_a_loop(self) -> Any:
        """For a user's call in turn. numgpu's own take Python's numbers."""
        return self if self.is_python or self.ndim else VariedObject(list(self.values))

    @property
    def dtype(self) -> np.dtype[Any]:
        """A number's is `object`, so that NumPy leaves it as it is in an array of objects."""
        return self.values.dtype if self.ndim else np.dtype(object)

    @property
    def ndim(self) -> int:
        return self.values.ndim - 1

    @property
    def shape(self) -> tuple[Any, ...]:
        own = self.values.shape[1:]
        return own if self.counts is None else (Varied(f"the length of {self.name}", self.counts), *own[1:])

    @property
    def size(self) -> Any:
        return functools.reduce(operator.mul, self.shape, 1)

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __neg__ = _operator(np.negative, operator.neg)
    __pos__ = _operator(np.positive, operator.pos)
    __abs__ = _operator(np.absolute, operator.abs)
    __invert__ = _operator(np.invert, operator.invert)
    __lt__ = _operator(np.less, operator.lt)
    __le__ = _operator(np.less_equal, operator.le)
    __gt__ = _operator(np.greater, operator.gt)
    __ge__ = _operator(np.greater_equal, operator.ge)
    __eq__ = _operator(np.equal, operator.eq)
    __ne__ = _operator(np.not_equal, operator.ne)
    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> Any:
        return in_turn(operator.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return in_turn(operator.matmul, other, self)

    def __round__(self, digits: int | None = None) -> Any:
        return _users_call(round, self, digits)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.nout == 1 and not ufunc.signature:
            return _elementwise(ufunc, ufunc, operands)
        if method == "at" or "out" in options:
            if list(options) == ["out"] and options["out"][0] is operands[0] and ufunc in _OPERATORS:
                return in_place(ufunc, *operands)
            self._refuse(f"be written in place by numpy.{ufunc.__name__}", "assign its result instead")
        return _users_call(getattr(ufunc, method), *operands, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _NEED_NO_DATA and len(args) == 1 and args[0] is self and not options:
            return getattr(self, _NEED_NO_DATA[function])
        if (function.__name__ in _WRITING and function not in (np.sort, np.partition)) or "out" in options:
            self._refuse(f"be written by numpy.{function.__name__}", "assign or return a result instead")
        if function is np.where and len(args) == 3:
            return _elementwise(None, function, args)
        return _users_call(function, *args, **options)

    def __getattr__(self, name: str) -> Any:
        """NumPy's methods. Its functions call `sqrt` and its kin on the items of an array of objects."""
        if not name.startswith("_") and name not in _ATTRIBUTES:
            if callable(getattr(np.ndarray, name, None)):
                return functools.partial(self._method, name)
            if name in ("T", "real", "imag"):
                return in_turn(getattr, self, name)
            if isinstance(ufunc := getattr(np, name, None), np.ufunc):
                return functools.partial(ufunc, self)
        raise AttributeError(f"a value for each setting of a scan has no attribute {name!r}")

    def _method(self, name: str, *args: Any, **options: Any) -> Any:
        if name in _WRITING or "out" in options:
            self._refuse(f"be written by {name}", "assign or return a result instead")
        if name in ("astype", "copy") and isinstance(self.values, np.ndarray):
            return varied(self.name, getattr(self.values, name)(*args, **options), self.counts)
        if self.ndim == 1 and _is_dense_on_host(self) and self.dtype.kind in "biu":  # noqa: SIM102
            if name in _EXACT_IN_ANY_ORDER and not args and not options:
                return varied(self.name, getattr(self.values, name)(axis=1))
        own = (lambda each: each) if self.ndim else self.values.dtype.type
        return in_turn(
            lambda each, *args, **more: getattr(own(each), name)(*args, **more), self, *args, **options
        )

    def _refuse(self, use: str, cure: str) -> NoReturn:
        if function := scanning.numgpu_is_asking():
            scanning.refuse(
                f"{function} cannot take this value for each setting. Maps, tables, grids and walls are the "
                "same for all: vary a factor on a field or its placement, or scan once for each value"
            )
        scanning.refuse(
            f"{self.name} has a value for each setting, so neither it nor what is made from it can {use}: "
            f"{cure}"
        )

    def _refuse_as(self, argument: str) -> NoReturn:
        scanning.refuse(f"{argument} cannot differ by setting here: scan once for each of its values")

    def __bool__(self) -> NoReturn:
        self._refuse(
            "decide an `if`, or Python's min, max, `and` or `or`",
            f"use np.where(condition, a, b), np.minimum, np.maximum, & or |. {ARRAYS}",
        )

    def __float__(self) -> NoReturn:
        self._refuse(
            "become one float, as in float(), the math module or an item of a plain array",
            f"leave float() out, and use NumPy's functions, such as np.sqrt. {ARRAYS}",
        )

    def __index__(self) -> NoReturn:
        self._refuse(
            "become one integer, or index a plain array",
            "write np.take(a, indices) or np.extract(mask, a), or scan once for each value of an integer",
        )

    def __repr__(self) -> str:
        return f"<{self.name} in {len(self.values):,} setting(s)>"

    def __format__(self, spec: str) -> str:
        return repr(self)


class Parameter(Varied):
    """A float for each setting. `slopes` is None or has the shape (settings, N). It never changes."""

    __slots__ = ("slopes",)

    def __init__(self, name: str, values: Any, slopes: Any = None) -> None:
        super().__init__(name, np.array(values, np.float64))
        self.slopes: Floats | None = None if slopes is None else np.array(slopes, np.float64)
        if self.values.ndim != 1 or not self.values.size:
            raise ValueError(f"{name} needs a value for each setting, not the shape {self.values.shape}")
        if self.slopes is not None and (self.slopes.shape[:-1] != self.values.shape or not self.slopes.size):
            raise ValueError(
                f"the slopes of {name} need the shape ({len(self.values)}, N), not {self.slopes.shape}"
            )


class VariedArray(Varied):
    """An array for each setting, on any device. With `counts`, each has only so many of its first rows."""

    __slots__ = ("_whole", "counts")

    def __init__(self, name: str, values: Any, counts: Floats | None = None) -> None:
        super().__init__(name, values)
        self.counts = counts
        self._whole: tuple[VariedArray, Any] | None = None  # of which it is a copy, where NumPy has a view

    def _in_setting(self, setting: int) -> Any:
        own = self.values[setting]
        return own if self.counts is None else own[: self.counts[setting]]

    def __len__(self) -> int:
        if self.counts is not None:
            self._refuse("have one len()", "use its size, or the count of beam_stats")
        return self.values.shape[1]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def tolist(self) -> list[Any]:
        return [each.tolist() if each.ndim else of_python(each) for each in self]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """An array of objects, so that `np.asarray(k)` does no harm. It is no view, so it takes no writes."""
        if dtype not in (None, object) or not _is_dense_on_host(self) or self.dtype.kind != "f":
            cure = "use it as it is, without np.array. To index a plain array, use np.take or np.extract"
            self._refuse("become one plain array", cure)
        items = np.empty(self.shape, object)
        for index in np.ndindex(items.shape):
            items[index] = self[index]
        items.flags.writeable = bool(copy)
        return items

    def __getitem__(self, index: Any) -> Any:
        if (of_all := self._for_all(index)) is not None:
            part = self.values[of_all]
            place = f"[{index}]" if type(index) is int else ""
            return varied(self.name + place, part.copy() if part.ndim == 1 else part)
        part = in_turn(operator.getitem, self, index)
        if isinstance(part, VariedArray) and _is_basic(index):
            part._whole = self, index
        return part

    def __setitem__(self, index: Any, values: Any) -> None:
        is_number = not projection.settings_in(values) and not np.ndim(values)
        if is_number and _is_mask_of(index, self):
            self.values[index.values] = values
        elif (of_all := self._for_all(index)) is not None and _is_dense_on_host(values):
            self.values[of_all] = lifted(values, self.values[of_all].ndim - 1)
        else:
            in_turn(operator.setitem, self, index, values)
        self._write_through()

    def _for_all(self, index: Any) -> tuple[Any, ...] | None:
        """The index that takes this part of every setting at once, if there is one."""
        if _is_dense_on_host(self) and _is_basic(index) and not projection.settings_in(index):
            return slice(None), *(index if type(index) is tuple else (index,))
        return None

    def _write_through(self) -> None:
        if self._whole:
            whole, index = self._whole
            whole[index] = VariedArray(self.name, self.values, self.counts)

    __iadd__ = _in_place_operator(np.add)
    __isub__ = _in_place_operator(np.subtract)
    __imul__ = _in_place_operator(np.multiply)
    __itruediv__ = _in_place_operator(np.divide)
    __ifloordiv__ = _in_place_operator(np.floor_divide)
    __imod__ = _in_place_operator(np.remainder)
    __ipow__ = _in_place_operator(np.power)
    __iand__ = _in_place_operator(np.bitwise_and)
    __ior__ = _in_place_operator(np.bitwise_or)
    __ixor__ = _in_place_operator(np.bitwise_xor)


class VariedObject:
    """Any other thing for each setting. Its attributes, items and calls are those of each in turn."""

    __slots__ = ("each",)

    def __init__(self, each: list[Any]) -> None:
        self.each = each

    @property
    def _settings(self) -> int:
        return len(self.each)

    def _in_setting(self, setting: int) -> Any:
        return self.each[setting]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return in_turn(getattr, self, name)

    def __getitem__(self, index: Any) -> Any:
        return in_turn(operator.getitem, self, index)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return in_turn(lambda function, *args, **options: function(*args, **options), self, *args, **options)

    def __bool__(self) -> NoReturn:
        scanning.refuse(f"{self!r} cannot decide an `if`: use np.where(condition, a, b) on its numbers")

    def __repr__(self) -> str:
        return f"<a {type(self.each[0]).__name__} for each of {len(self.each):,} setting(s)>"


Number: TypeAlias = Any
"""A float or a Parameter."""
NumberVec: TypeAlias = tuple[Number, Number, Number]


def varied(name: str, values: Any, counts: Floats | None = None) -> Any:
    """The kind of Varied that holds these values themselves."""
    if values.ndim > 1:
        return VariedArray(
            name, values, None if counts is None or counts.min() == values.shape[1] else counts
        )
    if values.dtype != np.float64:
        return Varied(name, values)
    number = object.__new__(Parameter)
    number.name, number.values, number.slopes, number.is_python = name, values, None, False
    return number


def of_python(made: Any) -> Any:
    """Mark a new Varied as standing for Python's numbers."""
    made.is_python = not made.ndim
    return made


def values_of(number: Number) -> Any:
    """The values in all settings, or the plain number itself."""
    return number.values if isinstance(number, Varied) else number


def leading(numbers: Sequence[Number]) -> Any:
    """The Varied whose name and shapes a result takes, or None. Raises if the others' differ."""
    given = [number for number in numbers if isinstance(number, Varied)]
    sloped = [each for each in given if type(each) is Parameter and each.slopes is not None]
    first = (sloped or given or [None])[0]
    for each in given:
        if len(each.values) != len(first.values):  # type: ignore[union-attr]
            raise ValueError(f"{first} and {each} cannot be combined: give both the same settings")
    for each in sloped:
        if np.shape(each.slopes) != np.shape(sloped[0].slopes):  # type: ignore[arg-type]
            raise ValueError(f"{sloped[0].name} and {each.name} cannot be combined: give both as many slopes")
    return first


def derived(function: Callable[..., Floats], partials: Partials, *operands: Number) -> Parameter:
    """`function` of the operands' values, with slopes by the chain rule. At least one is a Parameter."""
    values = [values_of(operand) for operand in operands]
    result = varied(leading(operands).name, function(*values))
    for operand, partial in zip(operands, partials, strict=False):
        if type(operand) is Parameter and operand.slopes is not None:
            with np.errstate(all="ignore"):
                factor = np.asarray(partial(result.values, *values), np.float64)[..., None]
                term = np.where(operand.slopes == 0, 0.0, factor * operand.slopes)  # 0, not ∞ × 0
            result.slopes = term if result.slopes is None else result.slopes + term
    return result


def _elementwise(ufunc: np.ufunc | None, call: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`call` of the operands, in one call where their shapes allow."""
    values, given = [], []
    for operand in operands:
        kind = type(operand)
        if kind is Parameter and operand.slopes is None and not operand.is_python:
            values.append(operand.values)
            given.append(operand)
        elif kind is float or kind is int:
            values.append(operand)
        else:
            return _in_general(ufunc, call, operands)
    if len(given[0].values) != len(given[-1].values):
        leading(given)
    return varied(given[0].name, _on_floats(call)(*values))


def _on_floats(call: Callable[..., Any]) -> Callable[..., Any]:
    """Single floats take C's pow, and np.power may round otherwise."""
    return np.float_power if call is operator.pow else call


def _in_general(ufunc: np.ufunc | None, call: Callable[..., Any], operands: Sequence[Any]) -> Any:
    operands = [as_array(operand) for operand in operands]
    first = leading(operands)
    if not _fit_together(operands, ndim := max(map(np.ndim, operands))):
        return in_turn(call, *operands)
    if type(first) is Parameter and first.slopes is not None:
        if not ndim and ufunc in PARTIALS:
            return derived(_on_floats(call), PARTIALS[ufunc], *operands)
        if ndim or ufunc is None or not ufunc.types[0].endswith("?"):
            first._refuse(f"keep its slopes through {call.__name__}", "use arithmetic on single numbers")
    is_python = [type(each) in _PYTHONS or (isinstance(each, Varied) and each.is_python) for each in operands]
    if ufunc is not None and ufunc is not call and all(is_python):
        return _by_pythons_rules(ufunc, call, operands, first.name)
    values = [lifted(operand, ndim) for operand in operands]
    dtypes = [getattr(each, "dtype", None) or np.result_type(each) for each in values]
    if not ndim and (kind := np.result_type(*dtypes).kind) in "fc":
        if kind == "c":  # NumPy's loops over complex arrays fuse products
            return _users_call(call, *operands)
        call = _on_floats(call)
    if (
        np.result_type(bool, *(each for each, weak in zip(dtypes, is_python, strict=True) if not weak))
        == "f4"
    ):
        values = [np.float32(each) if weak else each for each, weak in zip(values, is_python, strict=True)]
    counts = next((each.counts for each in operands if getattr(each, "counts", None) is not None), None)
    with _quiet_beyond(counts):
        return varied(first.name, call(*values), counts)


def _by_pythons_rules(ufunc: np.ufunc, call: Callable[..., Any], operands: Sequence[Any], name: str) -> Any:
    """Python's numbers raise where NumPy's give infinity, and its integers do not wrap."""
    values = list(map(values_of, operands))
    if ufunc in PARTIALS:
        with np.errstate(all="ignore"):
            in_floats = _on_floats(call)(*(1.0 * each for each in values))
        has_floats = any(type(each) in (float, Parameter) for each in operands)
        if has_floats and (ufunc in (np.add, np.subtract, np.multiply) or np.isfinite(in_floats).all()):
            return of_python(varied(name, in_floats))
        if ufunc is np.power or not (np.abs(in_floats) < 2.0**53).all():
            return in_turn(call, *operands)
        values = [each.astype(int) if isinstance(each, np.ndarray) else each for each in values]
    return of_python(varied(name, call(*values)))


def _users_call(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    as_in_a_loop = (each._as_in_a_loop() if isinstance(each, Varied) else each for each in args)
    return in_turn(function, *as_in_a_loop, **options)


def _quiet_beyond(counts: Floats | None) -> np.errstate:
    """The rows that are not in use hold anything."""
    return np.errstate(all=None if counts is None else "ignore")


def as_array(thing: Any) -> Any:
    """A list or an array of objects as an array, which is a VariedArray if any item varies."""
    if isinstance(thing, list | tuple) or (isinstance(thing, np.ndarray) and thing.dtype == object):
        return in_turn(np.asarray, thing)
    return thing


def _fit_together(operands: Sequence[Any], ndim: int) -> bool:
    """Whether no operand's length differs by setting, or else all arrays' lengths do so alike."""
    arrays = [each for each in operands if np.ndim(each)]
    counts = [each.counts if isinstance(each, Varied) and each.ndim == ndim else None for each in arrays]
    if not any(isinstance(each, Varied) and each.counts is not None for each in arrays):
        return True
    return all(each is not None and np.array_equal(each, counts[0]) for each in counts)  # type: ignore[arg-type]


def lifted(operand: Any, ndim: int) -> Any:
    """Its values, with so many axes after that of the settings."""
    if not isinstance(operand, Varied):
        return operand
    values = operand.values
    if operand.ndim == ndim:
        return values
    shape = (len(values), *[1] * (ndim - operand.ndim), *values.shape[1:])
    return values.reshape(shape) if isinstance(values, np.ndarray) else values._reshaped(shape)


def in_place(ufunc: np.ufunc, target: Any, other: Any) -> VariedArray:
    """`target += other` and its kin."""
    if not isinstance(target, VariedArray):
        other._refuse(
            "be written into a plain array",
            "write a = a + b in place of a += b. To change particles, copy them within the function",
        )
    other = as_array(other)
    call = getattr(operator, f"__i{_OPERATORS[ufunc]}__")
    if _fit_together([target, other], target.ndim):
        with _quiet_beyond(target.counts):
            call(target.values, lifted(other, target.ndim))
    else:
        in_turn(lambda target, other: call(target, other) is None, target, other)
    target._write_through()
    return target


def _is_dense_on_host(thing: Any) -> bool:
    if isinstance(thing, Varied):
        return thing.counts is None and isinstance(thing.values, np.ndarray)
    return isinstance(thing, float | int)


def _is_basic(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    return all(
        part is None or part is ... or isinstance(part, slice | np.integer) or type(part) is int
        for part in parts
    )


def _is_mask_of(index: Any, array: VariedArray) -> bool:
    return (
        isinstance(index, VariedArray)
        and index.dtype == bool
        and index.values.shape == array.values.shape
        and _fit_together([index, array], array.ndim)
    )


def in_turn(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call a function for each setting, and stack the results. If nothing varies, this is a plain call."""
    if not (settings := projection.settings_in(args) or projection.settings_in(options)):
        return function(*args, **options)
    name = next((each.name for each in args if isinstance(each, Varied)), "a number")
    return stacked(projection.results_by_setting(function, args, options, range(settings)), name)


def stacked(each: list[Any], name: str) -> Any:
    """One thing from that of each setting. It undoes `projection.in_setting`."""
    first = each[0]
    kinds = set(map(type, each))
    if all(issubclass(kind, int | float | complex | np.number | np.bool_) for kind in kinds):
        values = np.array(each)
        made = varied(name, values.astype(float) if values.dtype == object else values)  # past 64 bits
        return of_python(made) if kinds <= _PYTHONS else made
    if all(other is first for other in each):
        return first
    if len(kinds) > 1:
        return VariedObject(each)
    if hasattr(first, "_stacked"):
        return first._stacked(each)
    if hasattr(first, "__dlpack__") and first.dtype != object:
        return _stacked_arrays(each, name)
    if isinstance(first, str | np.dtype) and len(set(each)) == 1:
        return first
    parts = list(map(projection.parts_of, each))
    has_parts = isinstance(first, tuple | list | dict) or hasattr(first, "_CACHES")
    keys = {
        tuple(other) if isinstance(other, dict) else len(own) for other, own in zip(each, parts, strict=True)
    }
    if not has_parts or len(keys) > 1:
        return VariedObject(each)
    return projection.rebuilt(first, [stacked(list(across), name) for across in zip(*parts, strict=True)])


def _stacked_arrays(each: list[Any], name: str) -> Any:
    first = each[0]
    if len({(array.shape[1:], array.ndim, array.dtype) for array in each}) > 1:
        return VariedObject(each)
    counts = np.array([len(array) for array in each]) if first.ndim else None
    if isinstance(first, np.ndarray) and (counts is None or not np.ptp(counts)):
        return varied(name, _joined_views(each))
    assert counts is not None
    zeros = np.zeros if isinstance(first, np.ndarray) else first._gpu.zeros
    whole = VariedArray(name, zeros((len(each), int(counts.max()), *first.shape[1:]), first.dtype), counts)
    for setting, array in enumerate(each):
        whole._in_setting(setting)[...] = array
    return varied(name, whole.values, counts)


def _joined_views(each: list[Floats]) -> Floats:
    """Equal views of each setting's part of one array make one view of it. Other arrays are copied."""
    first = each[0]
    if first.base is not None and all(
        own.base is first.base and own.strides == first.strides for own in each
    ):
        steps = np.diff([own.__array_interface__["data"][0] for own in each]).tolist() or [first.itemsize]
        if len(set(steps)) == 1 and steps[0] > 0:
            shape, strides = (len(each), *first.shape), (steps[0], *first.strides)
            return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=first.flags.writeable)
    return np.array(each)


numbers.Real.register(Parameter)
