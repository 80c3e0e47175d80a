"""The charge at the grid's nodes, by linear weights.

Shares are summed as integers, so their order does not matter. The total charge is known beforehand, so one
word for each node is enough, and a GPU's additions need not wait to see whether they carry.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.ops.fft.on_gpu import PAD
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import unravelled
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import in_use
from numgpu.runtime.cpu.threads import thread_count
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from numgpu.runtime.device import Launch
from numgpu.runtime.kernels import Loop
from numgpu.runtime.packing import array_argument
from numgpu.runtime.records import Pointer, f8, i8, signature_of
from numgpu.selffields.frame import Nodes, with_ghosts
from numgpu.selffields.shares import FACE, THREADS, GpuDeposit, nearest, place
from numgpu.selffields.sources import Sources

MOST_COPIES = 8


class CpuDeposit(NamedTuple):
    """Each thread has one of the `copies` of the grid in `words`."""

    n: i8
    sources: Sources
    frame: Pointer[f8]
    nodes: Nodes
    copies: i8
    words: Pointer[i8]


@jitable
def _deposit_copy(copy: int, args: CpuDeposit) -> None:
    nodes = args.nodes
    for i in range(args.n * copy // args.copies, args.n * (copy + 1) // args.copies):
        node, quanta, along_x, along_y, along_z = place(i, args.sources, args.frame, nodes)
        first = copy * nodes.x * nodes.y * nodes.z + np.int64(node)
        for a in range(2):
            for b in range(2):
                for c in range(2):
                    share = quanta * along_x[a] * (along_y[b] * along_z[c])
                    args.words[first + (a * nodes.y + b) * nodes.z + c] += nearest(share)


@functools.cache
def on_cpu(real: str) -> Loop:
    signature = signature_of(CpuDeposit, real=real)
    name = f"space_charge_deposit_{real}"
    return Loop(name, signature, _deposit_copy, grain=1, gpu_forms=lambda: [on_gpu(real)])


def _make_gpu_kernel() -> Any:
    from numgpu.selffields.deposit_kernel import kernel

    return kernel


@functools.cache
def on_gpu(real: str) -> CudaKernel:
    signature = ("i8", signature_of(GpuDeposit, real=real))
    return CudaKernel(f"space_charge_deposit_{real}", signature, _make_gpu_kernel, threads=THREADS)


class Collect(NamedTuple):
    """Sum each node's words into `quanta`, which has a node more at each end, and leave them empty."""

    words: Pointer[i8]
    copies: i8
    nodes: Nodes
    quanta: Pointer[f8]


@jitable
def _take(words: Pointer[i8], at: int) -> int:
    word = words[at]
    if word != 0:
        words[at] = 0
    return word


@jitable
def _collect_copies(i: int, args: Collect) -> None:
    nodes = args.nodes
    total = 0
    for copy in range(args.copies):
        total += _take(args.words, copy * nodes.x * nodes.y * nodes.z + i)
    a, b, c = unravelled(i, nodes.y, nodes.z)
    args.quanta[with_ghosts(a, b, c, nodes.y + 2, nodes.z + 2)] = total


@jitable
def _collect_faces(i: int, args: Collect) -> None:
    nodes = args.nodes
    a, b, c = unravelled(i, nodes.y, nodes.z)
    total = _take(args.words, FACE * i)
    if c > 0:
        total += _take(args.words, FACE * (i - 1) + 1)
    if b > 0:
        total += _take(args.words, FACE * (i - nodes.z) + 2)
    if (b > 0) & (c > 0):
        total += _take(args.words, FACE * (i - nodes.z - 1) + 3)
    args.quanta[with_ghosts(a, b, c, nodes.y + 2, nodes.z + 2)] = total


COLLECT_FACES = Loop("space_charge_collect_faces", signature_of(Collect), _collect_faces)
COLLECT_COPIES = Loop(
    "space_charge_collect_copies",
    signature_of(Collect),
    _collect_copies,
    gpu_forms=lambda: [COLLECT_FACES, PAD],
)


class Deposit:
    """The memory in which groups, one after another, sum their charge for `quanta`."""

    def __init__(self, columns: Columns, nodes: Nodes, quanta: View) -> None:
        self._columns = columns
        device = columns.device
        size = math.prod(nodes)
        self._on_cpu = device.gpu is None
        self._copies = max(1, min(thread_count(), MOST_COPIES, columns.n // size)) if self._on_cpu else 1
        self._words = view(device.zeros((self._copies if self._on_cpu else FACE) * size, np.int64))
        self._nodes = nodes
        collect = Collect(self._words, self._copies, nodes, quanta)
        self._collect = device.prepare(COLLECT_COPIES if self._on_cpu else COLLECT_FACES, size, collect)

    def prepare(self, sources: Sources, frame: View) -> list[Launch]:
        columns = self._columns
        device: Any = columns.device
        if self._on_cpu:
            args = CpuDeposit(in_use(columns.n), sources, frame, self._nodes, self._copies, self._words)
            return [device.prepare(on_cpu(columns.real), self._copies, args), self._collect]
        on_grid = GpuDeposit(sources, frame, self._nodes, array_argument(self._words))
        return [device.prepare(on_gpu(columns.real), columns.n, on_grid), self._collect]
