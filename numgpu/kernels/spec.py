"""How a kernel is described to a back end.

A signature is a nested tuple of NumPy type codes: "f8" is a scalar and "f8*" a raw pointer. The compiled
function receives its arguments as one tuple of the same nesting. The caller passes numbers, a View for each
pointer, or None for a pointer that is not used.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Signature = tuple[Any, ...]
Pointer = Any
"""Raw memory inside a kernel: indexable, with no bounds check and no wrap-around."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A named function with a declared signature. Build each once: back ends remember it by identity."""

    name: str
    signature: Signature


@dataclass(frozen=True, eq=False)
class Batch:
    """`run(start, stop, args, reals, integers)` does a Loop's work on up to `size` elements, bit for bit.

    `reals` and `integers` are scratch memory, each given here as its type code and length.
    """

    run: Callable[..., None]
    size: int
    reals: tuple[str, int]
    integers: tuple[str, int]


@dataclass(frozen=True, eq=False)
class Loop(Kernel):
    """`body(i, args)` for every i below n, in any order and in parallel.

    `threads` is the GPU's block size. `grain` is the least number of elements worth a CPU thread.
    `max_registers` caps a GPU thread's registers, so that more threads fit. With `fused`, the CPU may round
    a·b + c once, as the GPU always does. With a `batch`, the CPU runs that in place of `body`.
    """

    body: Callable[..., None]
    threads: int = 256
    grain: int = 1 << 15
    max_registers: int | None = None
    fused: bool = False
    batch: Batch | None = None


@dataclass(frozen=True, eq=False)
class Reduction(Kernel):
    """Fold all i below n into a state of `width` numbers of type `state`, in an order set by n alone.

    `start(state)` empties a state, `add(state, i, args)` takes in an element, and `merge(state, other)`
    takes in another state. `answer(state, args)` is the one number that `out=` receives. `unroll` elements
    are read at a time: 8 for a single array, fewer where an element is several loads already.
    """

    state: str
    width: int
    start: Callable[..., None]
    add: Callable[..., None]
    merge: Callable[..., None]
    answer: Callable[..., Any]
    unroll: int = 8


@functools.cache
def code(dtype: Any) -> str:
    """The signature code of a dtype. Booleans are read as bytes."""
    dtype = np.dtype(dtype)
    return "u1" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize}"


def scalar_type(type_code: str) -> Any:
    """The NumPy scalar type of a code, which compiled code can call as a cast."""
    return np.dtype(type_code).type
