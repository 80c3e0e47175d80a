"""Scalar physics, written once for both back ends: no memory, no threads."""
