"""What the transforms of both back ends offer."""

from __future__ import annotations

import abc

import numpy as np

from numgpu.runtime.arrays import View
from numgpu.runtime.device import Device, Launch

Triple = tuple[int, int, int]


class Transforms(abc.ABC):
    """From arrays to `spectrum`, and from any spectrum to `result`. Neither direction is normalised.

    A spectrum is float64, with real and imaginary parts side by side, and has half of the last axis, as in
    NumPy's `rfftn`. In it and in `result` the second axis counts the arrays, so that one plan of cuFFT serves
    them all. Of `result`, only the corner of the arrays' `shape` is meaningful. That, and the zeros, let a
    transform skip many lines.
    """

    def __init__(self, device: Device, shape: Triple, period: Triple, count: int) -> None:
        self._device = device
        self.shape = shape
        self.period = period
        self.count = count
        self.spectrum = self.new_spectrum()
        self.result = device.new((shape[0], count, *period[1:]), np.float64)

    def new_spectrum(self) -> View:
        x, y, z = self.period
        return self._device.new((x, self.count, y, z // 2 + 1, 2), np.float64)

    @abc.abstractmethod
    def prepare_forward(self, source: View, first: int) -> list[Launch]:
        """The launches that fill `spectrum` from the arrays in `source`, from number `first` on.

        On a GPU they allocate nothing and do not wait.
        """

    @abc.abstractmethod
    def prepare_backward(self, spectrum: View) -> list[Launch]:
        """Those that fill `result`, on the same terms. The spectrum is overwritten."""
