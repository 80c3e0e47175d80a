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
from numgpu.runtime.access import load_pair, unravelled
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import all_settings
from numgpu.runtime.device import Device, Launch, SideBySide, size_text
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, i8, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields.frame import Nodes
from numgpu.selffields.green import Green, new_green, prepare_green

COULOMB = 1 / (4 * math.pi * epsilon_0)
NODE = 4
"""The numbers at a node of a table: E, and the next node's Ez, so that three loads give both nodes' E."""
BYTES_A_NODE, IMAGE_BYTES_A_NODE = 350, 120
_NODES_AT_ONCE = 1 << 21
"""A GPU transforms the grids of a scan in parts of this size, and the CPU takes them one by one."""


class Multiply(NamedTuple):
    """For some `grids`. `green` has the modes from 0 to n along each axis, and is even in the first two."""

    charge: Pointer[f8]
    green: Pointer[f8]
    nodes: Nodes
    grids: i8
    potential: Pointer[f8]


@jitable
def _multiply(i: int, args: Multiply) -> None:
    nodes = args.nodes
    plane, b, c = unravelled(i, 2 * nodes.y, nodes.z + 1)
    _, a, grid = unravelled(plane, 1 << 30, args.grids)
    plane = grid * (nodes.x + 1) + min(a, 2 * nodes.x - a)
    green = load_pair(args.green, 2 * ((plane * (nodes.y + 1) + min(b, 2 * nodes.y - b)) * (nodes.z + 1) + c))
    charge = load_pair(args.charge, 2 * i)
    args.potential[2 * i] = charge[0] * green[0] - charge[1] * green[1]
    args.potential[2 * i + 1] = charge[0] * green[1] + charge[1] * green[0]


class Differentiate(NamedTuple):
    """For some `grids` from number `first` on. `volts` is Coulomb's constant, with the transforms' norm."""

    frames: Pointer[f8]
    first: i8
    grids: i8
    volts: f8
    potential: Pointer[f8]
    nodes: Nodes
    tables: Pointer[f8]


@jitable
def _fall(potential: Pointer[f8], place: int, stride: int, node: int, nodes: int) -> float:
    """How much the potential falls over a cell: to fourth order, but for the outermost nodes."""
    near = potential[place - stride] - potential[place + stride]
    if node == 0 or node == nodes - 1:
        return 0.5 * near
    return (8 * near - (potential[place - 2 * stride] - potential[place + 2 * stride])) * (1 / 12)


@jitable
def _differentiate(i: int, args: Differentiate) -> None:
    """One number of a table, so that a GPU's neighbouring threads write side by side."""
    nodes = args.nodes
    axis = min(i & (NODE - 1), 2)
    plane, b, c = unravelled(i // NODE, nodes.y, nodes.z)
    _, grid, a = unravelled(plane, 1 << 30, nodes.x)
    if (i & (NODE - 1)) == NODE - 1:
        c = min(c + 1, nodes.z - 1)
    place = (((a + 1) * args.grids + grid) * 2 * nodes.y + b + 1) * 2 * nodes.z + c + 1
    stride = 4 * args.grids * nodes.y * nodes.z if axis == 0 else 2 * nodes.z if axis == 1 else 1
    node = a if axis == 0 else b if axis == 1 else c
    length = nodes.x if axis == 0 else nodes.y if axis == 1 else nodes.z
    frame = (args.first + grid) * at.SIZE
    volts = args.volts * args.frames[frame + at.PER_QUANTUM] * args.frames[frame + at.INV_CELL + axis]
    fall = _fall(args.potential, place, stride, node, length)
    args.tables[args.first * NODE * nodes.x * nodes.y * nodes.z + i] = volts * fall


MULTIPLY = Loop("space_charge_multiply", signature_of(Multiply), _multiply)
DIFFERENTIATE = Loop("space_charge_differentiate", signature_of(Differentiate), _differentiate)


class Poisson:
    """The memory in which groups, one after another, turn their `quanta` into tables of E.

    `quanta` has a node more at each end. With an image, a second table is for the grid's mirror image.
    """

    def __init__(self, device: Device, nodes: Nodes, has_image: bool) -> None:
        _require_memory(device, nodes, has_image)
        self.nodes = nodes
        self._device = shared = device.shared
        settings = max(1, device.settings)
        most = 1 if shared.gpu is None else max(1, _NODES_AT_ONCE // math.prod(nodes))
        parts = -(-settings // most)
        self._count = count = -(-settings // parts)
        self._firsts = [min(part * count, settings - count) for part in range(parts)]
        x, y, z = nodes
        self.quanta = view(device.zeros((x + 2, y + 2, z + 2), np.float64))
        self._transforms = transforms_of(shared, (x + 2, y + 2, z + 2), (2 * x, 2 * y, 2 * z), count)
        self._greens = [
            new_green(shared, nodes, count, is_image) for is_image in (False, True)[: 1 + has_image]
        ]
        self._spare_spectrum = self._transforms.new_spectrum() if has_image else None

    def prepare(self, deposit: list[Launch], frame: View, tables: list[View]) -> list[Launch]:
        """The launches that fill these tables, with those that fill `quanta`."""
        launches: list[Launch] = []
        for first in self._firsts:
            greens = [green._replace(frames=all_settings(frame), first=first) for green in self._greens]
            forward = self._transforms.prepare_forward(all_settings(self.quanta), first)
            making = [
                launch
                for green in greens[: len(tables)]
                for launch in prepare_green(self._device, green, self._count)
            ]
            launches.append(SideBySide(forward if first else deposit + forward, making))
            for green, table in zip(greens, tables, strict=False):
                launches += self._prepare_table(green, all_settings(table), is_last=table is tables[-1])
        return launches

    def _prepare_table(self, green: Green, tables: View, is_last: bool) -> list[Launch]:
        transforms = self._transforms
        charge = transforms.spectrum
        potential = charge if is_last else self._spare_spectrum
        assert potential is not None
        product = Multiply(charge, green.values, self.nodes, self._count, potential)
        volts = COULOMB / math.prod(transforms.period)
        gradient = Differentiate(
            green.frames, green.first, self._count, volts, transforms.result, self.nodes, tables
        )
        return [
            self._device.prepare(MULTIPLY, charge.size // 2, product),
            *transforms.prepare_backward(potential),
            self._device.prepare(DIFFERENTIATE, self._count * NODE * math.prod(self.nodes), gradient),
        ]


def _require_memory(device: Device, nodes: Nodes, has_image: bool) -> None:
    """Each setting of a scan needs less, since they share the transforms' memory."""
    needed = math.prod(nodes) * (BYTES_A_NODE + IMAGE_BYTES_A_NODE * has_image)
    if not (device.has_room(needed // 2) and device.shared.has_room(needed)):
        free = device.free_memory()
        raise OutOfMemoryError(
            f"space charge with shape={tuple(nodes)} needs about {size_text(needed)}, and {size_text(free)} "
            f"is free on the {device.description}: use a smaller shape"
        )
