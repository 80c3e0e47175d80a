"""The GPU's own versions of the physics primitives. Importing this module registers them."""

from __future__ import annotations

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.cuda import libdevice
from numba.extending import intrinsic, overload

from numgpu.compat.libraries import has_numba_cuda
from numgpu.kernels import access
from numgpu.physics import primitives


@overload(primitives.sqrt, target="cuda", strict=False)
def _sqrt(x: Any) -> Any:
    return lambda x: math.sqrt(x)


@overload(primitives.rsqrt, target="cuda", strict=False)
def _rsqrt(x: Any) -> Any:
    if x == types.float32:  # rsqrtf is two units off in the last place, always the same way for one input
        return lambda x: primitives.ONE / math.sqrt(x)
    return lambda x: libdevice.rsqrt(x)


@overload(primitives.floor, target="cuda", strict=False)
def _floor(x: Any) -> Any:
    if x == types.float32:
        return lambda x: libdevice.floorf(x)
    return lambda x: libdevice.floor(x)


if not has_numba_cuda():  # Numba 0.68 defines these with *args, which its built-in target cannot call

    @overload(min, target="cuda", strict=False)
    def _min(a: Any, b: Any) -> Any:
        return lambda a, b: b if b < a else a

    @overload(max, target="cuda", strict=False)
    def _max(a: Any, b: Any) -> Any:
        return lambda a, b: b if b > a else a


@intrinsic
def _load_vector(context: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(pointer.dtype), 2)
        address = builder.bitcast(builder.gep(args[0], [args[1]]), vector.as_pointer())
        both = builder.load(address, align=pointer.dtype.bitwidth // 4)
        parts = [builder.extract_element(both, ir.IntType(32)(k)) for k in (0, 1)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(pointer.dtype, 2)(pointer, index), generate


@overload(access.load_pair, target="cuda", strict=False)
def _load_pair(pointer: Any, i: Any) -> Any:
    return lambda pointer, i: _load_vector(pointer, i)
