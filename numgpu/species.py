"""Charge and mass."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import constants

from numgpu import pickling
from numgpu.numbers.by_setting import each_setting
from numgpu.ops.transfer import to_numpy
from numgpu.runtime.arrays import require_numbers, view_or_convert
from numgpu.unchanging import Unchanging


class Species(Unchanging):
    """The charge (C) and mass (kg) of one physical particle.

    Each is a number, or an array with an entry for each particle. Arrays are copied, and `charge` and `mass`
    give them back as read-only NumPy arrays. A charge may be zero; a mass may not.
    """

    __reduce__ = pickling.reduce

    def __init__(self, charge: Any, mass: Any) -> None:
        self._charge, self._mass = _checked(charge, mass)

    @property
    def charge(self) -> Any:
        """In coulombs."""
        return self._charge

    @property
    def mass(self) -> Any:
        """In kilograms."""
        return self._mass

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays come out of an older pickle writable, and an edit would not reach the particles."""
        vars(self).update(state)
        Species.__init__(self, self._charge, self._mass)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Species):
            return NotImplemented
        return np.array_equal(self.charge, other.charge) and np.array_equal(self.mass, other.mass)

    def __hash__(self) -> int:
        return hash(
            tuple(value if isinstance(value, float) else len(value) for value in (self.charge, self.mass))
        )

    def __repr__(self) -> str:
        return f"Species(charge={self.charge!r}, mass={self.mass!r})"


@each_setting
def _checked(charge: Any, mass: Any) -> tuple[Any, Any]:
    charge, mass = _values("charge", charge), _values("mass", mass)
    if np.any(mass <= 0):
        raise ValueError(f"mass must be above zero, not {np.min(mass)}: u = p/(mc) needs a mass")
    if np.ndim(charge) == np.ndim(mass) == 1 and len(charge) != len(mass):
        raise ValueError(f"unequal lengths: {len(charge)} charges and {len(mass)} masses")
    return charge, mass


def _values(name: str, given: Any) -> Any:
    seen = view_or_convert(given, name)
    require_numbers(seen)
    if len(seen.shape) > 1:
        raise ValueError(f"{name} must be a number or a 1-D array, not an array of shape {seen.shape}")
    values = to_numpy(seen).astype(np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, not {values[~np.isfinite(values)][0]}")
    values.flags.writeable = False
    return values if values.ndim else float(values)


electron = Species(-constants.e, constants.m_e)
positron = Species(constants.e, constants.m_e)
proton = Species(constants.e, constants.m_p)
alpha = Species(2 * constants.e, constants.value("alpha particle mass"))
