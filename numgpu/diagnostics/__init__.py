"""What a simulation logs: beam statistics and histograms."""

from numgpu.diagnostics.beam import BeamStats, beam_stats, bind_beam_stats
from numgpu.diagnostics.histograms import histogram, histogram2d

__all__ = ["BeamStats", "beam_stats", "bind_beam_stats", "histogram", "histogram2d"]
