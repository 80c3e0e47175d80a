"""The reductions of one array: what each remembers, and how two such states merge."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.kernels.spec import Pointer, Reduction, scalar_type
from numgpu.physics.jitable import jitable

Args = tuple[Any, ...]
_NO_INDEX = 1 << 62


def accumulator(item: str) -> str:
    """Floats are folded in float64. Integers are folded in int64, whose bits serve for unsigned ones too."""
    return "f8" if item[0] == "f" else "i8"


@jitable
def first_number(state: Pointer, args: Args) -> Any:
    return state[0]


@jitable
def _start_sum(state: Pointer) -> None:
    state[0] = 0


@jitable
def _merge_sums(state: Pointer, other: Pointer) -> None:
    state[0] += other[0]


@functools.cache
def total(item: str) -> Reduction:
    wide = scalar_type(accumulator(item))

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        state[0] += wide(args[0][i])

    signature = (f"{item}*",)
    return Reduction(
        f"sum_{item}", signature, accumulator(item), 1, _start_sum, add, _merge_sums, first_number
    )


@functools.cache
def dot(item: str) -> Reduction:
    wide = scalar_type(accumulator(item))

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        state[0] += wide(args[0][i]) * wide(args[1][i])

    signature = (f"{item}*",) * 2
    return Reduction(
        f"dot_{item}", signature, accumulator(item), 1, _start_sum, add, _merge_sums, first_number, unroll=4
    )


@jitable
def _merge_least(state: Pointer, other: Pointer) -> None:
    mine, theirs = state[0], other[0]
    tie = mine == theirs or (mine != mine and theirs != theirs)
    if other[1] < state[1] if tie else theirs < mine or theirs != theirs:
        state[0], state[1] = theirs, other[1]


@jitable
def _flip_float(value: Any, flip: Any) -> Any:
    return np.float64(value) * flip


@jitable
def _flip_integer(value: Any, flip: Any) -> Any:
    return np.int64(value) ^ flip


def extreme_flip(item: str, largest: bool) -> int:
    """The `flip` under which the wanted element is the least: a factor for floats, a mask for integers."""
    if item[0] == "f":
        return -1 if largest else 1
    return (-1 if largest else 0) ^ (-(1 << 63) if item == "u8" else 0)


@functools.cache
def extreme(item: str) -> Reduction:
    """min, max, argmin and argmax in one. The state is the least flipped value and its first index.

    A NaN is less than everything, as in NumPy.
    """
    kind = accumulator(item)
    wide = scalar_type(kind)
    flipped, greatest = (_flip_float, math.inf) if kind == "f8" else (_flip_integer, (1 << 63) - 1)

    @jitable
    def start(state: Pointer) -> None:
        state[0], state[1] = greatest, _NO_INDEX

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        array, flip, first_index, _ = args
        value, least = flipped(array[i], flip), state[0]
        better = (not value >= least) & (least == least)
        state[0] = value if better else least
        state[1] = wide(first_index + i) if better else state[1]

    @jitable
    def answer(state: Pointer, args: Args) -> Any:
        _, flip, _, wants_index = args
        if wants_index:  # with no index, every element equals `greatest`
            return state[1] if state[1] < _NO_INDEX else wide(0)
        return flipped(state[0], flip)

    return Reduction(
        f"extreme_{item}", (f"{item}*", kind, "i8", "i8"), kind, 2, start, add, _merge_least, answer
    )


# The moments' state: Σw, a centre c near the data, Σw(x − c), Σw(x − c)², Σwx and Σw².
WEIGHT, _CENTRE, _FIRST, _SECOND, _PLAIN, _WEIGHT2 = range(6)


@jitable
def _start_moments(state: Pointer) -> None:
    for k in range(6):
        state[k] = 0.0


@jitable
def _move_centre(state: Pointer, centre: float) -> None:
    step = state[_CENTRE] - centre
    moved = state[_FIRST] + state[WEIGHT] * step
    state[_SECOND] += step * (state[_FIRST] + moved)
    state[_FIRST], state[_CENTRE] = moved, centre


@jitable
def _take_in(state: Pointer, x: float, w: float) -> None:
    offset = x - state[_CENTRE]
    state[WEIGHT] += w
    state[_FIRST] += w * offset
    state[_SECOND] += w * offset * offset
    state[_PLAIN] += w * x


@jitable
def _merge_moments(state: Pointer, other: Pointer) -> None:
    """Move both to their common mean, where nothing cancels. Any other centre would be as exact on paper."""
    size = abs(state[WEIGHT]) + abs(other[WEIGHT])
    centre = state[_CENTRE] if abs(state[WEIGHT]) >= abs(other[WEIGHT]) else other[_CENTRE]
    if size > 0:
        first = state[_FIRST] + state[WEIGHT] * (state[_CENTRE] - centre)
        centre += (first + other[_FIRST] + other[WEIGHT] * (other[_CENTRE] - centre)) / size
    _move_centre(state, centre)
    _move_centre(other, centre)
    for k in (WEIGHT, _FIRST, _SECOND, _PLAIN, _WEIGHT2):
        state[k] += other[k]


@functools.cache
def moments(item: str, weight: str | None) -> Reduction:
    """Mean and variance from one read. `weight` is the weights' type, or None."""
    weighted = weight is not None

    @jitable
    def add_plain(state: Pointer, i: int, args: Args) -> None:
        x = np.float64(args[0][i])
        state[_CENTRE] = x if state[WEIGHT] == 0 else state[_CENTRE]
        _take_in(state, x, 1.0)

    @jitable
    def add_weighted(state: Pointer, i: int, args: Args) -> None:
        x, w = np.float64(args[0][i]), np.float64(args[1][i])
        # Centre on an element that outweighs all before it, so that a light outlier is never the centre.
        _move_centre(state, x if abs(w) > abs(state[WEIGHT]) else state[_CENTRE])
        _take_in(state, x, w)
        state[_WEIGHT2] += w * w

    @jitable
    def answer(state: Pointer, args: Args) -> float:
        _, _, wants_variance, ddof = args
        if not wants_variance:
            return state[_PLAIN] / state[WEIGHT]
        spread = state[_SECOND] - state[_FIRST] * (state[_FIRST] / state[WEIGHT])
        lost = ddof * (state[_WEIGHT2] / state[WEIGHT]) if weighted and ddof != 0 else ddof
        share = 1.0 - lost / state[WEIGHT]
        variance = spread / state[WEIGHT]
        if not weighted and variance < 0:
            variance = 0.0 * share
        return variance / (0.0 if share < 0 else share)

    return Reduction(
        f"moments_{item}_{weight}" if weighted else f"moments_{item}",
        (f"{item}*", f"{weight or item}*", "i8", "f8"),
        "f8",
        6,
        _start_moments,
        add_weighted if weighted else add_plain,
        _merge_moments,
        answer,
        unroll=4 if weighted else 8,
    )


@functools.cache
def custom(
    combine: Callable[..., Any], identity: Any, mapping: Callable[..., Any], items: tuple[str, ...], kind: str
) -> Reduction:
    """A user's own, over one array for each of `items`. `combine` and `mapping` are jitable."""
    wide, read = scalar_type(kind), _reader(items)
    identity = wide(identity)

    @jitable
    def start(state: Pointer) -> None:
        state[0] = identity

    @jitable
    def add(state: Pointer, i: int, args: Args) -> None:
        state[0] = combine(state[0], wide(mapping(*read(args, i))))

    @jitable
    def merge(state: Pointer, other: Pointer) -> None:
        state[0] = combine(state[0], other[0])

    signature = tuple(f"{item}*" for item in items)
    unroll = max(8 // len(items), 1)
    return Reduction("reduction", signature, kind, 1, start, add, merge, first_number, unroll)


@functools.cache
def _reader(items: tuple[str, ...]) -> Callable[..., Any]:
    """A function that reads element i of each array, widened, into a tuple."""
    wide = scalar_type(accumulator(items[0]))
    if len(items) == 1:
        return jitable(lambda arrays, i: (wide(arrays[0][i]),))
    rest = _reader(items[1:])
    return jitable(lambda arrays, i: (wide(arrays[0][i]),) + rest(arrays[1:], i))  # noqa: RUF005
