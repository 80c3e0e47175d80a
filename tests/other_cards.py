"""Run another card's code paths on the GPU that is here: `pytest --require-gpu -m gpu --as-card sm_75`.

Kernels are compiled for that card, and only linked for this one. They get its shared memory and its number of
multiprocessors. Processes that a test starts see the real card.
"""

import re
from typing import NamedTuple

from numgpu.compat import gpus
from numgpu.compat.linking import ladder
from numgpu.runtime.cuda import compiler, context, launch


class Card(NamedTuple):
    shared_bytes: int
    multiprocessors: int


CARDS = {
    "sm_52": Card(48 << 10, 24),  # Tesla M40
    "sm_75": Card(64 << 10, 40),  # T4
    "sm_120": Card(99 << 10, 170),  # RTX 5090
}
MULTIPROCESSORS, MOST_SHARED_BYTES = 16, 97  # of a device
STATIC_SHARED_BYTES = 1  # of a function


class RetargetingLadder:
    """The repair ladder, as the compiler sees it."""

    @staticmethod
    def build(compile_for, arch, **options):
        def retargeted(real):
            return re.sub(r"^\.target \w+", f".target {real}", compile_for(arch), flags=re.MULTILINE)

        return ladder.build(retargeted, str(gpus.arch_of(0)), **options)


def install(arch):
    card = CARDS[arch]
    own = {MULTIPROCESSORS: card.multiprocessors, MOST_SHARED_BYTES: card.shared_bytes}
    attribute = context.Context.attribute
    allow_shared = launch.Function._allow_shared

    def allow_the_cards_shared(function, shared):
        assert shared + function.attribute(STATIC_SHARED_BYTES) <= card.shared_bytes
        allow_shared(function, shared)

    context.arch_of = lambda device: arch
    context.Context.attribute = lambda self, number: own.get(number) or attribute(self, number)
    launch.Function._allow_shared = allow_the_cards_shared
    compiler.ladder = RetargetingLadder
