"""Read field maps."""

from __future__ import annotations

import functools
import operator
import warnings
from typing import Any

import numpy as np

from numgpu.fields import Field, GridField, RZField
from numgpu.grid import Grid
from numgpu.io import external_fields, series
from numgpu.io.meshes import CARTESIAN, COMPONENTS, Lattice, Mesh, read_mesh
from numgpu.io.tree import Node, listing


def read_field(
    path: Any,
    iteration: int | None = None,
    *,
    order: int = 1,
    outside: str = "zero",
    drop_modes: bool = False,
) -> Field:
    """Read E (V/m) and B (T) of one iteration of an openPMD file, as a static field to track through.

    `path` and `iteration` are as for `read_particles`, and `order` and `outside` as for GridField. Cartesian
    meshes give a GridField and thetaMode meshes an RZField; E and B on different grids give a sum of two.
    Azimuthal modes above 0 raise ValueError, unless they are zero or `drop_modes` is set.
    """
    with series.open_file(path, iteration) as (root, wanted):
        meshes = _read_meshes(root, wanted, drop_modes)
    fields = [
        _build(
            lattice, {name: mesh for name, mesh in meshes.items() if mesh.lattice == lattice}, order, outside
        )
        for lattice in dict.fromkeys(mesh.lattice for mesh in meshes.values())
    ]
    return functools.reduce(operator.add, fields)


def _read_meshes(root: Node, iteration: Any, drop_modes: bool) -> dict[str, Mesh]:
    if external_fields.BASE in root.attrs:
        group = series.find_iteration(root, iteration, external_fields.BASE)
        meshes = external_fields.read_meshes(group)
    else:
        step = series.find_iteration(root, iteration)
        group = step.find(root.text("meshesPath", "meshes/")) or Node(step.path, {})
        records = {name: group.children[name]() for name in "EB" if name in group.children}
        meshes = {
            name: read_mesh(node, name, root.text("software"), drop_modes) for name, node in records.items()
        }
    if not meshes:
        raise ValueError(f"{group.path} holds neither E nor B; its meshes are: {listing(group.children)}")
    if refined := [name for name in group.children if name.startswith(("E_lvl", "B_lvl"))]:
        warnings.warn(f"only the coarsest level is read, and not {listing(refined)}", stacklevel=3)
    return meshes


def _build(lattice: Lattice, meshes: dict[str, Mesh], order: int, outside: str) -> Field:
    staggering = {
        name + component: offset
        for name, mesh in meshes.items()
        for component, offset in zip(COMPONENTS[lattice.axes], mesh.offsets, strict=True)
        if any(offset)
    }
    options: dict[str, Any] = {name: mesh.arrays for name, mesh in meshes.items()}
    options |= {"staggering": staggering or "nodal", "order": order, "outside": outside}
    if lattice.axes == CARTESIAN:
        return GridField(Grid(lattice.shape, lattice.spacing, lattice.origin), **options)
    r, z = (
        first + step * np.arange(n)
        for n, step, first in zip(lattice.shape, lattice.spacing, lattice.origin, strict=True)
    )
    return RZField(r, z, **options)
