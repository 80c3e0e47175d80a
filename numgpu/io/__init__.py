"""Read and write openPMD files. Needs the `io` extra."""

from numgpu.io.field_maps import read_field
from numgpu.io.reading import read_particles
from numgpu.io.writing import write_particles

__all__ = ["read_field", "read_particles", "write_particles"]
