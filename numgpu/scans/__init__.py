"""Call a function for many settings at once."""

from numgpu.scans.parts import scan, scan_errors

__all__ = ["scan", "scan_errors"]
