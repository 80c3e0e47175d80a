"""Run numgpu's CUDA back end on Numba's simulator.

The kernels and all of the host code are the real ones. Only the driver is replaced: its memory is host
memory, and a launch unpacks the real argument bytes into bounds-checked pointers for the simulator.
"""

import ctypes
import itertools

import numpy as np

from numgpu.compat import libcuda
from numgpu.runtime import packing, teams
from numgpu.runtime.cuda import cache, compiler, workers
from numgpu.runtime.cuda.wrapping import for_cuda
from numgpu.runtime.packing import struct_layout
from numgpu.runtime.records import RowPointer

MEMORY = 1 << 30
ATTRIBUTES = {75: 9, 76: 0, 16: 2, 97: 48 << 10, 87: 2}


class Pointer:
    def __init__(self, items, first):
        self.items, self.first = items, first

    def _index(self, i):
        if not 0 <= self.first + i < len(self.items):
            raise IndexError(f"element {i} is outside the allocation")
        return self.first + i

    def __getitem__(self, i):
        return self.items[self._index(i)]

    def __setitem__(self, i, value):
        self.items[self._index(i)] = np.asarray(value).astype(self.items.dtype)


class Rows:
    def __init__(self, driver, signature, memory):
        self.driver, self.signature, self.memory = driver, signature, memory

    def __getitem__(self, row):
        layout = struct_layout(self.signature)
        assert row >= 0
        values = layout.unpack_from(self.memory.items, self.memory.first + int(row) * layout.size)
        return self.driver.unpack(self.signature, iter(values))


class Driver:
    """The driver functions that numgpu calls. Those not written out succeed and do nothing."""

    def __init__(self):
        self.blocks, self.kernels = {}, {}

    def __getattr__(self, name):
        method = getattr(type(self), "_" + name.removesuffix("_v2"), None)

        def call(*args):
            plain = [
                getattr(arg, "value", arg) if isinstance(arg, ctypes._SimpleCData) else arg for arg in args
            ]
            return (method(self, *plain) if method else 0) or 0

        return call

    def _cuDeviceGetCount(self, count):
        count._obj.value = 1

    def _cuDeviceGetName(self, name, size, device):
        name.value = b"Numba simulator"

    def _cuDeviceGetAttribute(self, value, attribute, device):
        value._obj.value = ATTRIBUTES[attribute]

    def _cuDevicePrimaryCtxRetain(self, context, device):
        context._obj.value = 1

    def _cuCtxGetCurrent(self, context):
        context._obj.value = 1

    def _cuOccupancyMaxActiveBlocksPerMultiprocessor(self, blocks, *_):
        blocks._obj.value = 1

    def _cuMemGetInfo(self, free, total):
        free._obj.value, total._obj.value = MEMORY - sum(map(len, self.blocks.values())), MEMORY

    def _cuMemAlloc(self, address, nbytes, *_):
        if nbytes + sum(map(len, self.blocks.values())) > MEMORY:
            return 2
        block = np.full(nbytes, 0x7B, np.uint8)  # not zeros, which would hide a missing initialisation
        address._obj.value = block.ctypes.data
        self.blocks[block.ctypes.data] = block

    _cuMemHostAlloc = _cuMemAlloc

    def _cuMemFree(self, address):
        del self.blocks[address]

    def _cuMemsetD8(self, address, value, nbytes):
        ctypes.memset(address, value, nbytes)

    def _cuMemcpy(self, target, source, nbytes):
        ctypes.memmove(target, source, nbytes)

    def _cuModuleLoadData(self, module, image):
        module._obj.value = int(image)

    def _cuModuleGetFunction(self, function, module, name):
        function._obj.value = module

    def _cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra):
        kernel = self.kernels[function]
        layout = kernel.parameter_layout()
        values = layout.unpack(ctypes.string_at(extra[1], layout.size))
        if not kernel.of_one_setting:
            return self.run(kernel, values, (gx, gy, gz), (bx, by, bz), shared)
        rows, stride, count, most = values
        layout = kernel.of_one_setting.parameter_layout()
        for row in range(rows, rows + count * stride, stride):  # the rewritten PTX does this on a GPU
            blocks = min(ctypes.c_int64.from_address(row).value, -(-most // bx))
            values = layout.unpack(ctypes.string_at(row + 8, layout.size))
            self.run(kernel.of_one_setting, values, (blocks, 1, 1), (bx, by, bz), shared)

    def run(self, kernel, values, grid, block, shared):
        with np.errstate(all="ignore"):
            kernel.make()[grid, block, 0, shared](*self.unpack(kernel.signature, iter(values)))

    def unpack(self, signature, values):
        if isinstance(signature, tuple):
            parts = [self.unpack(part, values) for part in signature]
            return tuple(parts) if type(signature) is tuple else signature._make(parts)
        if isinstance(signature, RowPointer):
            return Rows(self, signature.row, self.pointer(next(values), np.dtype("u1")))
        dtype = np.dtype(signature[:2])
        if signature.endswith("[]"):
            *_, address, size, _ = itertools.islice(values, 7)
            pointer = self.pointer(address, dtype)
            return pointer.items[pointer.first : pointer.first + size]
        return self.pointer(next(values), dtype) if signature.endswith("*") else dtype.type(next(values))

    def pointer(self, address, dtype):
        for start, block in list(self.blocks.items()):
            if start <= address < start + len(block):
                whole = block[: len(block) - len(block) % dtype.itemsize]
                return Pointer(whole.view(dtype), (address - start) // dtype.itemsize)
        return Pointer(np.empty(0, dtype), 0)

    def build(self, kernel, arch, ptx=None):
        kernel = for_cuda(kernel)
        self.kernels[id(kernel)] = kernel
        return compiler.Built(b"%d" % id(kernel), kernel.name, ())


def install():
    driver = Driver()
    libcuda.library = lambda: driver
    compiler.build = driver.build
    packing.uses_mlir = lambda: False  # it has no simulator
    cache.key = lambda kernel, arch: None
    workers.MOST_PROCESSES = 1
    teams.TEAMS_A_MULTIPROCESSOR = 0  # it has no warps
    return driver
