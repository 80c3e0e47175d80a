from pathlib import Path

import pytest

from tests.mpi.launcher import run_python


@pytest.mark.slow
def test_a_scan_over_two_ranks(device):
    assert run_python(2, Path(__file__).with_name("scans.py"), device).count(" passed") == 2
