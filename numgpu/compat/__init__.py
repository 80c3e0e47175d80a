"""Toolkits, drivers and the linker wrapper. Imports neither Numba nor NumPy."""

from numgpu.compat.advice import Pin, recommend
from numgpu.compat.ladder import Linked, link
from numgpu.compat.linkers import DriverLinker, Linker, NvJitLinker, PtxasLinker
from numgpu.compat.refusals import Attempt
from numgpu.compat.repairs import Repair

__all__ = [
    "Attempt",
    "DriverLinker",
    "Linked",
    "Linker",
    "NvJitLinker",
    "Pin",
    "PtxasLinker",
    "Repair",
    "link",
    "recommend",
]
