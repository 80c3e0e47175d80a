"""The CPU as a device."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.errors import FunctionError, OutOfMemoryError
from numgpu.runtime import residents
from numgpu.runtime.arrays import Array, View
from numgpu.runtime.cpu.cache import machine_code
from numgpu.runtime.cpu.threads import Work, share, thread_count
from numgpu.runtime.device import Device, Integers, Launch, Record, Shape, size_text
from numgpu.runtime.kernels import Kernel, Loop, Reduction
from numgpu.runtime.packing import packer, struct_layout
from numgpu.runtime.tables import rows_by_setting

_LEAST_CHUNK = 1 << 13
_MOST_CHUNKS = 1 << 12
_WORTH_A_THREAD = 1 << 17
"""In numbers of a reduction's state that are added to."""
_SETTINGS_A_THREAD = 4
_PYTHONS_SHARE = 16
"""A setting with less than this part of a grain is mostly Python, for which threads would only queue."""
_Sharing = Callable[[Work, int, int], None]


class _Compiled:
    """A C function whose last parameter points to the kernel's packed arguments."""

    def __init__(self, kernel: Kernel) -> None:
        self._name = kernel.name
        self._signature = kernel.signature
        self._code = machine_code(kernel)
        layout = struct_layout(kernel.signature)
        self._pack = packer(kernel.signature, layout)
        self._packed_bytes = layout.size
        integers = [ctypes.c_int64] * (5 if isinstance(kernel, Reduction) else 2)
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, *integers, ctypes.c_void_p)(self._code.address)

    def with_arguments(self, args: Record) -> Callable[..., None]:
        buffer = bytearray(self._packed_bytes)
        arrays = self._pack(buffer, args)
        return functools.partial(self._run, bytes(buffer), arrays)

    def by_setting(self, args: Record, settings: int) -> Callable[[int], Callable[..., None]]:
        """`with_arguments` for any one setting."""
        rows = rows_by_setting(CPU, self._signature, args, settings)
        stride = rows.nbytes // settings
        return lambda setting: functools.partial(self._run, rows.address + setting * stride, rows)

    def _run(self, packed: bytes | int, kept_alive: Any, *integers: int) -> None:
        if not self._call(*integers, packed):
            raise FunctionError(f"a function of yours raised an exception inside kernel {self._name!r}")


class Cpu(Device):
    gpu = None
    description = "CPU"

    def __init__(self) -> None:
        self._bound: dict[Kernel, _Compiled] = {}

    def empty(self, shape: Shape, dtype: Any) -> Array:
        return self._allocate(np.empty, shape, dtype)

    def zeros(self, shape: Shape, dtype: Any) -> Array:
        return self._allocate(np.zeros, shape, dtype)

    def _allocate(self, make: Callable[..., Array], shape: Shape, dtype: Any) -> Array:
        nbytes = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        # Linux promises more than it has, and kills the process later.
        if nbytes < 1 << 30 or nbytes <= self.free_memory():
            with contextlib.suppress(MemoryError):
                return make(shape, dtype)
        raise OutOfMemoryError(
            f"out of host memory: {size_text(nbytes)} needed, {size_text(self.free_memory())} available"
        )

    def clear(self, array: View) -> None:
        array.owner.fill(0)

    def copy(self, target: View, source: View) -> None:
        np.copyto(target.owner, source.owner, casting="unsafe")

    fill = copy

    def download(self, source: View) -> np.ndarray[Any, Any]:
        return source.owner

    def resident(self, name: str) -> View:
        return residents.as_bytes(residents.ON_HOST[name])

    def free_memory(self) -> int:
        with contextlib.suppress(OSError), open("/proc/meminfo") as lines:
            for line in lines:
                if line.startswith("MemAvailable:"):
                    return int(line.split()[1]) * 1024
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def bind(self, kernel: Kernel) -> _Compiled:
        return self._bound.get(kernel) or self._bound.setdefault(kernel, _Compiled(kernel))

    def foreach(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> None:
        if n:
            share(self.bind(loop).with_arguments(args), n, grain or loop.grain)

    def prepare(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> Launch:
        return functools.partial(share, self.bind(loop).with_arguments(args), n, grain or loop.grain)

    def prepare_reduction(self, reduction: Reduction, n: int, args: Record, states: View) -> Launch:
        self.bind(reduction)
        return lambda: np.copyto(states.owner, self.reduce(reduction, n, args))

    def reduce(self, reduction: Reduction, n: int, args: Record) -> np.ndarray[Any, Any]:
        return _reduced(reduction, self.bind(reduction).with_arguments(args), n, share)

    def bind_by_setting(self, kernel: Kernel) -> _Compiled:
        """Each setting calls the kernel's own machine code."""
        return self.bind(kernel)

    def foreach_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> None:
        self.prepare_loop_by_setting(loop, counts, args, grain)()

    def prepare_loop_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> Launch:
        call, least = self.bind_by_setting(loop).by_setting(args, len(counts)), grain or loop.grain
        return lambda: _share_settings(lambda k, n, sharing: sharing(call(k), n, least), counts, least)

    def prepare_by_setting(
        self, reduction: Reduction, counts: Integers, args: Record, states: View
    ) -> Launch:
        call = self.bind_by_setting(reduction).by_setting(args, len(counts))

        def reduce(setting: int, n: int, sharing: _Sharing) -> None:
            states.owner[setting] = _reduced(reduction, call(setting), n, sharing)

        return functools.partial(_share_settings, reduce, counts, _WORTH_A_THREAD // reduction.width)

    def reduce_into(self, reduction: Reduction, n: int, args: Record, out: View) -> None:
        self.reduce_ahead(reduction, n, args, out)

    def reduce_ahead(self, reduction: Reduction, n: int, args: Record, out: View) -> Callable[[], Any]:
        state = self.reduce(reduction, n, args)
        with np.errstate(all="ignore"):
            np.copyto(out.owner, reduction.answer(state, args), casting="unsafe")
        return lambda: state

    def synchronize(self) -> None:
        """Nothing is ever queued."""


def _reduced(reduction: Reduction, run: Callable[..., None], n: int, sharing: _Sharing) -> Any:
    """The chunks depend on n alone, so the number of threads does not change a bit."""
    size = max(_LEAST_CHUNK, -(-n // _MOST_CHUNKS))
    chunks = max(1, -(-n // size))
    partials = np.empty((chunks, reduction.width), reduction.state)
    address = ctypes.addressof(ctypes.c_char.from_buffer(partials))  # sooner than `.ctypes` tells it
    if chunks == 1:
        run(0, 1, size, n, address)
    else:
        grain = max(1, _WORTH_A_THREAD // (size * reduction.width))
        sharing(lambda first, last: run(first, last, size, n, address), chunks, grain)
        run(0, chunks, 0, n, address)
    return partials[0]


def _share_settings(work: Callable[[int, int, _Sharing], None], counts: Integers, grain: int) -> None:
    """Call `work(setting, n, sharing)` for each. Threads share the settings, or each one's elements."""
    each = counts.tolist()
    by_setting = len(each) >= _SETTINGS_A_THREAD * thread_count() or max(each) < 2 * grain
    sharing = (lambda work, n, grain: work(0, n)) if by_setting else share

    def take(first: int, last: int) -> None:
        for setting in range(first, last):
            work(setting, each[setting], sharing)

    if by_setting and max(each) * _PYTHONS_SHARE >= grain:
        share(take, len(each), min(32, max(1, grain // max(each))))
    else:
        take(0, len(each))


CPU = Cpu()
