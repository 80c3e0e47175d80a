"""Refuse a scanned function that draws new random numbers at each call.

A loop would give each setting other numbers, and a scan the same ones to all.
"""

from __future__ import annotations

import dis
import functools
import itertools
import pickle
import random
import types
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from numgpu.scans.reach import Reached

_SEEDED_BY_THE_SYSTEM = ("default_rng", "RandomState", "Random")


class Generators:
    """NumPy's and Python's global ones, and those that the function reaches."""

    def __init__(self, reached: Reached) -> None:
        for code in reached.codes:
            if name := _unseeded(code):
                _refuse(f"{name}() without a seed, in {code.co_name}")
        self._readers: list[tuple[str, Callable[[], Any]]]
        self._readers = [("np.random", np.random.get_state), ("random", random.getstate)]
        self._readers += [(name, read) for name, thing in reached.things if (read := _reader(thing))]
        self._states = self._read()

    def _read(self) -> list[bytes]:
        return [pickle.dumps(read()) for _, read in self._readers]

    def require_unused(self) -> None:
        for (name, _), before, now in zip(self._readers, self._states, self._read(), strict=True):
            if now != before:
                _refuse(name)


def _reader(thing: Any) -> Callable[[], Any] | None:
    """A function that gives the state of a generator."""
    if isinstance(thing, np.random.Generator):
        return lambda: thing.bit_generator.state
    if isinstance(thing, np.random.RandomState):
        return thing.get_state
    return thing.getstate if type(thing) is random.Random else None


@functools.lru_cache(maxsize=256)
def _unseeded(code: types.CodeType) -> str | None:
    steps = (each for each in dis.get_instructions(code) if each.opname != "PUSH_NULL")
    for load, call in itertools.pairwise(steps):
        if load.argval in _SEEDED_BY_THE_SYSTEM and "CALL" in call.opname and call.arg == 0:
            return load.argval
    return None


def _refuse(source: str) -> NoReturn:
    raise TypeError(
        f"the function draws random numbers from {source}, so all settings would get the same ones: draw "
        "them before the scan, as columns of the settings. For numbers that all should share, use a seed "
        "within the function, as in np.random.default_rng(1)"
    )
