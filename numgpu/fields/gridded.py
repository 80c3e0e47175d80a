"""What the Cartesian and the cylindrical map share: their extent, and how a kernel reads them."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numgpu import pickling
from numgpu.checks import Vector
from numgpu.fields import complex_maps, entrances, fineness, interpolation, map_entrances
from numgpu.fields.base import Field
from numgpu.fields.extents import ALWAYS, Detail, Part, Timing
from numgpu.fields.mesh_layout import Mesh, MeshAxis
from numgpu.fields.mesh_storage import MARGIN, MeshStorage
from numgpu.fields.oscillation import Oscillation
from numgpu.fields.sampler import Bounds, CellGrid, Sampler
from numgpu.fields.seams import Ends
from numgpu.fields.uneven import NO_NODES, Uneven, UnevenAxis, uneven
from numgpu.grid import Floats, is_even
from numgpu.numbers.roles import Numbers
from numgpu.ops import transfer
from numgpu.runtime.arrays import View
from numgpu.runtime.choice import holding
from numgpu.runtime.device import Device, Record
from numgpu.surfaces.faces import Face


class MeshField(MeshStorage, Field):
    """Along an axis that is `_uneven`, `_grid` has the right ends and the mean spacing."""

    _outside: str
    _uneven: tuple[UnevenAxis | None, ...] = (None, None, None)
    _oscillation: Oscillation | None = None
    """Set in what `oscillating` makes of a complex map."""

    def _set_uneven(
        self,
        axes: Mapping[str, Floats],
        tolerance: float,
        shifts: Mapping[str, Vector],
        order: Any,
        extended: Sequence[bool],
    ) -> None:
        """Note the axes that are not even to `tolerance`, and refuse what has no meaning on them.

        `extended` marks those along which the map is periodic or spans whole cells.
        """
        found: list[UnevenAxis | None] = []
        for k, (name, nodes) in enumerate(axes.items()):
            if is_even(nodes, tolerance):
                found.append(None)
                continue
            conflicts = {
                f"order={order!r}": order != 1,
                "staggering along it": any(shift[k] for shift in shifts.values()),
                'outside="periodic" or cells=True': extended[k],
            }
            for option, is_asked in conflicts.items():
                if is_asked:
                    raise ValueError(
                        f"{option} needs {name} to rise in even steps, and it begins {nodes[:4]}: leave that "
                        "option out, or resample the map"
                    )
            found.append(UnevenAxis(nodes))
        self._uneven = tuple(found)

    def _argument_names(self) -> tuple[str, ...]:
        return *super()._argument_names(), *(("frequency", "phase") if self._oscillation else ())

    def __copy__(self) -> MeshField:
        """It shares the map's data."""
        return pickling.with_state(type(self), **vars(self))

    def _oscillating(self, frequency: float, phase: float) -> Field:
        if self._oscillation or not self._layout.is_complex:
            return super()._oscillating(frequency, phase)
        sharing_data = copy.copy(self)
        sharing_data._oscillation = Oscillation(frequency, phase)
        return sharing_data

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        sampler, parameters = self._sampling_in_cells(device, numbers)
        if not any(self._uneven):
            return sampler, parameters
        nodes = [axis.on(device) if axis else NO_NODES for axis in self._uneven]
        return uneven(sampler, tuple(map(bool, self._uneven)), numbers), Uneven(parameters, *nodes)

    def _sampling_in_cells(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        layout = self._layout
        if layout.is_complex and not self._oscillation:
            raise ValueError(
                f"{self!r} is complex, so it needs a frequency: use field.oscillating(frequency, phase)"
            )
        data = self._data.on(device)
        mesh = Mesh(data, *self._strides, *self._mesh_axes[numbers.geometry])
        if self._oscillation:
            parameters = complex_maps.ComplexMesh(mesh, data.size // 2, self._oscillation.wave)
            return complex_maps.complex_map(layout, numbers), parameters
        return interpolation.cartesian(layout, numbers), mesh

    @functools.cached_property
    def _strides(self) -> tuple[int, int, int, int]:
        """The fields of Mesh that say where a node lies."""
        data = self._data.array
        strides = [stride // data.dtype.itemsize for stride in data.strides[-4:]]
        component_stride = strides.pop(0 if self._layout.staggered else 3)
        zero = sum(below * stride for below, stride in zip(self._ghosts, strides, strict=True))
        return zero, strides[0], strides[1], component_stride

    @functools.cached_property
    def _mesh_axes(self) -> dict[str, list[MeshAxis]]:
        return {real: [self._axis(k, real) for k in range(3)] for real in ("f8", "f4")}

    def _axis(self, axis: int, real: str) -> MeshAxis:
        period = float(self._highest[axis] * self._repeats[axis])
        first_width, last_width = self._end_widths(axis)
        inv_spacing = 0.0 if self._layout.flat[axis] else 1 / self._grid.spacing[axis]
        return MeshAxis(
            origin=0.0 if self._uneven[axis] else self._grid.origin[axis],
            inv_spacing=1.0 if self._uneven[axis] else inv_spacing,
            low=self._lowest[axis] - self._tolerance(axis, first_width, real),
            high=self._highest[axis] + self._tolerance(axis, last_width, real),
            period=period,
            inv_period=1 / period if period else 0.0,
        )

    def _end_widths(self, axis: int) -> tuple[float, float]:
        """Those of the first and the last cell, in m."""
        if searched := self._uneven[axis]:
            nodes = searched.nodes
            return float(nodes[1] - nodes[0]), float(nodes[-1] - nodes[-2])
        return self._grid.spacing[axis], self._grid.spacing[axis]

    def _tolerance(self, axis: int, width: float, real: str) -> float:
        """What rounding can do to a position on the grid's edge, in cells of this width."""
        grid = self._grid
        reach = abs(grid.origin[axis]) / width + grid.shape[axis] * (grid.spacing[axis] / width)
        return min(4 * float(np.finfo(real).eps) * reach, MARGIN / 2)

    def _span(self, axis: int) -> tuple[float, float]:
        """Where the grid begins and ends along an axis, in m."""
        if self._layout.flat[axis]:
            return -math.inf, math.inf
        first = self._grid.origin[axis]
        return first, first + self._grid.spacing[axis] * self._highest[axis]

    def _extent(self, axis: int) -> tuple[float, float]:
        """Where the field begins and ends along an axis, in m."""
        return (-math.inf, math.inf) if self._repeats[axis] else self._span(axis)

    def _reach(self, axis: int, numbers: Numbers) -> tuple[float, float]:
        """The extent, and all that rounding can add to it."""
        low, high = self._extent(axis)
        margin = (
            16 * float(np.finfo(numbers.geometry).eps) * (max(abs(low), abs(high)) + self._grid.spacing[axis])
        )
        return low - margin, high + margin

    def _bounds(self, numbers: Numbers) -> Bounds:
        (x0, x1), (y0, y1), (z0, z1) = (self._reach(axis, numbers) for axis in range(3))
        return Bounds((x0, y0, z0), (x1, y1, z1))

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        if not self._layout.magnetic:
            return ()
        measure = functools.partial(map_entrances.measured, self, radial=self._AXES[0] == "r")
        faces = entrances.by_setting(self._data, plane, measure, version=vars(self._data).get("updates"))
        return self._oscillation.of_amplitudes(faces) if self._oscillation else faces

    def _map_ends(self) -> Ends | None:
        layout = self._layout
        faces = self._faces()
        is_simple = layout.order == 1 and not (layout.staggered or layout.is_complex or any(self._uneven))
        if not (is_simple and faces) or layout.flat[2] or self._data.was_updated:
            return None
        grid = self._grid
        section = (type(self), layout, grid.origin[:2], grid.spacing[:2], *self._highest[:2])
        return Ends(section, *self._extent(2), self._end_values, faces, self._data)

    def _end_values(self, end: int) -> Floats:
        """The nodes at the first (0) or the last (-1) z, by x, y and component."""
        data = self._data.array
        k = self._ghosts[2] + (self._highest[2] if end else 0)
        if data.gpu is None:
            return data.owner[:, :, k]
        shape, strides = ((*each[:2], each[3]) for each in (data.shape, data.strides))
        plane = View(
            data.name, data.owner, data.address + k * data.strides[2], shape, strides, data.dtype, data.gpu
        )
        return holding(data).download(transfer.dense(plane))

    def _cell_grid(self) -> CellGrid:
        grid = self._grid
        layout = self._layout
        return CellGrid(
            grid.origin, grid.spacing, grid.shape, False, layout.loads, layout.lines, layout.cached
        )

    def _timing(self) -> Timing:
        return self._oscillation.timing(ALWAYS) if self._oscillation else ALWAYS

    def _detail(self) -> Detail:
        layout = self._layout
        kinks = 0 if layout.order > 1 else 1 + any(shift[2] for shift in layout.shifts)
        cells = fineness.LEAST_CELLS if self._data.was_updated else self._cells_a_step
        return Detail(kinks=kinks, fineness=0.0 if layout.flat[2] else 1 / (cells * self._grid.spacing[2]))

    def _outline(self) -> tuple[Part, ...]:
        z0, z1 = self._extent(2)
        return (Part("cavity" if self._oscillation else "map", z0, z1),) if math.isfinite(z0) else ()

    def _described(self, text: str) -> str:
        return self._oscillation.describe(text) if self._oscillation else text
