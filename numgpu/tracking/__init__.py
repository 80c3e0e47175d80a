"""Many steps in one kernel, through prescribed fields."""

from numgpu.tracking.orbits import Orbits
from numgpu.tracking.tracker import Tracker, track

__all__ = ["Orbits", "Tracker", "track"]
