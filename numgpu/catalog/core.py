"""The kernels of pushing, reducing, tracking and diagnostics."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from numgpu.core_kernels import REALS
from numgpu.deposition import kernels as depositing
from numgpu.deposition.sorting import cell_keys
from numgpu.diagnostics import binning
from numgpu.diagnostics.beam_sums import beam_moments
from numgpu.diagnostics.quantities import quantity_kernel
from numgpu.fields import ghosts, interpolation, summing, table
from numgpu.fields.analytic import analytic, uniform
from numgpu.fields.gather_kernel import gather_kernel
from numgpu.fields.mesh_layout import Layout
from numgpu.fields.sampler import Sampler
from numgpu.numbers.roles import plain
from numgpu.ops import select
from numgpu.ops.scan import SCAN
from numgpu.ops.scatter import extent, on_gpu
from numgpu.ops.scatter.arithmetic import FIXED, FLOATING
from numgpu.ops.scatter.collect import collect
from numgpu.ops.sort import radix
from numgpu.particles.arrivals import own_times_kernel
from numgpu.particles.free_flight import drift
from numgpu.reductions.custom import CustomReduction
from numgpu.reductions.kernels import extreme, total
from numgpu.reductions.variance import moments
from numgpu.runtime.cuda import elementwise
from numgpu.runtime.cuda.arithmetic import arithmetic
from numgpu.runtime.cuda.masks import masked
from numgpu.runtime.cuda.wrapping import reduction_kernel
from numgpu.runtime.kernels import Kernel, by_setting
from numgpu.runtime.strided import convert
from numgpu.runtime.tables import EXPAND
from numgpu.runtime.user_code.formula import Formula
from numgpu.surfaces import first_met, shapes
from numgpu.surfaces.first_met import NO_SURFACES
from numgpu.tracking.host import cell_buckets
from numgpu.tracking.host.census import CENSUS
from numgpu.tracking.host.ordering import MARK_NEEDED
from numgpu.tracking.integrators.drift_kick_drift import drift_kick_drift
from numgpu.tracking.kernel.arguments import Variant
from numgpu.tracking.kernel.loop import tracking_kernel
from numgpu.tracking.recorders.orbit_rows import FIND_IDS

_YEE = ((0.5, 0, 0), (0, 0.5, 0), (0, 0, 0.5), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0))
_PROFILE = np.arange(3.0)


def covering() -> Iterator[Kernel]:
    yield reduction_kernel(moments("f8", "f8"), shuffles=False)
    yield CustomReduction(max, 0.0, abs).compiled_for(("f8",)).kernel
    yield drift("f8")
    yield quantity_kernel("f4")
    yield total("u1")
    yield convert(*REALS)
    yield from map(select.take_kernel, (8, 4, 1))
    yield from map(elementwise.compare, ("f8", "i1"))
    yield from (arithmetic("f8"), arithmetic("f4"), arithmetic("i1"), masked(8))
    yield from (elementwise.LOGIC, select.FIND_TRUE)
    yield from _tracking_kernels()
    yield from _diagnostic_kernels()


def of_any_job() -> Iterator[Kernel]:
    for real in REALS:
        yield from (beam_moments(real, of) for of in ("beam", "slice"))
        yield from (by_setting(beam_moments(real, "beam")), own_times_kernel(real))
        yield from (cell_buckets.survey_kernel(real), cell_buckets.cell_bucket_kernel(real))
        yield from (convert(item, real) for item in (*REALS, "i8"))
    yield from (convert(item, item) for item in ("i8", "i1", "u1"))
    yield from map(elementwise.compare, (*REALS, "i8", "i1"))
    yield from map(arithmetic, (*REALS, "i8", "i1"))
    yield from map(masked, (8, 4, 1))
    yield from map(select.take_kernel, (8, 4, 1))
    yield from (
        elementwise.LOGIC,
        select.FIND_TRUE,
        total("u1"),
        extreme("u1"),
        EXPAND,
        FIND_IDS,
        CENSUS,
        MARK_NEEDED,
    )
    yield from (radix.COUNT_DIGITS, radix.MOVE_KEYS, SCAN)


def _grid(order: int, yee: bool, real: str = "f8", flat: bool = False) -> Sampler:
    shifts = _YEE if yee else ((0, 0, 0),) * (3 if flat else 6)
    return interpolation.cartesian(
        Layout(real, not flat, True, order, shifts, yee, (False, flat, False)), plain(real)
    )


def _analytic(function: Callable[..., Any], **parameters: Any) -> Sampler:
    formula = Formula(function, parameters, "a field")
    return analytic(formula.program, formula.signature(plain("f8")), plain("f8"))


def _from_tables(x: float, y: float, z: float, t: float, modes: Any) -> tuple[Any, ...]:
    return modes[int(x), 1], np.interp(y, _PROFILE, _PROFILE), max(x, y), 0, 0, 2 ** round(z)


def _tracking_kernels() -> Iterator[Kernel]:
    kinds = [shapes.condition(Formula(lambda x, y, z, t: x > t, {}, "a stop").traced(), (), plain("f8"))]
    kinds += [shapes.fixed(crossing, plain("f8")) for crossing in shapes.PARAMETERS]
    chain = NO_SURFACES
    for shape in kinds:
        chain = first_met.chained(chain, shape)
    wave = _analytic(lambda x, y, z, t, k: (math.sin(k * z), 0, 0, 0, x, y), k=1)
    yield gather_kernel(_analytic(_from_tables, modes=np.ones((2, 2))), plain("f8"))
    radiating = drift_kick_drift("higuera-cary", True, summing.fused(wave, uniform(plain("f8"))), plain("f8"))
    yield tracking_kernel(Variant(radiating, chain, False))
    for real in REALS:
        on_grid = drift_kick_drift("boris", False, _grid(1, False, real), plain(real))
        yield tracking_kernel(Variant(on_grid, NO_SURFACES, real == "f8"))
    many_fields = table.tabulated((_grid(1, True), wave), _grid(1, True), plain("f8"))
    many_stops = first_met.tabulated(tuple(kinds[:3]), plain("f8"))
    yield tracking_kernel(Variant(drift_kick_drift("vay", False, many_fields, plain("f8")), many_stops, True))
    yield gather_kernel(_grid(2, True), plain("f8"))
    yield gather_kernel(interpolation.axisymmetric(_grid(3, False, flat=True)), plain("f8"))
    yield from (cell_buckets.survey_kernel("f8"), cell_buckets.cell_bucket_kernel("f8"))
    yield from (ghosts.pad("f8"), FIND_IDS, CENSUS, MARK_NEEDED)


def _diagnostic_kernels() -> Iterator[Kernel]:
    line = binning.histogram(("f8",), "f8")
    plane = binning.histogram(("f4", "f4"), None)
    charge = depositing.deposit("f8", 1, 3, False)
    current = depositing.deposit("f4", 3, 2, True)
    yield from (
        beam_moments("f8", "beam"),
        beam_moments("f4", "slice"),
        by_setting(beam_moments("f8", "beam")),
    )
    yield from (on_gpu.kernel(line, FIXED, True), on_gpu.kernel(line, FLOATING, False))
    yield from (on_gpu.kernel(plane, FIXED, False), on_gpu.kernel(charge, FIXED, False))
    yield from (on_gpu.kernel(current, FLOATING, False), depositing.spill("f8", 2, 1, False))
    yield from (extent.extent(line), extent.greatest(charge))
    yield from (collect(FIXED, "f8"), collect(FIXED, "i8"), collect(FLOATING, "f8"))
    yield from (cell_keys("f8", 1, 3), binning.bin_keys("f8"), radix.COUNT_DIGITS, radix.MOVE_KEYS, SCAN)
