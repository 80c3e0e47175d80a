import json

import pytest

from numgpu.cli import main
from tests.compat.support import driver_double, numgpu


def test_json_for_flags(capsys):
    assert main(["pin", "--driver", "535.104.05", "--gpu", "sm_80", "--json"]) == 0
    pin = json.loads(capsys.readouterr().out)
    assert (pin["cuda"], pin["conda"], pin["pip"]) == ("12.2", "cuda-version=12.2", "cuda-toolkit==12.2.*")


def test_no_fit_is_status_1_and_names_the_driver(capsys):
    assert main(["pin", "--driver", "550", "--gpu", "sm_120"]) == 1
    assert "driver 570.26" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags", [["--driver", "12.2"], ["--driver-cuda", "535"], ["--gpu", "A100"], ["--driver", ""]]
)
def test_a_bad_value_is_named_as_wrong_usage(capsys, flags):
    with pytest.raises(SystemExit, match="2"):
        main(["pin", *flags])
    assert f"{flags[1]!r} is not" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "cuda"), [([], "12.4"), (["--gpu", "sm_35"], "11.8")])
def test_without_flags_it_asks_the_driver(tmp_path_factory, flags, cuda):
    done = numgpu("pin", "--json", *flags, env=driver_double(tmp_path_factory))
    assert json.loads(done.stdout)["cuda"] == cuda


def test_write_sets_the_pin_or_leaves_the_file(tmp_path, capsys):
    path = tmp_path / "environment.yml"
    path.write_text("channels: [conda-forge]\ndependencies:\n  - cuda-version=13.0\n")
    assert main(["pin", "--driver", "550", "--write", str(path)]) == 0
    written = path.read_text()
    assert "cuda-version=12.4" in written
    assert main(["pin", "--driver", "550", "--gpu", "sm_120", "--write", str(path)]) == 1
    assert path.read_text() == written
    assert "left unchanged" in capsys.readouterr().err
