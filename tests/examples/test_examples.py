"""The examples, at small size."""

import re

import pytest


def test_quickstart_finds_the_drift_and_says_where_it_ran(device, run_example):
    printed, _ = run_example("quickstart", "--particles", 20_000, figure=False)
    assert printed.startswith("Running on the CPU" if device == "cpu" else "Running on the GPU")
    assert float(re.search(r"Drift velocity: (\S+)", printed)[1]) == pytest.approx(1e6, rel=3e-3)


def test_the_mirror_loses_its_loss_cone(run_example):
    _, found = run_example("mirror", "--particles", 500)
    assert found["lost"].mean() == pytest.approx(1 - 0.5**0.5, abs=0.004)


def test_the_radiograph_has_every_proton_and_some_contrast(run_example):
    _, found = run_example("radiograph", "--particles", 40_000, "--nodes", 48)
    assert found["arrived"] == 40_000
    assert found["counts"].var() > 3 * found["counts"].mean()  # shot noise alone would make them equal


def test_only_radiation_takes_energy_from_the_beam(run_example):
    printed, _ = run_example("laser_collision", "--particles", 100)
    (before, lorentz), (_, radiated) = (
        map(float, pair) for pair in re.findall(r"(\S+) MeV before, (\S+)", printed)
    )
    assert lorentz == pytest.approx(before, abs=0.2)
    assert 0.4 < radiated / before < 0.8
