"""Prove a whole proc well formed again, without repeating the proofs that no edit has touched.

Where data steers control, an edit can change what is known anywhere. But most statements are well
formed whatever the data holds. Such a proof rests only on the signature, on the headings round the
statement and on the declarations that it uses, so it is kept on the node under that key.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from ..ir import nodes as ir
from ..ir.base import Sym, memo_of
from ..ir.errors import LoopwrightError
from ..ir.traverse import blocks, expr_syms, operands, stmt_syms, subexprs
from .context import Context
from .effects import expr_reads, is_dynamic
from .wellformed import check_signature, check_stmt, check_stmts

# Contexts are made on demand, since most statements need none.
_Lazy = Callable[[], Context]


def recheck_proc(proc: ir.Proc) -> None:
    """As `check_proc`."""
    ctx = check_signature(proc)
    preds = tuple(pred for pred in proc.preds if not expr_reads([pred]))
    blind = Context.of(replace(proc, preds=preds, body=()))
    proofs = _BlindProofs()
    proofs.block(lambda: blind, proc.body, (proc.params, preds))
    check_stmts(ctx, proc.body, lambda _, s: s not in proofs.proved)


class _BlindProofs:
    """Finds the statements that are well formed in a context that knows nothing of the data."""

    def __init__(self) -> None:
        self.proved: set[ir.Stmt] = set()
        self._declared: dict[Sym, Hashable] = {}

    def block(self, start: _Lazy, stmts: Sequence[ir.Stmt], headings: Hashable) -> bool:
        reached: list[tuple[int, Context]] = []

        def context_at(position: int) -> Context:
            done, ctx = reached.pop() if reached else (0, start())
            reached.append((position, ctx.after(*stmts[done:position])))
            return reached[-1][1]

        for position, s in enumerate(stmts):
            uses = self._declarations(stmt_syms(s))
            known = memo_of(s).setdefault(_BlindProofs, set())
            at = functools.partial(context_at, position)
            if (headings, uses) in known or self._stmt(at, s, headings):
                known.add((headings, uses))
                self.proved.add(s)
            if isinstance(s, ir.Alloc | ir.WindowStmt):
                self._declared[s.name] = s, uses
        for s in stmts:
            if isinstance(s, ir.Alloc | ir.WindowStmt):
                del self._declared[s.name]
        return self.proved.issuperset(stmts)

    def _declarations(self, names: Iterable[Sym]) -> Hashable:
        return frozenset(map(self._declared.get, names))

    def _stmt(self, at: _Lazy, s: ir.Stmt, headings: Hashable) -> bool:
        at = functools.cache(at)
        results = []
        for side, block in enumerate(blocks(s)):
            inside = functools.cache(functools.partial(_inside, at, s, side))
            heading = (
                getattr(s, "name", side),
                operands(s),
                self._declarations(expr_syms(*operands(s))),
            )
            results.append(self.block(inside, block, (headings, heading)))
        if not all(results) or _may_need_data(s):
            return False
        try:
            check_stmt(at(), s)
        except LoopwrightError:
            return False
        return True


def _inside(at: _Lazy, s: ir.Stmt, side: int) -> Context:
    if isinstance(s, ir.If):
        return at().enter_branch(s, side == 0)
    assert isinstance(s, ir.For)
    return at().enter_loop(s)


def _may_need_data(s: ir.Stmt) -> bool:
    """To fail a proof is slow, so these are not tried."""
    if isinstance(s, ir.Call) and is_dynamic(s.callee):
        return True
    parts = subexprs(operands(s))
    return any(isinstance(e, ir.Cast | ir.ReadConfig) and e.type.is_indexable() for e in parts)
