"""Macroparticles."""

from numgpu.particles.container import Particles
from numgpu.particles.intake import PHASE_SPACE

__all__ = ["PHASE_SPACE", "Particles"]
