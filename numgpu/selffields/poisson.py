"""From the charge at the nodes to E at the nodes, in the rest frame, with open boundaries.

The potential is the charge convolved with the Green function, on a grid of twice the length along each axis,
where no periodic copy reaches it (Hockney's method).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.constants import epsilon_0

from numgpu.errors import OutOfMemoryError
from numgpu.ops.fft import transforms_of
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import reciprocal
from numgpu.runtime.access import load_pair
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import Device, Launch, size_text
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, signature_of
from numgpu.selffields.frame import INV_CELL, QUANTA, SIZE, Nodes, unravelled, with_ghosts
from numgpu.selffields.green import Green, new_green, prepare_refresh

COULOMB = 1 / (4 * math.pi * epsilon_0)
NODE = 4
"""The numbers at a node of a table: E, and the next node's Ez, so that three loads give both nodes' E."""
BYTES_A_NODE, IMAGE_BYTES_A_NODE = 350, 120


class Multiply(NamedTuple):
    """`green` has the modes from 0 to n along each axis, and is even in the first two."""

    charge: Pointer[f8]
    green: Pointer[f8]
    nodes: Nodes
    potential: Pointer[f8]


@jitable
def _multiply(i: int, args: Multiply) -> None:
    nodes = args.nodes
    a, b, c = unravelled(i, 2 * nodes.y, nodes.z + 1)
    mode = (min(a, 2 * nodes.x - a) * (nodes.y + 1) + min(b, 2 * nodes.y - b)) * (nodes.z + 1) + c
    green = load_pair(args.green, 2 * mode)
    charge = load_pair(args.charge, 2 * i)
    args.potential[2 * i] = charge[0] * green[0] - charge[1] * green[1]
    args.potential[2 * i + 1] = charge[0] * green[1] + charge[1] * green[0]


class Differentiate(NamedTuple):
    """`volts` is Coulomb's constant, with the transforms' normalisation."""

    frame: Pointer[f8]
    volts: f8
    potential: Pointer[f8]
    nodes: Nodes
    table: Pointer[f8]


@jitable
def _fall(potential: Pointer[f8], at: int, stride: int, node: int, nodes: int) -> float:
    """How much the potential falls over a cell: to fourth order, but for the outermost nodes."""
    near = potential[at - stride] - potential[at + stride]
    if node == 0 or node == nodes - 1:
        return 0.5 * near
    return (8 * near - (potential[at - 2 * stride] - potential[at + 2 * stride])) * (1 / 12)


@jitable
def _differentiate(i: int, args: Differentiate) -> None:
    """One number of the table, so that a GPU's neighbouring threads write side by side."""
    nodes = args.nodes
    axis = min(i & (NODE - 1), 2)
    a, b, c = unravelled(i // NODE, nodes.y, nodes.z)
    if (i & (NODE - 1)) == NODE - 1:
        c = min(c + 1, nodes.z - 1)
    at = with_ghosts(a, b, c, 2 * nodes.y, 2 * nodes.z)
    stride = 4 * nodes.y * nodes.z if axis == 0 else 2 * nodes.z if axis == 1 else 1
    node = a if axis == 0 else b if axis == 1 else c
    length = nodes.x if axis == 0 else nodes.y if axis == 1 else nodes.z
    fall = _fall(args.potential, at, stride, node, length)
    volts = args.volts * args.frame[INV_CELL] * reciprocal(args.frame[QUANTA])
    args.table[i] = volts * args.frame[INV_CELL + axis] * fall


MULTIPLY = Loop("space_charge_multiply", signature_of(Multiply), _multiply)
DIFFERENTIATE = Loop("space_charge_differentiate", signature_of(Differentiate), _differentiate)


class Poisson:
    """All that does not depend on the particles: from `frame` and `quanta`, launches fill the `tables`.

    Those of `refresh` make the Green function, `forward` transforms the charge, and `backward` needs both.
    `quanta` has a node more at each end. With an image, a second table is for the grid's mirror image.
    """

    def __init__(self, device: Device, nodes: Nodes, has_image: bool) -> None:
        _require_memory(device, nodes, has_image)
        self.device = device
        self.nodes = nodes
        self.frame = view(device.zeros(SIZE, np.float64))
        self.quanta = view(device.zeros((nodes.x + 2, nodes.y + 2, nodes.z + 2), np.float64))
        self.greens = [new_green(device, self.frame, nodes, False)]
        if has_image:
            self.greens.append(new_green(device, self.frame, nodes, True))
        self.tables = [device.new((*nodes, NODE), np.float64) for _ in self.greens]
        self._transforms = transforms_of(device, self.quanta, (2 * nodes.x, 2 * nodes.y, 2 * nodes.z))
        self.forward = self._transforms.prepare_forward()
        self.refresh: list[Launch] = []
        self.backward: list[Launch] = []
        for green, table in zip(self.greens, self.tables, strict=True):
            self.refresh += prepare_refresh(device, green)
            self.backward += self._prepare_table(green, table)

    def _prepare_table(self, green: Green, table: View) -> list[Launch]:
        transforms = self._transforms
        charge = transforms.spectrum
        potential = charge if green is self.greens[-1] else transforms.new_spectrum()
        product = Multiply(charge, green.values, self.nodes, potential)
        gradient = Differentiate(
            self.frame, COULOMB / math.prod(transforms.period), transforms.result, self.nodes, table
        )
        return [
            self.device.prepare(MULTIPLY, charge.size // 2, product),
            *transforms.prepare_backward(potential),
            self.device.prepare(DIFFERENTIATE, table.size, gradient),
        ]


def _require_memory(device: Device, nodes: Nodes, has_image: bool) -> None:
    needed = math.prod(nodes) * (BYTES_A_NODE + IMAGE_BYTES_A_NODE * has_image)
    if not device.has_room(needed):
        free = device.free_memory()
        raise OutOfMemoryError(
            f"space charge with shape={tuple(nodes)} needs about {size_text(needed)}, and {size_text(free)} "
            f"is free on the {device.description}: use a smaller shape"
        )
