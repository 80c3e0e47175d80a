"""Turn a log's bytes, however they were saved, into overlapping windows of text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

BLOCK = 1 << 20  # bytes read at a time
MARGIN = 4096  # characters of context that a message is sure to have on either side

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_NOT_TEXT = {
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive or an office document",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x7fELF": "a program or a core dump",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Window:
    """A stretch of a log, and the number of the line in which it starts.

    Neighbouring windows overlap, so what starts within `MARGIN` of a cut end can be left to the neighbour.
    """

    text: str
    line: int
    cut_before: bool
    cut_after: bool


class _Rewound(io.RawIOBase):
    """A stream that cannot seek, such as a pipe, with its first bytes put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def windows(stream: IO[bytes]) -> Iterator[Window]:
    """Read `stream` to its end, a block at a time. Raises ValueError where it holds no text."""
    text, line, cut = "", 1, False
    for piece in _decode(_blocks(stream)):
        if len(text) > 8 * MARGIN:
            yield Window(text, line, cut, True)
            line += text.count("\n", 0, -4 * MARGIN)
            text, cut = text[-4 * MARGIN :], True
        text += piece
    yield Window(text, line, cut, False)


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    block = stream.read(BLOCK)
    for magic, kind in _NOT_TEXT.items():
        if block.startswith(magic):
            raise ValueError(f"it is {kind}; give the error as text")
    try:
        unpack = next((opener for magic, opener in _UNPACKERS.items() if block.startswith(magic)), None)
        if unpack:
            stream = unpack(_Rewound(block, stream))
            block = stream.read(BLOCK)
        while block:
            yield block
            block = stream.read(BLOCK)
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"the compressed file is damaged ({error}); unpack what is left of it") from error


def _decode(blocks: Iterator[bytes]) -> Iterator[str]:
    """Decode as UTF-8 with the NULs dropped, which also reads the ASCII in UTF-16 that was appended to it."""
    decoder = None
    for block in blocks:
        decoder = decoder or codecs.getincrementaldecoder(_encoding(block))(errors="replace")
        yield decoder.decode(block).replace("\0", "")


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if min(even, odd) < len(head) / 20 and max(even, odd) > len(head) * 0.45:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"
