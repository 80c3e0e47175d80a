"""The transforms on the CPU, one axis at a time."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from numgpu.ops.fft.transforms import Transforms
from numgpu.runtime.arrays import View
from numgpu.runtime.cpu.threads import thread_count
from numgpu.runtime.device import Launch


class CpuTransforms(Transforms):
    def prepare_forward(self, source: View, first: int) -> list[Launch]:
        arrays = source.owner.reshape(-1, *self.shape)[first : first + self.count]
        return [functools.partial(self._forward, arrays.swapaxes(0, 1))]

    def prepare_backward(self, spectrum: View) -> list[Launch]:
        return [functools.partial(self._backward, spectrum)]

    def _forward(self, arrays: np.ndarray[Any, Any]) -> None:
        from scipy import fft

        x, y, z = self.period
        with fft.set_workers(thread_count()):
            along_z = fft.rfft(arrays, z, axis=3)
            along_y = fft.fft(along_z, y, axis=2)
            np.copyto(_as_complex(self.spectrum), fft.fft(along_y, x, axis=0))

    def _backward(self, spectrum: View) -> None:
        from scipy import fft

        planes, rows, _ = self.shape
        with fft.set_workers(thread_count()):
            along_x = fft.ifft(_as_complex(spectrum), axis=0, norm="forward", overwrite_x=True)[:planes]
            along_y = fft.ifft(along_x, axis=2, norm="forward", overwrite_x=True)[:, :, :rows]
            self.result.owner[:, :, :rows] = fft.irfft(along_y, self.period[2], axis=3, norm="forward")


def _as_complex(spectrum: View) -> np.ndarray[Any, Any]:
    return spectrum.owner.view(np.complex128)[..., 0]
