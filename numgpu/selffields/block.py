"""The block of steps that a solve is for. It is in device memory, so launches keep their arguments."""

from __future__ import annotations

from typing import NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, Slots, f8, flag, i8, signature_of
from numgpu.selffields import notes

Block = Pointer[f8]

_slots = Slots()
START, DT = _slots(), _slots()
"""The clock of the steps."""
FIRST, LAST = _slots(), _slots()
"""The block is from the start of one step to the start of the other."""
_NEXT = _slots()
EVERY, STEPS = _slots(), _slots()
"""The steps of a whole block, and of all blocks together."""
NEARNESS = _slots()
"""What is solved for because of a cathode."""
LAYER, PER_HEIGHT = _slots(), _slots()
"""How much of the charge at the cathode has a group of its own, and 1 over the mean height of all."""
SIZE = _slots.size

FAR, WITH_IMAGE, WITH_LAYER = range(3)
"""An ellipsoid stands for the image; or that has a grid; or the layer at the cathode has one too."""


@jitable
def start_of(block: Block) -> float:
    return block[START] + block[FIRST] * block[DT]


@jitable
def duration_of(block: Block) -> float:
    return (block[LAST] - block[FIRST]) * block[DT]


class Blocks(NamedTuple):
    """The next block begins at the step `first`. Those before step 0 or after the last are empty."""

    block: Pointer[f8]
    start: f8
    dt: f8
    first: i8
    every: i8
    steps: i8
    nearness: i8
    notes: Pointer[f8] = None
    forgets_change: flag = False


@jitable
def _begin(_: int, args: Blocks) -> None:
    block = args.block
    block[START] = args.start
    block[DT] = args.dt
    block[_NEXT] = args.first
    block[EVERY] = args.every
    block[STEPS] = args.steps
    block[NEARNESS] = args.nearness
    block[LAYER] = 0.0
    if args.forgets_change:
        args.notes[notes.CHANGE] = 0.0
        args.notes[notes.SURPRISE] = 0.0


class Next(NamedTuple):
    block: Pointer[f8]


@jitable
def _next(_: int, args: Next) -> None:
    block = args.block
    block[FIRST] = min(max(block[_NEXT], 0.0), block[STEPS])
    block[_NEXT] += block[EVERY]
    block[LAST] = min(max(block[_NEXT], 0.0), block[STEPS])


BEGIN = Loop("space_charge_begin", signature_of(Blocks), _begin, threads=32)
NEXT = Loop("space_charge_next", signature_of(Next), _next, threads=32)
