"""How a kernel is described to a back end: the signature of its arguments, and its `@jitable` functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numgpu.physics.jitable import jitable
from numgpu.runtime.records import Pointer, Signature


@dataclass(frozen=True, eq=False)
class Kernel:
    """A named function with a declared signature. Build each once: back ends remember it by identity.

    With `may_raise`, it holds a user's function that can fail, which ends the work on that element at once.
    """

    name: str
    signature: Signature
    may_raise: bool = field(default=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class SimdLoop:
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
    a·b + c once, as the GPU always does. With `simd`, the CPU runs that in place of `body`.
    With `in_teams`, a GPU gives each of a few elements a team of threads: see runtime/teams.py.

    `is_step` marks a step of the simulation, which `numgpu bind` leaves out. `gpu_forms()` gives what a GPU
    runs in place of a loop that is for the CPU alone.
    """

    body: Callable[..., None]
    threads: int = 256
    grain: int = 1 << 15
    max_registers: int | None = None
    fused: bool = False
    simd: SimdLoop | None = None
    in_teams: bool = False
    is_step: bool = False
    gpu_forms: Callable[[], list[Kernel]] | None = None


@jitable
def first_number(state: Pointer[Any], args: Any) -> Any:
    return state[0]


@jitable
def never(args: Any) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Reduction(Kernel):
    """Fold all i below n into a state of `width` numbers of type `state`, in an order set by n alone.

    `start(state)` empties a state, `add(state, i, args)` takes in an element, and `merge(state, other)`
    takes in another state. `answer(state, args)` is the one number that `out=` receives. `unroll` elements
    are read at a time: 8 for a single array, fewer where an element is several loads already.

    Where `is_needless(args)`, nobody will read the state, so a GPU may leave it as it was.

    `max_registers` is as for a Loop. `most_blocks` caps the GPU's blocks, each of which pays for a merge.
    For the same reason a thread may be given `least_rounds` of elements before another block is added.
    """

    state: str
    width: int
    start: Callable[..., None]
    add: Callable[..., None]
    merge: Callable[..., None]
    answer: Callable[..., Any] = first_number
    unroll: int = 8
    is_needless: Callable[..., bool] = never
    max_registers: int | None = None
    most_blocks: int | None = None
    least_rounds: int = 1


@dataclass(frozen=True, eq=False)
class BySetting(Kernel):
    """A GPU's form `of` a Loop or a Reduction for all the settings of a scan. The CPU needs none."""

    of: Kernel


@functools.cache
def by_setting(kernel: Kernel) -> BySetting:
    return BySetting(f"{kernel.name}_by_setting", kernel.signature, kernel)
