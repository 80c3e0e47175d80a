"""What the tracking loop asks of a scheme."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from numgpu.fields.sampler import Sampler
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.runtime.records import Signature, time

NEVER = 1 << 62
"""A number of steps that no run reaches."""
TOO_LONG = -128
"""The status of a substep that has to be taken in shorter ones. No particle keeps it."""
UNSURE = TOO_LONG - 1
"""That of a substep that would be too long for the field's strongest lens."""
MOST_SUBSTEPS = 4096
"""A step that is divided to follow the field gets at most so many."""
WIDEST_PHASE = 0.15
"""The betatron phase of a step in a lens, in rad. Its strength is then off by up to 0.4%."""


class Clock(NamedTuple):
    start: time
    dt: time


@jitable
def time_of(clock: Clock, step: Any) -> float:
    """A step's time comes from its number, so it changes no bit where a run is cut into launches."""
    return clock.start + step * clock.dt


class Substep(NamedTuple):
    """A `fraction` of the step from `t` to `t + dt`, which begins at the fraction `start` of it.

    All four are float64. A whole step has `start` 0 and `fraction` 1.
    """

    t: float
    dt: float
    start: float
    fraction: float


class Move(NamedTuple):
    """What an integrator made of a substep, whose `fraction` is the one that it took."""

    before: Any
    after: Any
    path: Any
    substep: Substep


@jitable
def time_at(substep: Substep, along: Any) -> float:
    return substep.t + (substep.start + along * substep.fraction) * substep.dt


class Stages(NamedTuple):
    """A whole step that reads the field once, in two parts that the CPU can take for many particles together.

    `probe(state, constants)` is where it reads, at half its time. `finish(state, constants, E, B)` gives the
    new state and a status. `state` and `constants` are the signatures of those records, which hold reals
    only.
    """

    state: Signature
    constants: Signature
    probe: Callable[..., Any]
    finish: Callable[..., Any]


@jitable
def _x_and_u(state: Any) -> tuple[Any, ...]:
    return state.x[0], state.x[1], state.x[2], state.u[0], state.u[1], state.u[2]


@dataclass(frozen=True, eq=False)
class Integrator:
    """`@jitable` functions of one particle in the field of one sampler, which only they call.

    `columns` is the signature of all particles' data. A `state` has the position `x`, and three more numbers
    `u` that are finite for as long as it is sound. `constants` do not change. `field` is the sampler's
    record.

    `load(columns, i)` and `store(columns, i, state)`: particle i's state. Storing it must lose nothing.
    `recorded(state)` is a tuple with its value of each column that tracking changes, in their order.

    `load_constants(columns, i, clock)`: its constants.

    `advance(state, constants, cache, field, substep)` gives `after, path, cache, taken, status`. `taken` is
    the fraction of the step that it took: all that was asked, or less, and even 0, if it is `adaptive`.
    `path` is whatever `interpolate` needs. A status other than 0 ends the particle as it was, unless it meets
    a stop on its way to where it was bound: `coast(state, after, path, constants, substep)` gives that place
    and path. An integrator that `divides` may give TOO_LONG, and as `taken` the fraction to try instead.

    `interpolate(before, after, path, constants, taken, along)`: the state a fraction `along` the way. Unless
    it is `curved`, that lies on the chord.

    `land(move, constants, cache, field, along)` takes its place at a stop, and may read the field anew. It
    gives `state, path, cache`.

    `refract(state, constants, jump, normal, height)`, if given, is the state after a jump in the vector
    potential, at a plane that it has passed by `height`. Only with it are steps cut at a field's faces.

    `turning(state, constants)`, if given, is the angle in rad by which 1 T turns the particle in a whole
    step, and that step's length, as floats. Only with it are steps divided in lenses and maps. `advance`
    then gives UNSURE for a substep that is sound unless it lies in a lens.

    `carried(before, after, constants, fraction, lost)`, if given, adds to a substep's end what rounding has
    `lost` of the earlier ones' way. It gives that state, and what is still lost.
    """

    name: str
    numbers: Numbers
    sampler: Sampler
    columns: Signature
    load: Callable[..., Any]
    store: Callable[..., None]
    load_constants: Callable[..., Any]
    advance: Callable[..., Any]
    coast: Callable[..., Any]
    interpolate: Callable[..., Any]
    land: Callable[..., Any]
    recorded: Callable[..., Any] = _x_and_u
    refract: Callable[..., Any] | None = None
    turning: Callable[..., tuple[float, float]] | None = None
    carried: Callable[..., Any] | None = None
    stages: Stages | None = None
    adaptive: bool = False
    divides: bool = False
    curved: bool = False
    max_registers: int | None = None
