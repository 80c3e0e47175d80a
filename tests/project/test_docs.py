"""The manual's samples run, its links lead somewhere, and its reference is whole.

A page's Python blocks run in order, in one namespace. A comment on the line before a block can say that it
`needs a GPU`, `needs a toolkit` or `needs Xopt`, or that it is `not run` because it is only a fragment.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import numgpu as ng
from tests.compat.support import needs_compiler

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (needs a GPU|needs a toolkit|needs Xopt|not run)[^\n]*-->\n)?```python\n(.*?)^```", re.M | re.S
)
EXCERPT = re.compile(r"^<!-- not run: from (\S+) -->\n```python\n(.*?)^```", re.M | re.S)
MARKS = {"": (), "needs a GPU": pytest.mark.gpu, "needs a toolkit": needs_compiler, "needs Xopt": ()}
NEEDS = {
    "particle_group": "beamphysics",
    "ng.io": "h5py",
    "ng.plot": "matplotlib",
    "mpi4py": "mpi4py",
    "cupy": "cupy",
    "fbpic": "fbpic",
    "xopt": "xopt",
}
LASTING = ("mpi4py", "signal.signal", "fbpic")
"""What leaves its settings to the rest of the process, or to every later subprocess."""


def samples():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text())
        for note, marks in MARKS.items():
            if sources := [source for found, source in blocks if found == note]:
                sources = [blocks[0][1], *sources] if note == "needs Xopt" else sources
                yield pytest.param(sources, id=f"{page.name} {note}".strip(), marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize("sources", list(samples()))
def test_samples_run(sources, tmp_path, monkeypatch):
    text = "\n".join(sources)
    for use, module in NEEDS.items():
        if use in text:
            pytest.importorskip(module)
    script = tmp_path / "sample.py"
    script.write_text(text)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.chdir(tmp_path)
    if any(use in text for use in LASTING):
        subprocess.run([sys.executable, script], check=True)
    else:
        runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_architecture_page_follows_the_source():
    text = (ROOT / "docs" / "architecture.md").read_text()
    for path, excerpt in EXCERPT.findall(text):
        source = (ROOT / path).read_text()
        assert [line for line in excerpt.splitlines() if line not in source] == []
    paths = re.findall(r"`([\w/]+(?:\.pyi?|/))`", text)
    homes = (ROOT, ROOT / "numgpu", ROOT / "numgpu" / "runtime")
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []


def test_the_reference_names_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in ng.__all__ if not re.search(rf"`{name}\b", text)] == []
