"""`if_to_select`: choose between values instead of between statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.effects import expr_reads
from ...frontend.typecheck import Checker
from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import SchedulingError
from ...ir.nodes import ScalarType
from ...ir.traverse import same_exprs
from ..conversions import converted, identity
from ..edit import Edit
from ..kinds import Branch
from ..obligations import require_stable
from ..primitive import primitive
from ..sites import context_at, scope_at, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure

Write = ir.Assign | ir.Reduce


@primitive
def if_to_select(proc: Procedure, if_cursor: Branch) -> Edit:
    """Make an `if` that holds only writes into writes of `select`s, which run in either case.

    A write that would have been skipped stores what is there already, or reduces by the identity.
    """
    branch, start = if_cursor._node, context_at(if_cursor)
    allocs = [s for s in (*branch.body, *branch.orelse) if isinstance(s, ir.Alloc)]
    ctx, unset = start.after(*allocs), {s.name for s in allocs}
    writes: list[ir.Stmt] = []
    for yes, no in _paired(_writes(branch.body), _writes(branch.orelse)):
        s = yes or no
        assert s is not None
        type = target_type(ctx, s)
        skipped = _unchanged(s, type, is_unset=s.name in unset and not s.idx)
        unset.discard(s.name)
        values = (converted(side.rhs, type) if side else skipped for side in (yes, no))
        choice = ir.Intrinsic(ir.Function.Select, (branch.cond, *values), type, s.rhs.span)
        writes.append(replace(s, rhs=choice))
    new = Checker(scope_at(if_cursor)).block([*allocs, *writes])
    require_stable(start, [branch.cond], branch, new[:-1])
    return Edit.replace(if_cursor, new).rechecking(new)


def _writes(block: Sequence[ir.Stmt]) -> list[Write]:
    for s in block:
        if not isinstance(s, Write | ir.Alloc | ir.Pass):
            hint = "convert an inner `if` first, and split other statements off with `fission`"
            raise SchedulingError("it may hold only writes and allocations", at=s, hint=hint)
        if isinstance(s, Write) and expr_reads(s.idx):
            hint = "leave a scatter under its `if`"
            raise SchedulingError("the place that is written depends on data", at=s, hint=hint)
    return [s for s in block if isinstance(s, Write)]


def _paired(ours: list[Write], theirs: list[Write]) -> Iterator[tuple[Write | None, Write | None]]:
    """Both branches, each in its own order, with writes of one kind to one place side by side."""
    for s in ours:
        twin = next((k for k, t in enumerate(theirs) if _are_twins(s, t)), None)
        if twin is None:
            yield s, None
        else:
            yield from ((None, t) for t in theirs[:twin])
            yield s, theirs[twin]
            theirs = theirs[twin + 1 :]
    yield from ((None, t) for t in theirs)


def _are_twins(a: Write, b: Write) -> bool:
    same_kind = getattr(a, "op", None) is getattr(b, "op", None)
    return same_kind and a.name is b.name and same_exprs(a.idx, b.idx)


def _unchanged(s: Write, type: ScalarType, is_unset: bool) -> ir.Expr:
    """A right side with which `s` has no effect that can be seen."""
    if isinstance(s, ir.Reduce):
        is_float_sum = s.op is ir.ReduceOp.Add and type.is_float()
        return ir.Const(-0.0, ScalarType.R) if is_float_sum else identity(s.op, type)
    if is_unset:
        return make.const(False) if type.is_bool() else ir.Const(0.0, ScalarType.R)
    return ir.Read(s.name, s.idx, type, s.span)
