"""The checks and the arrays that all distributions share."""

from __future__ import annotations

from typing import Any

import numpy as np

from numgpu import checks
from numgpu.ops import transfer
from numgpu.particles import PHASE_SPACE, Particles, intake
from numgpu.runtime import choice
from numgpu.runtime.access import Vectors
from numgpu.runtime.records import code
from numgpu.runtime.scan_device import with_room
from numgpu.species import Species

GRAIN = 1 << 12
"""The least number of particles that is worth a CPU thread."""


class Sample:
    """n particles of one species that are yet to be drawn, from some `numbers` that a scan may vary."""

    def __init__(self, n: int, species: Species, device: str, dtype: Any, *numbers: Any) -> None:
        checks.instance("species", species, Species)
        if np.ndim(species.charge) or np.ndim(species.mass):
            raise ValueError(
                "species must have one charge and one mass here, not arrays: draw each kind by itself"
            )
        self.species = species
        self.n = checks.count("n", n)
        self.device = with_room(choice.named(device), self.n, species, numbers)
        self.dtype = intake.common_dtype({}, {}, np.float64 if dtype is None else dtype)
        self.real = code(self.dtype)

    def allocate(self) -> tuple[Vectors, Vectors]:
        """New positions and momenta, for a kernel to fill."""
        arrays = [self.device.new(self.n, self.dtype, name) for name in PHASE_SPACE]
        return Vectors(*arrays[:3]), Vectors(*arrays[3:])

    def particles(self, position: Vectors, momentum: Vectors, total_weight: float) -> Particles:
        """Particles of equal weights that hold these arrays themselves."""
        weight = transfer.filled(self.device, self.n, total_weight / max(self.n, 1), self.dtype, "weight")
        p = object.__new__(Particles)
        arrays: list[Any] = [*position, *momentum]
        p._hold(dict(zip(PHASE_SPACE, arrays, strict=True), weight=weight), self.species)
        return p
