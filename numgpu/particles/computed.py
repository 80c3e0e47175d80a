"""Attributes that are computed from the columns, and so cannot be written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, overload

import numpy as np

from numgpu.numbers.parameters import values_of
from numgpu.runtime.arrays import Array


class Computed:
    """Like a property whose array is read-only, since a write to it would not reach the particles."""

    def __init__(self, compute: Callable[[Any], Array], sources: str) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__
        self._refusal = (
            f"{compute.__name__} is computed from {sources}, so it is read-only: assign to those instead. "
            f"For an array of your own, take 1 * p.{compute.__name__}"
        )

    @overload
    def __get__(self, p: None, owner: type) -> Computed: ...

    @overload
    def __get__(self, p: object, owner: type) -> Array: ...

    def __get__(self, p: Any, owner: type) -> Any:
        if p is None:
            return self
        values = self._compute(p)
        if isinstance(whole := values_of(values), np.ndarray):
            whole.flags.writeable = False
        else:
            whole._why_read_only = self._refusal
        return values

    def __set__(self, p: Any, values: Any) -> NoReturn:
        raise AttributeError(self._refusal)


def computed_from(sources: str) -> Callable[[Callable[[Any], Array]], Computed]:
    """Decorates the method that computes an array from the columns that `sources` names."""
    return lambda compute: Computed(compute, sources)
