"""Refuse a run, or warn, from what its solves have noted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import call_where, highest
from numgpu.selffields import notes

STEP_BOUND = 0.1
"""Of the whole run's impulse, that may be in doubt for the length of its blocks."""
RADIATED_SHARE, RADIATED_MOMENTUM = 0.1, 1e-5
"""Coherent radiation matters above both: this part of the space charge's impulse, and of the momentum."""

Noted = list[Any]
"""The notes, as numbers that may differ by setting."""


def _refuse(message: str, *values: Any) -> None:
    raise AccuracyError(message.format(*values))


def require_solvable(noted: Noted, dtype: Any) -> None:
    cells = noted[notes.CELLS_FROM_ORIGIN] * float(np.finfo(dtype).eps)
    call_where(
        cells > 1,
        _refuse,
        "this far from the origin, {} rounds positions by {:.2g} cells of the space-charge grid: use float64 "
        "particles, or move the origin to the bunch",
        str(dtype),
        cells,
    )
    call_where(
        noted[notes.IS_STANDING] > 0,
        _refuse,
        "a beam with a current has to move, and these particles are at rest: give them a momentum",
    )


def require_in_front(noted: Noted) -> None:
    call_where(
        (noted[notes.BEHIND_CATHODE] > 0) & (noted[notes.CHARGED] == 0),
        _refuse,
        "all particles are behind the cathode, where they neither make nor feel a self-field: the bunch "
        "must be at greater z than `cathode`",
    )


def require_sound_run(noted: Noted, blocks_left: Any, block: Any) -> None:
    """Those blocks that are left are taken to be right, and as strong as the last. `block` is in s."""
    call_where(
        noted[notes.AT_ONE_POINT] > 1,
        _refuse,
        "all {:,.0f} particles are at one point, where their force has no bound: give the bunch a size",
        noted[notes.AT_ONE_POINT],
    )
    impulse = noted[notes.IMPULSE] + blocks_left * noted[notes.LATEST_IMPULSE]
    if block is not None:
        approach = noted[notes.APPROACH]
        call_where(approach > 1, _refuse_step, 1.0, 1.0, block, approach)
        wrong = noted[notes.WRONG_IMPULSE]
        call_where(wrong > STEP_BOUND * impulse, _refuse_step, wrong, impulse, block, noted[notes.CHANGE])
    call_where(
        noted[notes.SLICE_IMPULSE] > STEP_BOUND * impulse,
        _refuse,
        "the particles of a beam with a current stand for one slice of it, and these are so far apart along "
        "it that the beam changes from the first to the last. Start them all in one plane. If their speeds "
        "differ, as with two kinds of ion, track a long bunch without `current`",
    )
    radiated = noted[notes.RADIATED_IMPULSE] > RADIATED_SHARE * noted[notes.IMPULSE]
    call_where(
        radiated & (noted[notes.RADIATED_MOMENTUM] > RADIATED_MOMENTUM),
        _refuse,
        "in this bend the bunch would lose over {:.1e} of its momentum to coherent synchrotron radiation "
        "(CSR), which the space charge leaves out. Track the bend with a code that has CSR, or without "
        "space_charge if neither effect is wanted",
        noted[notes.RADIATED_MOMENTUM],
    )


def _refuse_step(wrong: float, impulse: float, block: float, change: float) -> None:
    raise AccuracyError(
        f"the space charge is solved for every {abs(block):.3g} s, in which its force changes so much that "
        f"it is off by about {min(wrong / impulse, 1):.0%}, and it may be off by {STEP_BOUND:.0%}. Make "
        f"every × dt {abs(block) * 0.25 / max(change, 1):.2g} s or less, or leave out dt and pass duration= "
        "or until="
    )


def left_out(noted: Noted) -> Iterator[str]:
    """The warnings of particles that have no part in the field."""
    if count := highest(noted[notes.NON_FINITE]):
        yield (
            f"the self-field leaves out {count:,.0f} particles whose position, momentum or weight is NaN, "
            "infinite or beyond 1e30. Remove them, as with p[mask]"
        )
    if count := highest(noted[notes.BEHIND_CATHODE]):
        yield (
            f"{count:,.0f} particles are behind the cathode, where they neither make nor feel a self-field. "
            "The bunch must be at greater z than `cathode`; stop those that return with a numgpu.Plane just "
            "behind it"
        )
