"""Reductions of arrays to one number."""

from numgpu.reductions.custom import reduction
from numgpu.reductions.standard import argmax, argmin, dot, max, mean, min, sum, var

__all__ = ["argmax", "argmin", "dot", "max", "mean", "min", "reduction", "sum", "var"]
