"""How a guard that fails in a kernel becomes an exception with the user's line.

The guard writes two words to a record on its device, and abandons its element. Each word carries the number
of the guard's site, since threads may write at once.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from numgpu.errors import FunctionError
from numgpu.numbers import scanning
from numgpu.runtime import residents
from numgpu.runtime.device import Device
from numgpu.runtime.user_code.blame import Place

RECORD = residents.admit(np.zeros(2, np.int64), b"faults")
SITE_BITS = 22
VALUE_BITS = 40
GREATEST_VALUE = (1 << VALUE_BITS - 1) - 1
UNKNOWN = 1
"""The site of an exception that Numba's own code has raised."""

_one_at_a_time = threading.RLock()
_UNWATCHED = contextlib.nullcontext()


class Site(NamedTuple):
    """`reason` may quote the two numbers that its guard reports, as {0} and {1}."""

    place: Place
    error: type[FunctionError]
    reason: str


Sites = Mapping[int, Site]


def watching(device: Device, sites: Sites) -> contextlib.AbstractContextManager[None]:
    """Around launches with these guards in them. With any, it waits for the device."""
    return _watching(device, sites) if sites else _UNWATCHED


@contextlib.contextmanager
def _watching(device: Device, sites: Sites) -> Iterator[None]:
    device = device.shared
    record = device.resident(RECORD)
    with _one_at_a_time:
        device.clear(record)
        try:
            yield
        finally:
            first, second = device.download(record).view(np.int64).tolist()
            if first:
                scanning.split()  # until it is known which setting has failed
                raise _error(sites, first, second) from None


def _error(sites: Sites, first: int, second: int) -> FunctionError:
    site = sites.get(first >> VALUE_BITS)
    if site is None:
        names = " or ".join(sorted({repr(site.place.function) for site in sites.values()}))
        return FunctionError(f"{names} raised an exception: call it from Python to see which")
    values = [_value(first), _value(second) if first >> VALUE_BITS == second >> VALUE_BITS else "so many"]
    return site.error(f"{site.place.function!r} failed.\n{site.place}\n  {site.reason.format(*values)}")


def _value(word: int) -> str:
    value = word % (1 << VALUE_BITS) - GREATEST_VALUE
    return f"{value:,}" + " or beyond" * (abs(value) == GREATEST_VALUE)
