"""Reading and writing several numbers at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Real, Vec
from numgpu.runtime.records import Pointer, real


class Vectors(NamedTuple):
    """A vector for each particle, as three arrays."""

    x: Pointer[real]
    y: Pointer[real]
    z: Pointer[real]


@jitable
def load(vectors: Any, i: int) -> Vec:
    """From Vectors, or a record of the same three names."""
    return vectors.x[i], vectors.y[i], vectors.z[i]


@jitable
def store(vectors: Any, i: int, value: Vec) -> None:
    vectors.x[i], vectors.y[i], vectors.z[i] = value


@jitable
def store_apart(pointer: Pointer[real], at: int, pitch: int, value: Vec) -> None:
    """Write a vector's components `pitch` elements apart."""
    pointer[at], pointer[at + pitch], pointer[at + 2 * pitch] = value


@jitable
def store_all(pointer: Pointer[real], at: int, pitch: int, values: tuple[Real, ...]) -> None:
    """Write any number of values `pitch` elements apart."""
    for k in range(len(values)):
        pointer[at + k * pitch] = values[k]


@jitable
def load_pair(pointer: Pointer[Any], i: int) -> tuple[Real, Real]:
    """Elements i and i + 1, in one access on a GPU. The pair must be aligned to its whole size."""
    return pointer[i], pointer[i + 1]


@jitable
def unravelled(i: int, rows: int, columns: int) -> tuple[Any, Any, Any]:
    """The plane, row and column of a flat index, which is below 2³²."""
    line = np.int64(np.uint32(np.uint32(i) // np.uint32(columns)))
    plane = np.int64(np.uint32(np.uint32(line) // np.uint32(rows)))
    return plane, line - plane * rows, i - line * columns


@jitable
def vector_at(numbers: Pointer[Any], at: int) -> Vec:
    return numbers[at], numbers[at + 1], numbers[at + 2]


@jitable
def set_vector(numbers: Pointer[Any], at: int, value: Vec) -> None:
    store_apart(numbers, at, 1, value)
