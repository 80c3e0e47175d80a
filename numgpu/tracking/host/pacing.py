"""Cut a run into launches that are short enough to show progress and to answer Ctrl-C."""

from __future__ import annotations

from numgpu.runtime.device import Device

LAUNCH_SECONDS = 0.2
FIRST_LAUNCH = {"cpu": (1 << 24, 128), "gpu": (1 << 29, 1 << 16)}
"""Particle-steps in the first launch, and the number of particles below which a step gets no quicker."""
_EFFICIENT_LENGTH, _PATIENCE = 32, 15
"""A launch reads each particle and its cell anew, which costs the CPU several steps. To spread that over this
many steps, a launch may last this many times longer."""
_MOST_STEPS = 1 << 30
"""A launch counts its steps in 32 bits."""


def first_length(device: Device, n: int, has_user_code: bool) -> int:
    """A GPU begins with four times as much where no user's function can make a step dear."""
    work, least = FIRST_LAUNCH["cpu" if device.gpu is None else "gpu"]
    work *= 1 if has_user_code or device.gpu is None else 4
    return max(1, int(work * device.float64_pace) // max(n * max(device.settings, 1), least))


def next_length(length: int, seconds: float) -> int:
    """Aim at LAUNCH_SECONDS, and grow with caution: the particles may be about to reach a costlier field."""
    fitting = length * min(16.0, LAUNCH_SECONDS / max(seconds, 1e-9))
    return max(1, int(min(fitting, _MOST_STEPS)), min(_EFFICIENT_LENGTH, int(_PATIENCE * fitting)))
