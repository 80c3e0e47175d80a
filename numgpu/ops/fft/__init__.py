"""Fourier transforms of real arrays that are padded with zeros: by cuFFT on a GPU, by SciPy on the CPU."""

from __future__ import annotations

from numgpu.ops.fft.on_cpu import CpuTransforms
from numgpu.ops.fft.on_gpu import GpuTransforms
from numgpu.ops.fft.transforms import Transforms, Triple
from numgpu.runtime.device import Device

__all__ = ["Transforms", "Triple", "transforms_of"]


def transforms_of(device: Device, shape: Triple, period: Triple, count: int) -> Transforms:
    """Plan the transforms of `count` float64 arrays of a shape, which zeros extend to the `period`."""
    return (CpuTransforms if device.gpu is None else GpuTransforms)(device, shape, period, count)
