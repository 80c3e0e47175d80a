"""The memory of a run's screens, and the beams that are made of what they saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from numgpu import collective, reductions
from numgpu.errors import OutOfMemoryError
from numgpu.numbers.roles import plain
from numgpu.ops import select
from numgpu.particles import Ensemble, Particles, any_columns_of
from numgpu.particles.arrivals import at_own_times
from numgpu.particles.ensemble import particles_at
from numgpu.physics.jitable import jitable
from numgpu.runtime import tables
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.device import size_text
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, i8, signature_of, u1
from numgpu.surfaces.screens import Screen
from numgpu.tracking.events.crossings import ScreenSlots

_INDEX_BYTES = 17


class Filled(NamedTuple):
    """`mask` has a row for each particle, with an entry for each slot."""

    screen: ScreenSlots
    mask: Pointer[u1]


@jitable
def _mark_filled(k: int, args: Filled) -> None:
    i = k // args.screen.capacity
    args.mask[k] = k - i * args.screen.capacity < args.screen.counts[i]


MARK_FILLED = Loop("mark_filled", signature_of(Filled, plain("f8")), _mark_filled)


class Locate(NamedTuple):
    """Replace each entry of the mask that was `found` by its slot, and write its particle to `owners`."""

    screen: ScreenSlots
    found: Pointer[i8]
    owners: Pointer[i8]


@jitable
def _locate(k: int, args: Locate) -> None:
    i = args.found[k] // args.screen.capacity
    args.found[k] = (args.found[k] - i * args.screen.capacity) * args.screen.n + i
    args.owners[k] = i


LOCATE = Loop("locate_crossings", signature_of(Locate, plain("f8")), _locate)


class ScreenRecorder:
    """`rows` is the kernel's argument. Making it refuses screens that, if filled, would not fit."""

    def __init__(self, p: Ensemble, screens: Sequence[Screen]) -> None:
        self._p = p
        self._screens = screens
        self._columns = columns = any_columns_of(p)
        self.rows = None
        self._records: list[ScreenSlots] = []
        if screens:
            self._require_room()
            self._records = [self._allocate(screen) for screen in screens]
            signature = signature_of(ScreenSlots, plain(columns.real))
            self.rows = tables.upload_rows(columns.device.shared, signature, self._records)

    @property
    def counts(self) -> list[Any]:
        """For each screen, the array of how often each particle has crossed it."""
        return [record.counts for record in self._records]

    def _require_room(self) -> None:
        columns = self._columns
        crossings = sum(screen.crossings for screen in self._screens)
        in_slot = len(self._p._STATE) * columns.dtype.itemsize + 8
        in_beam = sum(column.dtype.itemsize for column in columns.arrays.values()) + 8 + _INDEX_BYTES
        needed = columns.n * (crossings * (in_slot + in_beam) + 8 * len(self._screens))
        if not columns.device.has_room(needed):
            free = columns.device.free_memory()
            raise OutOfMemoryError(
                f"the screens need {size_text(needed)} for {crossings:,} crossings of each of {columns.n:,} "
                f"particles, and {size_text(free)} is free: lower a Screen's `crossings`, use a Plane for "
                "one crossing, or track fewer particles at a time"
            )

    def _allocate(self, screen: Screen) -> ScreenSlots:
        columns = self._columns
        device = columns.device
        slots = screen.crossings * columns.n
        values = device.new(len(self._p._STATE) * slots, columns.dtype)
        time = device.new(slots, np.float64, "time_offset")
        counts = view(device.zeros(columns.n, np.int64))
        return ScreenSlots(values, time, counts, columns.n, screen.crossings, screen.direction)

    def result(self, comm: Any) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        """Each screen's beam, whose time is the mean of its crossings, and how many crossings it missed."""
        if not self._screens:
            return (), ()
        found = collective.together(comm, lambda: [self._beam(record) for record in self._records])
        beams = [at_own_times(beam, times, comm) for beam, times in found]
        for beam, screen in zip(beams, self._screens, strict=True):
            if isinstance(beam, Particles):
                beam.plane = screen
        crossed = [reductions.sum(cast(View, record.counts).owner) for record in self._records]
        seen = [in_use(any_columns_of(beam).n) for beam in beams]
        return tuple(beams), tuple(count - kept for count, kept in zip(crossed, seen, strict=True))

    def _beam(self, record: ScreenSlots) -> tuple[Any, View]:
        """Particle by particle, each in the order of its crossings, with their times."""
        device = self._columns.device
        mask = device.new(record.n * record.capacity, np.uint8)
        device.foreach(MARK_FILLED, mask.size, Filled(record, mask))
        found = select.true_indices(mask)
        owners = device.new(found.size, np.int64)
        device.foreach(LOCATE, found.size, Locate(record, found, owners))
        beam = particles_at(self._p, owners)
        columns = any_columns_of(beam)
        for k, name in enumerate(beam._STATE):
            columns.update(
                {name: select.take(cast(View, record.values), found, k * record.n * record.capacity)}
            )
            columns[name].name = name
        return beam, select.take(cast(View, record.time), found)
