"""A device as one setting of a scan sees it. Every array and every launch has all the settings behind it.

So an operation that is written for one set of particles does the same for each setting, in one launch. A
kernel's body sees one setting's arguments and counts its elements from zero, and thus gives the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from numgpu.errors import OutOfMemoryError
from numgpu.numbers import projection, scanning
from numgpu.numbers.parameters import Parameter, Varied, VariedArray, lifted, varied
from numgpu.runtime import choice
from numgpu.runtime.arrays import Array, View, protocols, view
from numgpu.runtime.arrays.stacks import Counts, Stack, as_length
from numgpu.runtime.device import Device, Launch, Record, Shape
from numgpu.runtime.kernels import Kernel, Loop, Reduction, by_setting

_COLUMNS = 48
"""A job needs room for about so many columns: a run to a plane holds three sets of particles."""


class ScanDevice(Device):
    """Where its settings do not fit in memory together, it has the scan take them in parts."""

    def __init__(self, shared: Device, settings: int) -> None:
        self._shared = shared
        self.settings = settings
        self.gpu = shared.gpu
        self.description = shared.description
        self.float64_pace = shared.float64_pace
        self.holds_particles = False

    @property
    def shared(self) -> Device:
        return self._shared

    def empty(self, shape: Shape, dtype: Any) -> Array:
        return self._allocate(self._shared.empty, shape, dtype)

    def zeros(self, shape: Shape, dtype: Any) -> Array:
        return self._allocate(self._shared.zeros, shape, dtype)

    def _allocate(self, make: Callable[..., Array], shape: Shape, dtype: Any) -> Array:
        shape = shape if isinstance(shape, tuple) else (shape,)
        try:
            values = make((self.settings, *map(int, shape)), dtype)
        except OutOfMemoryError:
            scanning.split()
            raise
        return varied("an array", values, shape[0].each if shape and isinstance(shape[0], Counts) else None)

    def new(self, shape: Shape, dtype: Any, name: str = "array") -> View:
        array = self.empty(shape, dtype)
        array.name = name
        return view(array, name)

    def clear(self, array: Any) -> None:
        self._shared.clear(array.whole)

    def copy(self, target: Any, source: View) -> None:
        if isinstance(source, Stack):
            if source.shape == target.shape:
                return self._shared.copy(target.whole, _beside(self._shared, source.whole))
            source = view(lifted(source.owner, len(target.shape)))
        return self._shared.fill(target.whole, _beside(self._shared, source))

    def download(self, source: Any) -> Any:
        return varied(source.name, self._shared.download(source.whole), source.owner.counts)

    def resident(self, name: str) -> View:
        return self._shared.resident(name)

    def free_memory(self) -> int:
        return self._shared.free_memory()

    def has_room(self, nbytes: int) -> bool:
        if not (fits := self._shared.has_room(self.settings * nbytes)):
            scanning.split(self._shared.free_memory() // (2 * nbytes))
        return fits

    def bind(self, kernel: Kernel) -> Any:
        return self._shared.bind_by_setting(kernel)

    def bind_with_help(
        self, kernels: Sequence[Kernel], others: Callable[..., list[Kernel]], *arguments: str
    ) -> None:
        """The others are bound as they are listed."""
        self._shared.bind_with_help(
            [] if self.gpu is None else list(map(by_setting, kernels)), others, *arguments
        )
        for kernel in kernels:
            self.bind(kernel)

    def foreach(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> None:
        self._shared.foreach_by_setting(loop, self._counts(n), args, grain)

    def prepare(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> Launch:
        return self._shared.prepare_loop_by_setting(loop, self._counts(n), args, grain)

    def prepare_reduction(self, reduction: Reduction, n: int, args: Record, states: Any) -> Launch:
        return self._shared.prepare_by_setting(reduction, self._counts(n), args, states.whole)

    def reduce(self, reduction: Reduction, n: int, args: Record) -> Any:
        return self.reduce_later(reduction, n, args)()

    def reduce_later(self, reduction: Reduction, n: int, args: Record) -> Callable[[], Any]:
        states = self.new(reduction.width, reduction.state, "a result")
        self.prepare_reduction(reduction, n, args, states)()
        return lambda: self.download(states)

    def _counts(self, n: Any) -> np.ndarray[Any, Any]:
        length = as_length(n)
        return length.each if isinstance(length, Counts) else np.full(self.settings, length)

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        scanning.refuse(
            "this call cannot be made in a scan, nor can a result go to out=: make it after the scan"
        )

    reduce_into = reduce_ahead = fill = _refuse
    bind_by_setting = foreach_by_setting = prepare_loop_by_setting = prepare_by_setting = _refuse

    def synchronize(self) -> None:
        self._shared.synchronize()


def _beside(device: Device, source: View) -> View:
    """On the host, if the device is."""
    return (
        view(choice.holding(source).download(source))
        if device.gpu is None and source.gpu is not None
        else source
    )


def device_for(device: Device, *things: Any) -> Device:
    """The device itself or, if any of the things varies in a scan, its ScanDevice."""
    if scanning.current() and (settings := projection.settings_in(things)):
        return _scanning(device.shared, settings)
    return device


def with_room(device: Device, n: int, *things: Any) -> Device:
    """`device_for` n particles. A part of a scan that is too large is found here, before any work is lost."""
    found = device_for(device, *things)
    if isinstance(found, ScanDevice) and not found.holds_particles:
        each = _COLUMNS * 8 * n
        if not found.shared.has_room(found.settings * each):
            scanning.split(found.free_memory() // each)
        found.holds_particles = True
    return found


def _scanning(shared: Device, settings: int) -> ScanDevice:
    part = scanning.current()
    if part is None or part.settings != settings:
        scanning.refuse(
            "this holds values for the settings of a scan that has ended: return it from the scan"
        )
    if shared not in part.devices:
        part.devices[shared] = ScanDevice(shared, settings)
    return part.devices[shared]


def _stack(array: Varied, name: str) -> Stack:
    whole = view(array.values, name)
    if not whole.contiguous:
        array = varied(array.name, np.ascontiguousarray(array.values), array.counts)
        whole = view(array.values, name)
    return Stack(name, array, whole, _scanning(choice.holding(whole), math.prod(whole.shape[:1])))


for _kind in (Varied, Parameter, VariedArray):
    protocols.add_reader(_kind, _stack)
protocols.add_reader(Stack, lambda array, name: array)
