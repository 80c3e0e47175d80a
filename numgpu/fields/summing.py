"""The sampler of a sum. A few fields are compiled in one by one, and more go in a table."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from numgpu.fields import segments, table
from numgpu.fields.sampler import CellGrid, Gradient, Sampled, Sampler, Term
from numgpu.fields.segments import Segment
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import LocalField, add_fields
from numgpu.physics.primitives import Real, Vec, add
from numgpu.runtime.device import Device, Record
from numgpu.runtime.packing import parameter_layout
from numgpu.runtime.records import scalar_type
from numgpu.runtime.tables import Pair

MOST_FUSED = 4
_MOST_FUSED_BYTES = 1536
_MOST_FUSED_CACHE = 96


def sum_of(
    terms: Sequence[Term],
    magnets: Sequence[Segment],
    device: Device,
    numbers: Numbers,
    in_table: bool = False,
) -> tuple[Sampler, Record]:
    """The sum of some terms and of a line of magnets, which knows where along z the terms lie."""
    if not terms:
        return segments.joined(magnets, device, numbers)
    others, parameters = _sum_of_terms(terms, device, numbers, in_table)
    if not magnets:
        return others, parameters
    cast = scalar_type(numbers.geometry)
    spans = [
        Segment(low[2], float(np.nextafter(cast(high[2]), cast(np.inf))), others=1.0)
        for low, high in (term.bounds for term in terms)
    ]
    line, of_line = segments.joined([*magnets, *spans], device, numbers)
    return beside_line(others, line), Pair(parameters, of_line)


@functools.cache
def beside_line(others: Sampler, line: Sampler) -> Sampler:
    """Like `fused`, but a particle reads the others only in the line's segments that they reach into."""
    sample_others = others.sample
    sample_line = line.sample

    @jitable
    def sample(x: Vec, t: Real, parameters: Pair, cache: Any) -> Sampled:
        E, B, held = sample_line(x, t, parameters.second, cache.second)
        if held.segment.others == 0:
            return E, B, Pair(cache.first, held)
        E_others, B_others, of_others = sample_others(x, t, parameters.first, cache.first)
        return E_others, add(B_others, B), Pair(of_others, held)

    return dataclasses.replace(fused(others, line), sample=sample)


def _sum_of_terms(
    terms: Sequence[Term], device: Device, numbers: Numbers, in_table: bool
) -> tuple[Sampler, Record]:
    if len(terms) <= MOST_FUSED and not in_table:
        sampler = functools.reduce(fused, [term.sampler for term in terms])
        if (
            sampler.cache_size <= _MOST_FUSED_CACHE
            and parameter_layout(sampler.signature).size <= _MOST_FUSED_BYTES
        ):
            return sampler, functools.reduce(Pair, [term.parameters for term in terms])
    return table.tabulate(terms, device, numbers)


@functools.cache
def fused(first: Sampler, second: Sampler) -> Sampler:
    sample_first = first.sample
    sample_second = second.sample
    first_cache = first.empty_cache
    second_cache = second.empty_cache

    @jitable
    def sample(x: Vec, t: Real, parameters: Pair, cache: Any) -> Sampled:
        E_first, B_first, cache_first = sample_first(x, t, parameters.first, cache.first)
        E_second, B_second, cache_second = sample_second(x, t, parameters.second, cache.second)
        return add(E_first, E_second), add(B_first, B_second), Pair(cache_first, cache_second)

    return Sampler(
        "sum",
        Pair(first.signature, second.signature),
        sample,
        jitable(lambda: Pair(first_cache(), second_cache())),
        first.cache_size + second.cache_size,
        first.users + second.users,
        parts=(first, second),
        differentiate=_gradient_of_pair,
    )


def _gradient_of_pair(first: Gradient, second: Gradient) -> Gradient:
    @jitable
    def gradient(x: Vec, t: float, spacing: Any, parameters: Pair, cache: Any) -> tuple[LocalField, Any]:
        field_first, cache_first = first(x, t, spacing, parameters.first, cache.first)
        field_second, cache_second = second(x, t, spacing, parameters.second, cache.second)
        return add_fields(field_first, field_second), Pair(cache_first, cache_second)

    return gradient


@each_setting
def common_cell_grid(cell_grids: Sequence[CellGrid]) -> CellGrid:
    """The cells of the grid that is costliest to read, continued over the others."""
    costliest = max(cell_grids, key=lambda each: (not each.cached, each.loads, math.prod(each.shape)))
    alike = [each for each in cell_grids if each.radial == costliest.radial]

    def cells_along(axis: int) -> int:
        if costliest.shape[axis] == 1:
            return 1
        low = min(each.origin[axis] for each in alike)
        high = max(each.origin[axis] + each.shape[axis] * each.spacing[axis] for each in alike)
        return round(min((high - low) / costliest.spacing[axis], 1 << 30))

    lines = costliest.lines + (len(cell_grids) > 1)  # a table's rows are scattered too
    return costliest._replace(shape=tuple(map(cells_along, range(3))), lines=lines)
