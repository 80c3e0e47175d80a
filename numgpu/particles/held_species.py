"""The charge and mass of a set. Arrays of them stay on its device until `p.species` is read."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from numgpu.numbers.parameters import stacked
from numgpu.ops import transfer
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import Device
from numgpu.species import Species


class HeldSpecies:
    """`values` are the charge and the mass. Each is a number, or a device array that nobody writes."""

    _CACHES = ()

    def __init__(self, values: list[float | View], known: Species | None = None) -> None:
        self.values = values
        self._known = known

    @classmethod
    def of(cls, species: Species, device: Device) -> HeldSpecies:
        given = species.charge, species.mass
        return cls([transfer.copy_to(device, view(v)) if np.ndim(v) else v for v in given], species)

    @classmethod
    def of_each(cls, each: list[HeldSpecies], device: Device) -> HeldSpecies:
        """From that of each setting of a scan."""
        return cls.of(stacked([own.on_host() for own in each], "the species"), device)

    def on_host(self) -> Species:
        if self._known is None:
            self._known = Species(*(v.owner if isinstance(v, View) else v for v in self.values))
        return self._known

    def changed(self, change: Callable[[View], View]) -> HeldSpecies:
        """The species of a set whose columns have been selected or copied by `change`."""
        if not any(isinstance(v, View) for v in self.values):
            return self
        return HeldSpecies([change(v) if isinstance(v, View) else v for v in self.values])
