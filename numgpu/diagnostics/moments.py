"""The quantities that follow from a beam's sums, for one beam or for a row of slices."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar, overload

import numpy as np

from numgpu import checks, pickling
from numgpu.diagnostics import beam_sums as sums
from numgpu.diagnostics.dispersion import Dispersed, dispersed
from numgpu.physics.primitives import C

Floats = np.ndarray[Any, Any]
Value = TypeVar("Value", float, Floats)

UNITS = {"x": "m", "y": "m", "z": "m", "ux": "mc", "uy": "mc", "uz": "mc", "gamma": "mc²"}
_GAMMA = 6
_ROUNDING = 4e-12
"""What rounding in the sums can leave of a laminar beam's ε², over ⟨δx²⟩⟨δu²⟩."""
_ROWS, _COLUMNS = np.triu_indices(6)
_SLOTS = np.zeros((6, 6), int)
_SLOTS[_ROWS, _COLUMNS] = _SLOTS[_COLUMNS, _ROWS] = sums.SECOND + np.arange(len(_ROWS))


class Quantity:
    """A read-only attribute: a Python number for a beam, and an array for slices. 0/0 is a quiet NaN."""

    def __init__(self, compute: Callable[..., Any], doc: str | None = None, *args: Any) -> None:
        self._compute = compute
        self._args = args
        self.__doc__ = doc or compute.__doc__

    @overload
    def __get__(self, moments: None, owner: type) -> Quantity: ...

    @overload
    def __get__(self, moments: Moments[Value], owner: type) -> Value: ...

    def __get__(self, moments: Moments[Any] | None, owner: type) -> Any:
        if moments is None:
            return self
        with np.errstate(all="ignore"):
            return moments._handed_over(np.array(self._compute(moments, *self._args)))


def table_line(label: str, cells: Iterable[Any]) -> str:
    """A line of headings or of numbers."""
    return f"{label:7}" + "".join(
        f"{cell:>16}" if isinstance(cell, str) else f"{cell:16.7g}" for cell in cells
    )


def _for_variables(compute: Callable[..., Any], doc: str) -> list[Quantity]:
    return [Quantity(compute, doc.format(name, unit), k) for k, (name, unit) in enumerate(UNITS.items())]


def _for_planes(compute: Callable[..., Any], doc: str) -> list[Quantity]:
    return [Quantity(compute, doc.format(name), k) for k, name in enumerate("xyz")]


def _emittance(xx: Floats, xu: Floats, uu: Floats) -> Floats:
    product = xx * uu
    area = product - xu**2
    return np.sqrt(np.where(area <= _ROUNDING * product, 0, area))


class Moments(Generic[Value]):
    """Weighted statistics. The last axis of `state` holds the kernel's sums.

    For particles that each have their own time, `timed` holds the same sums with that time in place of z,
    and `drifted` those of the particles at one time.
    """

    __slots__ = ("_ddof", "_drifted", "_state", "_time", "_timed")

    __reduce__ = pickling.reduce

    def __init__(
        self,
        state: Floats,
        time: float,
        ddof: float,
        timed: Floats | None = None,
        drifted: Floats | None = None,
    ) -> None:
        self._state = state
        self._time = time
        self._ddof = ddof
        self._timed = timed
        self._drifted = drifted

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in ({"_timed": None, "_drifted": None} | state[1]).items():  # older pickles lack them
            setattr(self, name, value)

    @property
    def time(self) -> float:
        """The particles' time in s."""
        return self._time

    def _handed_over(self, value: Floats) -> Any:
        return value if value.ndim else value.item()

    def _sum(self, slot: Any) -> Floats:
        return self._state[..., slot]

    def _offset(self, k: int) -> Floats:
        weight = self._sum(sums.WEIGHT)
        return self._sum(sums.FIRST + k) / np.where(weight == 0, np.nan, weight)

    def _mean(self, k: int) -> Floats:
        return self._sum(sums.CENTRE + k) + self._offset(k) + (k == _GAMMA)

    def _second(self, j: int, k: int) -> Floats:
        return self._sum(sums.WIDTH - 1 if k == _GAMMA else _SLOTS[j, k])

    def _moment(self, j: int, k: int) -> Floats:
        weight = self._sum(sums.WEIGHT)
        moment = (self._second(j, k) - self._sum(sums.FIRST + j) * self._offset(k)) / weight
        if self._ddof:
            share = 1 - self._ddof * (self._sum(sums.WEIGHT2) / weight) / weight
            moment = moment / np.where(share > 1e-15, share, np.nan)
        return moment

    def _sigma(self, k: int) -> Floats:
        return np.sqrt(np.maximum(self._moment(k, k), 0))

    def _extreme(self, k: int, slot: int) -> Floats:
        known = (self._sum(sums.COUNT) > 0) & ~np.isnan(self._second(k, k))
        return np.where(known, self._sum(slot + k) + (k == _GAMMA), np.nan)

    def _least(self, k: int) -> Floats:
        return self._extreme(k, sums.LEAST)

    def _greatest(self, k: int) -> Floats:
        return self._extreme(k, sums.GREATEST)

    def _ellipse(self, k: int) -> Floats:
        """⟨δx²⟩, ⟨δx δu⟩ and ⟨δu²⟩. A beam at fixed position has its length only once it is at one time."""
        own = np.array([self._moment(k, k), self._moment(k, k + 3), self._moment(k + 3, k + 3)])
        if self._timed is None:
            return own
        at_one_time = Moments(self._drifted_state(), self._time, self._ddof)._ellipse(k)
        way = np.argmax(np.abs([self._mean(j) for j in (3, 4, 5)]), axis=0)
        return np.where(way == k, at_one_time, own)

    def _unknown_state(self) -> Floats:
        unknown = np.full_like(self._state, np.nan)
        unknown[..., sums.COUNT] = self._sum(sums.COUNT)
        return unknown

    def _drifted_state(self) -> Floats:
        """Older pickles lack it."""
        return self._unknown_state() if self._drifted is None else self._drifted

    def _emittance(self, k: int) -> Floats:
        return _emittance(*self._ellipse(k))

    def _per_emittance(self, k: int, value: Floats) -> Floats:
        emittance = self._emittance(k)
        return value / np.where(emittance == 0, np.nan, emittance)

    def _alpha(self, k: int) -> Floats:
        return self._per_emittance(k, 0.0 - self._ellipse(k)[1])

    def _beta(self, k: int) -> Floats:
        momentum = np.hypot(np.hypot(self._mean(3), self._mean(4)), self._mean(5))
        return self._per_emittance(k, self._ellipse(k)[0] * momentum)

    def _dispersed(self) -> Dispersed:
        momentum = np.stack([self._mean(k) for k in (3, 4, 5)], axis=-1)
        return dispersed(self._covariance(), momentum, self._sigma(_GAMMA))

    def _dispersion(self, k: int) -> Floats:
        return self._dispersed().slopes[..., k]

    def _betatron_emittance(self, k: int) -> Floats:
        left = self._dispersed().covariance
        return _emittance(np.maximum(left[..., k, k], 0), left[..., k, k + 3], left[..., k + 3, k + 3])

    def _of_time(self, name: str) -> Any:
        if self._timed is not None:
            return getattr(Moments(self._timed, self._time, self._ddof), f"{name}_z")
        checks.warn(
            f"{name}_t is NaN for particles at one time: take the beam from run.screens[k] or p.at_stop(), "
            'and its slices with along="t"',
        )
        return np.full(self._state.shape[:-1], np.nan)

    mean_x, mean_y, mean_z, mean_ux, mean_uy, mean_uz, mean_gamma = _for_variables(_mean, "Mean {} in {}.")
    sigma_x, sigma_y, sigma_z, sigma_ux, sigma_uy, sigma_uz, sigma_gamma = _for_variables(
        _sigma, "Standard deviation of {} in {}."
    )
    min_x, min_y, min_z, min_ux, min_uy, min_uz, min_gamma = _for_variables(_least, "Least {} in {}.")
    max_x, max_y, max_z, max_ux, max_uy, max_uz, max_gamma = _for_variables(_greatest, "Greatest {} in {}.")
    emittance_x, emittance_y, emittance_z = _for_planes(_emittance, "Normalised rms emittance along {} in m.")
    alpha_x, alpha_y, alpha_z = _for_planes(_alpha, "Twiss α along {}; positive while the beam converges.")
    beta_x, beta_y, beta_z = _for_planes(_beta, "Twiss β along {} in m: σ² over the geometric emittance.")
    dispersion_x = Quantity(_dispersion, "⟨δx δ⟩/⟨δ²⟩ in m, across the mean direction.", 0)
    dispersion_y = Quantity(_dispersion, "⟨δy δ⟩/⟨δ²⟩ in m, across the mean direction.", 1)
    dispersion_xp = Quantity(_dispersion, "⟨δx′ δ⟩/⟨δ²⟩ in rad.", 3)
    dispersion_yp = Quantity(_dispersion, "⟨δy′ δ⟩/⟨δ²⟩ in rad.", 4)
    betatron_emittance_x = Quantity(_betatron_emittance, "Normalised emittance without dispersion in m.", 0)
    betatron_emittance_y = Quantity(_betatron_emittance, "Normalised emittance without dispersion in m.", 1)
    mean_t = Quantity(_of_time, "Mean arrival time in s.", "mean")
    sigma_t = Quantity(_of_time, "Standard deviation of the arrival time in s.", "sigma")
    min_t = Quantity(_of_time, "First arrival in s.", "min")
    max_t = Quantity(_of_time, "Last arrival in s.", "max")
    weight = Quantity(_sum, "The number of physical particles.", sums.WEIGHT)
    charge = Quantity(_sum, "The total charge in C, with its sign.", sums.CHARGE)

    @property
    def count(self) -> Any:
        """The number of macroparticles."""
        return self._handed_over(self._sum(sums.COUNT).astype(np.int64))

    @Quantity
    def kinetic_energy(self) -> Any:
        """The total kinetic energy in J."""
        return self._sum(sums.ENERGY) * C**2

    @Quantity
    def mean_kinetic_energy(self) -> Any:
        """The kinetic energy of one physical particle on average, in J."""
        weight = self._sum(sums.WEIGHT)
        return self._sum(sums.ENERGY) * C**2 / np.where(weight == 0, np.nan, weight)

    @property
    def covariance(self) -> Floats:
        """The 6 × 6 covariance of x, y, z (m), ux, uy and uz."""
        return self._handed_over(self._covariance())

    def _covariance(self) -> Floats:
        with np.errstate(all="ignore"):
            entries = [self._moment(min(j, k), max(j, k)) for j in range(6) for k in range(6)]
        return np.stack(entries, axis=-1).reshape(*self._state.shape[:-1], 6, 6)

    def to_dict(self) -> dict[str, Any]:
        """Each attribute but `covariance`, as for pandas. Those of t are for a beam at fixed position."""
        names = [name for name in QUANTITIES if self._timed is not None or not name.endswith("_t")]
        table = {name: getattr(self, name) for name in names}
        return table | {"time": self._time + np.zeros(len(self.count))} if np.ndim(self.count) else table


QUANTITIES = ("time", "count", *(name for name, each in vars(Moments).items() if isinstance(each, Quantity)))
