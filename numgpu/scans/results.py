"""Join what a scan's function has returned for each part, along a first axis of settings."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from numgpu.diagnostics import beam_sums
from numgpu.diagnostics.beam import BeamStats
from numgpu.diagnostics.rows import RunStats
from numgpu.numbers import projection, scanning
from numgpu.numbers.parameters import Floats, Varied, as_array
from numgpu.ops.transfer import to_numpy


class Piece(NamedTuple):
    rows: Floats
    result: Any


class _Each(list[Any]):
    """A result for each setting, of a kind that no array holds."""


def of_part(result: Any, settings: int) -> Any:
    """With an array or an _Each in the place of each thing that is no tuple or dict. A list is an array."""
    if isinstance(result, tuple | dict) and not isinstance(result, RunStats):
        _require_separable(tuple(result) if isinstance(result, dict) else ())
        return projection.rebuilt(result, [of_part(each, settings) for each in projection.parts_of(result)])
    if _holds_numbers(result):
        result = as_array(result)
        if not isinstance(result, Varied):
            return np.repeat(to_numpy(result)[None], settings, axis=0)
        if result.counts is None:
            return np.array(to_numpy(result.values))
        return _Each(np.array(own[:n]) for own, n in zip(to_numpy(result.values), result.counts, strict=True))
    _require_separable(result)
    with scanning.within(None):
        return _Each(projection.each_of(result, settings))


def _require_separable(thing: Any) -> None:
    """Refuse a result from which one setting's values cannot be taken."""
    kind = type(thing)
    if kind is str and " setting(s)>" in thing:
        raise TypeError(
            f"{thing!r} cannot show each setting: return the number, and format it after the scan"
        )
    if kind in (str, type(None)) or kind.__module__.startswith("numgpu.") or _holds_numbers(thing):
        return
    if not (isinstance(thing, tuple | list | dict) or projection.is_record(thing)):
        raise TypeError(
            f"a scan cannot take a {kind.__name__} apart by setting: return a dict of its numbers"
        )
    for part in (*projection.parts_of(thing), *(thing if isinstance(thing, dict) else ())):
        _require_separable(part)


def _holds_numbers(result: Any) -> bool:
    if isinstance(result, list) or (isinstance(result, np.ndarray) and result.dtype == object):
        parts = projection.parts_of(result)
        return all(map(_holds_numbers, parts)) and len(set(map(_shape, parts))) <= 1
    return isinstance(result, Varied | numbers.Number | np.bool_) or hasattr(result, "__dlpack__")


def _shape(item: Any) -> Any:
    """Arrays whose lengths differ by setting are like no others."""
    if isinstance(item, list):
        return len(item), *(_shape(item[0]) if item else ())
    return id(item) if getattr(item, "counts", None) is not None else getattr(item, "shape", ())


def joined(pieces: list[Piece], settings: int) -> Any:
    """Rows that no piece has are NaN, or None in a list."""
    if not pieces:
        return np.full(settings, np.nan)
    first = pieces[0].result
    if len({_layout(piece.result) for piece in pieces}) > 1:
        each = [Piece(rows, _Each(_row(result, k) for k in range(len(rows)))) for rows, result in pieces]
        return joined(each, settings)
    if isinstance(first, _Each):
        return _listed(pieces, settings)
    if isinstance(first, np.ndarray):
        is_whole = sum(len(piece.rows) for piece in pieces) == settings
        dtype = np.result_type(*{piece.result.dtype for piece in pieces}, *[] if is_whole else [np.nan])
        table = np.full((settings, *first.shape[1:]), 0 if is_whole else np.nan, dtype)
        for rows, result in pieces:
            table[rows] = result
        return table
    keys: Any = first if isinstance(first, dict) else range(len(first))
    parts = [joined([Piece(rows, result[key]) for rows, result in pieces], settings) for key in keys]
    return projection.rebuilt(first, parts)


def _layout(result: Any) -> Any:
    if isinstance(result, np.ndarray):
        return result.shape[1:]
    if isinstance(result, dict):
        return type(result), frozenset(result)
    return type(result), isinstance(result, tuple) and len(result)


def _row(result: Any, k: int) -> Any:
    if isinstance(result, tuple | dict):
        return projection.rebuilt(result, [_row(part, k) for part in projection.parts_of(result)])
    return result[k]


def _listed(pieces: list[Piece], settings: int) -> Any:
    each: list[Any] = [None] * settings
    for rows, result in pieces:
        for row, own in zip(rows.tolist(), result, strict=True):
            each[row] = own
    if not all(isinstance(own, BeamStats) for piece in pieces for own in piece.result):
        return each
    unknown = np.full(beam_sums.WIDTH, np.nan)
    unknown[beam_sums.COUNT] = 0
    failed = BeamStats(unknown, np.nan, pieces[0].result[0]._ddof)
    return RunStats(own or failed for own in each)
