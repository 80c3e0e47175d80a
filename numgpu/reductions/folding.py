"""Run a reduction on this rank or on all, and hand over its answer."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu import collective
from numgpu.numbers import scanning
from numgpu.numbers.by_setting import each_setting
from numgpu.ops.transfer import dense
from numgpu.runtime.arrays import (
    Array,
    View,
    require_alike,
    require_contiguous,
    require_numbers,
    require_outputs,
    view,
    view_or_convert,
)
from numgpu.runtime.choice import holding
from numgpu.runtime.device import Device, Record
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.scan_device import device_for
from numgpu.runtime.user_code import faults

State = np.ndarray[Any, Any]
_USUAL = tuple(map(np.dtype, ("f8", "f4", "i8", "i4")))


def operands(comm: Any, names: tuple[str, ...], *arrays: Any, dtypes: bool = True) -> list[View]:
    """Dense arrays of numbers, of one shape and on one device."""
    if comm is not None:
        return collective.together(comm, functools.partial(operands, None, names, *arrays, dtypes=dtypes))
    seen: list[View] = []
    for given in arrays:
        array = view_or_convert(given, names[len(seen)], any_unit=True)
        if array.dtype not in _USUAL or not array.contiguous or array.address & 7:
            require_numbers(array)
            array = dense(array)
        seen.append(array)
    if len(seen) > 1:
        require_alike(seen, dtypes)
    return seen


def _watched(device: Device, kernel: Reduction, n: int, args: Record, sites: faults.Sites | None) -> State:
    with faults.watching(device, sites or {}):
        return device.reduce(kernel, n, args)


def _over_ranks(kernel: Reduction, own_state: Callable[[], State], comm: Any) -> State:
    """The state over all ranks, which each of them merges in rank order."""
    parts = collective.from_all(comm, lambda: (kernel.state, own_state()))
    if len({kind for kind, _ in parts}) > 1:
        raise TypeError("mixed dtypes: some ranks hold floats and others integers; give them all one dtype")
    state = parts[0][1].copy()
    with np.errstate(all="ignore"):
        for _, other in parts[1:]:
            kernel.merge(state, other.copy())
    return state


def deliver(
    kernel: Reduction,
    arrays: list[View],
    args: Record,
    result: str,
    out: Array | None,
    comm: Any,
    same: dict[str, Any],
    inspect: Callable[[State], None] | None = None,
    sites: faults.Sites | None = None,
) -> Any:
    """Return the answer as a Python number of the kind `result` ("f8", "i8" or "u8"), or put it in `out`.

    `same` is what ranks must agree on, by name. `inspect` sees the state whenever the host does, and may
    raise or warn. `sites` are the guards of a user's functions.
    """
    device = device_for(holding(arrays[0]), arrays)
    n = arrays[0].size
    if device.settings and (out is not None or comm is not None):
        scanning.refuse("a reduction takes no out= or comm= in a scan: leave that out")
    if comm is None:
        target = None if out is None else _target(out, result, arrays)
        if target is not None and not sites:
            device.reduce_into(kernel, n, args, target)
            return out
        state = _watched(device, kernel, n, args, sites) if sites else device.reduce(kernel, n, args)
    else:
        target = collective.together(comm, lambda: None if out is None else _target(out, result, arrays))
        collective.require_same(comm, same.copy)
        state = _over_ranks(kernel, functools.partial(_watched, device, kernel, n, args, sites), comm)
    if device.settings:
        scalars = [None if isinstance(arg, View) else arg for arg in args]  # which are quick to take apart
        args = args._make(scalars) if hasattr(args, "_make") else ()
    number = _answer(kernel, state, args, result, inspect)
    if target is None:
        return number
    device.copy(target, view(np.asarray(number, result)))
    return out


@each_setting
def _answer(kernel: Reduction, state: State, args: Record, result: str, inspect: Any) -> Any:
    if inspect is not None:
        inspect(state)
    try:
        answer = kernel.answer(state.tolist() if kernel.state == "f8" else state, args)  # floats are quicker
    except ZeroDivisionError:
        with np.errstate(all="ignore"):
            answer = kernel.answer(state, args)
    return float(answer) if result == "f8" else int(answer) % (1 << 64) if result == "u8" else int(answer)


def _target(out: Array, result: str, arrays: list[View]) -> View:
    target = view(out, "out")
    if target.gpu != arrays[0].gpu:
        raise ValueError(f"mixed devices: out is on {target.place} and the data on {arrays[0].place}")
    if target.size != 1:
        raise ValueError(
            f"out must have one element, not shape {target.shape}: pass a slice such as log[k:k+1]"
        )
    allowed = ("f8", "f4") if result == "f8" else ("i8", "f8") if result == "i8" else ("u8",)
    if target.dtype not in map(np.dtype, allowed):
        names = " or ".join(np.dtype(kind).name for kind in allowed)
        raise TypeError(f"out must be {names} for this result, not {target.dtype}")
    require_contiguous([target])
    require_outputs([target], arrays)
    return target
