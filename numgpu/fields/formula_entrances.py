"""The kick at a plane through a user's function, which is read there on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from numgpu.errors import AccuracyError, FunctionError
from numgpu.fields import entrances
from numgpu.runtime.user_code.formula import reads_time
from numgpu.surfaces.edge_shapes import RADII
from numgpu.surfaces.faces import Face

_REACHES = 10 * 0.5 ** np.arange(24)
"""In m. A function that reads a table fails beyond it, and is then tried nearer to the axis."""
_TIMES = 1.37 * 10.0 ** np.arange(-15, 1)
_FEW_RADII = RADII[::16]


def measured(plane: Face, field: Any) -> tuple[Face, ...]:
    plane = entrances.centred(plane)
    for reach in _REACHES.tolist():
        try:
            return _within(field, plane, reach)
        except FunctionError as error:
            failure = error
    raise AccuracyError(
        f"{field!r} fails on its axis at z = {plane.point[2]:g} m, where `between` reads its Bz for the kick "
        "of the edge: let the function return zeros where it has no values"
    ) from failure


def _within(field: Any, plane: Face, reach: float) -> tuple[Face, ...]:
    def means(t: float) -> Any:
        return entrances.disc_means(plane, entrances.probed(field, t), reach * _FEW_RADII)

    first = means(0.0)
    later = _TIMES.tolist() if reads_time(field._formula.program.snapshot.code) else []
    if not all(_are_close(_means_if_known(means, t, first), first) for t in later):
        raise AccuracyError(
            f"`between` cuts off the Bz of {field!r} at z = {plane.point[2]:g} m, and cannot follow the kick "
            "of that edge in time: write the function without t and use oscillating or a FieldSeries, or let "
            "it fall to zero smoothly, with its radial field"
        )
    if not first.any():
        return ()
    return entrances.measured(plane, entrances.probed(field), reach, ends_there=False)


def _means_if_known(means: Any, t: float, otherwise: Any) -> Any:
    """A function may read a table of times, beyond which no run can take it either."""
    try:
        return means(t)
    except FunctionError:
        return otherwise


def _are_close(a: Any, b: Any) -> bool:
    return bool((np.abs(a - b) <= 1e-9 * np.abs(b)).all())
