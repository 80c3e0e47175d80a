"""The arrays of `push_p` and `push_x`. A time loop passes the same ones each step, so they are remembered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numgpu.numbers import scanning
from numgpu.runtime.arrays import (
    REALS,
    Array,
    View,
    alike_dense_and_apart,
    require_alike,
    require_contiguous,
    require_outputs,
    view,
)
from numgpu.runtime.arrays.memo import Memo
from numgpu.runtime.arrays.stacks import Stack
from numgpu.runtime.choice import holding
from numgpu.runtime.device import Launch
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import code

_checked = Memo()


class Operands:
    """Checked arrays of `size` numbers of the type `real`. `pointers` are their Views or their addresses."""

    def __init__(self, first: View, pointers: tuple[Any, ...]) -> None:
        self.size = first.size
        self.real = code(first.dtype)
        self._device = holding(first)
        self._pointers = pointers
        self._latest: tuple[Any, Launch | None] = (None, None)

    def launch(self, kernel: Loop, n: int, record: Any, numbers: tuple[float, ...]) -> None:
        """`record` has the arrays and then the numbers. A launch that is repeated is prepared, and kept."""
        call = kernel, n, numbers
        latest, again = self._latest
        if call != latest:
            self._latest = call, None
            self._device.foreach(kernel, n, record._make(self._pointers + numbers))
            return
        if again is None:
            again = self._device.prepare(kernel, n, record._make(self._pointers + numbers))
            self._latest = call, again
        again()


def operands(names: tuple[str, ...], outputs: int, *given: Array) -> Operands:
    """The first `outputs` of the arrays are written."""
    if found := _checked.get(tuple(map(id, given))):
        return found
    arrays = tuple(map(view, given, names))
    if Stack in map(type, arrays):
        scanning.refuse("arrays that differ by setting cannot be pushed one by one in a scan: use track")
    first = check_arrays(arrays, outputs)
    if Memo.can_remember(given):
        _checked.remember(given, Operands(first, tuple([array.address for array in arrays])))
    return Operands(first, arrays)


def check_arrays(arrays: Sequence[Any], outputs: int) -> View:
    """Check arrays of which the first `outputs` are written, and return the first."""
    first = arrays[0]
    if not alike_dense_and_apart(arrays, outputs):
        require_alike(arrays)
        require_contiguous(arrays)
        require_outputs(arrays[:outputs], arrays[outputs:])
    if first.dtype not in REALS:
        raise TypeError(f"{first.name} has dtype {first.dtype}: use float64 or float32")
    if len(first.shape) != 1:
        raise ValueError(f"{first.name} must be 1-D, not of shape {first.shape}")
    return first
