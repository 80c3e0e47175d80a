"""What commit 592328f stored opens whole, and behaves as what is made now."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import numgpu as ng
from numgpu.cli import main
from tests.stored import make_592328f as make
from tests.stored.alike import assert_alike

FOLDER = Path(__file__).with_name("592328f")
ROUNDING = 1e-9
"""Another machine's sines differ in the last bit, and spline fits and emittances magnify that."""


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(gzip.decompress((FOLDER / "objects.pickle.gz").read_bytes()))


def test_a_pickled_self_field_has_the_values_that_it_had(stored):
    """On its grid and beyond. A new one has another grid."""
    E = [
        (0.0613821223673, -1.51907425405e-4),
        (0.0544807839812, -9.61666959416e-5),
        (0.0787665615780, -1.71483664015e-5),
    ]
    B = [(-1.71004901049e-10, 2.83586562663e-12), (6.81759280167e-11, -4.47982502388e-12), (0, 0)]
    for field in stored["self field"], pickle.loads(pickle.dumps(stored["self field"])):
        np.testing.assert_allclose(field.at([0.2, 11], [-0.15, 6.9], [0.56, 7.5]), [E, B], rtol=1e-8)


@pytest.mark.parametrize("name", [name for name in make.MAKERS if name != "self field"])
def test_a_pickle(stored, name):
    fresh = make.MAKERS[name]()
    if name in ("beam on a screen", "slices in time"):  # these lack the sums for a longitudinal emittance
        fresh._drifted = None
    assert_alike(stored[name], fresh, ROUNDING)
    assert_alike(pickle.loads(pickle.dumps(stored[name])), stored[name])


def test_a_pickled_error_and_report(stored):
    error, report = stored["error"], stored["report"]
    assert (type(error), str(error)) == (ng.ToolkitMismatchError, "No repair worked.")
    assert (error.pin, list(error.attempts)) == (make.OTHERS["pin"](), [make.ATTEMPT])
    assert (type(report), report.device, report.repairs) == (type(ng.bind("cpu")), "cpu", ())
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_pickled_map_can_be_updated():
    field = pickle.loads(gzip.decompress((FOLDER / "objects.pickle.gz").read_bytes()))["yee map"]
    fresh = make.FIELDS["yee map"]()
    for each in (field, fresh):
        each.update(B=make.DATA[0])
    assert_alike(field, fresh, 1e-6)


@pytest.mark.simulator
def test_what_was_pickled_on_a_gpu(device):
    if device == "cpu":
        pytest.skip("they open on their GPU")
    stored = pickle.loads((FOLDER / "gpu_objects.pickle").read_bytes())
    p, fresh = stored["births"], make.born(device)
    assert p.device == "cuda"
    assert_alike(p, fresh, 1e-6)
    np.testing.assert_array_equal(ng.to_numpy(stored["x"]), ng.to_numpy(p.x))
    found, wanted = (ng.gather(field, p)[1] for field in (stored["updated map"], make.updated_map()))
    np.testing.assert_allclose(*([ng.to_numpy(part) for part in B] for B in (found, wanted)), rtol=1e-5)


def test_checkpoints_of_format_2():
    pytest.importorskip("h5py")
    born = make.born()
    del born.label
    assert_alike(ng.io.read_particles(FOLDER / "births.h5"), born, 1e-6)
    assert_alike(ng.io.read_particles(FOLDER / "centres.h5"), make.centres(), ROUNDING)


def test_a_doctor_record_of_format_2(capsys):
    main(["doctor", "--from", str(FOLDER / "doctor.json"), "--json"])
    now, then = json.loads(capsys.readouterr().out), json.loads((FOLDER / "doctor.json").read_bytes())
    assert then["record"]["format"] == 2
    assert (now["record"], now["verdict"], now["pin"]["cuda"]) == (then["record"], then["verdict"], "12.2")
    assert [each["cause"] for each in now["findings"]] == [each["cause"] for each in then["findings"]]
