"""Many prepared launches as one CUDA graph, which costs the host as much as one of them."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_size_t, c_void_p

from numgpu.compat import libcuda
from numgpu.errors import DeviceError
from numgpu.runtime.arrays import View
from numgpu.runtime.cuda import streams
from numgpu.runtime.cuda.context import Context
from numgpu.runtime.device import SideBySide

_NON_BLOCKING = 1
_RELAXED = 2


class Graph:
    """Calling it queues the `launches`, each of which takes a stream's handle, in their order.

    `arrays` are those among their arguments that another library's stream may work on.
    """

    def __init__(
        self, context: Context, launches: Sequence[Callable[..., None]], arrays: Sequence[View]
    ) -> None:
        self._context = context
        self._launches = launches  # which keep their arrays alive
        self._arrays = arrays
        with context.current(), contextlib.ExitStack() as cleanup:
            captured = _capture(launches, _new_stream(cleanup), _new_stream(cleanup))
            cleanup.callback(libcuda.call, "cuGraphDestroy", captured)
            self._handle = c_void_p()
            libcuda.call("cuGraphInstantiate_v2", byref(self._handle), captured, None, None, c_size_t(0))
        weakref.finalize(self, _destroy, context, self._handle).atexit = False

    def __call__(self) -> None:
        with self._context.current():
            others = streams.others(self._context.ordinal, self._arrays)
            streams.wait_for(others)
            libcuda.call("cuGraphLaunch", self._handle, c_void_p(streams.DEFAULT))
            streams.hand_back(others)


def _new_stream(cleanup: contextlib.ExitStack) -> int:
    stream = libcuda.query("cuStreamCreate", c_void_p, _NON_BLOCKING)
    cleanup.callback(libcuda.call, "cuStreamDestroy_v2", c_void_p(stream))
    return stream


def _capture(launches: Sequence[Callable[..., None]], main: int, side: int) -> c_void_p:
    captured = c_void_p()
    libcuda.call("cuStreamBeginCapture_v2", c_void_p(main), _RELAXED)
    try:
        for launch in launches:
            if isinstance(launch, SideBySide):
                streams.wait_for([main], side)
                _queue(launch.first, main)
                _queue(launch.second, side)
                streams.wait_for([side], main)
            else:
                launch(main)
    finally:
        libcuda.call("cuStreamEndCapture", c_void_p(main), byref(captured))
    return captured


def _queue(launches: Sequence[Callable[..., None]], stream: int) -> None:
    for launch in launches:
        launch(stream)


def _destroy(context: Context, handle: c_void_p) -> None:
    # After a fork, a reset or a failed kernel the context is gone, and its graphs with it.
    with contextlib.suppress(DeviceError), context.current(), streams.beside_captures():
        libcuda.call("cuGraphExecDestroy", handle)
