"""One GPU as a device."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from numgpu.compat import libcuda
from numgpu.numbers.parameters import Varied
from numgpu.runtime import residents, teams
from numgpu.runtime.arrays import View, view
from numgpu.runtime.cuda import operands, reduce_plan, streams, workers
from numgpu.runtime.cuda.array import DeviceArray
from numgpu.runtime.cuda.binder import Binder
from numgpu.runtime.cuda.by_setting import Settings
from numgpu.runtime.cuda.context import Context
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from numgpu.runtime.cuda.launch import Dim3, Function, PreparedLaunch
from numgpu.runtime.cuda.mailbox import Mailbox
from numgpu.runtime.cuda.memory import Pool
from numgpu.runtime.cuda.numba_internals import provide_row_stack
from numgpu.runtime.cuda.reduce_plan import MAX_STATE_WIDTH, WRITE_STATE, Output, Scratch, blocks_for
from numgpu.runtime.cuda.wrapping import for_cuda
from numgpu.runtime.device import Device, Integers, Launch, Record, Shape
from numgpu.runtime.kernels import Kernel, Loop, Reduction, by_setting
from numgpu.runtime.packing import array_argument, by_address, leaves
from numgpu.runtime.records import Signature, code
from numgpu.runtime.setting_rows import rows_of
from numgpu.runtime.strided import convert, strided_copy
from numgpu.runtime.tables import rows_by_setting

_WRITES = {"f8": reduce_plan.WRITE_FLOAT64, "f4": reduce_plan.WRITE_FLOAT32}
_FLOAT32_TO_FLOAT64 = 87
"""The device's attribute for the ratio of those two rates."""
_H100_FLOAT64_UNITS = 132 / 2
_REDUCE_BLOCK = (reduce_plan.THREADS, 1, 1)
_ALL_BLOCKS = (1 << 31) - 1


@functools.cache
def _row_signature(kernel: Kernel) -> Signature:
    """The number of blocks, and the parameters as they lie in a launch."""
    return "i8", *leaves(for_cuda(kernel).signature)


class Gpu(Device):
    """Opening it binds the core kernels, so that a mismatch stops a job at its start."""

    gpu: int

    def __init__(self, ordinal: int) -> None:
        self.gpu = ordinal
        self.context = Context(ordinal)
        self.description = f"{self.context.name} ({self.context.arch})"
        float64_units = self.context.multiprocessors / max(1, self.context.attribute(_FLOAT32_TO_FLOAT64))
        self.float64_pace = min(1.0, float64_units / _H100_FLOAT64_UNITS)
        self._residents: dict[str, View] = {}
        self.binder = Binder(self.context, self.resident)
        self._pool = Pool(self.context)
        provide_row_stack()  # a cold cache would, and the user's own kernels should not depend on that
        self.binder.bind_all([], workers.CORE)
        # One stream runs all reductions in turn, so they can share their scratch, though not their results.
        self._scratch = self._new_scratch(reduce_plan.MOST_BLOCKS * MAX_STATE_WIDTH)
        self._scratch_addresses = by_address(self._scratch)
        self._mailboxes: list[Mailbox] = []

    def _new_scratch(self, numbers: int) -> Scratch:
        return Scratch(self.new(numbers, np.float64), array_argument(view(self.zeros(1, np.uint32))))

    def empty(self, shape: Shape, dtype: Any) -> DeviceArray:
        shape = tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)
        dtype = np.dtype(dtype)
        return DeviceArray(self, self._pool.allocate(math.prod(shape) * dtype.itemsize), shape, dtype)

    def zeros(self, shape: Shape, dtype: Any) -> DeviceArray:
        array = self.new(shape, dtype)
        self.clear(array)
        return array.owner

    def clear(self, array: View) -> None:
        if array.size:
            self._call_in_order([array], "cuMemsetD8_v2", c_uint64(array.address), 0, c_size_t(array.nbytes))

    def copy(self, target: View, source: View) -> None:
        if not target.size:
            return
        if source.gpu is None:
            source = view(np.require(source.owner, target.dtype, ["C", "A"]))
        if source.size == target.size and source.dtype == target.dtype and source.contiguous:
            self._transfer(target, source)
        elif source.gpu != self.gpu:
            self.copy(target, self._dense_here(source))
        else:
            kernel = convert(code(source.dtype), code(target.dtype))
            self.foreach(kernel, target.size, strided_copy(target, source))

    def fill(self, target: View, source: View) -> None:
        operands.broadcast_into(self, target, source)

    def _dense_here(self, source: View) -> View:
        if not source.contiguous:
            raise ValueError(f"{source.name} is strided and on another GPU: pass a contiguous copy")
        return self.holding_copy(source, source.dtype)

    def download(self, source: View) -> np.ndarray[Any, Any]:
        host = view(np.empty(source.shape, source.dtype))
        if source.size:
            self._transfer(host, source if source.contiguous else self.holding_copy(source, source.dtype))
        return host.owner

    def _transfer(self, target: View, source: View) -> None:
        addresses = c_uint64(target.address), c_uint64(source.address)
        self._call_in_order([target, source], "cuMemcpy", *addresses, c_size_t(target.nbytes))

    def _call_in_order(self, arrays: list[View], function: str, *args: Any) -> None:
        with self.context.current():
            others = streams.others(self.gpu, arrays)
            streams.wait_for(others)
            libcuda.call(function, *args)
            streams.hand_back(others)

    def resident(self, name: str) -> View:
        if name not in self._residents:
            copy = self.holding_copy(residents.as_bytes(residents.ON_HOST[name]), np.uint8)
            self._residents.setdefault(name, copy)
        return self._residents[name]

    def free_memory(self) -> int:
        return self._pool.free_bytes()

    def has_room(self, nbytes: int) -> bool:
        """This keeps the spare blocks where it can, since a scan asks before each run."""
        return nbytes <= self._pool.unclaimed_bytes() or super().has_room(nbytes)

    @property
    def reusable_bytes(self) -> int:
        """How much scratch a loop can take and drop at each step without asking the driver."""
        return self._pool.most_spare

    def release_memory(self) -> None:
        """Give the pool's spare blocks back to the driver."""
        self._pool.trim()

    def bind(self, kernel: Kernel) -> Function:
        return self.binder.bind(kernel)

    def bind_with_help(
        self, kernels: Sequence[Kernel], others: Callable[..., list[Kernel]], *arguments: str
    ) -> None:
        self.binder.bind_all(kernels, workers.Listing(f"{others.__module__}:{others.__name__}", arguments))

    def foreach(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> None:
        if n:
            self.binder.bind(loop).launch(*self._shape_of(loop, n), (n, args))

    def _shape_of(self, loop: Loop | CudaKernel, n: int) -> tuple[Dim3, Dim3]:
        """The grid and the block."""
        in_teams = isinstance(loop, Loop) and loop.in_teams
        if in_teams and n <= teams.TEAMS_A_MULTIPROCESSOR * self.context.multiprocessors:
            each = loop.threads // teams.TEAM
            return (-(-n // each), 1, 1), (teams.TEAM, each, 1)
        return (-(-n // loop.threads), 1, 1), (loop.threads, 1, 1)

    def prepare(
        self, loop: Loop | CudaKernel, n: int, args: Record, grain: int | None = None
    ) -> PreparedLaunch:
        return PreparedLaunch(self.bind(loop), *self._shape_of(loop, n), (n, args))

    def prepare_reduction(self, reduction: Reduction, n: int, args: Record, states: View) -> PreparedLaunch:
        parameters = (n, args, self._scratch, Output(WRITE_STATE, states, None, None, None))
        return PreparedLaunch(
            self.bind(reduction), (blocks_for(reduction, n), 1, 1), _REDUCE_BLOCK, parameters
        )

    def bind_by_setting(self, kernel: Kernel) -> Function:
        return self.bind(by_setting(kernel))

    def foreach_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> None:
        if counts.any():
            self.prepare_loop_by_setting(loop, counts, args)()

    def prepare_loop_by_setting(
        self, loop: Loop | CudaKernel, counts: Integers, args: Record, grain: int | None = None
    ) -> Launch:
        """A Loop's settings may share a block. Another kernel's threads work together, so they may not."""
        most = int(counts.max())
        blocks: Any = _ALL_BLOCKS
        if isinstance(loop, CudaKernel):
            most += -most % loop.threads
            blocks = Varied("blocks", -(-counts // loop.threads))
        settings = self._settings(loop, most, blocks, Varied("n", counts), args)
        shape = self._shape_of(loop, len(counts) * most)
        return PreparedLaunch(self.bind_by_setting(loop), *shape, (settings,))

    def prepare_by_setting(
        self, reduction: Reduction, counts: Integers, args: Record, states: View
    ) -> Launch:
        lengths, which = np.unique(counts, return_inverse=True)
        blocks = np.array([blocks_for(reduction, n) for n in lengths.tolist()])[which]
        count, room = len(counts), int(blocks.max())
        partials = self.new(count * room * reduction.width if room > 1 else 1, np.float64)
        finished = view(self.zeros(count, np.uint32))
        counter = [
            rows_of(finished, count) if part is finished else part for part in array_argument(finished)
        ]
        scratch = Scratch(rows_of(partials, count), tuple(counter))
        output = Output(WRITE_STATE, rows_of(states, count), None, None, None)
        parameters = Varied("n", counts), args, scratch, output
        settings = self._settings(
            reduction, room * reduce_plan.THREADS, Varied("blocks", blocks), *parameters
        )
        return PreparedLaunch(
            self.bind_by_setting(reduction), (count * room, 1, 1), _REDUCE_BLOCK, (settings,)
        )

    def _settings(self, kernel: Kernel, most: int, blocks: Any, n: Varied, *parameters: Any) -> Settings:
        count = len(n.values)
        rows = rows_by_setting(self, _row_signature(kernel), (blocks, n, *parameters), count)
        return Settings(rows, rows.nbytes // count, count, most)

    def reduce(self, reduction: Reduction, n: int, args: Record) -> np.ndarray[Any, Any]:
        mailbox = self._empty_mailbox()
        self._reduce(reduction, n, args, mailbox.output)
        return self._receive(mailbox, reduction)

    def reduce_later(self, reduction: Reduction, n: int, args: Record) -> Callable[[], Any]:
        mailbox = self._empty_mailbox()
        self._reduce(reduction, n, args, mailbox.output)
        return lambda: self._receive(mailbox, reduction)

    def reduce_into(self, reduction: Reduction, n: int, args: Record, out: View) -> None:
        write = _WRITES.get(code(out.dtype), reduce_plan.WRITE_INT64)
        self._reduce(reduction, n, args, Output(write, None, out, out, out))

    def reduce_ahead(self, reduction: Reduction, n: int, args: Record, out: View) -> Callable[[], Any]:
        mailbox = self._empty_mailbox()
        write = _WRITES[code(out.dtype)] | WRITE_STATE
        self._reduce(reduction, n, args, Output(write, mailbox.address, out, out, None))
        return lambda: self._receive(mailbox, reduction)

    def _empty_mailbox(self) -> Mailbox:
        try:
            return self._mailboxes.pop()
        except IndexError:
            with self.context.current():
                return Mailbox(MAX_STATE_WIDTH)

    def _receive(self, mailbox: Mailbox, reduction: Reduction) -> np.ndarray[Any, Any]:
        if not mailbox.arrives_soon(reduction.width):
            self.synchronize()
        state = mailbox.take(reduction.state, reduction.width)
        self._mailboxes.append(mailbox)
        return state

    def _reduce(self, reduction: Reduction, n: int, args: Record, output: Output) -> None:
        blocks = blocks_for(reduction, n)
        scratch = self._scratch_addresses
        if reduction.may_raise:  # a block that ends early would leave the shared count of blocks wrong
            scratch = self._new_scratch(blocks * reduction.width)
        self.binder.bind(reduction).launch((blocks, 1, 1), _REDUCE_BLOCK, (n, args, scratch, output))

    def synchronize(self) -> None:
        with self.context.current():
            libcuda.call("cuStreamSynchronize", c_void_p(streams.DEFAULT))
