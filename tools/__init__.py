"""Tools for developing numgpu. They are not installed with it."""
