"""A particle's shares of charge at the nodes around it, for the deposits of both back ends."""

from __future__ import annotations

from typing import Any, NamedTuple

from numgpu.ops.scatter.arithmetic import FIXED
from numgpu.physics.jitable import jitable
from numgpu.physics.shapes import linear
from numgpu.runtime.records import AtomicArray, Pointer, f8, i8
from numgpu.selffields.frame import QUANTA, Frame, Nodes, at_rest, in_cells, part_on_grid
from numgpu.selffields.sources import Sources, read_source

THREADS = 256
FACE = 4
"""On a GPU each node has a word for each corner of the cell face that begins at it, across y and z. That is
one sector of the cache, so a particle costs two atomic operations there and not eight."""

nearest = FIXED.cut


@jitable
def place(i: int, sources: Sources, frame: Frame, nodes: Nodes) -> tuple[Any, ...]:
    """A particle's first node, its charge in quanta, and its two weights on each axis."""
    source = read_source(i, sources)
    s = in_cells(frame, at_rest(frame, source.x))
    charge = source.strength * part_on_grid(s, nodes)
    a, along_x = linear(s[0] if charge != 0 else 0.0)
    b, along_y = linear(s[1] if charge != 0 else 0.0)
    c, along_z = linear(s[2] if charge != 0 else 0.0)
    return (a * nodes.y + b) * nodes.z + c, charge * frame[QUANTA], along_x, along_y, along_z


class GpuDeposit(NamedTuple):
    sources: Sources
    frame: Pointer[f8]
    nodes: Nodes
    words: AtomicArray[i8]
