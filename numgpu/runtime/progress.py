"""A progress line on standard error."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

Report = Callable[[int], object]
_NO_BAR = contextlib.nullcontext(lambda done: None)


def progress_bar(total: int, wanted: bool | None, **style: Any) -> contextlib.AbstractContextManager[Report]:
    """Gives a function to tell of work done. With None, the bar shows on a terminal. `style` is tqdm's."""
    shows = sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted
    return _bar(total, style) if shows else _NO_BAR


@contextlib.contextmanager
def _bar(total: int, style: dict[str, Any]) -> Iterator[Report]:
    from tqdm import tqdm

    with tqdm(total=total, **style) as bar:
        yield bar.update
