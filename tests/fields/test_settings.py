"""Fields, stops and screens whose numbers are Parameters: each setting has what its plain floats give."""

import ctypes
import functools
import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import pytest

import numgpu as ng
from numgpu.numbers import scanning
from numgpu.numbers.parameters import Parameter
from numgpu.numbers.projection import in_setting
from numgpu.numbers.roles import Numbers, plain
from numgpu.physics.jitable import jitable
from numgpu.runtime import choice, tables
from numgpu.runtime.arrays import view
from numgpu.runtime.cpu.device import CPU
from numgpu.runtime.kernels import Loop
from numgpu.runtime.packing import struct_layout
from numgpu.runtime.records import Pointer, RowPointer, f8, i8, real, scalar_type, signature_of
from numgpu.runtime.tables import read_row
from numgpu.surfaces.face_search import clear_box, first_cut, found_by_bisection, nearby
from numgpu.surfaces.face_table import FaceRow, FaceTable, tabulate_faces
from numgpu.surfaces.first_met import surface_test
from numgpu.surfaces.screens import as_screen

DUAL = Numbers("d3", "d3", "f8", "d3")
SETTINGS = np.array([[0.3, 0.5, 0.7], [0.0, 0.2, 0.0], [0.9, 0.1, -0.4], [0.1, 0.2, 0.3], [0.4, 0.0, 1.0]])
GRID = ng.Grid((4, 4, 6), 0.25, (-0.4, -0.4, 0))
DATA = np.sin(np.arange(3 * 96.0)).reshape(3, 4, 4, 6)
MAP = ng.GridField(GRID, B=DATA)
COMPLEX = ng.GridField(GRID, E=DATA + 1j * DATA[::-1])
Z = np.linspace(0, 1.5, 9)
R = np.linspace(0.01, 1, 6)
RING = ng.RZField([0, 0.1, 0.3], Z, B=(0, 0, 1 + np.outer([0, 1, 3], Z)))


def wave(x, y, z, t, a, pair):
    return a * math.sin(pair[0] * z), 0, 0, pair[1] * x, 0, 0


def from_table(x, y, z, t, table):
    return table[0, 1] * x, table[1, 0], 0, 0, 0, table[1, 1]


def beyond(x, y, z, t, limit):
    return z - limit


def magnets(a, b, c):
    """Their order and overlaps differ between the settings."""
    line = (
        ng.Quadrupole(a, b, c)
        + ng.Dipole(0.3, 0.2, a)
        + ng.Solenoid(c, 0.5, a)
        + ng.PlasmaLens(a + b, 0.1, 2.0)
    )
    return line + c * ng.Quadrupole(0.5, 0.4, 3.0).shifted((a, 0.1, b))


FIELDS = {
    "uniform": lambda a, b, c: ng.UniformField((a, 1, b), (0, c, a * b)) / (2 + c),
    "quadrupole": lambda a, b, c: ng.Quadrupole(a, b, c),
    "multipole": lambda a, b, c: ng.Multipole(a, b, 3, c).rotated((c, b, 1), a).shifted((b, 0, c)),
    "function": lambda a, b, c: ng.AnalyticField(wave, a=a, pair=[b, c]).between(c, c + b),
    "coil": lambda a, b, c: ng.Coil([[1, 0, 0], [0, 1, 0], [0, 0, 1]], 1e6 * a),
    "map": lambda a, b, c: (c * MAP).shifted((0, 0, a)).oscillating(1e9 * a, b),
    "complex map": lambda a, b, c: COMPLEX.oscillating(1e9 * a, c),
    "uneven ring": lambda a, b, c: RING.shifted((0.1 * a, 0, b)),
    "axis": lambda a, b, c: ng.RZField.from_axis(Z, Ez=np.cos(Z), frequency=1e9 * a, phase=b + 0.3),
    "flux": lambda a, b, c: ng.RZField.from_flux(R, Z, np.outer(R**2, 1 + Z), a).shifted((b, 0, 0)),
    "series": lambda a, b, c: ng.FieldSeries([0, 1e-9], [a * MAP, MAP.shifted((0, 0, b))]),
    "magnets": magnets,
    "multipoles": lambda a, b, c: sum(
        b * ng.Multipole(z, 0.2 + 0.1 * b, order, c).shifted((a, c, 0.1 * a))
        for z, order in ((0, 2), (0.1, 0), (0.6, 3), (0.7, 1))
    ),
    "function of a table": lambda a, b, c: ng.AnalyticField(from_table, table=[[1, a], [b, c]]),
    "table": lambda a, b, c: sum(
        ng.Multipole(0.3 * k + a, 0.1 + b, 2, c).rotated((0, 1, 0), 0.01 * a) for k in range(6)
    ),
}


def parameters(slopes=False, settings=SETTINGS):
    seeds = np.eye(3)[:, None].repeat(len(settings), 1) if slopes else [None] * 3
    return [Parameter(name, *each) for name, *each in zip("abc", np.transpose(settings), seeds, strict=True)]


class Probe(NamedTuple):
    rows: Annotated[Any, "rows"]
    points: Pointer[f8]
    n: i8
    out: Pointer[real]


@functools.cache
def probe(sampler, numbers):
    sample, empty_cache, cast = sampler.sample, sampler.empty_cache, scalar_type(numbers.state)

    @jitable
    def body(i, args):
        k = 3 * (i % args.n)
        x = cast(args.points[k]), cast(args.points[k + 1]), cast(args.points[k + 2])
        E, B, _ = sample(x, 3e-10, read_row(args.rows, i // args.n), empty_cache())
        parts = cast(E[0]), cast(E[1]), cast(E[2]), cast(B[0]), cast(B[1]), cast(B[2])
        for part in range(6):
            args.out[6 * i + part] = parts[part]

    return Loop("probe_settings", signature_of(Probe, numbers, rows=RowPointer(sampler.signature)), body)


def sampled(field, settings, device, numbers):
    """Indexed by setting, point, component, and then value and slopes."""
    device = choice.named(device)
    points = np.random.default_rng(1).uniform((-0.3, -0.3, -0.5), (0.3, 0.3, 2.5), (200, 3))
    sampler, record = field._sampling(device, numbers)
    rows = tables.rows_by_setting(device, sampler.signature, record, settings)
    out = device.new((settings, len(points), 6, 4 if numbers is DUAL else 1), numbers.geometry)
    args = Probe(rows, device.holding_copy(view(points), np.float64), len(points), out)
    device.foreach(probe(sampler, numbers), settings * len(points), args)
    return device.download(out)


@pytest.mark.simulator
@pytest.mark.parametrize(("name", "real"), [*((name, "f8") for name in FIELDS), ("magnets", "f4")])
def test_each_setting_has_the_bits_of_its_floats(name, real, device):
    together = sampled(FIELDS[name](*parameters()), len(SETTINGS), device, plain(real))
    alone = [sampled(FIELDS[name](*row), 1, device, plain(real))[0] for row in SETTINGS.tolist()]
    np.testing.assert_array_equal(together, alone)
    assert np.any(together[0] != together[2])


@pytest.mark.parametrize("name", list(FIELDS)[:-2])
def test_slopes_match_differences_also_at_zero(name, device):
    settings = SETTINGS + np.array([0, 1e-3, 0])  # no length is zero
    found = sampled(FIELDS[name](*parameters(True, settings)), len(settings), device, DUAL)

    def values(step):
        return sampled(FIELDS[name](*parameters(False, settings + step)), len(settings), device, plain("f8"))

    expected = [values(0), *((values(step) - values(-step)) / 2e-7 for step in 1e-7 * np.eye(3))]
    np.testing.assert_allclose(found, np.concatenate(expected, axis=-1), rtol=1e-5, atol=1e-6)


def test_slopes_in_a_plain_slot_are_refused():
    with pytest.raises(TypeError, match="a has 3 slope"):
        FIELDS["function of a table"](*parameters(True))._sampling(CPU, DUAL)
    with pytest.raises(TypeError, match="a has 3 slope"):
        sampled(FIELDS["complex map"](*parameters(True)), len(SETTINGS), "cpu", DUAL._replace(time="f8"))


@pytest.mark.parametrize("name", FIELDS)
def test_each_setting_has_the_extents_of_its_floats(name):
    def cells(term):
        return (term._cell_grid() or ())[:4]

    def extents(field):
        own = [(term._bounds(plain("f8")), term._detail(), cells(term)) for term in field._terms()]
        return own, field._timing(), [part.kind for part in field._outline()]

    field = FIELDS[name](*parameters())
    with scanning.within(scanning.Part(len(SETTINGS))):
        together = extents(field)
    for setting, row in enumerate(SETTINGS.tolist()):
        assert in_setting(together, setting)[:2] == extents(FIELDS[name](*row))[:2]
        assert extents(in_setting(field, setting)) == extents(FIELDS[name](*row))
    assert repr(field)


def stops(a, b, c):
    return [
        ng.Plane((a, 0, b), (c, a, 1)),
        ng.Box((-math.inf, c - 1, 0), (a, 2, b), outside=True),
        ng.Sphere((a, b, c), 1 + c),
        ng.Cylinder((a, 0, 0), (b, 1, c), 1 + a),
        ng.StopWhere(beyond, limit=c),
        *ng.GridField(GRID, B=DATA, outside="stop").rotated((1, 0, 0), a).shifted((0, b, 0))._edges(),
    ]


def row_of(signature, record, settings):
    size = struct_layout(signature).size
    size += -size % 8
    rows = tables.rows_by_setting(CPU, signature, record, settings)
    return np.frombuffer(ctypes.string_at(rows.address, size * settings), np.uint8).reshape(settings, size)


@pytest.mark.parametrize("real", ["f8", "f4"])
def test_stops_pack_as_their_floats_do(real):
    def packed(numbers, settings):
        surfaces = [stop._surface(CPU, plain(real), 1) for stop in stops(*numbers)]
        test, record = surface_test(surfaces, CPU, plain(real))
        return row_of(test.signature, record, settings)

    alone = [packed(row, 1)[0] for row in SETTINGS.tolist()]
    np.testing.assert_array_equal(packed(parameters(), len(SETTINGS)), alone)


def test_slopes_reach_the_stops():
    def packed(numbers, types):
        surfaces = [
            stop._surface(CPU, types, 1) for stop in stops(*numbers) if type(stop) is not ng.StopWhere
        ]
        return np.hstack([row_of(each.shape.signature, each.parameters, len(SETTINGS)) for each in surfaces])

    def values(step):
        return np.nan_to_num(packed(parameters(False, SETTINGS + step), plain("f8")).view(float))

    settings = len(SETTINGS)
    slopes = packed(parameters(True), DUAL).view(float).reshape(settings, -1, 4)[..., 1:]
    differences = [(values(step) - values(0)) / 1e-7 for step in 1e-7 * np.eye(3)]
    np.testing.assert_allclose(slopes, np.stack(differences, axis=-1), atol=1e-5)


class Meeting(NamedTuple):
    stops: Annotated[Any, "stops"]
    faces: Annotated[Any, "faces"]
    out: Pointer[real]


@pytest.mark.slow
def test_a_kernel_finds_the_slopes_of_where_a_path_meets_stops_and_faces(device):
    """The path goes from (x, 0, 0) to (x + 2, 0, 2). The wall is at r = 0.7."""
    device = choice.named(device)
    a, b, c = parameters(True, [[0.3, 0.5, 0.7], [1.3, 1.6, 0.2]])
    wall = ng.Wall([0, 0.7, 0.7, 0], [-1, -1, 3, 3])
    surfaces = [stop._surface(device, DUAL, 1) for stop in (ng.Plane((0, 0, a), (0, 0, 1)), wall)]
    test, record = surface_test(surfaces, device, DUAL)
    table = tabulate_faces(ng.Dipole(b, 1, 1)._faces(), (), device, DUAL)
    signatures = {"stops": (test.signature, "d3"), "faces": signature_of(FaceTable, DUAL)}
    first_met, cast = test.first_met, scalar_type("d3")

    @jitable
    def body(setting, args):
        stops, x = read_row(args.stops, setting)
        faces = read_row(args.faces, setting)
        start, end = (x, cast(0), cast(0)), (x + 2, cast(0), cast(2))
        near = nearby(faces, found_by_bisection(faces, start), start, end)
        args.out[3 * setting] = cast(first_met(start, end, 0.0, 1.0, stops)[0])
        args.out[3 * setting + 1] = cast(first_cut(faces, near, start, end))
        args.out[3 * setting + 2] = cast(clear_box(faces, near, start).high[2])

    pointers = {name: RowPointer(signature) for name, signature in signatures.items()}
    out = device.new((2, 3, 4), np.float64)
    stops = tables.rows_by_setting(device, signatures["stops"], (record, 0.1 * c), 2)
    faces = tables.rows_by_setting(device, signatures["faces"], table, 2)
    device.foreach(
        Loop("meet_with_slopes", signature_of(Meeting, DUAL, **pointers), body), 2, Meeting(stops, faces, out)
    )
    expected = [
        [[0.15, 0.5, 0, 0], [0.25, 0, 0.5, 0], [0.5, 0, 0, 0]],
        [[0.34, 0, 0, -0.05], [0.8, 0, 0.5, 0], [1.6, 0, 0, 0]],
    ]
    np.testing.assert_allclose(device.download(out), expected, atol=1e-12)


def face_rows(field, screens, numbers, setting=0):
    """The FaceRows that a setting has, flattened."""
    table = tabulate_faces(field._faces(), list(map(as_screen, screens)), CPU, numbers)
    address = table.rows.values[setting] if hasattr(table.rows, "values") else table.rows.address
    layout = struct_layout(signature_of(FaceRow, numbers))
    rows = np.array(
        list(
            layout.iter_unpack(
                ctypes.string_at(int(address), layout.size * in_setting(table.length, setting))
            )
        )
    )
    return rows[~np.isnan(rows).any(axis=1)]


LINES = {
    "magnets": magnets,
    "end to end": lambda a, b, c: ng.Quadrupole(a, b, 1) + ng.Dipole(c, 0.2, 1) + ng.Solenoid(0.5, 0.1, a),
    "tilted": lambda a, b, c: (c * magnets(0.1, b, a)).rotated((a, 1, 0), c).shifted((a, b, 0)),
    "maps": lambda a, b, c: (
        MAP + MAP.shifted((0, 0, 1.25 + a)) + RING.shifted((b, 0, 0)) + RING.shifted((0, 0, c))
    ),
    "windows": lambda a, b, c: (
        (MAP + ng.Solenoid(a, 1, 1).between(0, b)).between(2 * c, 3).shifted((0, 0, b))
    ),
}


@pytest.mark.parametrize("real", ["f8", "f4"])
@pytest.mark.parametrize("name", LINES)
def test_each_setting_has_the_faces_and_screens_of_its_floats(name, real):
    def rows(a, b, c, setting=0):
        screens = [ng.Plane((0, 0, a), (0, 0, 1)), ng.Screen((b, 0, c), (a, 0, 1))]
        return face_rows(LINES[name](a, b, c), screens, plain(real), setting)

    for setting, floats in enumerate(SETTINGS.tolist()):
        found, alone = rows(*parameters(), setting), rows(*floats)
        for table in found, alone:
            table[(table[:, 7] == 0) & (table[:, 11] == 0), 8:11] = 0  # only cylinders and kicks use a point
            table[:, 12] = table[:, 12] != 0  # the address of a kick's shape
        assert sorted(found.tolist()) == sorted(alone.tolist())
        np.testing.assert_array_equal(found[:, :3], alone[:, :3])


def test_faces_that_meet_stay_apart_unless_they_move_together():
    a, _, _ = parameters(True, [[0.5, 0, 0]])

    def offsets(field):
        return sorted(face_rows(field, [], DUAL)[:, 3:5].tolist())

    first = ng.Quadrupole(0, a, 1)
    assert offsets(first + ng.Dipole(0.5, 1, 1)) == [[0, 0], [0.5, 0], [0.5, 1], [1.5, 0]]
    assert offsets(first + ng.Dipole(a, 1, 1)) == [[0, 0], [0.5, 1], [1.5, 1]]


def test_a_solenoid_of_no_strength_keeps_its_edges_for_a_slope():
    a, b, _ = parameters(True, [[0.0, 0.0, 0.0]])
    rows = face_rows(ng.Solenoid(0, 1, a) + ng.Dipole(0, 1, 1), [], DUAL)
    assert sorted(rows[:, -24:-22].tolist()) == [[0, -1], [0, 0], [0, 0], [0, 1]]
    with pytest.raises(ValueError, match="a Solenoid cannot oscillate"):
        ng.Solenoid(0, 1, a).oscillating(1.0)
    with pytest.raises(ValueError, match="a Solenoid has no length"):
        ng.Solenoid(0, b, 1.0)._faces()
    assert repr((a * ng.Dipole(0, 1, 1)).oscillating(1.0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda a, b, c: ng.Dipole(0, c, 1), "length is -0.4 m"),
        (lambda a, b, c: MAP.between(a, b), r"between\(0.9, 0.1\)"),
        (lambda a, b, c: MAP.rotated((a, 0, c), 1), "axis must have a direction"),
        (lambda a, b, c: ng.Sphere((0, 0, 0), b), "radius must be above zero"),
        (lambda a, b, c: ng.Box((0, 0, 0), (1, 1, c)), r".* high \(1.0, 1.0, -0.4\)"),
        (lambda a, b, c: ng.RZField.from_axis(Z, Ez=1j * Z, frequency=a), "Ez is complex"),
        (lambda a, b, c: ng.RZField.from_flux(Z, Z, np.zeros((9, 9)), a), "F is 0.3"),
        (lambda a, b, c: ng.AnalyticField(wave, a=1, pair=[1, a + math.inf]), r"parameter pair\[1\]"),
    ],
)
def test_every_setting_is_checked(make, message):
    with pytest.raises(ValueError, match=message):
        make(*parameters())


def test_a_series_compares_the_values_of_its_edges():
    a, _, _ = parameters()
    ending = ng.GridField(GRID, B=DATA, outside="stop")
    assert ng.FieldSeries([0, 1], [ending.shifted((0, 0, 2 * a)), ending.shifted((0, 0, a + a))])._edges()
    with pytest.raises(ValueError, match="other edges"):
        ng.FieldSeries([0, 1], [ending.shifted((0, 0, a)), ending.shifted((0, 0, 2 * a))])
