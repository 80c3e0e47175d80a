"""Choose how long a run holds its space-charge force, from how much that has changed.

The lengths are continuous in a run's inputs, but for a batch that is taken again, which is rare.
"""

from __future__ import annotations

import math
from typing import Any

from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import Mask, call_where, maximum, minimum, over, where
from numgpu.numbers.parameters import Number

CHANGE = 0.2
"""Of the force in a block, which is then right to 0.5%."""
_TOO_MUCH = 3 * CHANGE
_BLOCKS_A_BATCH = 4
_MOST_GROWTH = 2.5
_FEWEST_BLOCKS = 16
_SHORTEST = 2.0**-40
"""Of the time on the clock, or of the run. So short a batch stands, which passes a bunch's sudden birth."""
_MOST_FORCED = 3


class BlockLengths:
    """Each batch is planned by `next_batch`, taken, and then judged. In a scan, all differs by setting."""

    def __init__(self) -> None:
        self._fitting: Number = math.inf
        self._undone: Any = 0
        self._forced: Any = 0

    def next_batch(
        self, now: Number, left: Number, whole: Number, has_rows: bool
    ) -> tuple[Any, Number, Mask]:
        """The blocks, their length, and whether they use up the time `left`. `whole` is the run's."""
        self._now = now
        self._shortest = _SHORTEST * maximum(abs(now), whole)
        longest = where(whole > 0, whole / _FEWEST_BLOCKS, 1.0)
        self._wanted = wanted = maximum(minimum(self._fitting, longest), self._shortest)
        blocks = where(left <= 0, 0, where(has_rows & (left <= wanted), 1, _BLOCKS_A_BATCH))
        is_last = blocks * wanted >= left
        self._is_taken = blocks > 0
        self._length = where(is_last, left / maximum(blocks, 1), wanted)
        return blocks, self._length, is_last

    def judge(self, change: Number, surprise: Number) -> Mask:
        """Tell whether the batch has to be taken again, in shorter blocks."""
        wanted, length = self._wanted, self._length
        change = where(surprise > _TOO_MUCH, maximum(change, surprise), change)
        self._forced = where((change > _TOO_MUCH) & (wanted <= self._shortest), self._forced + 1, 0)
        call_where(self._forced > _MOST_FORCED, _refuse_singular, self._now)
        is_too_long = (change > _TOO_MUCH) & (wanted > self._shortest)
        self._undone = where(is_too_long, self._undone + 1, 0)
        fitting = minimum(over(CHANGE * length, change), _MOST_GROWTH * wanted)
        # A batch that the end has cut short counts for less, so that nothing jumps as it vanishes.
        blended = wanted * (fitting / wanted) ** (length / wanted)
        self._fitting = where(is_too_long, fitting, where(self._is_taken, blended, self._fitting))
        return is_too_long

    @property
    def is_worth_a_check(self) -> Mask:
        """Where shorter blocks do not help, the grid may be lurching, as when another pulse comes out."""
        return self._is_taken & ((self._undone == 0) | (self._undone > 2))


def _refuse_singular(time: float) -> None:
    raise AccuracyError(
        f"at t = {time:.6g} s the space-charge force changes without bound, as where a bunch collapses to a "
        "point or a particle meets its image. Give the bunch a size and an emittance, or add a stop"
    )
