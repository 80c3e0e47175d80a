"""The statistics of a beam's slices, along z or in time."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from numgpu import checks, collective
from numgpu.diagnostics import beam, drifted_sums
from numgpu.diagnostics import beam_sums as sums
from numgpu.diagnostics.edges import Edges, binning
from numgpu.diagnostics.moments import Floats, Moments, Quantity, table_line
from numgpu.diagnostics.slice_sums import slice_states
from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import each_setting
from numgpu.particles import Particles, at_one_time, columns_of
from numgpu.physics.primitives import C
from numgpu.runtime.arrays import Array, View, view

MOST_SLICES = 1 << 16
_UNITS = {"z": "m", "t": "s"}
_BEFORE_MERGING: tuple[Any, ...] = (list, list, drifted_sums.aligned)
"""For each of the results of `slice_states`."""
_COLUMNS = {
    "current": "current (A)",
    "emittance_x": "emittance_x (m)",
    "emittance_y": "emittance_y (m)",
    "mean_gamma": "mean_gamma",
    "sigma_gamma": "sigma_gamma",
}


class SliceStats(Moments[Floats]):
    """What `slice_stats` found: all of `BeamStats`, as NumPy arrays over the slices, and `current` (A).

    `edges` and `z` are the slices' edges and centres in m, and `slices[k]` is the `BeamStats` of one.
    """

    __slots__ = ("_edges",)
    _ALONG = "z"

    def __init__(
        self,
        state: Floats,
        time: float,
        ddof: float,
        edges: Edges,
        timed: Floats | None = None,
        drifted: Floats | None = None,
    ) -> None:
        super().__init__(state, time, ddof, timed, drifted)
        self._edges = edges

    @Quantity
    def edges(self) -> Any:
        """The slices' edges in m, or in s for slices in time."""
        return self._edges

    @Quantity
    def z(self) -> Any:
        """The slices' centres in m."""
        return (self._edges[:-1] + self._edges[1:]) / 2

    @Quantity
    def current(self) -> Any:
        """The current in A: Σ w q vz over the slice's length. It is negative for electrons going to +z."""
        return self._sum(sums.FLOW) * C / self._widths()

    def _has_length(self) -> bool:
        return bool(self._edges[-1] > self._edges[0])

    def _widths(self) -> Any:
        if not self._has_length():
            raise AccuracyError(
                f"all particles are at {self._ALONG} = {self._edges[0]:g} {_UNITS[self._ALONG]}, so the beam "
                "has no length and its current is not finite: give it a length, or pass range= to "
                "slice_stats for the mean current over slices of your choice"
            )
        return np.diff(self._edges)

    def _column(self, name: str) -> Any:
        """A table has NaN for a current that cannot be read."""
        return getattr(self, name) if name != "current" or self._has_length() else np.full(len(self), np.nan)

    def __len__(self) -> int:
        return len(self._state)

    def __getitem__(self, k: int) -> beam.BeamStats:
        k = operator.index(k)
        timed, drifted = (None if states is None else states[k] for states in (self._timed, self._drifted))
        return beam.BeamStats(self._state[k], self._time, self._ddof, timed, drifted)

    def to_dict(self) -> dict[str, Any]:
        """An array over the slices for each attribute, as for `pandas.DataFrame`."""
        return {name: self._column(name) for name in (self._ALONG, "current")} | super().to_dict()

    def __repr__(self) -> str:
        rows = np.transpose([self._column(name) for name in (self._ALONG, *_COLUMNS)])
        lines = [table_line("slice", (f"{self._ALONG} ({_UNITS[self._ALONG]})", *_COLUMNS.values()))]
        lines += [table_line(str(k), row) for k, row in enumerate(rows)]
        return "\n".join(lines if len(rows) <= 60 else [*lines[:11], "...", *lines[-10:]])


class TimeSlices(SliceStats):
    """Slices in the time of arrival, with their `edges` and centres `t` in s."""

    __slots__ = ()
    _ALONG = "t"

    @Quantity
    def t(self) -> Any:
        """The slices' centres in s."""
        return (self._edges[:-1] + self._edges[1:]) / 2

    @Quantity
    def z(self) -> Any:
        """The slices' mean z in m."""
        return self.mean_z

    @Quantity
    def current(self) -> Any:
        """The charge that arrives in a second, in A. On a screen, it is the net along the normal."""
        return self._sum(sums.FLOW) / self._widths()


@each_setting
def slice_stats(
    p: Particles,
    bins: Any = 10,
    range: Any = None,
    mask: Array | None = None,
    *,
    along: str = "z",
    include_stopped: bool = False,
    ddof: float = 0,
    comm: Any = None,
) -> SliceStats:
    """Current, emittance, energy spread and all else of `beam_stats`, for each slice `along` "z" or "t".

    `bins` and `range` (m or s) are as for `histogram`; by default the slices span the particles that count.
    Other arguments are those of `beam_stats`. An empty slice has no current, and NaN for what needs a mean.
    If the beam has no length and no `range` is given, nor have its slices, and reading `current` raises.

    "t" is the time of arrival, `p.time + p.time_offset`, of a beam at fixed position. Along z, such a beam is
    sliced where `drift_to()` would put it.
    """
    p, values = collective.together(comm, lambda: _sliced(p, along))

    def check() -> tuple[Any, ...]:
        args = beam.beam_arguments(p, mask, include_stopped)
        return args, binning(along, bins, range, MOST_SLICES), checks.finite("ddof", ddof)

    args, asked, ddof = collective.together(comm, check)
    same = {"along": along, "whether there is a range": not asked.needs_extrema, "ddof": ddof}
    collective.require_same(comm, lambda: same | {"include_stopped": args.include_stopped})
    extrema = []
    if asked.needs_extrema:
        whole = beam.measure_beam(p, mask, include_stopped, comm=comm)
        extrema = [getattr(whole, f"{end}_{along}") for end in ("min", "max")] if whole.count else []
    axis = collective.together(comm, lambda: asked.on(columns_of(p).device, np.array(extrema)))
    collective.require_same(comm, lambda: {"their bins or range": axis.digest()})
    ranks = collective.from_all(comm, lambda: (slice_states(p, args, values, axis), p.time, len(p)))
    state, *timed = (
        np.array([beam.merged(prepared(parts)) for parts in zip(*of_ranks, strict=True)])
        for prepared, of_ranks in zip(
            _BEFORE_MERGING, zip(*(rank[0] for rank in ranks), strict=True), strict=False
        )
    )
    if not state[:, sums.COUNT].any() and not include_stopped:
        beam.warn_of_uncounted(p, mask, comm)
    kind = SliceStats if along == "z" else TimeSlices
    edges = axis.edges.astype(float)
    if extrema and extrema[0] == extrema[1]:  # a histogram makes up a range for these
        edges = np.full_like(edges, extrema[0])
    return kind(state, beam.common_time([rank[1:] for rank in ranks]), ddof, edges, *timed)


def _sliced(p: Particles, along: str) -> tuple[Particles, View]:
    """The particles to slice, and the coordinate to slice them by."""
    if checks.choice("along", along, _UNITS) == "z":
        p = at_one_time(p)
        return p, columns_of(p)["z"]
    if "time_offset" not in columns_of(p).arrays:
        raise ValueError(
            'these particles are at one time, so they have no slices along="t": '
            "take the beam from run.screens[k], or from p.at_stop() if a stop has ended it"
        )
    return p, view(columns_of(p)["time_offset"].owner + p.time, "t")
