"""From particles to densities on a grid."""

from numgpu.deposition.densities import deposit_charge, deposit_current

__all__ = ["deposit_charge", "deposit_current"]
