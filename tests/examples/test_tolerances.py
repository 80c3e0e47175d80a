"""The example of misaligned lines, against thick-lens matrices."""

import numpy as np
import pytest
from scipy import linalg


@pytest.mark.slow
def test_the_orbits_are_those_of_the_shifted_and_rolled_lenses(run_example):
    _, found = run_example("tolerances", "--lines", 12, "--particles", 20)
    drift = np.kron(np.eye(2), [[1, 0.2], [0, 1]])
    for errors, orbit in zip(found["errors"], found["found"]["x"], strict=True):
        state, expected = np.zeros(4), []
        for i, (x, y, roll) in enumerate(errors):
            k = -((-1) ** i) * found["STRENGTH"]
            lens = linalg.expm(0.1 * linalg.block_diag([[0, 1], [-k, 0]], [[0, 1], [k, 0]]))
            turn = np.kron([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]], np.eye(2))
            shift = np.array([x, 0, y, 0])
            state = drift @ (turn.T @ lens @ turn @ (drift @ state - shift) + shift)
            expected.append(state[0])
        np.testing.assert_allclose(orbit, expected, atol=2e-8)
    assert found["found"]["passed"].tolist() == [found["study"](each)["passed"] for each in found["errors"]]
