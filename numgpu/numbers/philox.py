"""Random numbers that are a function of a key, a particle's index and the number of the draw.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11). It has no state, so neither the device
nor the order of work changes a number. `branch` gives each use its own key: one for a process, and from that
one for a step, with the particle's id as the index.

A 32-bit word is held in an int64, since Numba makes a float of a signed and an unsigned integer. A product
may wrap into the sign, which the masks drop. The casts to `int` keep plain Python from overflowing.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from numgpu.numbers import scanning
from numgpu.physics.jitable import jitable

Key = tuple[int, int]
"""Two words. In a record it is `tuple[i8, i8]`."""
Block = tuple[int, int, int, int]

USES = ("gaussian_beam", "thermal_plasma")
"""What draws from a seed. A place in this list selects the numbers, so add new uses at the end."""

_WORD = 0xFFFFFFFF
_BRANCHING = -1
"""The draw that is kept for `branch`."""
_SPACING = 2.0**-52
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(9)))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(9)))


def key_for(use: str, seed: Any) -> Key:
    """The key of one of `USES`, from anything that `np.random.default_rng` takes. A Generator advances."""
    if seed is None and scanning.current():
        scanning.refuse("all settings of a scan would get the same new beam: give a seed, or scan over seeds")
    low, high = np.random.default_rng(seed).bit_generator.random_raw(2).tolist()
    return branch((low & _WORD, high & _WORD), USES.index(use))


@jitable
def philox(key: Key, counter: Block) -> Block:
    """Four random words for four words of a counter."""
    k0, k1 = int(key[0]), int(key[1])
    c0, c1, c2, c3 = counter
    for _ in range(10):
        first = 0xD2511F53 * c0
        second = 0xCD9E8D57 * c2
        c0 = ((second >> 32) ^ c1 ^ k0) & _WORD
        c2 = ((first >> 32) ^ c3 ^ k1) & _WORD
        c1 = second & _WORD
        c3 = first & _WORD
        k0 += 0x9E3779B9
        k1 += 0xBB67AE85
    return c0, c1, c2, c3


@jitable
def words(key: Key, index: int, draw: int) -> Block:
    """Four random words. `index` is any int64, and `draw` is any that is not negative."""
    i, j = int(index), int(draw)
    return philox(key, (i & _WORD, (i >> 32) & _WORD, j & _WORD, (j >> 32) & _WORD))


@jitable
def branch(key: Key, number: int) -> Key:
    """A key whose numbers are independent of those of `key`, and of its other branches."""
    block = words(key, number, _BRANCHING)
    return block[0], block[1]


@jitable
def uniforms(key: Key, index: int, draw: int) -> tuple[float, float]:
    """Two independent uniform numbers of 52 bits, which are never 0 or 1."""
    a, b, c, d = words(key, index, draw)
    return (((a << 20) | (b >> 12)) + 0.5) * _SPACING, (((c << 20) | (d >> 12)) + 0.5) * _SPACING


@jitable
def normals(key: Key, index: int, draw: int) -> tuple[float, float]:
    """Two independent standard normal numbers, by Box and Muller's transform. They reach 8.5σ."""
    size, turn = uniforms(key, index, draw)
    return on_circle(math.sqrt(-2.0 * math.log(size)), turn)


@jitable
def on_circle(radius: float, turn: float) -> tuple[float, float]:
    """The point at a fraction `turn`, from 0 to 1, of the way round a circle.

    Taylor's series at a quarter of the angle, doubled twice, needs no branch and takes a fraction of the time
    of the library's sine and cosine.
    """
    angle = 0.5 * math.pi * (turn - 0.5)
    squared = angle * angle
    cosine, sine = 0.0, 0.0
    for k in range(len(_COSINE)):
        cosine = cosine * squared + _COSINE[k]
        sine = sine * squared + _SINE[k]
    sine *= angle
    cosine, sine = (cosine - sine) * (cosine + sine), 2.0 * cosine * sine
    return radius * (sine - cosine) * (sine + cosine), -2.0 * radius * cosine * sine
