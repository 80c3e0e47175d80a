"""The field of a current in a thin wire."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.constants import mu_0

from numgpu.fields import entrances, wires
from numgpu.fields.base import Field
from numgpu.fields.sampler import Sampler
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.parameters import Floats
from numgpu.numbers.roles import Numbers
from numgpu.ops.host_values import finite_array
from numgpu.runtime.device import Device, Record
from numgpu.surfaces.faces import Face


class Coil(Field):
    """A `current` (A) along straight segments through `points`, an array of shape (n, 3) in m.

    A last segment leads back to the first point, unless `closed` is false. The field is Biot-Savart's, with
    exact gradients. It grows without bound near the wire, and a segment adds nothing at a point on itself.
    Every segment is summed at every step, so for many steps sample it: see `GridField.from_field`.
    """

    def __init__(self, points: Any, current: float, *, closed: bool = True) -> None:
        self._path = _path(points, closed)
        self._current = parameter_checks.finite("current", current)

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        return wires.joined(self._wires(), device, numbers)

    def _wires(self) -> tuple[wires.Wire, ...]:
        return (wires.Wire(self._path, mu_0 * self._current / (4 * math.pi)),)

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        def measure(plane: Face, path: Floats) -> tuple[Face, ...]:
            unit = Coil(path, 1.0, closed=False)
            reach = 20 * float(np.linalg.norm(path, axis=1).max())
            return entrances.measured(
                entrances.centred(plane), entrances.probed(unit), reach, ends_there=True
            )

        faces = entrances.by_setting(self, plane, measure, self._path)
        return tuple(face._replace(solenoid=self._current * face.solenoid) for face in faces)

    def __repr__(self) -> str:
        return f"<Coil of {self._path.shape[0] - 1:,} segments, with {self._current:g} A>"


@each_setting
def _path(points: Any, closed: bool) -> Floats:
    path = finite_array("points", points)
    if path.ndim != 2 or path.shape[1] != 3:
        flipped = ": pass its transpose" * (path.ndim == 2 and len(path) == 3)
        raise ValueError(f"points must have the shape (n, 3), not {path.shape}{flipped}")
    if closed:
        path = np.concatenate([path, path[:1]])
    path = np.concatenate([path[:1], path[1:][np.diff(path, axis=0).any(axis=1)]])
    if len(path) < 2:
        raise ValueError("points must hold two or more different points")
    if closed and np.linalg.matrix_rank(path - path[0]) < 2:
        raise ValueError(
            "these points lie on one line, so the way back would cancel their field: "
            "pass closed=False for a straight wire"
        )
    return path
