"""Read pytest's report."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree


def tally(report: Path) -> int:
    """How many tests passed. A run in which all were skipped proves nothing, and is an error."""
    cases = ElementTree.parse(report).iter("testcase")
    passed = sum(not {child.tag for child in case} & {"skipped", "failure", "error"} for case in cases)
    if not passed:
        raise AssertionError(f"no test passed in {report}")
    return passed
