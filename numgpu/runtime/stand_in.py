"""The CPU in the place of a GPU that is elsewhere, to find out which kernels a script needs."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

from numgpu.runtime.cpu.device import Cpu
from numgpu.runtime.device import Device, Integers, Launch, Record
from numgpu.runtime.kernels import Kernel, Loop, Reduction, by_setting


class StandIn(Cpu):
    """It does a script's set-up for real, and leaves out the simulation's steps."""

    capability: tuple[int, int]
    """That of the oldest GPU that it stands for."""
    tally: Any
    """It counts the kernels that are built or found."""

    @abc.abstractmethod
    def cache(self, kernel: Kernel) -> None:
        """Build a kernel for the GPUs."""

    @abc.abstractmethod
    def build(self, for_arch: Callable[[str], Any]) -> list[Any]:
        """Build something else for each of their architectures."""

    @abc.abstractmethod
    def count_step(self) -> None:
        """Hear of a GPU's work that is done on the CPU, so that a whole simulation is not."""

    @abc.abstractmethod
    def leave_out(self, name: str, reason: str) -> None:
        """Hear of a kernel that cannot be cached."""

    @abc.abstractmethod
    def skip_step(self) -> None:
        """Hear of a step that is not taken, after which the script's numbers mean nothing."""

    def bind(self, kernel: Kernel) -> Any:
        for each in _on_gpu(kernel):
            self.cache(each)
        return self._for_the_set_up(kernel)

    def bind_with_help(
        self, kernels: Sequence[Kernel], others: Callable[..., list[Kernel]], *arguments: str
    ) -> None:
        super().bind_with_help(kernels, others, *arguments)
        for kernel in others(*arguments):
            self.cache(kernel)

    def bind_by_setting(self, kernel: Kernel) -> Any:
        for each in _on_gpu(kernel):
            self.cache(by_setting(each))
        return self._for_the_set_up(kernel)

    def _for_the_set_up(self, kernel: Kernel) -> Any:
        if isinstance(kernel, Reduction) or (isinstance(kernel, Loop) and not kernel.is_step):
            return super().bind(kernel)
        return None

    def foreach(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> None:
        """A loop over nothing is bound too: a screen's beam is empty here, and will not be in the job."""
        self.bind(loop)
        if loop.is_step:
            self.skip_step()
        else:
            super().foreach(loop, n, args, grain)

    def prepare(self, loop: Loop, n: int, args: Record, grain: int | None = None) -> Launch:
        self.bind(loop)
        return self.skip_step if loop.is_step else super().prepare(loop, n, args, grain)

    def prepare_loop_by_setting(
        self, loop: Loop, counts: Integers, args: Record, grain: int | None = None
    ) -> Launch:
        self.bind_by_setting(loop)
        return self.skip_step if loop.is_step else super().prepare_loop_by_setting(loop, counts, args, grain)


def is_rehearsed(device: Device) -> bool:
    """Then no particle moves."""
    return isinstance(device.shared, StandIn)


def _on_gpu(kernel: Kernel) -> list[Kernel]:
    return kernel.gpu_forms() if isinstance(kernel, Loop) and kernel.gpu_forms else [kernel]
