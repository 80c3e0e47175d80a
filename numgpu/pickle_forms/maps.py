"""The pickles of maps: the values at the nodes, or the coefficients of the spline that was fitted to them."""

from __future__ import annotations

import copy
import functools
import weakref
from typing import Any

import numpy as np

from numgpu.fields.cartesian import GridField
from numgpu.fields.flux import FluxField
from numgpu.fields.gridded import MeshField
from numgpu.fields.mesh_data import MeshData
from numgpu.fields.on_axis import AxisField, _Profile
from numgpu.fields.oscillation import Oscillation
from numgpu.fields.rz import RZField
from numgpu.fields.uneven import UnevenAxis
from numgpu.grid import Floats
from numgpu.ops.transfer import to_numpy
from numgpu.pickle_forms.arguments import neighbours, plainest
from numgpu.pickling import Form, Values, with_state
from numgpu.runtime.arrays import view

_holders: weakref.WeakValueDictionary[MeshData, MeshField] = weakref.WeakValueDictionary()
"""For a complex map that is being pickled, the one field that stores the nodes for all that share them."""


def _mesh_values(field: MeshField) -> Values:
    if field._layout.is_complex and _holders.get(field._data) is not field:
        wave = field._oscillation
        return {"shares": _holder(field), "oscillating": wave and (wave.frequency, wave.phase)}
    is_cartesian = isinstance(field, GridField)
    axes = (0, 1, 2) if is_cartesian else (0, 2)
    shape = field._grid.shape
    shifts = zip(field._padded_axes, field._layout.shifts, strict=True)
    return {
        **({"grid": field.grid} if isinstance(field, GridField) else _rz_values(field)),
        **_at_nodes(field),
        "staggering": {name: tuple(shift[k] for k in axes) for name, shift in shifts if any(shift)},
        "order": field._layout.order,
        "outside": field._outside,
        "cells": tuple(bool(field._highest[k] == shape[k] and not field._repeats[k]) for k in axes),
        "updated": field._data.was_updated,
    }


def _holder(field: MeshField) -> MeshField:
    own = {name: value for name, value in vars(field).items() if name.startswith("_")}
    cls = GridField if isinstance(field, GridField) else RZField
    return _holders.setdefault(field._data, with_state(cls, **own | {"_oscillation": None}))


def _at_nodes(field: MeshField) -> Values:
    """E and B as the constructor takes them, without the ghost nodes."""
    layout = field._layout
    data: Any = _on_host(field._data)
    inside = (slice(first, first + n) for first, n in zip(field._ghosts, field._grid.shape, strict=True))
    data = (data if layout.staggered else np.moveaxis(data, -1, -4))[(..., *inside)]
    if layout.is_complex:
        data = np.moveaxis(data, 0, -1).copy().view(np.result_type(data, np.complex64))[..., 0]
    if isinstance(field, RZField):
        data = data.swapaxes(1, 2) if layout.modal else data[:, :, 0]
    return {"E": data[:3] if layout.electric else None, "B": data[-3:] if layout.magnetic else None}


def _rz_values(field: MeshField) -> Values:
    return {"r": _nodes(field, 0), "z": _nodes(field, 2), "modes": field._grid.shape[1] // 2 + 1}


def _nodes(field: MeshField, axis: int) -> Floats:
    """Nodes whose mean spacing is the grid's to the last bit."""
    if uneven := field._uneven[axis]:
        return uneven.nodes
    grid = field._grid
    first, step, cells = grid.origin[axis], grid.spacing[axis], grid.shape[axis] - 1
    if not cells:
        return np.array([first])
    ends = [last for length in neighbours(step * cells) for last in neighbours(first + length)]
    return np.linspace(first, plainest(ends, lambda last: (last - first) / cells == step), cells + 1)


def _mesh(
    cls: Any, shares: Any = None, oscillating: Any = None, updated: bool = False, **arguments: Any
) -> MeshField:
    if shares:
        return shares.oscillating(*oscillating) if oscillating else copy.copy(shares)
    field = cls(**arguments)
    field._data.was_updated = updated
    return field


def _on_host(data: MeshData) -> Floats:
    """On the host this is always the same object, which a pickle stores once."""
    return to_numpy(data.array.owner)


def _axis_values(field: AxisField) -> Values:
    knots, coefficients, widest = field._profile
    wave = {"frequency": field._oscillation.frequency, "phase": field._oscillation.phase}
    spline = {"knots": knots.nodes, "quintics": _on_host(coefficients), "peak": field._peak}
    return {"component": field._name, **spline, **wave, "widest": widest}


def _axis_field(
    component: str,
    knots: Floats,
    quintics: Floats,
    frequency: float,
    phase: float,
    peak: float | None = None,
    widest: tuple[float, ...] | None = None,
) -> AxisField:
    profile = _Profile(UnevenAxis(knots), MeshData(view(quintics)), widest)
    return AxisField(component, profile, Oscillation(frequency, phase), peak)


def _flux_values(field: FluxField) -> Values:
    return {
        "r": field._r,
        "z": field._z,
        "bicubics": _on_host(field._psi),
        "levels": (float(field._levels[0]), float(field._levels[-1]), len(field._levels)),
        "F": _on_host(field._F) if field._F else field._constant_F,
        "outside": field._outside,
    } | ({} if field._wall is None else {"wall": field._wall})


def _flux_field(
    r: Floats, z: Floats, bicubics: Floats, levels: Any, F: Any, outside: str, wall: Any = None
) -> FluxField:
    constant, cubics = (0.0, MeshData(view(F))) if np.ndim(F) else (F, None)
    flux = {"_r": r, "_z": z, "_psi": MeshData(view(bicubics)), "_levels": np.linspace(*levels)}
    return with_state(FluxField, **flux, _constant_F=constant, _F=cubics, _outside=outside, _wall=wall)


FORMS = [
    Form("GridField", GridField, _mesh_values, functools.partial(_mesh, GridField)),
    Form("RZField", RZField, _mesh_values, functools.partial(_mesh, RZField)),
    Form("AxisField", AxisField, _axis_values, _axis_field),
    Form("FluxField", FluxField, _flux_values, _flux_field),
]
