"""What a simulation logs: beam statistics and histograms."""

from numgpu.diagnostics.beam import BeamStats, beam_stats, bind_beam_stats

__all__ = ["BeamStats", "beam_stats", "bind_beam_stats"]
