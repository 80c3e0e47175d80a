"""The NVIDIA driver library, through ctypes.

cuda-bindings is built for one major CUDA release, and numgpu has to work on whichever driver a cluster has,
also when the Python packages around it are broken. The driver's C interface is the part that stays put.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from numgpu.errors import DeviceError, DriverError

NAME = "libcuda.so.1"


@functools.cache
def library() -> ctypes.CDLL:
    """Load the driver library. This neither initialises CUDA nor opens a GPU."""
    try:
        return ctypes.CDLL(NAME)
    except OSError as error:
        raise DeviceError(f"the NVIDIA driver library cannot be loaded ({error})") from None


def call(function: str, *args: Any) -> None:
    """Call a driver function and raise DriverError unless it succeeds.

    A bare Python int is passed as a C int: wrap handles, addresses and sizes in their ctypes type.
    """
    code = getattr(library(), function)(*args)
    if code:
        raise failure(function, code)


def query(function: str, result: type[Any], *args: Any) -> Any:
    """Call a driver function whose first argument receives a value of the ctypes type `result`."""
    value = result()
    call(function, ctypes.byref(value), *args)
    return value.value


def failure(function: str, code: int) -> DriverError:
    """The exception for a CUresult, with the driver's own name and wording for it."""
    name, text = ctypes.c_char_p(), ctypes.c_char_p()
    library().cuGetErrorName(code, ctypes.byref(name))
    library().cuGetErrorString(code, ctypes.byref(text))
    detail = f": {text.value.decode()}" if text.value else ""
    return DriverError(f"{function} failed with {(name.value or b'error').decode()} ({code}){detail}", code)
