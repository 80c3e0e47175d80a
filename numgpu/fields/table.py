"""A sum of any number of fields, in device memory.

The axis along which the fields are best apart is cut into equal bins, each with a list of the fields that
reach into it. So a particle pays for the fields near it, and for those that have no bounds. A tilted
element has no end along any axis: it is binned by its part near that axis, and a particle further out visits
every field.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from numgpu.fields.gradients import without_cache
from numgpu.fields.sampler import Gradient, Sampled, Sampler, Term, every_part, no_cache
from numgpu.numbers.by_setting import highest, lowest
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import NOTHING, LocalField, add_fields, constant_field
from numgpu.physics.primitives import Real, Vec, add, value_of
from numgpu.runtime import tables
from numgpu.runtime.arrays import view
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import Pointer, f8, i4, i8, scalar_type, signature_of
from numgpu.runtime.tables import read_row
from numgpu.surfaces.faces import TUBE, reach_in_tube

MAX_KINDS = 128
_BINS_A_FIELD = 4
_MOST_ENTRIES = 1 << 18


class Entry(NamedTuple):
    """A field's place in the table, and its bounds along the binned axis."""

    low: f8
    high: f8
    kind: i4
    row: i4


class FieldTable(NamedTuple):
    """The first `unbounded` entries count everywhere. Bin k's follow, from `starts[k]` to `starts[k + 1]`.

    One more bin after the last is for the particles that are over `tube` from the axis.
    """

    rows: Annotated[Any, "rows"]
    entries: Pointer[Annotated[Any, "entry"]]
    unbounded: i8
    starts: Pointer[i4]
    axis: i4
    origin: f8
    inv_width: f8
    bins: f8
    tube: f8


def tabulate(terms: Sequence[Term], device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
    counts = Counter(term.sampler for term in terms)
    if len(counts) > MAX_KINDS:
        raise ValueError(
            f"this sum has {len(counts)} kinds of field, and the most is {MAX_KINDS}. Each function is a "
            "kind, and so is each set of values that it captures: pass those as parameters, as in "
            "AnalyticField(f, k=2.0)"
        )
    table = tables.Table(device, [(term.sampler, term.parameters) for term in terms])
    axis = min(range(3), key=lambda axis: _fields_at_a_point([_span(term, axis) for term in terms]))
    unbounded = []
    near_axis = []
    anywhere = []
    for term, place in zip(terms, table.places, strict=True):
        entry = Entry(*_span(term, axis), *place)
        if _is_bounded(entry.low, entry.high):
            near_axis.append(entry)
            anywhere.append(Entry(term.bounds.low[axis], term.bounds.high[axis], *place))
        else:
            unbounded.append(entry)
    origin, inv_width, bins = _binned(near_axis)
    bins.append(anywhere)
    starts = np.cumsum([len(unbounded), *map(len, bins)])
    listed = unbounded + [entry for in_bin in bins for entry in in_bin]
    parameters = FieldTable(
        table.rows,
        tables.upload_rows(device, signature_of(Entry), listed),
        len(unbounded),
        device.holding_copy(view(starts), np.int32),
        axis,
        origin,
        inv_width,
        len(bins) - 1,
        math.inf if near_axis == anywhere else TUBE,
    )
    # Registers hold one cache, which goes to the most frequent kind that has a use for it.
    caching = max(table.kinds, key=lambda kind: (kind.cache_size > 0, counts[kind]))
    return tabulated(table.kinds, caching if caching.cache_size else None, numbers), parameters


def _is_bounded(low: float, high: float) -> bool:
    return bool(np.isfinite(high - low))


def _span(term: Term, axis: int) -> tuple[float, float]:
    """How far a field reaches along an axis: everywhere if that has an end, else within TUBE of the axis."""
    low = term.bounds.low[axis]
    high = term.bounds.high[axis]
    if _is_bounded(low, high) or not _may_tilt([term.sampler]):
        return low, high
    for slab in term.slabs:
        first, last = reach_in_tube(*slab, axis)
        low = max(low, lowest(first))
        high = min(high, highest(last))
    return low, max(low, high)


def _may_tilt(kinds: Sequence[Sampler]) -> bool:
    return any(part.rotates for kind in kinds for part in every_part(kind))


def _fields_at_a_point(spans: Sequence[tuple[float, float]]) -> float:
    """How many a particle has to visit on average, if they have these spans along the binned axis."""
    bounded = [span for span in spans if _is_bounded(*span)]
    if not bounded:
        return len(spans)
    lows, highs = zip(*bounded, strict=True)
    return len(spans) - len(bounded) + (sum(highs) - sum(lows)) / (max(highs) - min(lows) or 1)


def _binned(entries: Sequence[Entry]) -> tuple[float, float, list[list[Entry]]]:
    """Where the bins begin, how many there are to a metre, and each one's entries."""
    if not entries:
        return 0.0, 0.0, [[]]
    origin = min(entry.low for entry in entries)
    length = max(entry.high for entry in entries) - origin or 1.0
    covered = sum(entry.high - entry.low for entry in entries) / length
    count = max(1, int(min(_BINS_A_FIELD * len(entries), _MOST_ENTRIES / max(covered, 1))))
    inv_width = count / length
    bins: list[list[Entry]] = [[] for _ in range(count)]
    for entry in entries:
        first = _bin_at(entry.low, origin, inv_width, count)
        last = _bin_at(entry.high, origin, inv_width, count)
        for in_bin in bins[first : last + 1]:
            in_bin.append(entry)
    return origin, inv_width, bins


@jitable
def _bin_at(position: float, origin: float, inv_width: float, bins: float) -> Any:
    """The nearest bin, and the first for NaN."""
    place = (position - origin) * inv_width
    return np.int32((place if place < bins else bins - 1.0) if place > 0.0 else 0.0)


@functools.cache
def _looking_up(may_tilt: bool) -> Callable[..., tuple[float, int, int]]:
    @jitable
    def look_up(x: Vec, table: FieldTable) -> tuple[float, int, int]:
        """x along the axis, how many entries lie before its bin's, and how many it has to visit."""
        along = np.float64(value_of(x[0] if table.axis == 0 else x[1] if table.axis == 1 else x[2]))
        nearest = _bin_at(along, table.origin, table.inv_width, table.bins)
        if may_tilt:
            first = x[1] if table.axis == 0 else x[0]
            second = x[1] if table.axis == 2 else x[2]
            if (abs(first) > table.tube) | (abs(second) > table.tube):
                nearest = np.int32(table.bins)
        skipped = table.starts[nearest] - table.unbounded
        return along, skipped, table.starts[nearest + 1] - skipped

    return look_up


class _Cache(NamedTuple):
    """The caching kind's cache, and the row whose data it holds."""

    row: Any
    held: Any


@functools.cache
def tabulated(kinds: tuple[Sampler, ...], caching: Sampler | None, numbers: Numbers) -> Sampler:
    sample_row = tables.switch([_branch(kind, kind is caching) for kind in kinds])
    look_up = _looking_up(_may_tilt(kinds))
    empty = caching.empty_cache if caching else no_cache
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, table: FieldTable, cache: _Cache) -> Sampled:
        along, skipped, visits = look_up(x, table)
        E = B = zero
        k = 0
        while k < visits:
            entry = read_row(table.entries, k if k < table.unbounded else k + skipped)
            if not (along < entry.low) | (along > entry.high):
                E_row, B_row, cache = sample_row(table.rows, entry.kind, entry.row, (x, t, entry.row, cache))
                E = add(E, E_row)
                B = add(B, B_row)
            k += 1
        return E, B, cache

    return Sampler(
        "table",
        signature_of(FieldTable, rows=tables.rows_signature(kinds), entry=signature_of(Entry)),
        sample,
        jitable(lambda: _Cache(np.int32(-1), empty())),
        caching.cache_size if caching else 0,
        tuple(user for kind in kinds for user in kind.users),
        caching.max_registers if caching and len(kinds) == 1 else None,
        parts=kinds,
        differentiate=functools.partial(_differentiate, kinds),
    )


def _differentiate(kinds: tuple[Sampler, ...], *gradients: Gradient) -> Gradient:
    gradient_of_row = tables.switch(list(map(without_cache, kinds, gradients)))
    look_up = _looking_up(_may_tilt(kinds))

    @jitable
    def gradient(
        x: Vec, t: float, spacing: Any, table: FieldTable, cache: _Cache
    ) -> tuple[LocalField, _Cache]:
        along, skipped, visits = look_up(x, table)
        total = constant_field(NOTHING, NOTHING)
        for k in range(visits):
            entry = read_row(table.entries, k if k < table.unbounded else k + skipped)
            if not (along < entry.low) | (along > entry.high):
                total = add_fields(total, gradient_of_row(table.rows, entry.kind, entry.row, (x, t, spacing)))
        return total, cache

    return gradient


@functools.cache
def _branch(kind: Sampler, is_caching: bool) -> Callable[..., Sampled]:
    sample = kind.sample
    empty = kind.empty_cache
    invalidated = kind.invalidated

    @jitable
    def with_cache(parameters: Record, operands: tuple[Vec, Real, int, _Cache]) -> Sampled:
        x, t, row, cache = operands
        E, B, held = sample(x, t, parameters, cache.held if row == cache.row else invalidated(cache.held))
        return E, B, _Cache(row, held)

    @jitable
    def without_cache(parameters: Record, operands: tuple[Vec, Real, int, _Cache]) -> Sampled:
        x, t, _, cache = operands
        E, B, _ = sample(x, t, parameters, empty())
        return E, B, cache

    return with_cache if is_caching else without_cache
