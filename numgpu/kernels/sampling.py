"""How a kernel reads a field, and the fields that need no memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numgpu.kernels.access import load
from numgpu.kernels.spec import Loop, Signature, scalar_type
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import ZERO, Real, Vec, add

Args = tuple[Any, ...]


@jitable
def no_memory(parameters: Args) -> Any:
    return ZERO


@dataclass(frozen=True, eq=False)
class Sampler:
    """`sample(x, t, parameters, memory)` returns E, B and the new memory.

    The memory, which begins as `start(parameters)`, stays in registers from step to step. It may save work,
    and must not change the result. `users` are the user's functions inside, to blame if compiling fails.
    `max_registers` is a cap that pays when tracking through this field alone.
    """

    name: str
    signature: Signature
    sample: Callable[..., Any]
    start: Callable[..., Any] = no_memory
    users: tuple[Callable[..., Any], ...] = ()
    max_registers: int | None = None


@functools.cache
def uniform(real: str) -> Sampler:
    @jitable
    def sample(x: Vec, t: Real, parameters: Args, memory: Any) -> Args:
        return parameters[0], parameters[1], memory

    return Sampler("uniform", ((real,) * 3,) * 2, sample)


@functools.cache
def analytic(function: Callable[..., Any], signature: Signature, real: str) -> Sampler:
    cast = scalar_type(real)

    @jitable
    def sample(x: Vec, t: Real, parameters: Args, memory: Any) -> Args:
        Ex, Ey, Ez, Bx, By, Bz = function(x[0], x[1], x[2], t, *parameters)
        return (cast(Ex), cast(Ey), cast(Ez)), (cast(Bx), cast(By), cast(Bz)), memory

    return Sampler("analytic", signature, sample, users=(function,))


@functools.cache
def sum_of(first: Sampler, second: Sampler) -> Sampler:
    sample_first, start_first, sample_second, start_second = (
        first.sample,
        first.start,
        second.sample,
        second.start,
    )

    @jitable
    def start(parameters: Args) -> Args:
        return start_first(parameters[0]), start_second(parameters[1])

    @jitable
    def sample(x: Vec, t: Real, parameters: Args, memory: Any) -> Args:
        a, b = sample_first(x, t, parameters[0], memory[0]), sample_second(x, t, parameters[1], memory[1])
        return add(a[0], b[0]), add(a[1], b[1]), (a[2], b[2])

    return Sampler("sum", (first.signature, second.signature), sample, start, first.users + second.users)


@functools.cache
def gather(sampler: Sampler, real: str) -> Loop:
    """Write E and B at each particle into two arrays of shape (3, n)."""
    sample, start, cast = sampler.sample, sampler.start, scalar_type(real)

    @jitable
    def body(i: int, args: Args) -> None:
        position, n, time, staggered, time_offset, parameters, E, B = args
        t = cast(time + (time_offset[i] if staggered else 0.0))
        here = sample(load(position, i), t, parameters, start(parameters))
        E[i], E[n + i], E[2 * n + i] = here[0]
        B[i], B[n + i], B[2 * n + i] = here[1]

    array = f"{real}*"
    signature = ((array,) * 3, "i8", "f8", "i8", "f8*", sampler.signature, array, array)
    return Loop(f"gather_{sampler.name}_{real}", signature, body, threads=128, grain=1 << 12)
