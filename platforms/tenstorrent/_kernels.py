"""Print one of a core's three kernels: its arguments, and its loop over the work items."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from loopwright import ir
from loopwright.targets import Facts

from .._source import Lines, Names
from . import _multicast, _placement
from ._blocks import BlockPrinter, braced, branches
from ._calls import Calls, template_of
from ._expressions import HELPERS, Identifiers
from ._grid import Grid
from ._operations import Role, Work
from ._queues import Plan
from ._sharing import Line, Sharing

# What a core is told of its place. A kernel takes those that it uses, and always the first two.
_PLACE = {
    "lw_first": _placement.FIRST_ITEM,
    "lw_count": _placement.ITEM_COUNT,
    "lw_team_width": _placement.TEAM_WIDTH,
    "lw_team_height": _placement.TEAM_HEIGHT,
    "lw_team_x": _placement.TEAM_X,
    "lw_team_y": _placement.TEAM_Y,
    "lw_own_x": _placement.OWN_X,
    "lw_own_y": _placement.OWN_Y,
    "lw_first_x": _placement.FIRST_X,
    "lw_first_y": _placement.FIRST_Y,
    "lw_last_x": _placement.LAST_X,
    "lw_last_y": _placement.LAST_Y,
}

_RESERVED = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
const const_cast consteval constexpr constinit continue decltype default delete do double
dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch
template this thread_local throw true try typedef typeid typename union unsigned using virtual void
volatile wchar_t while xor xor_eq int32_t uint32_t NULL MATH PACK UNPACK tt SrcOrder TensorAccessor
TensorAccessorArgs get_arg_val get_read_ptr get_write_ptr cb_reserve_back cb_push_back cb_wait_front
cb_pop_front tile_regs_acquire tile_regs_commit tile_regs_wait tile_regs_release
noc_async_read_barrier noc_async_write_barrier compute_kernel_hw_startup reconfig_data_format
pack_reconfig_data_format kernel_main noc_async_atomic_barrier tt_l1_ptr
""".split()
_DATAFLOW = '#include "api/dataflow/dataflow_api.h"'
_COMPUTE = '#include "api/compute/common.h"', '#include "api/compute/compute_kernel_hw_startup.h"'


class KernelSource(NamedTuple):
    text: str
    runtime_args: list[str]  # the labels of the core's place, then names of the proc's arguments
    accessors: list[str]  # the tensors whose compile-time arguments it takes, in order


def _words(lines: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines)))


def identifiers(work: Work) -> Identifiers:
    """For every argument, buffer and loop. The three kernels and the description agree on them."""
    own_text = (re.sub(r"\{\w+\}", "", template_of(op)) for op in work.operations.values())
    outermost = Names([*_RESERVED, *_words(own_text)])
    found = {param.name: outermost[param.name] for param in work.proc.params}
    found |= {alloc.name: outermost.fresh(f"cb_{alloc.name.name}") for alloc in work.depth}

    def name_loops(block: Sequence[ir.Stmt], scope: Names) -> None:
        for s in block:
            inner = scope.inner()
            if isinstance(s, ir.For):
                found[s.name] = inner[s.name]
            for nested in ir.blocks(s):
                name_loops(nested, inner)

    name_loops(work.proc.body, outermost)
    return found


def _declared(values: Mapping[str, str], body: Sequence[str]) -> list[str]:
    """The body, after the constants that it needs."""
    lines = list(body)
    for name, value in reversed(list(values.items())):
        if name in _words(lines):
            lines.insert(0, f"const int32_t {name} = {value};")
    return lines


class KernelPrinter:
    def __init__(
        self, work: Work, plan: Plan, sharing: Sharing, role: Role, names: Identifiers
    ) -> None:
        self._work, self._plan, self._role, self._names = work, plan, role, names
        self._sharing, self._grid = sharing, Grid(work, sharing, names)
        self._calls = Calls(work, plan, sharing, role, names)
        self._multicasts = role is Role.Reader and bool(sharing.queues)

    def print(self) -> KernelSource:
        body = self._items()
        used = _words(body)
        place = [name for n, name in enumerate(_PLACE) if n < 2 or name in used]
        params = [p for p in self._work.proc.params if self._names[p.name] in used]
        head = Lines()
        for position, name in enumerate(place if body else ()):
            head.add(f"const int32_t {name} = get_arg_val<uint32_t>({position});")
        offset = "0"
        for position, param in enumerate(params, len(place)):
            name, value = self._names[param.name], f"get_arg_val<uint32_t>({position})"
            if param.shape:
                head.add(f"constexpr auto lw_{name}_args = TensorAccessorArgs<{offset}>();")
                head.add(f"const auto {name} = TensorAccessor(lw_{name}_args, {value});")
                offset = f"lw_{name}_args.next_compile_time_args_offset()"
            else:
                head.add(f"const {'bool' if param.type.is_bool() else 'int32_t'} {name} = {value};")
        for queue in self._plan.queues:
            if self._role in (queue.fill.role, queue.drain.role):
                name, number = self._names[queue.alloc.name], self._plan.ids[queue.alloc]
                head.add(f"constexpr auto {name} = tt::CBIndex::c_{number};")
        helpers = [text for name, text in HELPERS.items() if name in used]
        function = braced("void kernel_main()", [*head, *([""] if body else []), *body])
        title = f"// The {self._role.value} kernel of `{self._work.proc.name}`."
        parts = [[f"{title} Generated by loopwright. Do not edit."], self._includes(), helpers]
        parts += [[_multicast.HANDSHAKE]] if self._multicasts else []
        return KernelSource(
            "\n\n".join("\n".join(part) for part in (*parts, function) if part) + "\n",
            [*(_PLACE[name] for name in place), *(p.name.name for p in params)],
            [p.name.name for p in params if p.shape],
        )

    def _includes(self) -> list[str]:
        instrs = (op.call.callee.instr for op in self._calls.operations)
        own = sorted({instr.c_global for instr in instrs if instr and instr.c_global})
        return [
            "#include <cstdint>",
            *(_COMPUTE if self._role is Role.Compute else [_DATAFLOW]),
            *own,
        ]

    def _items(self) -> list[str]:
        """The loop over the core's share of the grid."""
        facts = Facts.of(self._work.proc)
        for loop in self._work.grid:
            facts = facts.in_loop(loop)
        printer = BlockPrinter(self._calls, self._names)
        setup = printer.only_setup(self._work.body)
        item: list[str] = printer.print(self._work.body, facts, setup)
        if not item:
            return []
        if lines := self._sharing.along:
            idle = [(self._grid.is_inside(but_for=n), self._idle(n, facts)) for n in lines]
            item = branches([(self._grid.is_inside(), item), *idle])
        heading = "for (int32_t lw_item = lw_first; lw_item < lw_first + lw_count; lw_item++)"
        items = braced(heading, _declared(self._grid.variables(), item))
        if self._multicasts:
            items = [*_multicast.declarations(self._sharing), *items, *_multicast.LAST_BARRIERS]
        startup = self._calls.startup() if self._role is Role.Compute else ()
        return _declared(self._grid.constants(), [*startup, *(setup or ()), *items])

    def _idle(self, line: Line, facts: Facts) -> list[str]:
        calls = Calls(self._work, self._plan, self._sharing, self._role, self._names, line)
        lines = BlockPrinter(calls, self._names).print(self._work.body, facts, None)
        return (
            [f"// Past the grid's edge: keep in step with the {line.value}.", *lines]
            if lines
            else []
        )
