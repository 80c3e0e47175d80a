"""Lay out an openPMD 1.1 file in HDF5, with room for arrays that are written afterwards as plain bytes.

HDF5 does not survive a failed write: it can crash the process when the file is closed. So it writes to
memory only, and a full disk is an ordinary OSError.
"""

from __future__ import annotations

import datetime
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import numgpu
from numgpu import extras
from numgpu.io import layout


@dataclass(frozen=True)
class Component:
    """An array of type `dtype`, or else the constant `value`."""

    dtype: np.dtype[Any] | None = None
    value: float = 0.0
    unit: float = 1.0


@dataclass(frozen=True)
class Header:
    """What a file holds. `components` are named by their path in the species, such as "position/x"."""

    species: str
    iteration: int
    iteration_format: str | None
    time: float
    count: int
    components: Mapping[str, Component]


class Skeleton(io.RawIOBase):
    """The file without its arrays: `blocks` of (offset, bytes), the arrays' `offsets`, and its `size`."""

    def __init__(self, header: Header) -> None:
        self.blocks: list[tuple[int, bytes]] = []
        self.size = self._position = 0
        with extras.require("h5py").File(self, "w") as file:
            self.offsets = _lay_out(file, header)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def write(self, data: Any) -> int:
        self.blocks.append((self._position, bytes(data)))
        self.size = max(self.size, self.seek(len(data), io.SEEK_CUR))
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size


def _lay_out(file: Any, header: Header) -> dict[str, int]:
    _describe_series(file, header)
    iteration = file.create_group(f"data/{header.iteration}")
    iteration.attrs.update(time=header.time, dt=0.0, timeUnitSI=1.0)
    species = iteration.create_group(f"particles/{header.species}")
    offsets = {}
    for path, component in header.components.items():
        if component.dtype is None:
            node = species.create_group(path)
            node.attrs.update(value=component.value, shape=np.array([header.count], np.uint64))
        else:
            node = species.create_dataset(path, (header.count,), component.dtype, dcpl=_allocated_unfilled())
            offsets[path] = node.id.get_offset()
        node.attrs["unitSI"] = component.unit
    for name, record in species.items():
        dimension, power = layout.RECORDS[name]
        record.attrs.update(
            unitDimension=np.array([*dimension, 0, 0, 0], np.float64),
            timeOffset=0.0,
            macroWeighted=np.uint32(name == "weighting"),
            weightingPower=float(power),
        )
    return offsets


def _describe_series(file: Any, header: Header) -> None:
    texts = {
        "openPMD": "1.1.0",
        "basePath": "/data/%T/",
        "particlesPath": "particles/",
        "iterationEncoding": "fileBased" if header.iteration_format else "groupBased",
        "iterationFormat": header.iteration_format or "/data/%T/",
        "software": "numgpu",
        "softwareVersion": numgpu.__version__,
        "date": datetime.datetime.now().astimezone().strftime("%Y-%m-%d %H:%M:%S %z"),
    }
    file.attrs.update({name: np.bytes_(text.encode(errors="replace")) for name, text in texts.items()})
    file.attrs.update({"openPMDextension": np.uint32(0), layout.VERSION_ATTRIBUTE: np.uint32(layout.VERSION)})


def _allocated_unfilled() -> Any:
    h5py = extras.require("h5py")
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    return properties
