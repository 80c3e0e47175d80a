"""The statistics along a run."""

from __future__ import annotations

import functools
from typing import Any, SupportsIndex, overload

import numpy as np

from numgpu import pickling
from numgpu.diagnostics.beam import BeamStats, VariedStats
from numgpu.diagnostics.moments import QUANTITIES, Floats, Moments
from numgpu.numbers.parameters import as_array, values_of
from numgpu.numbers.projection import settings_in


class RunStats(tuple[BeamStats, ...]):
    """A BeamStats for each row of a run or a scan. Their attributes are here arrays over the rows."""

    __reduce__ = pickling.reduce

    def __getattr__(self, name: str) -> Floats:
        if name.startswith("_") or not hasattr(Moments, name):
            raise AttributeError(f"a run's statistics have no attribute {name!r}")
        if not self:
            raise AttributeError(f"this run has no {name}: pass stats=True to numgpu.track")
        return getattr(self._moments, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *QUANTITIES, "covariance"]

    @overload
    def __getitem__(self, k: SupportsIndex) -> BeamStats: ...

    @overload
    def __getitem__(self, k: slice) -> RunStats: ...

    def __getitem__(self, k: Any) -> Any:
        return RunStats(super().__getitem__(k)) if isinstance(k, slice) else super().__getitem__(k)

    @property
    def count(self) -> Any:  # type: ignore[override]
        """The macroparticles in each row. Called, it is a tuple's `count`."""
        if settings_in(self[:1]):
            return self._moments.count
        counts = np.array([row.count for row in self], np.int64).view(_Counts)
        counts.rows = tuple(self)
        return counts

    def to_dict(self) -> dict[str, Any]:
        """An array over the rows for each attribute, as for `pandas.DataFrame`."""
        if not self:
            raise ValueError("this run has no statistics: pass stats=True to numgpu.track")
        return self._moments.to_dict()

    @functools.cached_property
    def _moments(self) -> Moments[Floats]:
        """In a scan, the rows' axis follows that of the settings."""
        times: Any = as_array([row.time for row in self])
        values_of(times).flags.writeable = False
        kind: Any = VariedStats if isinstance(self[0], VariedStats) else Moments

        def joined(sums: list[Floats]) -> Floats:
            return np.moveaxis(np.array(sums), 0, -2)

        at_position = []
        if any(row._timed is not None for row in self):
            at_position = [[row._timed_state() for row in self], [row._at_one_time() for row in self]]
        return kind(joined([row._state for row in self]), times, self[0]._ddof, *map(joined, at_position))


class _Counts(np.ndarray[Any, Any]):
    """An array that can be called, since `count` is both a statistic and a method of tuples."""

    rows: tuple[BeamStats, ...] = ()

    def __call__(self, row: Any) -> int:
        return self.rows.count(row)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))
