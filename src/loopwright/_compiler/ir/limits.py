"""How deep and how large a proc may be. Past a limit the refusal is quick and says so."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import NamedTuple

from .base import cached_on_node
from .errors import LimitError
from .nodes import Call, Const, Expr, Proc, Stmt
from .traverse import blocks, operands

MAX_NESTING = 96  # loops, branches and calls inside one another; Python indents 100 deep
MAX_EXPR_DEPTH = 500
MAX_STATEMENTS = 100_000
MAX_INLINED = 2_000_000  # statements, with every call counted as its body
MAX_EXPR_SIZE = 100_000  # nodes in the expressions of one statement
MAX_LITERAL = 2**63 - 1  # of a control value
MAX_THREADS = 4096  # in the team of one `par` loop

# Our walks use a few Python frames for each level, and a rewrite may double the depth before it
# is refused.
_FRAMES_PER_LEVEL = 12
_SHALLOW = 40


class Measure(NamedTuple):
    statements: int
    inlined: int
    nesting: int
    expr_depth: int


def make_room(depth: int) -> None:
    """Let Python recurse over a tree this deep. Ordinary procs leave its limit alone."""
    needed = 1000 + depth * _FRAMES_PER_LEVEL
    if depth > _SHALLOW and sys.getrecursionlimit() < needed:
        sys.setrecursionlimit(needed)


def _expr_depth(exprs: Sequence[Expr], at: Stmt) -> int:
    depth = size = 0
    while exprs:
        depth, size = depth + 1, size + len(exprs)
        if depth > MAX_EXPR_DEPTH or size > MAX_EXPR_SIZE:
            raise LimitError(
                f"an expression may be {MAX_EXPR_DEPTH} levels deep and have {MAX_EXPR_SIZE} nodes",
                at=at.span,
                hint="compute it in several statements",
            )
        for e in exprs:
            if isinstance(e, Const) and abs(e.value) > MAX_LITERAL and e.type.is_control():
                raise LimitError("an index literal must fit in 64 bits", at=at.span)
        exprs = [part for e in exprs for part in operands(e)]
    return depth


@cached_on_node
def _measure(s: Stmt) -> Measure:
    inner = [_proc_measure(s.callee)] if isinstance(s, Call) else list(map(measure, blocks(s)))
    return Measure(
        1 if isinstance(s, Call) else 1 + sum(m.statements for m in inner),
        1 + sum(m.inlined for m in inner),
        max((m.nesting + 1 for m in inner), default=0),
        max([_expr_depth(operands(s), s), *(m.expr_depth for m in inner)]),
    )


def measure(stmts: Sequence[Stmt]) -> Measure:
    if not stmts:
        return Measure(0, 0, 0, 0)
    counts, inlined, nestings, depths = zip(*map(_measure, stmts), strict=True)
    return Measure(sum(counts), sum(inlined), max(nestings), max(depths))


@cached_on_node
def _proc_measure(proc: Proc) -> Measure:
    return measure(proc.body)


def check_size(statements: int, at: object) -> None:
    if statements > MAX_STATEMENTS:
        raise LimitError(
            f"the proc would have {statements:,} statements; the limit is {MAX_STATEMENTS:,}",
            at=at,
            hint="keep more of it in loops: divide a long loop and unroll the inner part only",
        )


def check_nesting(nesting: int, at: object) -> None:
    if nesting > MAX_NESTING:
        raise LimitError(f"loops, branches and calls may nest {MAX_NESTING} deep", at=at)


def check_limits(proc: Proc) -> None:
    found = _proc_measure(proc)
    check_size(found.statements, proc.span)
    if found.inlined > MAX_INLINED:
        raise LimitError(
            f"with its callees inlined, the proc would have {found.inlined:,} statements; "
            f"the limit is {MAX_INLINED:,}",
            at=proc.span,
            hint="call a large proc from a loop rather than from many places",
        )
    check_nesting(found.nesting, proc.span)
    make_room(found.nesting + found.expr_depth)
