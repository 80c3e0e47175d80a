"""What the operations ask of a back end."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numgpu.runtime.arrays import Array, View, view
from numgpu.runtime.kernels import Kernel, Loop, Reduction

Record = Any
"""A kernel's arguments: an instance of the NamedTuple that its signature was made from."""
Launch = Callable[[], None]
Shape = int | tuple[int, ...]
Integers = np.ndarray[Any, Any]


class SideBySide:
    """Two lists of launches that need nothing of each other. In a CUDA graph they run at the same time."""

    def __init__(self, first: list[Launch], second: list[Launch]) -> None:
        self.first = first
        self.second = second

    def __call__(self) -> None:
        for launch in self.first + self.second:
            launch()


class Device(abc.ABC):
    """The CPU or one GPU. Work on a GPU is queued in order, and only reading a result waits for it."""

    gpu: int | None
    """The GPU's ordinal, or None for the CPU."""
    description: str
    float64_pace = 1.0
    """A GPU's rate in float64 over an H100's, or 1 if it is no slower."""
    settings = 0
    """How many settings of a scan each array and launch here stands for, or 0."""

    @property
    def shared(self) -> Device:
        """Where that lies which all settings share, such as a map."""
        return self

    @abc.abstractmethod
    def empty(self, shape: Shape, dtype: Any) -> Array:
        """A new array, or OutOfMemoryError with the size needed."""

    @abc.abstractmethod
    def zeros(self, shape: Shape, dtype: Any) -> Array:
        """A new array of zeros."""

    @abc.abstractmethod
    def clear(self, array: View) -> None:
        """Set a dense array here to zero."""

    @abc.abstractmethod
    def copy(self, target: View, source: View) -> None:
        """Fill a dense array here from one of the same shape, or a scalar, that is here or on the host."""

    @abc.abstractmethod
    def fill(self, target: View, source: View) -> None:
        """`copy` from an array that broadcasts to the target."""

    @abc.abstractmethod
    def download(self, source: View) -> np.ndarray[Any, Any]:
        """The data as a NumPy array. On the CPU that is no copy."""

    @abc.abstractmethod
    def resident(self, name: str) -> View:
        """The bytes here of an array of `residents`."""

    @abc.abstractmethod
    def free_memory(self) -> int:
        """Bytes that can still be allocated. A GPU gives its spare blocks back to tell."""

    def has_room(self, nbytes: int) -> bool:
        """Whether so many bytes can still be allocated."""
        return nbytes <= self.free_memory()

    @abc.abstractmethod
    def bind(self, kernel: Kernel) -> Any:
        """Compile and load a kernel now, unless that has been done."""

    def bind_with_help(
        self, kernels: Sequence[Kernel], others: Callable[..., list[Kernel]], *arguments: str
    ) -> None:
        """Bind these kernels. A GPU also binds `others(*arguments)`, which other processes compile."""
        for kernel in kernels:
            self.bind(kernel)

    @abc.abstractmethod
    def foreach(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> None:
        """Run a loop over n elements. `grain` overrides the loop's own."""

    @abc.abstractmethod
    def prepare(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> Launch:
        """`foreach`, with all done now but the launch itself, which neither allocates nor waits for a GPU."""

    @abc.abstractmethod
    def prepare_reduction(self, reduction: Reduction, n: int, args: Record, states: View) -> Launch:
        """Like `prepare`. The launch leaves the final state in `states`, an array here of (1, width)."""

    @abc.abstractmethod
    def reduce(self, reduction: Reduction, n: int, args: Record) -> np.ndarray[Any, Any]:
        """Run a reduction over n elements and return its final state."""

    def reduce_later(self, reduction: Reduction, n: int, args: Record) -> Callable[[], Any]:
        """`reduce` without waiting for a GPU. Call the result once, for the state."""
        state = self.reduce(reduction, n, args)
        return lambda: state

    @abc.abstractmethod
    def reduce_into(self, reduction: Reduction, n: int, args: Record, out: View) -> None:
        """Run a reduction and write its answer to a float64, float32 or 64-bit integer here."""

    @abc.abstractmethod
    def reduce_ahead(self, reduction: Reduction, n: int, args: Record, out: View) -> Callable[[], Any]:
        """`reduce_into` a float, and return a function to call once for the state.

        Work that needs only `out` can be queued in between, so that a GPU does not idle meanwhile.
        """

    @abc.abstractmethod
    def bind_by_setting(self, kernel: Kernel) -> Any:
        """`bind` for the next three."""

    @abc.abstractmethod
    def foreach_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> None:
        """`foreach` for each setting, with its count of elements. The arguments may differ by setting."""

    @abc.abstractmethod
    def prepare_loop_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> Launch:
        """`prepare` for each setting in that way."""

    @abc.abstractmethod
    def prepare_by_setting(
        self, reduction: Reduction, counts: Integers, args: Record, states: View
    ) -> Launch:
        """`prepare_reduction` for each setting in that way. `states` has a row for each."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Wait for all that was queued."""

    def new(self, shape: Shape, dtype: Any, name: str = "array") -> View:
        """The View of a new array; the array is its `owner`."""
        return view(self.empty(shape, dtype), name)

    def holding_copy(self, source: View, dtype: Any) -> View:
        """A new dense array here, with the values of any array that `copy` takes."""
        target = self.new(source.shape, dtype, source.name)
        self.copy(target, source)
        return target


def size_text(nbytes: float) -> str:
    """A size for people, such as "1.5 GiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if nbytes < 1024:
            return f"{nbytes:.4g} {unit}"
        nbytes /= 1024
    return f"{nbytes:,.1f} TiB"
