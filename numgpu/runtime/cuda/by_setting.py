"""A kernel's form for all the settings of a scan, which is its own PTX with a new beginning.

Compiling the same function again with other arguments would not give the same bits, since the compiler
would fuse other products with their sums. Here each thread finds its setting, reads the parameters from that
setting's row in memory, and acts as the block and thread that it would be in that setting's own launch.
"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from numgpu.runtime.records import Pointer, i8


class Settings(NamedTuple):
    """The `rows` are `stride` bytes apart. Each has the number of blocks, and then the kernel's parameters.

    A setting has `most` threads of the grid, or teams if a block has several rows of threads.
    """

    rows: Pointer[i8]
    stride: i8
    settings: i8
    most: i8


_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\((.*?)\)([^{]*)\{", re.DOTALL)
_PARAMETER = re.compile(r"\.param\s+\.[a-z](\d+)\s+(?:\.\w+\s+|\d+\s+)*([\w$]+)\s*(?:,|$)")
_PLACES = {"%ctaid.x": "%own_block", "%nctaid.x": "%own_blocks", "%tid.x": "%own_x", "%tid.y": "%own_y"}
_BEGINNING = """
	.reg .pred %own_in_team, %own_is_spare;
	.reg .b32 %own_block, %own_blocks, %own_x, %own_y, %own_each, %own_lane;
	.reg .b64 %own_row, %own_element, %own_setting, %own_a, %own_b;
	mov.u32 %own_y, %ntid.y;
	setp.gt.u32 %own_in_team, %own_y, 1;
	mov.u32 %own_x, %ntid.x;
	selp.b32 %own_each, %own_y, %own_x, %own_in_team;
	mov.u32 %own_x, %tid.x;
	mov.u32 %own_y, %tid.y;
	selp.b32 %own_lane, %own_y, %own_x, %own_in_team;
	mov.u32 %own_block, %ctaid.x;
	cvt.u64.u32 %own_a, %own_lane;
	mad.wide.u32 %own_element, %own_block, %own_each, %own_a;
	ld.param.u64 %own_a, [own_most];
	div.u64 %own_setting, %own_element, %own_a;
	mul.lo.u64 %own_a, %own_a, %own_setting;
	sub.u64 %own_element, %own_element, %own_a;
	ld.param.u64 %own_a, [own_settings];
	setp.ge.u64 %own_is_spare, %own_setting, %own_a;
	@%own_is_spare ret;
	ld.param.u64 %own_row, [own_rows];
	cvta.to.global.u64 %own_row, %own_row;
	ld.param.u64 %own_a, [own_stride];
	mad.lo.u64 %own_row, %own_setting, %own_a, %own_row;
	cvt.u64.u32 %own_a, %own_each;
	div.u64 %own_b, %own_element, %own_a;
	cvt.u32.u64 %own_block, %own_b;
	mul.lo.u64 %own_b, %own_b, %own_a;
	sub.u64 %own_b, %own_element, %own_b;
	cvt.u32.u64 %own_lane, %own_b;
	selp.b32 %own_x, %own_x, %own_lane, %own_in_team;
	selp.b32 %own_y, %own_lane, %own_y, %own_in_team;
	ld.global.nc.u32 %own_blocks, [%own_row];
	setp.ge.u32 %own_is_spare, %own_block, %own_blocks;
	@%own_is_spare ret;
"""


def for_all_settings(ptx: str) -> str:
    """From the PTX of a Loop or a Reduction. The new kernel takes Settings."""
    (entry,) = _ENTRY.finditer(ptx)
    name, declared, directives = entry.groups()
    body = ptx[entry.end() : _end_of_block(ptx, entry.end())]
    rest = ptx[entry.end() + len(body) :]
    offsets, end = {}, 8
    for bits, parameter in _PARAMETER.findall(declared.strip()):
        size = int(bits) // 8
        offsets[parameter] = end + -end % size
        end = offsets[parameter] + size
    assert len(offsets) == declared.count(".param")

    def from_row(load: re.Match[str]) -> str:
        kind, registers, parameter, further = load.groups()
        if parameter not in offsets:  # the result of a call
            return load[0]
        return f"ld.global.nc{kind} {registers}, [%own_row+{offsets[parameter] + int(further or 0)}]"

    body = re.sub(r"ld\.param(?:::\w+)?([.\w]+)\s+([^\[;]+),\s*\[([\w$]+)(?:\+(\d+))?\]", from_row, body)
    body = re.sub(r"%n?(?:ctaid|tid)\.[xy]", lambda place: _PLACES.get(place[0], place[0]), body)
    own = ", ".join(f".param .u64 own_{field}" for field in Settings._fields)
    kernel = f".entry {name}_by_setting({own}){directives}{{{_BEGINNING}{body}"
    return ptx[: entry.start()] + kernel + rest


def _end_of_block(ptx: str, start: int) -> int:
    braces = list(re.finditer(r"[{}]", ptx[start:]))
    depths = itertools.accumulate(1 if brace[0] == "{" else -1 for brace in braces)
    return start + next(brace.start() for brace, depth in zip(braces, depths, strict=True) if depth < 0)
