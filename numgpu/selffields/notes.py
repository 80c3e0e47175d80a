"""What the kernels note for the host: places in a float64 array."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu.physics.jitable import jitable
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, Slots, f8, i8, signature_of

_slots = Slots()
CHARGED, NON_FINITE, BEHIND_CATHODE, AT_ONE_POINT = _slots(), _slots(), _slots(), _slots()
"""The most particles in any solve."""
IS_STANDING = _slots()
"""1 if a coasting beam has had no velocity."""
CELLS_FROM_ORIGIN = _slots()
"""The most that a group's distance from the lab's origin has been, over its cell along the same axis."""
CLEARANCE = _slots()
"""The least of any group in the latest block, or 0 if one is not on its way from the cathode."""
EVENNESS = _slots()
"""Of the heights above a cathode, when they were last measured."""
CHANGE = _slots()
"""The greatest relative change of the force in any block, since the host has set it to 0."""
SURPRISE = _slots()
"""The same for births, counting even those in a block's last instant."""
APPROACH = _slots()
"""The most that the groups have moved in any block, over their distance."""
CHANGE_UNCHECKED = _slots()
"""The sum of the changes since the last check against a direct sum."""
IMPULSE, LATEST_IMPULSE, RECENT_IMPULSE = _slots(), _slots(), _slots()
"""The rms push times the time, in Vs/m: of all blocks, of the last, and the greatest of late."""
WRONG_IMPULSE, SLICE_IMPULSE = _slots(), _slots()
"""What of it is in doubt for the blocks' length, and for a coasting beam's."""
RADIATED_IMPULSE, RADIATED_MOMENTUM = _slots(), _slots()
"""What coherent radiation would have taken: in Vs/m, and as a part of the momentum."""
LATEST_DURATION = _slots()
"""Of the last block, in s, or 0 before the first."""
SHIFTS, DRIFTS, SLICE_TIME, APPROACHES, LEAST_CLEARANCE = _slots(), _slots(), _slots(), _slots(), _slots()
"""Gathered from the groups within one block."""
SIZE = _slots.size


def at_first() -> Any:
    noted = np.zeros(SIZE)
    noted[CHANGE_UNCHECKED] = np.inf
    return noted


@jitable
def keep_worst(notes: Pointer[f8], at: int, value: float) -> None:
    notes[at] = value if value > notes[at] else notes[at]


class Forget(NamedTuple):
    notes: Pointer[f8]
    at: i8


@jitable
def _forget(_: int, args: Forget) -> None:
    args.notes[args.at] = 0.0


FORGET = Loop("space_charge_forget", signature_of(Forget), _forget, threads=32)
