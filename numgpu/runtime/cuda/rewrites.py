"""Changes to the compiler's PTX, before it is linked."""

from __future__ import annotations

import collections
import re

_REGISTER = re.compile(r"%rd?\d+")
_ATOMIC_ADD = re.compile(r"\batom(\.global\.add\.u(?:32|64))\s+(%rd?\d+),")
_INLINE_PTX_OR_BIT_FIELD = re.compile(
    r"// begin inline asm.*?// end inline asm|\bbfe\.u64\s+(%rd\d+), (%rd\d+), (\d+), (\d+);", re.DOTALL
)


def without_unused_replies(ptx: str) -> str:
    """Turn an atomic addition whose result nothing reads into `red`, for which the GPU sends none back.

    ptxas does so for a whole program, but not for the linker.
    """
    mentions = collections.Counter(_REGISTER.findall(ptx))
    return _ATOMIC_ADD.sub(lambda found: f"red{found[1]}" if mentions[found[2]] == 1 else found[0], ptx)


def with_signs_extended(ptx: str) -> str:
    """Undo a wrong optimisation that libnvvm makes up to 11.5, and after that for GPUs before sm_70.

    It joins a signed shift and a mask into an unsigned bit field, even if the mask reaches the copies of the
    sign that were shifted in. That is how `a[i]` adds a length of 3, 7, 15, ... to a negative index. After an
    unsigned shift such a mask does nothing and is dropped, so a field past bit 63 always was a signed one.
    """
    return _INLINE_PTX_OR_BIT_FIELD.sub(_as_shift_and_mask, ptx)


def _as_shift_and_mask(found: re.Match[str]) -> str:
    result, source, start, length = found.groups()
    if result is None or int(start) + int(length) <= 64:
        return found[0]
    mask = (1 << int(length)) - 1
    return f"shr.s64 {result}, {source}, {start};\n\tand.b64 {result}, {result}, {mask};"
