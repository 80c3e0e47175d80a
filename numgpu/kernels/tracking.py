"""A launch of the tracker: each particle's steps, with its orbit and its status."""

from __future__ import annotations

import functools

from numgpu.kernels.access import load, store
from numgpu.kernels.lockstep import in_lockstep
from numgpu.kernels.reducing import first_number
from numgpu.kernels.sampling import Args, Sampler
from numgpu.kernels.spec import Loop, Pointer, Reduction, scalar_type
from numgpu.kernels.stepping import is_non_finite, kicker, species_factors, stepper
from numgpu.kernels.stopping import NON_FINITE, Crossing
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import C


@jitable
def _slot(ids: Pointer, count: int, wanted: int) -> int:
    """Where `wanted` is among `count` sorted ids, or -1."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if ids[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < count and ids[low] == wanted else -1


@functools.cache
def track(sampler: Sampler, stops: Crossing, pusher: str, radiating: bool, real: str) -> Loop:
    """Steps `first` to `last` of a run. The orbits have shape (6, rows, recorded ids)."""
    kick = kicker(pusher, radiating)
    steps, start_memory = stepper(sampler, stops, kick, real), sampler.start
    cast, factors_of = scalar_type(real), species_factors(real)

    @jitable
    def body(i: int, args: Args) -> None:
        particles, species, (start, dt, radiation), field, surfaces, recording, (first, last, row) = args
        position, momentum, ids, statuses, stop_times = particles
        orbits, rows, wanted, columns, every = recording
        column = _slot(wanted, columns, ids[i]) if columns else -1
        was_moving = statuses[i] == 0
        if not was_moving and column < 0:
            return

        factors = factors_of(species, i, dt, radiation)
        constants = (start, dt, cast(0.5 * C * dt), factors, field, surfaces)

        x, u, memory = load(position, i), load(momentum, i), start_memory(field)
        status, stop_time = 0, start + first * dt
        if is_non_finite(x, u):
            status = NON_FINITE
        step = first
        while True:
            if step == row * every:
                if column >= 0:
                    at, plane = row * columns + column, rows * columns
                    orbits[at], orbits[at + plane], orbits[at + 2 * plane] = x
                    orbits[at + 3 * plane], orbits[at + 4 * plane], orbits[at + 5 * plane] = u
                row += 1
            if step == last or (status != 0 and column < 0):
                break
            pause = min(last, row * every)
            if was_moving and status == 0:
                x, u, memory, status, stop_time = steps(x, u, memory, step, pause, constants)
            step = pause

        if was_moving:
            store(position, i, x)
            store(momentum, i, u)
            if status != 0:
                statuses[i], stop_times[i] = status, stop_time

    arrays = (f"{real}*",) * 3
    signature = (
        (arrays, arrays, "i8*", "i1*", "f8*"),
        ("i8", "f8*", "f8*", "f8", "f8"),
        ("f8",) * 3,
        sampler.signature,
        stops.signature,
        (f"{real}*", "i8", "i8*", "i8", "i8"),
        ("i8",) * 3,
    )
    name = f"track_{sampler.name}_{pusher}{'_radiating' * radiating}_{real}"
    cap = None if radiating else sampler.max_registers
    batch = in_lockstep(body, _only_moves, sampler, stops, kick, real)
    return Loop(name, signature, body, threads=128, max_registers=cap, batch=batch)


@jitable
def _only_moves(i: int, particles: Args, recording: Args) -> bool:
    """Whether a particle is moving, finite and not recorded."""
    position, momentum, ids, statuses, _ = particles
    _, _, wanted, columns, _ = recording
    if statuses[i] != 0 or is_non_finite(load(position, i), load(momentum, i)):
        return False
    return _slot(wanted, columns, ids[i]) < 0


@jitable
def _mark_found(i: int, args: Args) -> None:
    ids, wanted, count, found = args
    slot = _slot(wanted, count, ids[i])
    if slot >= 0:
        found[slot] = 1


@jitable
def _start_census(state: Pointer) -> None:
    state[0], state[1] = 0, 0


@jitable
def _count_status(state: Pointer, i: int, args: Args) -> None:
    status = args[0][i]
    state[0] += 1 if status == 0 else 0
    state[1] += 1 if status == NON_FINITE else 0


@jitable
def _merge_census(state: Pointer, other: Pointer) -> None:
    state[0] += other[0]
    state[1] += other[1]


FIND_IDS = Loop("find_ids", ("i8*", "i8*", "i8", "u1*"), _mark_found)
CENSUS = Reduction("census", ("i1*",), "i8", 2, _start_census, _count_status, _merge_census, first_number)
"""How many particles are moving, and how many have turned non-finite."""
