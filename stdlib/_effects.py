"""Which buffers some statements name. These answers choose steps; the primitives prove them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from loopwright import ir
from loopwright.cursors import StmtCursor


def symbol(cursor: Any) -> ir.Sym:
    """What is declared, read or written at a cursor. Unlike a name, it cannot be shadowed."""
    found: ir.Sym = cursor.node().name
    return found


def named_in(exprs: Iterable[ir.Expr]) -> set[ir.Sym]:
    """The variables and buffers in some expressions."""
    named = ir.Var | ir.Read | ir.Window | ir.Stride
    return {e.name for e in ir.subexprs(exprs) if isinstance(e, named)}


def used(*stmts: StmtCursor) -> set[ir.Sym]:
    """What the statements' expressions name: all but the targets of their stores."""
    return named_in(e for s in ir.walk(c.node() for c in stmts) for e in ir.operands(s))


def written(*stmts: StmtCursor) -> set[ir.Sym]:
    """The buffers and windows that the statements, or their callees, store to."""
    return set(_written(c.node() for c in stmts))


def mentioned(*stmts: StmtCursor) -> set[ir.Sym]:
    return used(*stmts) | written(*stmts)


def _written(stmts: Iterable[ir.Stmt]) -> Iterator[ir.Sym]:
    sources: dict[ir.Sym, ir.Sym] = {}
    for s in ir.walk(stmts):
        targets: list[ir.Sym] = []
        if isinstance(s, ir.WindowStmt) and isinstance(s.window, ir.Window):
            sources[s.name] = sources.get(s.window.name, s.window.name)
        elif isinstance(s, ir.Assign | ir.Reduce):
            targets = [s.name]
        elif isinstance(s, ir.Call):
            inside = set(_written(s.callee.body))
            passed = (a for a, p in zip(s.args, s.callee.params, strict=True) if p.name in inside)
            targets = [a.name for a in passed if isinstance(a, ir.Read | ir.Window)]
        yield from (sources.get(name, name) for name in targets)
