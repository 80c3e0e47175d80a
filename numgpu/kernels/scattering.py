"""Adding many amounts into the cells of a table, as histograms and deposits do.

Float sums depend on their order, which threads do not keep. Integer sums do not, so by default each amount is
cut to a whole number of quanta, and a cell is a 128-bit integer: `high` · 2⁶⁴ + `low`, both signed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from numgpu.arrays import View
from numgpu.kernels.reducing import first_number
from numgpu.kernels.spec import Kernel, Loop, Pointer, Reduction, scalar_type
from numgpu.physics.jitable import jitable

Args = tuple[Any, ...]
DIGIT_BITS = 62
_DIGIT, _WHOLE = 2.0**DIGIT_BITS, 2.0**52
POINT = ((1.0,), (1.0,), (1.0,))
"""The factors of a stencil of one cell."""


@dataclass(frozen=True, eq=False)
class Scatter(Kernel):
    """Spread the amount of every element below n over a box of cells, in a table with three axes.

    `read(i, args)` does all of an element's loads and nothing else. From what it returns, `amount(row, args)`
    gives a float64, and `place(row, args)` the flat index of the box's first cell, or −1 for none, and for
    each axis a tuple of factors. Their lengths are `stencil`. A cell's share is the amount times its factors.
    """

    read: Callable[..., Any]
    amount: Callable[..., float]
    place: Callable[..., Any]
    stencil: tuple[int, int, int] = (1, 1, 1)


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """How shares are summed, in cells of one or two `words` of type `word`.

    `select(amount, scale)` is the part of an amount that one pass over the data adds. `cut(share)` makes a
    word of a share. `add(low, word)` gives the new low word, and what to add to the high one.
    """

    name: str
    word: str
    words: int
    select: Callable[..., float]
    cut: Callable[..., Any]
    add: Callable[..., Any]


class Table(NamedTuple):
    """Copies to be summed. Cell i of copy c is at `step · (c · cells + i)`, and its high word `gap` on."""

    words: View
    copies: int
    step: int
    gap: int


@jitable
def _select_digit(amount: float, scale: tuple[float, float]) -> float:
    """The digit after the point of amount · scale. The scale is two factors, as one may be out of range."""
    scaled = amount * scale[0] * scale[1]
    return (scaled - round(scaled)) * _DIGIT if abs(scaled) < _WHOLE else 0.0


@jitable
def _nearest(share: float) -> int:
    return np.int64(round(share))  # type: ignore[return-value]


@jitable
def wrapping_sum(a: int, b: int) -> Any:
    return np.int64(np.uint64(a) + np.uint64(b))  # Numba assumes that signed sums never overflow


@jitable
def _add_with_carry(low: int, word: int) -> tuple[Any, Any]:
    total = wrapping_sum(low, word)
    return total, np.int64(total < low) + (word >> 63)


@jitable
def _select_float(amount: float, scale: tuple[float, float]) -> float:
    """With a scale of 0, only what no integer holds: infinities and NaN, whose sum has no order."""
    return amount * scale[0] if abs(amount) < math.inf else amount


@jitable
def _unchanged(share: float) -> float:
    return share


@jitable
def _add_floats(low: float, word: float) -> tuple[float, Any]:
    return low + word, np.int64(0)


FIXED = Arithmetic("fixed", "i8", 2, _select_digit, _nearest, _add_with_carry)
FLOATING = Arithmetic("float", "f8", 1, _select_float, _unchanged, _add_floats)


@functools.cache
def collect(arithmetic: Arithmetic, item: str) -> Loop:
    """Sum a Table's copies, times the two factors of `quantum`, into `out` or on top of it."""
    add, wide = arithmetic.add, arithmetic.words == 2
    word, cast = scalar_type(arithmetic.word), scalar_type(item)

    @jitable
    def body(i: int, args: Args) -> None:
        out, cells, (table, copies, step, gap), quantum, on_top = args
        low, high = word(0), np.int64(0)
        for copy in range(copies):
            at = step * (copy * cells + i)
            low, carry = add(low, table[at])
            if wide:
                high += carry + np.int64(table[at + gap])
        value = cast((high * 2.0**64 + low) * quantum[0] * quantum[1])
        out[i] = out[i] + value if on_top else value

    signature = (f"{item}*", "i8", (f"{arithmetic.word}*", "i8", "i8", "i8"), ("f8", "f8"), "i4")
    return Loop(f"collect_{arithmetic.name}_{item}", signature, body)


@jitable
def _start_extent(state: Pointer) -> None:
    state[0], state[1], state[2] = 0.0, math.inf, 0.0


@jitable
def _widen_extent(state: Pointer, greatest: float, finest: float, not_finite: float) -> None:
    state[0] = greatest if greatest > state[0] else state[0]
    state[1] = finest if finest < state[1] else state[1]
    state[2] += not_finite


@jitable
def _merge_extents(state: Pointer, other: Pointer) -> None:
    _widen_extent(state, other[0], other[1], other[2])


@functools.cache
def extent(scatter: Scatter) -> Reduction:
    """The greatest finite amount in size, the least bit that any has set, and how many are not finite."""
    read, amount = scatter.read, scatter.amount

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        size = np.float64(abs(amount(read(i, args), args)))
        bits, finite = size.view(np.int64), size < math.inf
        last_bit = size - np.int64(bits & (bits - 1)).view(np.float64)
        finest = last_bit if last_bit > 0 else math.inf
        _widen_extent(state, size if finite else 0.0, finest, 0.0 if finite else 1.0)

    name = f"extent_{scatter.name}"
    return Reduction(name, scatter.signature, "f8", 3, _start_extent, add, _merge_extents, first_number)
