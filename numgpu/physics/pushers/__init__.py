"""The momentum pushers. Each solves u⁺ − u⁻ = 2(ε + β̄ × τ) for its own mean velocity β̄.

All are `pusher(u, inv_gamma, epsilon, tau) -> (u, inv_gamma)`, with ε = q dt E/(2mc) and τ = q dt B/(2m).
"""

from numgpu.physics.pushers import boris, higuera_cary, vay

PUSHERS = {
    "boris": boris.boris,
    "vay": vay.vay,
    "higuera-cary": higuera_cary.higuera_cary,
}

WITHOUT_E = {"boris": boris.rotate, "vay": boris.rotate}
"""Optional: what a pusher comes down to where ε = 0, as `rotate(u, inv_gamma, tau) -> u`."""
