"""Several sets of particles as one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from numgpu import checks
from numgpu.numbers.by_setting import each_setting
from numgpu.ops import overlap
from numgpu.particles import births, declarations
from numgpu.particles.declarations import BIRTH_TIME, TIME_OFFSET
from numgpu.particles.ensemble import E, Ensemble, any_columns_of, with_columns
from numgpu.particles.held_species import HeldSpecies
from numgpu.particles.shares import Share
from numgpu.runtime.arrays import Array, View, view
from numgpu.runtime.device import Device


@each_setting
def concatenate(sets: Iterable[E], *, keep_ids: bool = False) -> E:
    """A copy of several sets of particles as one, in order. They must be on one device, and of one dtype.

    A set that has an id of an earlier one gets all of its ids raised past those, unless `keep_ids`. Species
    may differ. The times must agree, but for beams with a `time_offset`, where each particle keeps its own
    time, and for sets whose particles have yet to leave their places of birth. All must have the same
    columns of your own, each of one kind: booleans, integers or floats.
    """
    given = {f"set {k}": part for k, part in enumerate(_checked(sets))}
    filled = {label: part for label, part in given.items() if len(part)} or {"set 0": given["set 0"]}
    declared = declarations.joined({label: any_columns_of(p).declarations() for label, p in filled.items()})
    parts = list(filled.values())
    time = parts[0].time if TIME_OFFSET.name in declared else _common_time(parts)
    each = [any_columns_of(part) for part in parts]
    device, counts = each[0].device, [len(part) for part in parts]
    arrays = {
        name: _joined(
            device, [own.arrays.get(name, column.absent) for own in each], counts, column.dtype, name
        )
        for name, column in declared.items()
    }
    if not keep_ids and len(parts) > 1:
        _make_unique(arrays["id"], counts)
    if TIME_OFFSET.name in declared:
        for rows, part in zip(_rows(arrays[TIME_OFFSET.name], counts), parts, strict=True):
            if part.time != time:
                rows += part.time - time
    joined = with_columns(parts[0], arrays, _species(device, [own.held_species for own in each], counts))
    any_columns_of(joined).time.set(time)
    any_columns_of(joined).share = Share.joined(any_columns_of(p).share for p in given.values())
    if BIRTH_TIME.name in declared:
        births.settle(any_columns_of(joined), time)
    if any(vars(part).get("_plane") != vars(joined).get("_plane") for part in parts):
        vars(joined)["_plane"] = None
    return joined


def _checked(sets: Any) -> list[Any]:
    if isinstance(sets, Ensemble) or not isinstance(sets, Iterable):
        raise TypeError(f"concatenate takes a list of Particles, as in [a, b], not {checks.describe(sets)}")
    parts = list(sets)
    if not parts:
        raise ValueError("concatenate needs at least one set of particles")
    for k, part in enumerate(parts):
        if not isinstance(part, Ensemble):
            raise TypeError(f"concatenate takes Particles, and item {k} is {checks.describe(part)}")
    first = parts[0]
    for k, part in enumerate(parts):
        if part._kind() is not first._kind():
            raise TypeError(f"set 0 is {type(first).__name__} and set {k} is {type(part).__name__}")
        if part.device != first.device:
            raise ValueError(
                f"set 0 is on {first.device} and set {k} on {part.device}: pass it .to({first.device!r})"
            )
        if part.dtype != first.dtype:
            raise TypeError(f"set 0 is {first.dtype} and set {k} is {part.dtype}: make both with one dtype=")
    return parts


def _common_time(parts: list[E]) -> float:
    """The earliest. A set can wait from then on only if none of its particles is in flight."""
    time = min(part.time for part in parts)
    for part in parts:
        if not math.isclose(part.time, time, rel_tol=1e-15) and not births.all_waiting(any_columns_of(part)):
            raise ValueError(
                f"these sets are at different times, {time!r} s and {part.time!r} s: bring them to one with "
                "drift_to(time), or set birth_time = p.time on the later one, which then waits for its time"
            )
    return time


def _make_unique(ids: View, counts: list[int]) -> None:
    """Raise, in place, the ids of each set that has one of an earlier set."""
    first, *others = _rows(ids, counts)
    low, high = overlap.bounds(view(first))
    for own, start in zip(others, itertools.accumulate(counts), strict=False):
        least, greatest = overlap.bounds(view(own))
        if {least, greatest} & {low, high} or overlap.share_a_value(
            view(own), view(ids.owner[:start]), max(low, least), min(high, greatest)
        ):
            if high + 1 + greatest - least > np.iinfo(np.int64).max:
                raise ValueError(
                    f"the sets share ids, which go up to {high} and cannot be raised past that: "
                    "assign p.id anew, or pass keep_ids=True"
                )
            if least:
                own -= least
            own += high + 1
            least, greatest = high + 1, high + 1 + greatest - least
        low, high = min(low, least), max(high, greatest)


def _rows(joined: View, counts: list[int]) -> Iterator[Array]:
    """Each set's part of a joined array, in place."""
    for start, stop in itertools.pairwise([0, *itertools.accumulate(counts)]):
        yield joined.owner[start:stop]


def _joined(device: Device, pieces: list[Any], counts: list[int], dtype: Any, name: str = "array") -> View:
    """Each piece is an array, or a number that stands for equal values."""
    joined = device.new(sum(counts), dtype, name)
    for rows, piece in zip(_rows(joined, counts), pieces, strict=True):
        device.copy(view(rows), piece if isinstance(piece, View) else view(np.array(piece)))
    return joined


def _species(device: Device, each: list[HeldSpecies], counts: list[int]) -> HeldSpecies:
    def joined(pieces: list[float | View]) -> float | View:
        is_shared = len(set(pieces)) == 1 and not isinstance(pieces[0], View)
        return pieces[0] if is_shared else _joined(device, pieces, counts, np.float64)

    return HeldSpecies([joined(list(pieces)) for pieces in zip(*(own.values for own in each), strict=True)])
