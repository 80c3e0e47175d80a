"""With space charge, float32 particles are tracked as a copy in float64.

What their own force adds in a step, and how far they slip along their bunch, is often below the last bit of
float32.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from numgpu.numbers.by_setting import stored_as
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import PHASE_SPACE
from numgpu.particles.ensemble import with_columns

if TYPE_CHECKING:
    from numgpu.tracking.host.tracker import Tracker


def widened(options: Tracker) -> Tracker:
    """The same options, unless they need other particles. Those that start on the cathode stay on it."""
    p, space_charge = options.p, options.space_charge
    if not (space_charge and isinstance(p, Particles) and p.dtype.itemsize < 8):
        return options
    columns = columns_of(p)
    arrays = {
        name: columns.device.holding_copy(
            array, np.float64 if name in (*PHASE_SPACE, "weight") else array.dtype
        )
        for name, array in columns.arrays.items()
    }
    if space_charge.cathode is not None:
        space_charge = dataclasses.replace(space_charge, cathode=stored_as(space_charge.cathode, "f4"))
    return options._changed(p=with_columns(p, arrays, columns.held_species), space_charge=space_charge)


def take_motion(p: Any, source: Any) -> None:
    """Give particles the motion and the time of a copy of them."""
    columns = columns_of(p)
    for name in (*PHASE_SPACE, "status", "stop_time"):
        columns.device.copy(columns[name], columns_of(source)[name])
    columns.time.set(source.time)
