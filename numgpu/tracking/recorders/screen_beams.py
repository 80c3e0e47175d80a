"""The memory of a run's screens, and the beams that are made of what they saw."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from numgpu import collective, reductions
from numgpu.errors import OutOfMemoryError
from numgpu.ops import select
from numgpu.particles import Ensemble, Particles, any_columns_of
from numgpu.particles.ensemble import particles_at
from numgpu.physics.jitable import jitable
from numgpu.runtime import tables
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import size_text
from numgpu.runtime.kernels import Kernel, Loop
from numgpu.runtime.records import Pointer, f8, i1, i8, signature_of, u1
from numgpu.surfaces.screens import Screen
from numgpu.tracking.recorders.crossings import ScreenRow

_INDEX_BYTES = 17


class Filled(NamedTuple):
    """`mask` has a row for each particle, with an entry for each slot."""

    screen: ScreenRow
    mask: Pointer[u1]


@jitable
def _mark_filled(k: int, args: Filled) -> None:
    i = k // args.screen.capacity
    args.mask[k] = k - i * args.screen.capacity < args.screen.counts[i]


MARK_FILLED = Loop("mark_filled", signature_of(Filled, real="f8"), _mark_filled)


class Owners(NamedTuple):
    """The particle of each entry of the mask that is `found`."""

    found: Pointer[i8]
    capacity: i8
    owners: Pointer[i8]


@jitable
def _find_owner(k: int, args: Owners) -> None:
    args.owners[k] = args.found[k] // args.capacity


FIND_OWNERS = Loop("find_owners", signature_of(Owners), _find_owner)


class Unpack(NamedTuple):
    screen: ScreenRow
    found: Pointer[i8]
    position: Vectors
    momentum: Vectors
    time: Pointer[f8]
    status: Pointer[i1]
    stop_time: Pointer[f8]


@jitable
def _unpack(k: int, args: Unpack) -> None:
    screen = args.screen
    i = args.found[k] // screen.capacity
    slot = (args.found[k] - i * screen.capacity) * screen.n + i
    store(args.position, k, load(screen.position, slot))
    store(args.momentum, k, load(screen.momentum, slot))
    args.time[k] = screen.time[slot]
    args.status[k] = 0
    args.stop_time[k] = np.nan


@functools.cache
def unpack(real: str) -> Loop:
    return Loop(f"unpack_crossings_{real}", signature_of(Unpack, real=real), _unpack)


def screen_kernels(real: str) -> list[Kernel]:
    return [MARK_FILLED, FIND_OWNERS, unpack(real)]


class ScreenRecorder:
    """`rows` is the kernel's argument. Making it refuses screens that, if filled, would not fit."""

    def __init__(self, p: Ensemble, screens: Sequence[Screen]) -> None:
        self._p = p
        self._screens = screens
        self._columns = columns = any_columns_of(p)
        self.rows = None
        if screens:
            self._require_room()
            self._records = [self._allocate(screen) for screen in screens]
            signature = signature_of(ScreenRow, real=columns.real)
            self.rows = tables.upload_rows(columns.device, signature, self._records)

    def _require_room(self) -> None:
        columns = self._columns
        crossings = sum(screen.crossings for screen in self._screens)
        in_slot = 6 * columns.dtype.itemsize + 8
        in_beam = sum(column.dtype.itemsize for column in columns.arrays.values()) + 8 + _INDEX_BYTES
        needed = columns.n * (crossings * (in_slot + in_beam) + 8 * len(self._screens))
        if not columns.device.has_room(needed):
            free = columns.device.free_memory()
            raise OutOfMemoryError(
                f"the screens need {size_text(needed)} for {crossings:,} crossings of each of {columns.n:,} "
                f"particles, and {size_text(free)} is free: lower a Screen's `crossings`, use a Plane for "
                "one crossing, or track fewer particles at a time"
            )

    def _allocate(self, screen: Screen) -> ScreenRow:
        columns = self._columns
        device = columns.device
        slots = screen.crossings * columns.n
        arrays = [device.new(slots, columns.dtype) for _ in range(6)]
        time = device.new(slots, np.float64)
        counts = view(device.zeros(columns.n, np.int64))
        position = Vectors(*arrays[:3])
        momentum = Vectors(*arrays[3:])
        return ScreenRow(position, momentum, time, counts, columns.n, screen.crossings, screen.direction)

    def result(self, comm: Any) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        """Each screen's beam, whose time is the mean of its crossings, and how many crossings it missed."""
        if not self._screens:
            return (), ()
        beams = collective.together(comm, lambda: [self._beam(record) for record in self._records])
        sums = [_time_sums(beam) for beam in beams]
        totals = np.sum(collective.from_all(comm, lambda: sums), axis=0)
        for beam, screen, (weight, weighted) in zip(beams, self._screens, totals, strict=True):
            beam.time = float(weighted / weight) if weight else self._p.time
            offsets = beam.time_offset
            offsets -= beam.time
            if isinstance(beam, Particles):
                beam.plane = screen
        crossed = [int(reductions.sum(cast(View, record.counts).owner)) for record in self._records]
        return tuple(beams), tuple(count - len(beam) for count, beam in zip(crossed, beams, strict=True))

    def _beam(self, record: ScreenRow) -> Any:
        """Particle by particle, each in the order of its crossings, with the whole time as the offset."""
        device = self._columns.device
        mask = device.new(record.n * record.capacity, np.uint8)
        device.foreach(MARK_FILLED, mask.size, Filled(record, mask))
        found = select.true_indices(mask)
        owners = device.new(found.size, np.int64)
        device.foreach(FIND_OWNERS, found.size, Owners(found, record.capacity, owners))
        beam = particles_at(self._p, owners)
        columns = any_columns_of(beam)
        columns.remove("birth_time")
        columns.update({"time_offset": device.new(found.size, np.float64, "time_offset")})
        arrays = [columns[name] for name in beam._STATE]
        labels = [columns[name] for name in ("time_offset", "status", "stop_time")]
        args = Unpack(record, found, Vectors(*arrays[:3]), Vectors(*arrays[3:]), *labels)
        device.foreach(unpack(columns.real), found.size, args)
        return beam


def _time_sums(beam: Any) -> tuple[float, float]:
    """Σw and Σwt. Where the weights give no mean, each crossing counts once."""
    weight = float(reductions.sum(beam.weight))
    if 0 < weight < np.inf:
        return weight, weight * float(reductions.mean(beam.time_offset, beam.weight))
    return len(beam), float(reductions.sum(beam.time_offset))
