"""An axisymmetric field in vacuum, expanded to third order in r from its values on the axis.

For f(z) cos(ωt + φ) on the axis, with k = ω/c and g = f'' + k²f, Maxwell's equations give

    along z:  (f − r² g/4) cos(ωt + φ)
    along r:  (−r f'/2 + r³ g'/16) cos(ωt + φ)
    along θ:  (r f/2 − r³ g/16) sin(ωt + φ), times −ω/c² as the B of an Ez, or times ω as the E of a Bz.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.checks import Vector
from numgpu.fields import entrances
from numgpu.fields.axis import jumps, radius, smoothing
from numgpu.fields.base import Field
from numgpu.fields.components import parts
from numgpu.fields.extents import ALWAYS, Detail, Part, Timing
from numgpu.fields.fineness import cells_a_step
from numgpu.fields.mesh_data import MeshData
from numgpu.fields.oscillation import Oscillation, Wave, cos_sin_for, turns_at
from numgpu.fields.sampler import Bounds, Sampled, Sampler
from numgpu.fields.uneven import Nodes, UnevenAxis, cell_at
from numgpu.grid import Floats, rising_nodes
from numgpu.numbers import by_setting, parameter_checks
from numgpu.numbers.by_setting import highest, in_any, is_nonzero, lowest
from numgpu.numbers.parameters import Number, in_turn
from numgpu.numbers.roles import Numbers, widened
from numgpu.ops import transfer
from numgpu.ops.host_values import finite_array
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import FOUR, HALF, TWO, C, Real, Vec, vanishes
from numgpu.runtime.access import load_pair
from numgpu.runtime.arrays import view, view_or_convert
from numgpu.runtime.device import Device, Record
from numgpu.runtime.records import Pointer, f8, parameter, scalar_type, signature_of
from numgpu.surfaces import faces
from numgpu.surfaces.bores import Bore
from numgpu.surfaces.curves import Curve
from numgpu.surfaces.faces import Face

FEWEST_POINTS = 4
"""A third derivative needs them."""
_FAINT = 1e-6
"""A Bz that ends below this share of its peak gives no kick."""
_WIDEST = 10.0
"""In m. A kick is taken to grow as r from here on."""
_QUARTER = HALF * HALF
_SIX = TWO + FOUR


def from_axis(z: Any, Ez: Any, Bz: Any, frequency: float, phase: float) -> Field:
    oscillation = Oscillation(
        parameter_checks.finite("frequency", frequency), parameter_checks.finite("phase", phase)
    )
    nodes = rising_nodes("z", z, FEWEST_POINTS)
    tables = {
        name: _table(name, given, nodes) for name, given in (("Ez", Ez), ("Bz", Bz)) if given is not None
    }
    if not tables:
        raise ValueError("from_axis needs Ez, Bz or both")
    terms = []
    for name, table in tables.items():
        if len(table) > 1:
            static = f"{name} is complex, so it needs a frequency: pass frequency=, in Hz"
            parameter_checks.require(oscillation.frequency != 0, static)
        peak = max(float(np.abs(part).max()) for part in table) or 1.0
        later = Oscillation(oscillation.frequency, oscillation.phase - math.pi / 2)
        for part, wave in zip(table, (oscillation, later), strict=False):
            profiles = _profiles(name, nodes.tobytes(), part.tobytes(), peak)
            terms += [AxisField(name, profile, wave, peak) for profile in profiles]
    return sum(terms[1:], start=terms[0])


def _table(name: str, given: Any, nodes: Floats) -> list[Floats]:
    """The real part, and the imaginary part if there is one."""
    array = view_or_convert(given, name)
    if array.shape != nodes.shape:
        raise ValueError(f"{name} has shape {array.shape} and z {nodes.shape}: give one value for each z")
    real_part, *imaginary = (finite_array(name, part) for part in parts(view(transfer.to_numpy(array), name)))
    return [real_part, *filter(np.any, imaginary)]


class _Profile(NamedTuple):
    """A spline's knots, each piece's polynomial in the fraction of its width, and the radius that a noisy
    table allows at each knot."""

    knots: UnevenAxis
    coefficients: MeshData
    widest: tuple[float, ...] | None = None


@functools.lru_cache(maxsize=16)
def _profiles(name: str, nodes: bytes, table: bytes, peak: float) -> list[_Profile]:
    """One for each section of a table between its jumps.

    A scan of the phase or frequency gives the same table again, and so shares its fit and its memory.
    """
    z, values = np.frombuffer(nodes), np.frombuffer(table)
    sections = [(slice(None), (float(z[0]), float(z[-1])))]
    if values.any():
        sections = [each for each in jumps.sections(z, values / peak, name == "Ez") if values[each[0]].any()]
    pieces = (smoothing.quintic_pieces(z[at], values[at], peak, ends, name == "Ez") for at, ends in sections)
    return [
        _Profile(UnevenAxis(knots), MeshData(view(quintics)), widest) for knots, quintics, widest in pieces
    ]


@functools.lru_cache(maxsize=64)
def _curve(profile: _Profile) -> Any:
    return radius.polynomials(profile.knots.nodes, transfer.to_numpy(profile.coefficients.array.owner))


@functools.lru_cache(maxsize=64)
def _fineness(profile: _Profile) -> float:
    knots = profile.knots.nodes
    z, spacing = np.linspace(knots[0], knots[-1], 8 * len(knots), retstep=True)
    return float(1 / (spacing * cells_a_step(_curve(profile)(z)[None, None])))


@functools.lru_cache(maxsize=64)
def _bore(profile: _Profile, peak: float, k: float) -> Bore:
    first, last = profile.knots.nodes[[0, -1]].tolist()
    squares = Curve(radius.radii(_curve(profile), peak, k, profile.widest) ** 2)
    return Bore((0.0, 0.0, first), faces.AXES[2], last - first, squares, 0.0, last - first)


class AxisField(Field):
    """The field of one real table, which is named "Ez" or "Bz". Its errors count against `peak`."""

    _peak: float | None = None
    """An older pickle has none."""

    def __init__(self, name: str, profile: _Profile, oscillation: Oscillation, peak: float | None) -> None:
        self._name = name
        self._profile = profile
        self._oscillation = oscillation
        self._peak = peak
        self._ends = float(profile.knots.nodes[0]), float(profile.knots.nodes[-1])

    def _oscillating(self, frequency: float, phase: float) -> Field:
        """With the field that the oscillation induces. A product of cosines is the mean of two."""
        own = self._oscillation
        signs = (1, -1) if in_any(is_nonzero(own.frequency) | is_nonzero(own.phase)) else (1,)
        waves = [Oscillation(frequency + sign * own.frequency, phase + sign * own.phase) for sign in signs]
        first, *other = (AxisField(self._name, self._profile, wave, self._peak) for wave in waves)
        return (first + other[0]) / 2 if other else first

    def _argument_names(self) -> tuple[str, ...]:
        return "z", "Ez", "Bz", "frequency", "phase"

    def _sampling(self, device: Device, numbers: Numbers) -> tuple[Sampler, Record]:
        electric = self._name == "Ez"
        omega = math.tau * self._oscillation.frequency
        bounds = self._bounds(numbers)
        return on_axis(electric, numbers), OnAxis(
            knots=self._profile.knots.on(device),
            coefficients=self._profile.coefficients.on(device),
            low=bounds.low[2],
            high=bounds.high[2],
            wave=self._oscillation.wave,
            static_factor=by_setting.cos(self._oscillation.phase),
            k_squared=(omega / C) ** 2,
            induction=-omega / C**2 if electric else omega,
        )

    def _bounds(self, numbers: Numbers) -> Bounds:
        low, high = self._ends
        margin = 4 * float(np.finfo(numbers.geometry).eps) * max(abs(low), abs(high))
        return Bounds((-math.inf, -math.inf, low - margin), (math.inf, math.inf, high + margin))

    def _faces(self) -> tuple[Face, ...]:
        return entrances.with_kicks(faces.of_ring(0, math.inf, *self._ends), self._entrances)

    def _entrances(self, plane: Face) -> tuple[Face, ...]:
        if self._name == "Ez":
            return ()
        k = self._wave_number()
        kicks = entrances.by_setting(self._profile.coefficients, plane, self._kicks, k, version=k)
        return self._oscillation.of_amplitudes(kicks)

    def _kicks(self, plane: Face, k: float) -> tuple[Face, ...]:
        curve = _curve(self._profile)

        def normal_B(points: Floats, normal: Vector) -> Floats:
            z = points[2]
            return normal[2] * (
                curve(z) - (points[0] ** 2 + points[1] ** 2) / 4 * (curve(z, 2) + k**2 * curve(z))
            )

        plane = entrances.centred(plane)
        along = entrances.just_inside(plane)[2] - self._ends[0]
        bore = _bore(self._profile, self._size(), k)
        if not 0 < along < bore.length or abs(curve(plane.point[2])) < _FAINT * self._size():
            return ()
        square = bore.squares.values[int(along / bore.length * (len(bore.squares.values) - 1))]
        return entrances.measured(plane, normal_B, min(1.5 * math.sqrt(square), _WIDEST), ends_there=False)

    def _bores(self) -> tuple[Bore, ...]:
        return (in_turn(functools.partial(_bore, self._profile, self._size()), self._wave_number()),)

    def _wave_number(self) -> Number:
        return math.tau * self._timing().frequency / C

    def _size(self) -> float:
        return self._peak or float(np.abs(_curve(self._profile)(np.linspace(*self._ends, 1001))).max()) or 1.0

    def _timing(self) -> Timing:
        return self._oscillation.timing(ALWAYS)

    def _detail(self) -> Detail:
        return Detail(fineness=_fineness(self._profile))

    def _outline(self) -> tuple[Part, ...]:
        return (Part("cavity" if highest(self._timing().frequency) else "map", *self._ends),)

    def __repr__(self) -> str:
        frequency = self._oscillation.frequency
        wave = f", at {frequency} Hz and phase {self._oscillation.phase}" * in_any(is_nonzero(frequency))
        least = math.sqrt(lowest(self._bores()[0].squares.least))
        reach = f" and r up to {least:.2g} m or more" if least < _WIDEST else ""
        return f"<RZField from {self._name} on the axis for z in {self._ends} m{reach}{wave}>"


class OnAxis(NamedTuple):
    """`static_factor` stands for the cosine where there is no frequency. `induction` is −ω/c² or ω."""

    knots: Nodes
    coefficients: Pointer[f8]
    low: f8
    high: f8
    wave: Wave
    static_factor: parameter
    k_squared: parameter
    induction: parameter


class _Piece(NamedTuple):
    """The piece of the spline that was read last, which is the sampler's cache."""

    start: float
    end: float
    inv_width: Real
    coefficients: tuple[Real, ...]


@jitable
def _taylor(c: tuple[Real, ...], s: Real) -> tuple[Real, Real, Real, Real]:
    """A quintic's first four Taylor coefficients about s, by Horner's rule."""
    c4 = c[4] + s * c[5]
    c3 = c[3] + s * c4
    c2 = c[2] + s * c3
    c1 = c[1] + s * c2
    d4 = c4 + s * c[5]
    d3 = c3 + s * d4
    d2 = c2 + s * d3
    e4 = d4 + s * c[5]
    e3 = d3 + s * e4
    return c[0] + s * c1, c1 + s * d2, d2 + s * e3, e3 + s * (e4 + s * c[5])


@functools.cache
def on_axis(electric: bool, numbers: Numbers) -> Sampler:
    cast = scalar_type(numbers.geometry)
    to_state = scalar_type(numbers.state)
    wide = scalar_type(widened(numbers.state))
    cos_sin = cos_sin_for(numbers)
    zero = cast(0)
    nothing = (zero,) * 3
    blank = (zero,) * 6

    @jitable
    def piece_at(z: float, field: OnAxis) -> _Piece:
        cell = cell_at(z, field.knots)
        start, inv_width = load_pair(field.knots.cells, 2 * cell)
        c0, c1 = load_pair(field.coefficients, 6 * cell)
        c2, c3 = load_pair(field.coefficients, 6 * cell + 2)
        c4, c5 = load_pair(field.coefficients, 6 * cell + 4)
        coefficients = cast(c0), cast(c1), cast(c2), cast(c3), cast(c4), cast(c5)
        return _Piece(start, field.knots.cells[2 * cell + 2], cast(inv_width), coefficients)

    @jitable
    def sample(x: Vec, t: Real, field: OnAxis, piece: _Piece) -> Sampled:
        z = wide(x[2])
        if not (piece.start <= z) & (z < piece.end):
            if not (field.low <= z) & (z <= field.high):
                return nothing, nothing, piece
            piece = piece_at(z, field)
        per_metre = piece.inv_width
        f, slope, second, third = _taylor(piece.coefficients, to_state(z - piece.start) * per_metre)
        g = TWO * per_metre * per_metre * second + field.k_squared * f
        g_slope = _SIX * per_metre * per_metre * third + field.k_squared * slope
        quarter_r2 = _QUARTER * (x[0] * x[0] + x[1] * x[1])
        cos = field.static_factor
        induced = nothing
        if not vanishes(field.wave.frequency):
            cos, sin = cos_sin(turns_at(field.wave, t))
            around = field.induction * sin * (HALF * f - _QUARTER * quarter_r2 * g)
            induced = -around * x[1], around * x[0], zero
        outward = cos * per_metre * (_QUARTER * quarter_r2 * g_slope - HALF * slope)
        given = outward * x[0], outward * x[1], cos * (f - quarter_r2 * g)
        return given if electric else induced, induced if electric else given, piece

    return Sampler(
        "on_axis_Ez" if electric else "on_axis_Bz",
        signature_of(OnAxis, numbers),
        sample,
        jitable(lambda: _Piece(0.0, 0.0, zero, blank)),
        cache_size=9,
        invalidated=jitable(lambda piece: _Piece(0.0, 0.0, piece.inv_width, piece.coefficients)),
    )
