"""Which names a statement may touch, wherever it stands. `accesses` says which elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.config import FieldSym
from ..ir.operators import LAZY, operation
from ..ir.traverse import blocks, is_buffer, operands, subexprs


class Touched(NamedTuple):
    """Buffers, windows and config fields. A reduction both reads and writes."""

    read: frozenset[Sym]
    written: frozenset[Sym]


def place_of(e: ir.Expr) -> Sym | None:
    """The buffer, window or config field that an expression names."""
    if isinstance(e, ir.ReadConfig):
        return e.config.symbol(e.field)
    return e.name if isinstance(e, ir.Read | ir.Window) else None


def expr_reads(exprs: Iterable[ir.Expr]) -> set[Sym]:
    places = (place_of(e) for e in subexprs(exprs) if not isinstance(e, ir.Window))
    return {place for place in places if place}


def evaluated_operands(s: ir.Stmt) -> Sequence[ir.Expr]:
    """What a statement evaluates itself. A buffer that it passes to a callee is not."""
    if not isinstance(s, ir.Call):
        return operands(s)
    pairs = zip(s.args, s.callee.params, strict=True)
    return [e for arg, param in pairs for e in (operands(arg) if is_buffer(param) else (arg,))]


@cached_on_node
def touched(s: ir.Stmt) -> Touched:
    read = expr_reads(evaluated_operands(s))
    written: set[Sym] = set()
    if isinstance(s, ir.Assign | ir.Reduce):
        written.add(s.name)
        if isinstance(s, ir.Reduce):
            read.add(s.name)
    elif isinstance(s, ir.WriteConfig):
        written.add(s.config.symbol(s.field))
    elif isinstance(s, ir.Call):
        passed = {p.name: place_of(arg) for p, arg in zip(s.callee.params, s.args, strict=True)}
        for ours, theirs in zip((read, written), proc_touched(s.callee), strict=True):
            ours.update(passed.get(name) or name for name in theirs)
    for block in blocks(s):
        inner = block_touched(block)
        read |= inner.read
        written |= inner.written
    return Touched(frozenset(read), frozenset(written))


def block_touched(stmts: Sequence[ir.Stmt]) -> Touched:
    """What the statements touch, in terms of the names that are in scope before them."""
    read: set[Sym] = set()
    written: set[Sym] = set()
    for s in reversed(stmts):
        if isinstance(s, ir.Alloc | ir.WindowStmt):
            source = place_of(s.window) if isinstance(s, ir.WindowStmt) else None
            for names in (read, written):
                if s.name in names:
                    names.remove(s.name)
                    names.update([source] if source else [])
        own = touched(s)
        read |= own.read
        written |= own.written
    return Touched(frozenset(read), frozenset(written))


@cached_on_node
def proc_touched(proc: ir.Proc) -> Touched:
    """Parameters and config fields. An assertion reads the fields that it mentions."""
    body = block_touched(proc.body)
    return Touched(body.read | expr_reads(proc.preds), body.written)


def written_params(proc: ir.Proc) -> frozenset[Sym]:
    return frozenset(n for n in proc_touched(proc).written if not isinstance(n, FieldSym))


@cached_on_node
def is_steered(s: ir.Stmt) -> bool:
    """Does it use config state, or let data choose a branch, a bound or an index?"""
    if isinstance(s, ir.WriteConfig) or (isinstance(s, ir.Call) and is_dynamic(s.callee)):
        return True
    return _reads_to_steer(s) or any(is_steered(child) for block in blocks(s) for child in block)


def _reads_to_steer(s: ir.Stmt) -> bool:
    if isinstance(s, ir.If) and expr_reads([s.cond]):
        return True
    for e in subexprs(operands(s)):
        if isinstance(e, ir.ReadConfig) or (isinstance(e, ir.Cast) and e.type.is_indexable()):
            return True
        if isinstance(e, ir.Read) and e.type.is_bool() and not e.idx:
            return True
    return False


@cached_on_node
def steers_itself(s: ir.Stmt) -> bool:
    """As `is_steered`, but for writes to configs and for what happens within callees."""
    return _reads_to_steer(s) or any(steers_itself(child) for block in blocks(s) for child in block)


@cached_on_node
def is_guarded_by_data(s: ir.Stmt) -> bool:
    """May an access in it be in bounds only through a test on data, as in `select(t > 0, ...)`?

    A rewrite that keeps the meaning can still round such a test differently, or hide its value.
    """
    choices = (operands(e) for e in subexprs(operands(s)) if operation(e) in LAZY)
    tests = [
        test
        for test, *guarded in choices
        if any(isinstance(e, ir.Read) and e.idx for e in subexprs(guarded))
    ]
    parts = subexprs([*tests, s.cond] if isinstance(s, ir.If) else tests)
    if any(isinstance(e, ir.Read) or not e.type.is_control() for e in parts):
        return True
    inner = blocks(s.callee if isinstance(s, ir.Call) else s)
    return any(is_guarded_by_data(child) for block in inner for child in block)


@cached_on_node
def is_dynamic(proc: ir.Proc) -> bool:
    """Can data or config state steer this proc's branches, loops or indices?"""
    return bool(expr_reads(proc.preds)) or any(map(is_steered, proc.body))
