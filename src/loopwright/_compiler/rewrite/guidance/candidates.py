"""The calls that are worth trying at a cursor, as code in which it is `c` and its proc is `p`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ...ir import make
from ...ir import nodes as ir
from ...ir.printer import describe
from ...ir.traverse import declared_syms, free_syms, walk
from ..cursors.arguments import ArgCursor
from ..cursors.base import Cursor
from ..cursors.expressions import ExprCursor
from ..cursors.statements import BlockCursor, GapCursor, StmtCursor
from ..sites import scope_at

_MOST_UNROLLED = 4096


class Candidates:
    def __init__(self, cursor: Cursor) -> None:
        root = cursor.proc()._root
        stmts = list(walk(root.body))
        names = [*(p.name for p in root.params), *declared_syms(stmts)]
        names += [s.name for s in stmts if isinstance(s, ir.For)]
        self._cursor, self._taken = cursor, {name.name for name in names}

    def _fresh(self, name: str) -> str:
        numbered = itertools.chain([name], (f"{name}{n}" for n in itertools.count(2)))
        return f'"{next(each for each in numbered if each not in self._taken)}"'

    def __iter__(self) -> Iterator[str]:
        match c := self._cursor:
            case GapCursor():
                yield from ("fission(p, c)", "insert_pass(p, c)")
            case ExprCursor():
                yield f"bind_expr(p, c, {self._fresh('t')})"
                yield from ("commute_expr(p, [c])", "left_reassociate_expr(p, c)")
            case ArgCursor():
                yield from [f"set_window(p, c, {not c._node.is_window})"] * bool(c._node.shape)
            case BlockCursor() if len(c) > 1:
                yield from self._pair("c") if len(c) == 2 else ()
                yield from self._block(c)
            case BlockCursor():
                yield from self._statement(c[0], "c[0]")
            case StmtCursor():
                yield from self._statement(c, "c")

    def _statement(self, cursor: StmtCursor, c: str) -> Iterator[str]:
        match s := cursor._node:
            case ir.For():
                yield from self._loop(s, c)
            case ir.If():
                yield from _each(c, "lift_scope", "remove_guard", "eliminate_dead_code")
            case ir.Assign() | ir.Reduce():
                yield from _each(c, "inline_assign", "fold_into_reduce", "split_write", "use_fma")
            case ir.Alloc():
                yield from self._allocation(cursor, s, c)
            case ir.Call():
                yield from _each(c, "inline")
            case ir.WindowStmt():
                yield from _each(c, "inline_window")
            case ir.WriteConfig():
                yield from _each(c, "delete_config")
            case ir.Pass():
                yield "delete_pass(p)"
        if cursor.prev():
            yield from self._pair(f"{c}.expand(1, 0)")
            yield f"fission(p, {c}.before())"
        if cursor.next():
            if isinstance(s, ir.For | ir.If):
                yield from _each(f"{c}, {c}.next()", "fuse", "join_loops")
            yield from self._pair(f"{c}.expand(0, 1)")
            yield f"fission(p, {c}.after())"
        if not isinstance(s, ir.Alloc | ir.WindowStmt | ir.Pass):
            yield from self._block(cursor.as_block())

    def _pair(self, c: str) -> Iterator[str]:
        return _each(c, "reorder_stmts", "merge_writes", "lift_reduce_constant")

    def _block(self, block: BlockCursor) -> Iterator[str]:
        scope = scope_at(block)
        for name in sorted(free_syms(block._stmts), key=lambda name: name.age):
            if name in scope and scope[name].is_buffer:
                yield f'stage_mem(p, c, "{name}", {self._fresh(f"{name}_tile")})'
        yield f"extract_subproc(p, c, {self._fresh(block.proc().name() + '_part')})[0]"
        yield "delete_unread(p, c)"

    def _loop(self, loop: ir.For, c: str) -> Iterator[str]:
        lo, hi, name = make.literal(loop.lo), make.literal(loop.hi), loop.name.name
        trips = None if lo is None or hi is None else hi - lo
        factor, parts = _factor(trips), f"[{self._fresh(f'{name}o')}, {self._fresh(f'{name}i')}]"
        divisible = trips is not None and trips % factor == 0
        for how in [
            "perfect=True",
            *(f'tail="{t}"' for t in ("cut", "guard", "min") if not divisible),
        ]:
            yield f"divide_loop(p, {c}, {factor}, {parts}, {how})"
        yield from _each(c, "reorder_loops", "lift_scope", "remove_loop", "eliminate_dead_code")
        yield f"mult_loops(p, {c}, {self._fresh(f'{name}_flat')})"
        if trips is not None and trips * len(list(walk(loop.body))) <= _MOST_UNROLLED:
            yield from _each(c, "unroll_loop")
        second = f'"{describe(make.add(loop.lo, 1))}"' if lo is None else lo + 1
        yield f"cut_loop(p, {c}, {second})"
        yield f"shift_loop(p, {c}, {int(lo == 0)})"
        if loop.kind is ir.LoopKind.Seq:
            yield f"parallelize_loop(p, {c}, check=True)"
        for k in range(len(loop.body) - 1):
            yield f"fission(p, {c}.body()[{k}].after())"

    def _allocation(self, cursor: StmtCursor, alloc: ir.Alloc, c: str) -> Iterator[str]:
        yield from _each(c, "lift_alloc", "sink_alloc", "delete_buffer", "inline_buffer")
        loops = [step.stmt for step in cursor._place.chain() if isinstance(step.stmt, ir.For)]
        for loop in loops:
            yield f'expand_dim(p, {c}, "{describe(loop.hi)}", "{loop.name}")'
        extents: Sequence[int | None] = [make.literal(e) for e in alloc.shape]
        for k, extent in enumerate(extents):
            yield f"divide_dim(p, {c}, {k}, {_factor(extent)})"
            if extent is not None and extent <= 64:
                yield f"unroll_buffer(p, {c}, {k})"
        if len(extents) > 1:
            yield f"mult_dim(p, {c}, 0, 1)"
            yield f"rearrange_dim(p, {c}, {list(range(len(extents)))[::-1]})"
        for other in scope_at(cursor).values():
            if isinstance(other.node, ir.Alloc):
                yield f'reuse_buffer(p, "{other.node.name}", {c})'


def _each(arguments: str, *names: str) -> Iterator[str]:
    return (f"{name}(p, {arguments})" for name in names)


def _factor(count: int | None) -> int:
    """A likely one, which divides the count if that is known and has one."""
    if count is None:
        return 8
    return next((n for n in (8, 4, 2, 3, 5, 7) if n < count and count % n == 0), 2)
