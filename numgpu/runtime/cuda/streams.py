"""Keep numgpu's work in order with other libraries' streams.

numgpu queues everything on the legacy default stream. Where an array's producer works on another stream,
events make numgpu wait for that stream first, and that stream wait for numgpu afterwards.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from ctypes import byref, c_int, c_void_p
from typing import Any

from numgpu.compat import libcuda
from numgpu.runtime.arrays import View
from numgpu.runtime.arrays.views import UNKNOWN_STREAM

DEFAULT = 1
"""The legacy default stream's handle, in the driver as in the array protocols."""
_NO_TIMING = 2
_RELAXED = 2


def others(gpu: int, arrays: Iterable[View], own: int = DEFAULT) -> set[int]:
    """The streams besides `own` that may be working on the arrays.

    CuPy's and PyTorch's current streams always count: either may hold a view of any of the arrays.
    """
    found = set()
    for array in arrays:
        if array.stream and array.stream != own:
            found.add(array.stream)
    for current_stream in _libraries(sys.modules.get("cupy"), sys.modules.get("torch.cuda")):
        if (stream := current_stream(gpu) or DEFAULT) != own:
            found.add(stream)
    return found


@functools.cache
def _libraries(cupy: Any, torch_cuda: Any) -> list[Callable[[int], int]]:
    """For each library that has been imported, a function from a GPU to its current stream."""
    found: list[Callable[[int], int]] = []
    if cupy is not None:
        from cupy import cuda as cupy_cuda  # waits, if another thread is still importing it

        current, by_gpu = cupy_cuda.get_current_stream, int(cupy.__version__.partition(".")[0]) >= 14
        found.append(lambda gpu: (current(gpu) if by_gpu else current()).ptr)  # the same, as ours is current
    if torch_cuda is not None:
        import torch

        # The public way costs as much as a launch.
        raw = getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch_cuda.current_stream(gpu).cuda_stream
        )
        found.append(lambda gpu: torch_cuda.is_initialized() and raw(gpu))
    return found


def wait_for(streams: Iterable[int], own: int = DEFAULT) -> None:
    """Before the work: hold `own` until the streams have done what they have queued."""
    for stream in streams:
        _order(DEFAULT if stream == UNKNOWN_STREAM else stream, own)


def hand_back(streams: Iterable[int], own: int = DEFAULT) -> None:
    """After the work: hold the streams until `own` has done what it has queued."""
    for stream in streams:
        if stream == UNKNOWN_STREAM:
            libcuda.call("cuStreamSynchronize", c_void_p(own))
        else:
            _order(own, stream)


def _order(first: int, then: int) -> None:
    if first == then:
        return
    event = c_void_p(libcuda.query("cuEventCreate", c_void_p, _NO_TIMING))
    try:
        libcuda.call("cuEventRecord", event, c_void_p(first))
        libcuda.call("cuStreamWaitEvent", c_void_p(then), event, 0)
    finally:
        libcuda.call("cuEventDestroy_v2", event)


def capturing(gpu: int) -> bool:
    """Whether CuPy's or PyTorch's current stream is being captured into a CUDA graph."""
    for stream in others(gpu, ()):
        status = c_int()
        libcuda.call("cuStreamIsCapturing", c_void_p(stream), byref(status))
        if status.value:
            return True
    return False


@contextlib.contextmanager
def beside_captures() -> Iterator[None]:
    """Let this thread free memory without invalidating a capture, which may be any thread's."""
    mode = c_int(_RELAXED)
    libcuda.call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        libcuda.call("cuThreadExchangeStreamCaptureMode", byref(mode))
