"""Two instructions that Numba does not find by itself. Importing this module imports Numba."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from numgpu.ops.scatter.cpu.layout import ROUGH_BITS

_INT32 = ir.IntType(32)
_FOR_WRITING, _INTO_EVERY_CACHE, _DATA = map(_INT32, (1, 3, 1))


@intrinsic
def prefetch(context: Any, pointer: Any, index: Any) -> Any:
    """Start to fetch `pointer[index]`. That is only a hint, so any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), context.get_value_type(types.voidptr))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _FOR_WRITING, _INTO_EVERY_CACHE, _DATA])
        return context.get_dummy_value()

    return types.none(pointer, types.int64), generate


def _nearest(builder: Any, shares: Any, integers: Any) -> Any:
    """Round a vector of reals below 2⁶³ to int64, 32 bits at a time. Only AVX-512 does that in one step.

    Adding the offset rounds a number below 2⁵¹, and leaves it in the last bits of the sum.
    """
    reals = shares.type
    offset = reals(1.5 * 2.0**52)
    high = builder.fadd(builder.fmul(shares, reals(2.0**-32)), offset)
    rest = builder.fsub(shares, builder.fmul(builder.fsub(high, offset), reals(2.0**32)))
    low = builder.fadd(rest, offset)
    high_bits = builder.shl(builder.bitcast(high, integers), integers(32))
    low_bits = builder.sub(builder.bitcast(low, integers), builder.bitcast(offset, integers))
    return builder.add(high_bits, low_bits)


@intrinsic
def add_row(context: Any, table: Any, cell: Any, amount: Any, factors: Any) -> Any:
    """Add amount · factors[k], rounded, to the fixed-point cell `cell + k`, for all k in one vector."""
    width = 2 * len(factors)
    reals = ir.VectorType(ir.DoubleType(), width)
    integers = ir.VectorType(ir.IntType(64), width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def vector(numbers: list[Any]) -> Any:
            built = reals(ir.Undefined)
            for k, number in enumerate(numbers):
                built = builder.insert_element(built, number, _INT32(k))
            return built

        table, cell, amount, factors = args
        twice = vector([builder.extract_value(factors, k // 2) for k in range(width)])
        scaled = builder.fmul(twice, reals([1.0, 2.0**-ROUGH_BITS] * (width // 2)))
        words = _nearest(builder, builder.fmul(vector([amount] * width), scaled), integers)
        row = builder.bitcast(builder.gep(table, [builder.add(cell, cell)]), integers.as_pointer())
        builder.store(builder.add(builder.load(row, align=8), words), row, align=8)
        return context.get_dummy_value()

    return types.none(table, types.int64, types.float64, factors), generate
