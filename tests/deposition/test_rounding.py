"""The CPU rounds a row of shares in one vector, and must get what Python's `round` gets."""

import numba
import numpy as np
import pytest

from numgpu.ops.scatter.cpu.vectors import add_row


@numba.njit
def add_rows(table, amounts, factors):
    for k, amount in enumerate(amounts):
        add_row(pointer_to(table), len(factors) * k, amount, factors)


@numba.extending.intrinsic
def pointer_to(context, array):
    def generate(context, builder, signature, args):
        return context.make_array(array)(context, builder, args[0]).data

    return numba.types.CPointer(array.dtype)(array), generate


@pytest.mark.parametrize("factors", [(1.0,), (1.0, 0.3), (0.1, 1.0, 0.7), (1 / 6, 2 / 3, 1.0, 0.0)])
def test_shares_of_every_size_and_ties(rng, factors):
    ties = [2.0**power * (whole + 0.5) for power in (0, 32) for whole in (0, 1, 2, 3, 2**29 - 1)]
    ties += [whole + 0.5 for whole in (2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**51, 2**52 - 1)]
    sizes = np.array([0, 5e-324, 2.0**61, 2.0**62, *ties, *2.0 ** rng.uniform(-4, 62, 2000)])
    amounts = np.concatenate([sizes, -sizes])
    table = np.zeros((len(amounts), len(factors), 2), np.int64)
    add_rows(table.reshape(-1), amounts, factors)
    shares = np.outer(amounts, factors).tolist()
    assert table.tolist() == [[[round(share), round(share / 2**32)] for share in row] for row in shares]
