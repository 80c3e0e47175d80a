"""The shape of a reduction on a GPU, which its kernel and its launch must agree on."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple, TypeAlias

from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import AtomicArray, Pointer, f4, f8, i4, i8, u4

THREADS = 256
MOST_BLOCKS = 1024
MAX_STATE_WIDTH = 64
"""Two states must fit in a thread's registers."""
WRITE_STATE, WRITE_FLOAT64, WRITE_FLOAT32, WRITE_INT64 = 1, 2, 4, 8

_state: TypeAlias = Annotated[Any, "state"]


class Scratch(NamedTuple):
    """Each block's state, and how many blocks have finished: zero between launches."""

    partials: Pointer[_state]
    finished: AtomicArray[u4]


class Output(NamedTuple):
    """The WRITE_ bits say which of these receive the final state, and the answer."""

    write: i4
    state: Pointer[_state]
    float64: Pointer[f8]
    float32: Pointer[f4]
    int64: Pointer[i8]


def blocks_for(reduction: Reduction, n: int) -> int:
    """The number of blocks comes from n alone, so that every card adds in the same order.

    Wide states take more registers and are slower to merge, so they get fewer blocks.
    """
    tile = THREADS * reduction.unroll * reduction.least_rounds
    if n <= tile:
        return 1
    usual = MOST_BLOCKS >> (reduction.width > 2) + (reduction.width > 32)
    return min(-(-n // tile), reduction.most_blocks or usual)
