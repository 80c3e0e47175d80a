"""From a signature to Numba's types, and from a record to the bytes that a launch passes."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from numgpu.numbers import dual
from numgpu.runtime.arrays import View
from numgpu.runtime.compiler_choice import uses_mlir
from numgpu.runtime.generating import written_out
from numgpu.runtime.records import STRUCT_FORMATS, RowPointer, Signature

Packer = Callable[[Any, tuple[Any, ...]], list[View]]
_NUMBA_ARRAY = ("u8", "u8", "i8", "i8", "u1*", ("i8",), ("i8",))
_MLIR_ARRAY = ("u1*", "u1*", "i8", ("i8",), ("i8",))
"""The signatures of a 1-D `array_argument`."""


def numba_type(signature: Signature, types: Any) -> Any:
    """The type of a signature, from the `types` module of the compiler at hand."""
    if isinstance(signature, RowPointer):
        return types.CPointer(numba_type(signature.row, types))
    if isinstance(signature, tuple):
        return types.BaseTuple.from_types([numba_type(part, types) for part in signature], type(signature))
    if signature.endswith("*"):
        return types.CPointer(numba_type(signature[:-1], types))
    if count := dual.slope_count(signature):
        from numgpu.numbers.dual_types import dual_class

        return dual_class(types)(count)
    element = getattr(types, np.dtype(signature.removesuffix("[]")).name)
    return types.Array(element, 1, "C") if signature.endswith("[]") else element


def array_argument(array: View, aligned: bool = True) -> tuple[Any, ...]:
    """An array as the compiler passes it.

    Numba: two unused pointers, size, item size, data, shape and strides. numba-cuda-mlir: the data twice, an
    offset, shape and strides, which count elements if the array's type is `aligned`.
    """
    if not uses_mlir():
        return (0, 0, array.size, array.dtype.itemsize, array, array.shape, array.strides)
    unit = array.dtype.itemsize if aligned else 1
    if any(stride % unit for stride in array.strides):
        raise ValueError(f"{array.name} has strides {array.strides} of no whole elements: pass a copy")
    return (array, array, 0, array.shape, tuple([stride // unit for stride in array.strides]))


def array_format(axes: int) -> str:
    """The `struct` format of an `array_argument`."""
    return ("QQq" if uses_mlir() else "QQqqQ") + "qq" * axes


def parameter_layout(signature: Signature) -> struct.Struct:
    """A GPU kernel's parameters: the nesting is flattened, and each is aligned to its own size."""
    return struct.Struct("@" + _flat_format(signature))


def struct_layout(signature: Signature) -> struct.Struct:
    """The signature as nested C structs, which is how a record lies in memory."""
    return struct.Struct("@" + _padded_format(signature))


def leaves(signature: Signature) -> list[Signature]:
    """Without the nesting."""
    return (
        [leaf for part in signature for leaf in leaves(part)] if isinstance(signature, tuple) else [signature]
    )


def flatten(args: Iterable[Any], values: list[Any], views: list[View]) -> None:
    """Append the numbers to pack to `values`, and the arrays among them to `views`."""
    for arg in args:
        kind = type(arg)
        if kind is int or kind is float:
            values.append(arg)
        elif kind is View:
            values.append(arg.address)
            views.append(arg)
        elif isinstance(arg, tuple):
            flatten(arg, values, views)
        else:
            values.append(0 if arg is None else arg)


def by_address(args: Any) -> Any:
    """The arguments with addresses for their arrays, which pack sooner. They keep nothing alive."""
    if isinstance(args, tuple):
        return tuple(map(by_address, args))
    return args.address if isinstance(args, View) else args


def packer(signature: Signature, layout: struct.Struct) -> Packer:
    """A function that packs a kernel's arguments into a buffer, and returns the arrays among them.

    It is written out from the signature, since walking through the records costs as much as the launch.
    """
    values: list[str] = []
    lines = ["arrays = []"]

    def pattern(part: Signature) -> str:
        if isinstance(part, tuple):
            return f"({''.join(pattern(field) + ', ' for field in part)})"
        if isinstance(part, str) and part.endswith("[]"):
            return pattern(_MLIR_ARRAY if uses_mlir() else _NUMBA_ARRAY)
        name = f"value{len(values)}"
        if part in STRUCT_FORMATS:
            values.append(name)
        elif isinstance(part, str) and (count := dual.slope_count(part)):
            values.append(f"*dual_parts({name}, {count})")
        else:  # a View, None or an address
            lines.append(f"if {name}.__class__ is View: arrays.append({name}); {name} = {name}.address")
            values.append(f"{name} or 0")
        return name

    lines.insert(0, f"{pattern(signature)} = parameters")
    lines += [f"pack_into(buffer, 0, {', '.join(values)})", "return arrays"]
    scope = {"View": View, "pack_into": layout.pack_into, "dual_parts": dual.parts}
    return written_out(["buffer", "parameters"], *lines, **scope)


def _flat_format(signature: Signature) -> str:
    if isinstance(signature, tuple):
        return "".join(map(_flat_format, signature))
    if isinstance(signature, RowPointer):
        return "Q"
    if signature.endswith("[]"):
        return array_format(1)
    if count := dual.slope_count(signature):
        return "d" * (count + 1)
    return "Q" if signature.endswith("*") else STRUCT_FORMATS[signature]


def _padded_format(signature: Signature) -> str:
    if not isinstance(signature, tuple):
        return _flat_format(signature)
    align = "0" + max(_flat_format(signature), key=struct.calcsize, default="b")
    return align + "".join(map(_padded_format, signature)) + align
