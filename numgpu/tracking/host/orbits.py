"""What a run returns."""

from __future__ import annotations

from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np

from numgpu import pickling
from numgpu.diagnostics.rows import RunStats
from numgpu.guiding.container import no_momentum
from numgpu.particles import Particles

NDArray = np.ndarray[Any, Any]


@dataclass(frozen=True, eq=False)
class Orbits:
    """The result of a run, with one row for its start and one for every `every` steps.

    x, y, z (m), ux, uy, uz and the particles' extra columns are NumPy arrays with a column for each of `id`.
    A stopped particle stays where it stopped. `stats` has a BeamStats for each row, if they were asked for,
    and `stats.sigma_x` and its kin are arrays over the rows. `stopped` counts the particles that stopped in
    this run, and `non_finite` those of them that did so by turning NaN or infinite. `invalid` counts the
    guiding centres among them that got status -5.

    `screens` has the particles as they crossed each screen, and `missed` the crossings beyond its bound.
    After a run `until` a plane, `arrived` has the particles as they reached it.
    """

    id: NDArray
    _rows: InitVar[dict[str, NDArray]]
    x: NDArray = field(init=False, repr=False)
    y: NDArray = field(init=False, repr=False)
    z: NDArray = field(init=False, repr=False)
    ux: NDArray = field(init=False, repr=False)
    uy: NDArray = field(init=False, repr=False)
    uz: NDArray = field(init=False, repr=False)
    stats: RunStats = field(repr=False)
    stopped: int
    non_finite: int
    _clock: tuple[float, float, int] = field(repr=False)
    screens: tuple[Particles, ...] = field(default=(), repr=False)
    missed: tuple[int, ...] = field(default=(), repr=False)
    invalid: int = field(default=0, repr=False)
    arrived: Any = field(default=None, repr=False)

    _CACHES = ()

    __reduce__ = pickling.reduce

    def __post_init__(self, rows: dict[str, NDArray]) -> None:
        vars(self).update(rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"arrived": self.arrived} | state)
        vars(self)["stats"] = RunStats(self.stats)  # older pickles hold a plain tuple

    @property
    def t(self) -> NDArray:
        """The time of each row, in s."""
        start, dt, every = self._clock
        return start + np.arange(len(self.x)) * every * dt


class CentreOrbits(Orbits):
    """The Orbits of guiding centres: u_parallel, magnetic_moment, B, kinetic_energy and pitch replace u."""

    def __getattr__(self, name: str) -> Any:
        return no_momentum() if name in ("ux", "uy", "uz") else super().__getattribute__(name)
