"""How a kernel tests a step against its stops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numgpu.kernels.spec import Signature, scalar_type
from numgpu.physics.crossings import MISS
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import HALF, ONE, ZERO, Real, Vec, add_scaled, subtract

Args = tuple[Any, ...]
NON_FINITE, LEFT_GRID = -1, -2
"""The statuses that are no stop of the user's."""


@dataclass(frozen=True, eq=False)
class Crossing:
    """`meet(a, b, t, dt, parameters)` tests the step from a at time t to b at t + dt.

    For one stop it returns the fraction of the step at which it is met, or MISS. For a chain of stops it
    returns the least fraction and that stop's status.
    """

    signature: Signature
    meet: Callable[..., Any]
    users: tuple[Callable[..., Any], ...] = ()


@functools.cache
def surface(crossing: Callable[..., Real], signature: Signature) -> Crossing:
    """A fixed surface, from physics.crossings."""
    return Crossing(signature, jitable(lambda a, b, t, dt, shape: crossing(a, b, shape)))


@functools.cache
def condition(function: Callable[..., Any], signature: Signature, real: str) -> Crossing:
    """Where the user's function turns true or positive, found by bisection."""
    cast, halvings = scalar_type(real), 52 if real == "f8" else 24

    @jitable
    def holds(x: Vec, t: float, parameters: Args) -> bool:
        return function(x[0], x[1], x[2], cast(t), *parameters) > 0

    @jitable
    def meet(a: Vec, b: Vec, t: float, dt: float, parameters: Args) -> Real:
        if holds(a, t, parameters):
            return cast(ZERO)
        if not holds(b, t + dt, parameters):
            return cast(MISS)
        before, after = cast(ZERO), cast(ONE)
        for _ in range(halvings):
            middle = HALF * (before + after)
            if holds(add_scaled(a, middle, subtract(b, a)), t + middle * dt, parameters):
                after = middle
            else:
                before = middle
        return after

    return Crossing(signature, meet, (function,))


NO_STOPS = Crossing((), jitable(lambda a, b, t, dt, parameters: (MISS, 0)))


@functools.cache
def chain(earlier: Crossing, stop: Crossing) -> Crossing:
    """One more stop on a chain begun as NO_STOPS. The parameters are (the chain's, its own, its status)."""
    meet_earlier, meet_stop = earlier.meet, stop.meet

    @jitable
    def meet(a: Vec, b: Vec, t: float, dt: float, parameters: Args) -> tuple[Real, int]:
        least, status = meet_earlier(a, b, t, dt, parameters[0])
        fraction = meet_stop(a, b, t, dt, parameters[1])
        return (fraction, parameters[2]) if fraction < least else (least, status)

    return Crossing((earlier.signature, stop.signature, "i8"), meet, earlier.users + stop.users)
