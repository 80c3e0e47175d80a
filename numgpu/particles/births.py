"""Keep the particles' statuses in step with their birth times.

A particle that has not stopped is UNBORN exactly if its birth time is later than the time of its set. Its
position and momentum are then those that it will have at birth.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu import collective
from numgpu.numbers.by_setting import each_setting, in_any, where
from numgpu.numbers.parameter_checks import require
from numgpu.numbers.parameters import values_of, varied
from numgpu.ops import select, transfer
from numgpu.particles import assignment
from numgpu.particles.columns import UNBORN, BirthTimes, Columns, birth_time
from numgpu.particles.declarations import BIRTH_TIME, TIME_OFFSET
from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays import Array, View, view, view_or_convert
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.kernels import Loop, Reduction
from numgpu.runtime.records import Pointer, f8, i1, signature_of
from numgpu.runtime.scan_device import device_for
from numgpu.runtime.signals import SignalsHeld

NDArray = np.ndarray[Any, Any]


def readable(columns: Columns) -> Array | None:
    """Read-only on the host, since an edit in place would leave the statuses behind."""
    column = columns.arrays.get(BIRTH_TIME.name)
    if column is None or column.gpu is not None:
        return column and column.owner
    times = values_of(column.owner).view()
    times.flags.writeable = False
    return varied(column.name, times, column.owner.counts) if columns.device.settings else times


def assign(columns: Columns, values: Any) -> None:
    """Give new birth times, or with None let all that wait start now."""
    columns.vary_with(values)
    if values is None:
        if columns.has_births:
            with SignalsHeld():
                columns.remove(BIRTH_TIME.name)
                settle(columns, columns.time.get())
        return
    if columns.has_offsets:
        raise ValueError(
            "particles with a time_offset cannot have a birth_time too: call p.births_from_offsets() to turn "
            "the one into the other, or p.drift_to() first"
        )
    times = device_for(CPU, columns).new(columns.n, np.float64, BIRTH_TIME.name)
    given = view_or_convert(values, BIRTH_TIME.name)
    assignment.fill(times, given)
    _install(columns, times.owner, _start(columns, times.owner))


def replace_offsets(columns: Columns, comm: Any) -> None:
    """Turn each particle's own time into its birth time."""
    columns.vary_with()
    time = columns.time.get()

    def own_times() -> tuple[NDArray, float]:
        if not columns.has_offsets:
            raise ValueError("these particles have no time_offset: they are at one time, and can be tracked")
        return _own_times(_on_host(columns, "status") == 0, time + _on_host(columns, TIME_OFFSET.name))

    times, first = collective.together(comm, own_times)
    first = min(collective.from_all(comm, lambda: first))
    with SignalsHeld():
        _install(columns, times, where(first < np.inf, first, time))
        columns.remove(TIME_OFFSET.name)


@each_setting
def _own_times(moving: NDArray, times: NDArray) -> tuple[NDArray, float]:
    """With minus infinity for those that have stopped, and the first of the others."""
    times = np.where(moving, times, -np.inf)
    _require_finite(TIME_OFFSET.name, times, exempt=~moving)
    return times, float(times.min(where=moving, initial=np.inf))


def set_time(columns: Columns, time: float) -> None:
    """Set the clock, unless that passes over a birth, since nothing moves."""
    columns.vary_with(time)
    if not columns.has_births or not in_any(time != columns.time.get()):
        columns.time.set(time)
        return
    _require_no_birth(columns, time)
    with SignalsHeld():
        settle(columns, time)


@each_setting
def _require_no_birth(columns: Columns, time: float) -> None:
    now = columns.time.get()
    times = _on_host(columns, BIRTH_TIME.name)
    status = _on_host(columns, "status")
    passed = ((status == UNBORN) & (times < time)) | ((status == 0) & (times > time) & (times != now))
    if passed.any():
        raise ValueError(
            f"p.time cannot jump from {now:g} s to {time:g} s, over the birth of {passed.sum():,} "
            "particle(s): track them there, call p.drift_to(time), or set p.birth_time = None first"
        )


def require_none(columns: Columns) -> None:
    if columns.has_births:
        raise ValueError(
            "particles with a birth_time cannot have a time_offset too: set p.birth_time = None first"
        )


def require_in_step(columns: Columns, slack: float) -> None:
    """Refuse statuses that an edit has left at odds with the birth times by more than `slack`, in s."""
    if not columns.has_births:
        return
    time = columns.time.get()
    args = Births(columns["status"], columns.birth_times, time - slack, time + slack)
    misfits = columns.device.reduce(OUT_OF_STEP, columns.n, args)[0]
    require(
        misfits == 0,
        "the status of {:,} particle(s) does not fit their birth_time at p.time = {:g} s, after an edit of "
        "one of them in place: assign p.birth_time = times again",
        misfits,
        time,
    )


def require_one_clock(columns: Columns, comm: Any) -> None:
    """Each rank starts at its own first birth, so ranks that made their own particles may be out of step."""
    ranks = collective.from_all(comm, lambda: (columns.has_births, columns.n, columns.time.get()))
    times = {time for _, n, time in ranks if n}
    if len(times) > 1 and any(has_births for has_births, _, _ in ranks):
        raise ValueError(
            f"the ranks' particles are at different times, from {min(times):g} s to {max(times):g} s: "
            "call numgpu.mpi.renumber(p, comm) after giving them their birth times"
        )


def restore(columns: Columns, times: NDArray) -> None:
    """Add stored birth times to the time and the statuses that were stored with them."""
    times = np.broadcast_to(times, columns.n).astype(np.float64)
    columns.update({BIRTH_TIME.name: _column(columns, times)})


def all_waiting(columns: Columns) -> bool:
    """Whether all that have not stopped are still at their places of birth."""
    return columns.has_births and not select.true_indices(view(_in_flight(columns))).size


def _in_flight(columns: Columns) -> Array:
    return (columns["status"].owner == 0) & (columns[BIRTH_TIME.name].owner < columns.time.get())


def _on_host(columns: Columns, name: str) -> NDArray:
    return columns.device.download(columns[name])


@each_setting
def _start(columns: Columns, times: NDArray) -> float:
    """The time of the set, or the first of the new births if that is earlier."""
    time = columns.time.get()
    status = _on_host(columns, "status")
    in_flight = np.isneginf(times)
    if columns.has_births:
        in_flight |= transfer.to_numpy(_in_flight(columns))
    unstopped = (status == 0) | (status == UNBORN)
    first = float(times.min(where=unstopped & ~in_flight, initial=time))
    if first < time and (in_flight & unstopped).any():
        raise ValueError(
            f"birth_time {first:g} s is before p.time = {time:g} s, which cannot go back while other "
            "particles are in flight: give later times, or set p.birth_time = None first to start all anew"
        )
    return first


@each_setting
def _require_finite(name: str, times: NDArray, exempt: NDArray) -> None:
    if (wrong := ~(np.isfinite(times) | exempt)).any():
        raise ValueError(f"{name} must be finite, and is {times[wrong][0]} at index {wrong.argmax()}")


def _column(columns: Columns, times: NDArray) -> View:
    _require_finite(BIRTH_TIME.name, times, exempt=np.isneginf(times))
    return transfer.copy_to(columns.device, view(times, BIRTH_TIME.name))


def _install(columns: Columns, times: NDArray, time: float) -> None:
    column = _column(columns, times)
    columns.device.bind(SETTLE)  # before anything is changed
    with SignalsHeld():
        columns.update({BIRTH_TIME.name: column})
        settle(columns, time)


def settle(columns: Columns, time: float) -> None:
    """Set the time, and with it the statuses of the particles that have not stopped."""
    columns.device.foreach(SETTLE, columns.n, Settle(columns["status"], columns.birth_times, time))
    columns.time.set(time)


class Settle(NamedTuple):
    status: Pointer[i1]
    births: BirthTimes
    time: f8


@jitable
def _settle(i: int, args: Settle) -> None:
    status = args.status[i]
    if status == 0 or status == UNBORN:
        args.status[i] = UNBORN if birth_time(args.births, i) > args.time else 0


SETTLE = Loop("settle_births", signature_of(Settle), _settle)


class Births(NamedTuple):
    """Count the unborn that were due before `earliest`, and the moving that are due after `latest`."""

    status: Pointer[i1]
    births: BirthTimes
    earliest: f8
    latest: f8


@jitable
def _none(state: Pointer) -> None:
    state[0] = 0


@jitable
def _count(state: Pointer, i: int, args: Births) -> None:
    birth = birth_time(args.births, i)
    overdue = (args.status[i] == UNBORN) & (not birth >= args.earliest)
    premature = (args.status[i] == 0) & (birth > args.latest)
    state[0] += 1 if overdue | premature else 0


@jitable
def _merge(state: Pointer, other: Pointer) -> None:
    state[0] += other[0]


OUT_OF_STEP = Reduction("births_out_of_step", signature_of(Births), "i8", 1, _none, _count, _merge)
