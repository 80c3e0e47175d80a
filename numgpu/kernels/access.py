"""Reading and writing several numbers at once."""

from __future__ import annotations

from numgpu.kernels.spec import Pointer
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec


@jitable
def load(arrays: tuple[Pointer, ...], i: int) -> Vec:
    """Element i of three arrays."""
    return arrays[0][i], arrays[1][i], arrays[2][i]


@jitable
def store(arrays: tuple[Pointer, ...], i: int, value: Vec) -> None:
    arrays[0][i], arrays[1][i], arrays[2][i] = value


@jitable
def load_pair(pointer: Pointer, i: int) -> tuple[Real, Real]:
    """Elements i and i + 1, in one access on a GPU. The pair must be aligned to its whole size."""
    return pointer[i], pointer[i + 1]
