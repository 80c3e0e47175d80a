"""Remember what was found out about a group of arrays, for as long as they all live."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from numgpu.runtime.arrays.protocols import never_moves

_MOST_GROUPS = 256


class Memo(dict[tuple[int, ...], Any]):
    """Look up by `tuple(map(id, arrays))`. An entry goes with any of its arrays, before an id is reused.

    Reading and checking ten arrays costs three times as much as the launch, and a time loop passes the same
    ones each step. Only arrays that cannot be resized, moved or made read-only are remembered.
    """

    def __init__(self) -> None:
        self._watchers: dict[tuple[int, ...], list[Any]] = {}

    @staticmethod
    def can_remember(arrays: Sequence[Any]) -> bool:
        return all(map(never_moves, arrays))

    def remember(self, arrays: Sequence[Any], finding: Any) -> None:
        """`finding` must not refer to the arrays, or they would never be freed."""
        if len(self) >= _MOST_GROUPS:
            for old in list(self):
                self._forget(old)
        key = tuple(map(id, arrays))
        self._watchers[key] = [weakref.ref(array, lambda _: self._forget(key)) for array in arrays]
        self[key] = finding

    def _forget(self, key: tuple[int, ...]) -> None:
        self.pop(key, None)
        self._watchers.pop(key, None)
