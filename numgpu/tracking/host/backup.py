"""Copies of the particles' motion, to go on with apart or to go back to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from numgpu.numbers.by_setting import Mask, where
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.arrays import View
from numgpu.runtime.arrays.stacks import as_length, in_use
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, flag, i8, signature_of
from numgpu.selffields.sources import Motion, motion_of
from numgpu.surfaces.first_met import ARRIVED


class CopyMotion(NamedTuple):
    """With `forgets_stops`, only those that have arrived keep their stop_time."""

    source: Motion
    target: Motion
    forgets_stops: flag


@jitable
def _copy_motion(i: int, args: CopyMotion) -> None:
    source, target = args.source, args.target
    status = source.status[i]
    store(target.position, i, load(source.position, i))
    store(target.momentum, i, load(source.momentum, i))
    target.status[i] = status
    target.stop_time[i] = math.nan if args.forgets_stops and status != ARRIVED else source.stop_time[i]


COPY_MOTION = Loop("copy_motion", signature_of(CopyMotion, real="f8"), _copy_motion)


class CopyWords(NamedTuple):
    source: Pointer[i8]
    target: Pointer[i8]


@jitable
def _copy_word(i: int, args: CopyWords) -> None:
    args.target[i] = args.source[i]


COPY_WORDS = Loop("copy_words", signature_of(CopyWords), _copy_word)


def new_motion(columns: Columns) -> Motion:
    def like(name: str) -> View:
        return columns.device.new(columns.n, columns[name].dtype)

    position, momentum = (Vectors(*map(like, names)) for names in (("x", "y", "z"), ("ux", "uy", "uz")))
    return Motion(position, momentum, like("status"), like("stop_time"))


class Backup:
    """Of the particles, and of some `others`, which are arrays of 64-bit numbers with one axis."""

    def __init__(self, columns: Columns, others: Sequence[View] = ()) -> None:
        self._columns = columns
        device = columns.device
        self._motion = CopyMotion(motion_of(columns), new_motion(columns), False)
        self._others = [CopyWords(array, device.new(array.shape, array.dtype)) for array in others]
        self._saving = [device.prepare(COPY_MOTION, columns.n, self._motion)]
        self._saving += [
            device.prepare(COPY_WORDS, array.shape[0], own)
            for array, own in zip(others, self._others, strict=True)
        ]

    def save(self) -> None:
        for launch in self._saving:
            launch()

    def restore(self, chosen: Mask = True) -> None:
        """In the settings that are `chosen`."""
        columns = self._columns

        def count(n: int) -> int:
            return as_length(where(chosen, in_use(n), 0))

        own, saved, _ = self._motion
        columns.device.foreach(COPY_MOTION, count(columns.n), CopyMotion(saved, own, False))
        for array, copy in self._others:
            columns.device.foreach(COPY_WORDS, count(cast(View, array).shape[0]), CopyWords(copy, array))
