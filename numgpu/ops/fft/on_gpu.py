"""The transforms on a GPU: of each plane that is not all zeros, and then across the planes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.compat.libcufft import COMPLEX, COMPLEX_TO_REAL, REAL_TO_COMPLEX
from numgpu.ops.fft import cufft
from numgpu.ops.fft.transforms import Transforms, Triple
from numgpu.physics.jitable import jitable
from numgpu.runtime.access import unravelled
from numgpu.runtime.arrays import View, view
from numgpu.runtime.device import Launch
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, i8, signature_of


class Pad(NamedTuple):
    """Copy some `arrays`, from number `first` on, into the corners of the padded planes."""

    source: Pointer[f8]
    first: i8
    arrays: i8
    shape: tuple[i8, i8, i8]
    padded: Pointer[f8]
    padded_rows: i8
    padded_columns: i8


@jitable
def _pad(i: int, args: Pad) -> None:
    planes, rows, columns = args.shape
    plane, row, column = unravelled(i, rows, columns)
    _, array, plane = unravelled(plane, args.arrays, planes)
    line = (plane * args.arrays + array) * args.padded_rows + row
    args.padded[line * args.padded_columns + column] = args.source[args.first * planes * rows * columns + i]


PAD = Loop("fft_pad", signature_of(Pad), _pad)


class GpuTransforms(Transforms):
    """Each forward stage writes to an array of its own, so the zeros around the data are written once."""

    def __init__(self, gpu: Any, shape: Triple, period: Triple, count: int) -> None:
        super().__init__(gpu, shape, period, count)
        x, y, z = period
        planes = shape[0] * count
        self._padded = view(gpu.zeros(self.result.shape, np.float64))
        self._planes = view(gpu.zeros(self.spectrum.shape, np.float64))
        self._to_planes = cufft.plan(gpu.context, REAL_TO_COMPLEX, (y, z), planes)
        self._across = cufft.plan(gpu.context, COMPLEX, (x,), count * y * (z // 2 + 1), interleaved=True)
        self._from_planes = cufft.plan(gpu.context, COMPLEX_TO_REAL, (y, z), planes)
        plans = self._to_planes, self._across, self._from_planes
        self._scratch = gpu.new(max(plan.scratch_bytes for plan in plans) + 1, np.uint8)

    def prepare_forward(self, source: View, first: int) -> list[Launch]:
        pad = Pad(source, first, self.count, self.shape, self._padded, *self.period[1:])
        return [
            self._device.prepare(PAD, self.count * math.prod(self.shape), pad),
            self._to_planes.prepare(self._padded, self._planes, self._scratch),
            self._across.prepare(self._planes, self.spectrum, self._scratch, cufft.FORWARD),
        ]

    def prepare_backward(self, spectrum: View) -> list[Launch]:
        return [
            self._across.prepare(spectrum, spectrum, self._scratch, cufft.BACKWARD),
            self._from_planes.prepare(spectrum, self.result, self._scratch),
        ]
