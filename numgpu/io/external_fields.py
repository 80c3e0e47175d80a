"""The field maps of the BeamPhysics extension, as Bmad and openPMD-beamphysics write them."""

from __future__ import annotations

import numpy as np

from numgpu.io.meshes import CARTESIAN, RZ, Lattice, Mesh, find_components, in_si
from numgpu.io.tree import Node, Values

BASE = "externalFieldPath"
_RECORDS = {"E": "electricField", "B": "magneticField"}


def read_meshes(group: Node) -> dict[str, Mesh]:
    """E and B, where the map has them. Components that it leaves out are zero by convention."""
    lattice, meshes = _lattice(group), {}
    for name, path in _RECORDS.items():
        if (record := group.find(path)) is not None:
            arrays = [_array(group, node, lattice) for node in find_components(record, lattice.axes)]
            meshes[name] = Mesh(lattice, arrays, [(0.0,) * len(lattice.axes)] * 3)
    return meshes


def _lattice(group: Node) -> Lattice:
    """These attributes are in the order x, y, z or r, θ, z, however the arrays are stored."""
    if frequency := group.number("harmonic", 0) * group.number("fundamentalFrequency", 0):
        raise ValueError(f"{group.path} oscillates at {frequency:g} Hz, and a field on a grid is static")
    if group.number("gridCurvatureRadius", 0):
        raise ValueError(f"{group.path} has a curved grid, and only straight ones are known")
    geometry, size = group.text("gridGeometry"), group.numbers("gridSize", count=3).astype(int)
    if geometry not in ("rectangular", "cylindrical") or (geometry == "cylindrical" and size[1] != 1):
        raise ValueError(
            f"{group.path} is a {geometry!r} grid of size {size}, and must be rectangular, or cylindrical "
            "with one angle"
        )
    spacing = group.numbers("gridSpacing", count=3)
    origin = group.numbers("gridOriginOffset", count=3) + spacing * group.numbers("gridLowerBound", 0, 3)
    axes, kept = (CARTESIAN, [0, 1, 2]) if geometry == "rectangular" else (RZ, [0, 2])
    spacing = np.where(size > 1, spacing, 1.0)
    return Lattice(axes, *(tuple(values[kept].tolist()) for values in (size, spacing, origin)))


def _array(group: Node, node: Node | None, lattice: Lattice) -> Values:
    if node is None:
        return np.broadcast_to(0.0, lattice.shape)
    array = in_si(node) * group.number("fieldScale", 1.0)
    if group.texts("axisLabels")[0] == "z" or node.text("gridDataOrder") == "F":
        array = array.T
    expected = lattice.shape if lattice.axes == CARTESIAN else (lattice.shape[0], 1, lattice.shape[1])
    if array.shape != expected and (node.data is not None or array.size != np.prod(expected)):
        raise ValueError(f"{node.path} has shape {node.shape}, and gridSize is {expected}")
    return array.reshape(lattice.shape)
