"""What numgpu changes in the compiler's PTX."""

import re

import numpy as np
import pytest
from numba import cuda

import numgpu as ng
from numgpu.runtime.compiler_choice import uses_mlir
from numgpu.runtime.cuda import compiler, rewrites
from numgpu.runtime.cuda.cuda_kernel import CudaKernel
from tests.compat.support import knows_old_gpus, needs_compiler
from tests.runtime.user_code.support import require_pythons_values

needs_numbas_ptx = pytest.mark.skipif(
    uses_mlir(), reason="it has generic atomics, and no target before sm_70"
)
THREE, SEVEN, FIFTEEN = (10.0 + np.arange(n) for n in (3, 7, 15))


@needs_compiler
@needs_numbas_ptx
def test_only_an_atomic_whose_result_is_read_waits_for_it():
    @cuda.jit
    def kernel(counts, tickets):
        cuda.atomic.add(counts, 0, 1)
        tickets[cuda.threadIdx.x] = cuda.atomic.add(counts, 1, 1)

    built = CudaKernel("tickets", ("i8[]", "i8[]"), lambda: kernel)
    assert re.findall(r"\b(atom|red)\.\S*add", compiler.ptx_for(built, "sm_80")) == ["red", "atom"]


def with_signs(x, y, z, t):
    i = int(x)
    return THREE[i], SEVEN[i], FIFTEEN[i], i % 3, i % 7, (i >> 60) & 255


def test_negative_indices_remainders_and_shifts_are_pythons(device):
    require_pythons_values(with_signs, [(float(i), 0.0, 0.0) for i in range(-3, 3)], device)


def fields_of_bits(numbers, out):
    i = cuda.grid(1)
    n = numbers[i]
    out[4 * i] = n % 3
    out[4 * i + 1] = (n >> 60) & 255
    out[4 * i + 2] = (n >> 40) & 255
    out[4 * i + 3] = (np.uint64(n) >> np.uint64(60)) & np.uint64(255)


@pytest.mark.gpu
def test_a_users_kernel_has_numpys_fields_of_bits(rng):
    n = rng.integers(-(2**63), 2**63, 256)
    out = np.zeros(4 * 256, np.int64)
    ng.eager("void(int64[::1], int64[::1])")(cuda.jit(fields_of_bits))[1, 256](n, out)
    expected = [n % 3, (n >> 60) & 255, (n >> 40) & 255, (n >> 60) & 15]
    np.testing.assert_array_equal(out.reshape(-1, 4).T, expected)


@needs_compiler
@needs_numbas_ptx
def test_no_field_of_bits_passes_the_sign_on_an_old_gpu():
    if not knows_old_gpus():
        pytest.skip("CUDA 13 has no target before sm_75")
    kernel = CudaKernel("fields_of_bits", ("i8[]", "i8[]"), lambda: cuda.jit(fields_of_bits))
    built = compiler.ptx_for(kernel, "sm_60")
    assert re.findall(r"bfe\.u64.*, (\d+), (\d+);", built) == [("40", "8")]


@pytest.mark.parametrize(("start", "length", "mask"), [(63, 2, 3), (60, 8, 255), (33, 32, 0xFFFFFFFF)])
def test_a_field_past_the_sign_becomes_a_signed_shift(start, length, mask):
    written = rewrites.with_signs_extended(f"\tbfe.u64 \t%rd76, %rd3, {start}, {length};\n")
    assert written == f"\tshr.s64 %rd76, %rd3, {start};\n\tand.b64 %rd76, %rd76, {mask};\n"


@pytest.mark.parametrize(
    "ptx",
    [
        "\tbfe.u64 \t%rd2, %rd1, 56, 8;\n",
        "\tbfe.u32 \t%r2, %r1, 20, 11;\n",
        "\tbfe.s64 \t%rd2, %rd1, 60, 8;\n",
        "\t// begin inline asm\n\tbfe.u64 %rd2, %rd1, 60, 8;\n\t// end inline asm\n",
    ],
)
def test_other_fields_and_inline_ptx_stay(ptx):
    assert rewrites.with_signs_extended(ptx) == ptx
