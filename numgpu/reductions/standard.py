"""NumPy's reductions, over all elements of an array of any shape.

Each returns a Python number. With `out=`, a one-element array beside the data, it fills and returns that
without waiting for the GPU. With `comm=`, an mpi4py communicator, it reduces over all ranks' arrays.
Floats accumulate in float64 and integers in 64 bits, in an order that depends on the length alone.
"""

from __future__ import annotations

import builtins
import functools
from typing import Any

from numgpu import checks, collective
from numgpu.numbers.parameter_checks import require
from numgpu.reductions import kernels, variance
from numgpu.reductions.folding import State, deliver, operands
from numgpu.runtime.arrays import Array, View
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import code

_WIDEST = {"f": "f8", "u": "u8", "i": "i8", "b": "i8"}


def sum(a: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """The sum; 0 if `a` is empty. Integers wrap around at 64 bits, as in NumPy."""
    arrays = operands(comm, ("a",), a)
    array = arrays[0]
    return deliver(
        _summing(array.dtype), arrays, kernels.Sum(array), _kind(array), out, comm, _same("sum", array)
    )


def dot(a: Array, b: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """Σ a·b for two 1-D arrays of one dtype."""
    arrays = operands(comm, ("a", "b"), a, b)
    first = arrays[0]
    collective.together(comm, lambda: _require_one_axis(first))
    args = kernels.Dot(*arrays)
    return deliver(kernels.dot(code(first.dtype)), arrays, args, _kind(first), out, comm, _same("dot", first))


def min(a: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """The least element, or NaN if there is one. An empty array raises ValueError."""
    return _extreme("min", a, out, comm)


def max(a: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """The greatest element, or NaN if there is one. An empty array raises ValueError."""
    return _extreme("max", a, out, comm)


def argmin(a: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """The flat index of the first least element, or of the first NaN. Ranks' arrays count as joined."""
    return _extreme("argmin", a, out, comm)


def argmax(a: Array, *, out: Array | None = None, comm: Any = None) -> Any:
    """The flat index of the first greatest element, or of the first NaN. Ranks' arrays count as joined."""
    return _extreme("argmax", a, out, comm)


def mean(a: Array, weights: Array | None = None, *, out: Array | None = None, comm: Any = None) -> Any:
    """Σwa/Σw. An empty array gives NaN and a warning; weights that sum to zero raise ZeroDivisionError.

    `out=` does not wait, so it receives NaN or infinity in both cases, with neither warning nor error.
    """
    return _moment(a, weights, False, 0.0, out, comm)


def var(
    a: Array, weights: Array | None = None, ddof: float = 0, *, out: Array | None = None, comm: Any = None
) -> Any:
    """The variance, from one read of the data, and accurate far from zero. Edge cases are as for `mean`.

    The divisor is n − ddof, and with weights Σw − ddof·Σw²/Σw, as for `aweights` in `np.cov`.
    """
    return _moment(
        a, weights, True, collective.together(comm, lambda: checks.finite("ddof", ddof)), out, comm
    )


@functools.cache
def _summing(dtype: Any) -> Reduction:
    return kernels.total(code(dtype))


def _kind(array: View) -> str:
    return _WIDEST[array.dtype.kind]


def _same(call: str, array: View) -> dict[str, Any]:
    """Signed and unsigned integers fold into the same state, with other meanings."""
    return {"the call": call, "whether the dtype is unsigned": array.dtype.kind == "u"}


def _require_one_axis(array: View) -> None:
    if len(array.shape) > 1:
        raise ValueError(f"dot takes 1-D arrays, not shape {array.shape}: pass a.ravel() and b.ravel()")


def _extreme(name: str, a: Array, out: Array | None, comm: Any) -> Any:
    arrays = operands(comm, ("a",), a)
    sizes = collective.from_all(comm, lambda: arrays[0].size)
    require(in_use(builtins.max(sizes)) != 0, f"an empty array has no {name}")
    first_index = 0 if comm is None else builtins.sum(sizes[: comm.Get_rank()])
    item = code(arrays[0].dtype)
    wants_index = name.startswith("arg")
    args = kernels.Extreme(
        arrays[0], kernels.extreme_flip(item, name.endswith("max")), first_index, wants_index
    )
    result = "i8" if wants_index else _kind(arrays[0])
    return deliver(kernels.extreme(item), arrays, args, result, out, comm, _same(name, arrays[0]))


def _moment(
    a: Array, weights: Array | None, wants_variance: bool, ddof: float, out: Array | None, comm: Any
) -> Any:
    arrays = operands(comm, ("a", "weights"), *([a] if weights is None else [a, weights]), dtypes=False)
    kernel = variance.moments(code(arrays[0].dtype), None if weights is None else code(arrays[1].dtype))

    def inspect(state: State) -> None:
        total = state[variance.WEIGHT]
        if weights is not None and total == 0:
            raise ZeroDivisionError("the weights sum to zero, so there is no weighted mean")
        if weights is None and total <= ddof:
            reason = f"{total:.0f} elements leave no degrees of freedom" if total else "the array is empty"
            checks.warn(f"{reason}: the result is not finite")

    args = variance.Variance(arrays[0], arrays[-1], wants_variance, ddof)
    call = "var" if wants_variance else "mean"
    same = {"the call": call, "whether there are weights": weights is not None, "ddof": ddof}
    return deliver(kernel, arrays, args, "f8", out, comm, same, inspect)
