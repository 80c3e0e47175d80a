"""Find the messages of `rules` in a log, in linear time and bounded memory."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate
from typing import IO, NamedTuple

from numgpu.compat.logs import rules
from numgpu.compat.logs.decoding import MARGIN, Window, windows
from numgpu.compat.logs.squeezing import printable, squeeze, unescaped, unprefixed

_EVIDENCE = 240  # characters quoted from a line
_REACH = 400  # squeezed characters between a refusal and the name of whoever refused
_VARIETY = 64  # different sets of numbers kept for one kind of message
_REPEATS = 8  # lines of one shape that are tried on every rule, in each window
_DIGITS = bytes.maketrans(b"0123456789", b"1" * 10)
_SOURCE_CODE = re.compile(rb"(?:==|!=|except\(?|enums\.)(?:[a-z]{1,12}\.){0,3}\Z")
_ASSEMBLER = re.compile(rb"ptxas(?:[^']{0,200}\.ptx|/[^']{0,200})line\d{1,9}(?:fatal|error)\Z")
_IN_PROCESS = re.compile(rb"ptxinputline\d{1,9}(?:fatal|error)\Z")
_LINKER = re.compile(rb"(nvjitlink)|culink|cumoduleload|cudaerror")


@dataclass(frozen=True)
class Clue:
    """A message that was recognised: a key of `rules.MESSAGES`, or "" for background, and what it states."""

    suspects: str
    facts: tuple[tuple[str, str], ...]
    line: int = field(default=0, compare=False)
    evidence: str = field(default="", compare=False)


class _Rule(NamedTuple):
    suspects: str
    anchor: bytes
    pattern: re.Pattern[bytes]


class _View:
    """A window's text squeezed into one line, and the way back to the lines that were written."""

    def __init__(self, window: Window, text: str) -> None:
        self.window = window
        self._lined = squeeze(text)
        self.flat = self._lined.replace(b"\n", b"")
        self.start = len(_flat(text[:MARGIN])) if window.cut_before else 0
        self.stop = len(self.flat) - (len(_flat(text[-MARGIN:])) if window.cut_after else 0)

    @cached_property
    def _lines(self) -> tuple[list[str], list[int]]:
        return self.window.text.split("\n"), [0, *accumulate(map(len, self._lined.split(b"\n")))]

    def locate(self, match: re.Match[bytes]) -> tuple[int, str]:
        """The number of the line in which `match` starts, and the words around it."""
        lines, offsets = self._lines
        first, last = (bisect_right(offsets, offset) - 1 for offset in (match.start(), match.end() - 1))
        text = " ".join(lines[first : last + 1])
        skip = _index(text, match.start() - offsets[first]) - _EVIDENCE // 3
        quote = printable(text) if len(text) <= _EVIDENCE else printable(text[max(skip, 0) :][:_EVIDENCE])
        return self.window.line + first, quote


def scan(stream: IO[bytes]) -> list[Clue]:
    """Each different clue in the log, where it first occurs."""
    clues: dict[tuple[str, tuple[tuple[str, str], ...]], Clue] = {}
    variety: Counter[tuple[str, ...]] = Counter()
    for window in windows(stream):
        for view, rule, match in _matches(window):
            suspects, facts = key = _read(rule, match)
            if key in clues or _is_source_code(match):
                continue
            kind = (suspects, *dict(facts))
            variety[kind] += 1
            if variety[kind] <= _VARIETY:
                clues[key] = Clue(suspects, facts, *view.locate(match))
    return sorted(clues.values(), key=lambda clue: clue.line)


@cache
def _rules() -> list[_Rule]:
    table = {**rules.MESSAGES, "": rules.BACKGROUND + rules.CODE_FORMS}
    return [_compile(suspects, pattern) for suspects, patterns in table.items() for pattern in patterns]


def _compile(suspects: str, pattern: str) -> _Rule:
    pattern = re.sub(r"(?<!\\)'", "'?", pattern.replace(" ", ""))
    anchor = re.split(r"[^a-z/]", pattern)[0]
    return _Rule(suspects, anchor.encode(), re.compile(pattern.encode()))


def _matches(window: Window) -> Iterator[tuple[_View, _Rule, re.Match[bytes]]]:
    """Search the text as it is, and without its prefixes: taking those off can take off too much."""
    candidates = _candidates(window.text)
    for text in dict.fromkeys([window.text, unprefixed(window.text)]) if candidates else ():
        view = _View(window, text)
        for rule in candidates:
            for match in rule.pattern.finditer(view.flat, view.start):
                if match.start() <= view.stop:
                    yield view, rule, match


def _candidates(text: str) -> list[_Rule]:
    """The rules worth running. A job log is a few lines repeated with other numbers, so look at a few."""
    lines = unescaped(text).encode().translate(_DIGITS).split(b"\n")
    left = dict.fromkeys(lines, _REPEATS)
    kept = []
    for line in lines:
        if left[line]:
            left[line] -= 1
            kept.append(line)
    shapes = b"\n".join(kept).decode()
    flat = b" ".join({_flat(shapes), _flat(unprefixed(shapes))})
    return [rule for rule in _rules() if rule.anchor in flat and rule.pattern.search(flat)]


def _read(rule: _Rule, match: re.Match[bytes]) -> tuple[str, tuple[tuple[str, str], ...]]:
    facts = {name: value.decode() for name, value in match.groupdict().items() if value}
    if "code" in facts:
        return rules.CODES.get(int(facts["code"]), ""), ()
    return _who_refused(match) if rule.suspects == rules.REFUSED_PTX else rule.suspects, tuple(facts.items())


def _who_refused(match: re.Match[bytes]) -> str:
    """The driver, nvJitLink and ptxas refuse a PTX version in the same words: tell which of them it was."""
    before = match.string[max(match.start() - _REACH, 0) : match.start()]
    in_process = _IN_PROCESS.search(before[-32:])
    if not in_process and _ASSEMBLER.search(before):
        return "compiler-too-old"
    named = _LINKER.findall(before)[-1:] or _LINKER.findall(match.string, match.end(), match.end() + _REACH)
    if named:
        return "nvjitlink-too-old" if named[0] else "ptx-too-new"
    return rules.UNNAMED_LINKER if in_process else rules.REFUSED_PTX


def _is_source_code(match: re.Match[bytes]) -> bool:
    """Whether an error's name is only being compared with or caught, in a line that a traceback quotes."""
    before = match.string[max(match.start() - 48, 0) : match.start()]
    return match[0].startswith(b"cuda") and b"===" not in before and bool(_SOURCE_CODE.search(before))


def _flat(text: str) -> bytes:
    return squeeze(text).replace(b"\n", b"")


def _index(text: str, offset: int) -> int:
    """Where in `text` its squeezed character number `offset` comes from."""
    return bisect_right(range(len(text)), offset, key=lambda stop: len(_flat(text[:stop])))
