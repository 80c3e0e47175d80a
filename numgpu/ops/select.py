"""Pick elements out of arrays."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays import View, view
from numgpu.runtime.arrays.stacks import as_length, in_use
from numgpu.runtime.choice import holding
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, flag, i8, item, signature_of, u1
from numgpu.runtime.scan_device import device_for

_RUN = 256
"""How many mask entries one thread counts."""


class Take(NamedTuple):
    out: Pointer[item]
    source: Pointer[item]
    indices: Pointer[i8]
    first: i8


@jitable
def _take(i: int, args: Take) -> None:
    args.out[i] = args.source[args.first + args.indices[i]]


@functools.cache
def take_kernel(itemsize: int) -> Loop:
    return Loop(f"take_u{itemsize}", signature_of(Take, item=f"u{itemsize}"), _take)


def take(source: View, indices: View, first: int = 0) -> View:
    """`source[first:][indices]` for a dense array and int64 indices beside it, which must be in range."""
    device = device_for(holding(source), indices)
    if source.gpu is None and not device.settings:
        return view(source.owner[first:][indices.owner], source.name)
    out = device.new(indices.size, source.dtype, source.name)
    device.foreach(take_kernel(source.dtype.itemsize), indices.size, Take(out, source, indices, first))
    return out


class FindTrue(NamedTuple):
    """First count each run's true entries. Then, with `counts` as each run's start, write the indices."""

    mask: Pointer[u1]
    n: i8
    counts: Pointer[i8]
    indices: Pointer[i8]
    writing: flag


@jitable
def _find_true(run: int, args: FindTrue) -> None:
    found = args.counts[run] if args.writing else 0
    for i in range(run * _RUN, min(run * _RUN + _RUN, args.n)):
        if args.mask[i]:
            if args.writing:
                args.indices[found] = i
            found += 1
    args.counts[run] = found


FIND_TRUE = Loop("find_true", signature_of(FindTrue), _find_true, grain=128)


def true_indices(mask: View) -> View:
    """Where a dense array of one-byte entries is not zero, in order, as int64 on its device."""
    device = holding(mask)
    if mask.gpu is None and not device.settings:
        return view(np.flatnonzero(mask.owner))
    runs = -(-mask.size // _RUN)
    counts = device.new(runs, np.int64)
    args = FindTrue(mask, in_use(mask.size), counts, None, writing=False)
    device.foreach(FIND_TRUE, runs, args)
    found = device.download(counts)
    indices = device.new(as_length(found.sum()), np.int64)
    device.copy(counts, view(found.cumsum() - found))
    device.foreach(FIND_TRUE, runs, args._replace(indices=indices, writing=True))
    return indices
