"""Charge and mass for the names that files give as `speciesType`."""

from __future__ import annotations

from scipy.constants import e, m_e, m_p, value

from numgpu.species import Species, alpha, electron, positron, proton

_TYPES = {
    "electron": electron,
    "positron": positron,
    "antielectron": positron,
    "proton": proton,
    "antiproton": Species(-e, m_p),
    "muon": Species(-e, value("muon mass")),
    "antimuon": Species(e, value("muon mass")),
    "deuteron": Species(e, value("deuteron mass")),
    "helion": Species(2 * e, value("helion mass")),
    "alpha": alpha,
    "h-": Species(-e, m_p + 2 * m_e),
    "h2+": Species(e, 2 * m_p + m_e),
}


def named(name: str) -> Species | None:
    return _TYPES.get(name.lower().replace("anti-", "anti").replace("anti_", "anti"))
