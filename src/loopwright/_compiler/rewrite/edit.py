"""The one way to change a proc. An `Edit` yields the new proc, its forwarding and its history."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..analysis.context import Context
from ..analysis.effects import is_dynamic, is_guarded_by_data, steers_itself
from ..analysis.rechecking import recheck_proc
from ..analysis.wellformed import check_config_uses, check_stmt, check_stmts
from ..ir import nodes as ir
from ..ir.base import Span, Sym
from ..ir.callers import user_call_site
from ..ir.history import Step, Trust, unsafe_record
from ..ir.limits import check_limits
from ..ir.traverse import Block, blocks, operands, stmt_syms, with_blocks, with_exprs, with_operands
from .cursors.expressions import ExprCursor, Path
from .cursors.statements import BlockCursor, GapCursor, StmtCursor
from .places import Place, forget_places, place_of
from .sites import context_in, owner_of


class _Splice(NamedTuple):
    """`new` takes the place of `length` statements from `place` on, or stands in a gap."""

    place: Place
    start: int
    length: int
    new: Block
    stands_for_old: bool = False


class _Recheck(NamedTuple):
    ids: tuple[int, ...]
    users_of: Collection[Sym] | None
    is_deep: bool


@dataclass(frozen=True)
class Edit:
    """Changes to separate parts of one proc; `a + b` makes both.

    A statement that is kept, however it is moved or rewritten, keeps its id: cursors follow it.
    """

    splices: tuple[_Splice, ...] = ()
    # New operands for statements, by id.
    headings: Mapping[int, tuple[Place, Sequence[ir.Expr]]] = field(default_factory=dict)
    fields: Mapping[str, Any] = field(default_factory=dict)
    redirects: Mapping[int, int] = field(default_factory=dict)
    rechecks: tuple[_Recheck, ...] = ()
    rechecks_all: bool = False
    trust: Trust = Trust.CHECKED
    unsafe: tuple[str, ...] = ()
    changed_configs: frozenset[Sym] = frozenset()
    needs_dense: frozenset[int] = frozenset()
    byproduct: ir.Proc | None = None  # returned beside the new proc

    @staticmethod
    def replace(old: StmtCursor | BlockCursor, new: Iterable[ir.Stmt]) -> Edit:
        place = old._place
        return Edit((_Splice(place, place.position, len(old.as_block()), tuple(new), True),))

    @staticmethod
    def delete(old: StmtCursor | BlockCursor) -> Edit:
        return Edit.rewrite(old, ())

    @staticmethod
    def rewrite(old: StmtCursor | BlockCursor, new: Iterable[ir.Stmt]) -> Edit:
        """As `replace`, where `new` is the old statements themselves, changed or rearranged."""
        place = old._place
        return Edit((_Splice(place, place.position, len(old.as_block()), tuple(new)),))

    @staticmethod
    def insert(gap: GapCursor, new: Iterable[ir.Stmt]) -> Edit:
        return Edit((_Splice(gap._place, gap._position, 0, tuple(new)),))

    @staticmethod
    def move(old: StmtCursor | BlockCursor, gap: GapCursor) -> Edit:
        return Edit.insert(gap, old.as_block()._stmts) + Edit.delete(old)

    @staticmethod
    def wrap(old: StmtCursor | BlockCursor, wrapper: Callable[[Block], ir.Stmt]) -> Edit:
        return Edit.rewrite(old, [wrapper(old.as_block()._stmts)])

    @staticmethod
    def exprs(cursors: Iterable[ExprCursor], change: Callable[[Any], ir.Expr]) -> Edit:
        """Apply `change` to each expression, inner ones first."""
        paths: dict[StmtCursor, set[Path]] = {}
        for cursor in cursors:
            paths.setdefault(owner_of(cursor), set()).add(cursor._path)
        headings = {
            owner._node.id: (owner._place, _changed(operands(owner._node), (), chosen, change))
            for owner, chosen in paths.items()
        }
        return Edit(headings=headings)

    @staticmethod
    def of_proc(**fields: Any) -> Edit:
        """Set the proc's own fields: its name, parameters, assertions or whole body."""
        return Edit(fields=fields)

    def __add__(self, other: Edit) -> Edit:
        return Edit(
            self.splices + other.splices,
            {**self.headings, **other.headings},
            {**self.fields, **other.fields},
            {**self.redirects, **other.redirects},
            self.rechecks + other.rechecks,
            self.rechecks_all or other.rechecks_all,
            max(self.trust, other.trust),
            self.unsafe + other.unsafe,
            self.changed_configs | other.changed_configs,
            self.needs_dense | other.needs_dense,
            self.byproduct or other.byproduct,
        )

    def redirecting(self, old: ir.Stmt, new: ir.Stmt) -> Edit:
        return self + Edit(redirects={old.id: new.id})

    def rechecking(
        self, stmts: Iterable[ir.Stmt], users_of: Collection[Sym] | None = None, deep: bool = True
    ) -> Edit:
        """Prove these consecutive statements well formed where they end up.

        `users_of` narrows that to the statements that mention certain buffers, and
        `deep=False` to the statements' own first lines.
        """
        return self + Edit(rechecks=(_Recheck(tuple(s.id for s in stmts), users_of, deep),))

    def unchecked(self, name: str, when: bool = True) -> Edit:
        if not when:
            return self
        return self + Edit(trust=Trust.UNSAFE, unsafe=(unsafe_record(name, user_call_site()),))

    def preview(self, proc: ir.Proc) -> ir.Proc:
        """The new proc, unchecked and with no history."""
        return replace(proc, **{"body": self._body(proc), "step": None, **self.fields})

    def apply(self, step: Step) -> ir.Proc:
        old = step.parent
        records = [
            (
                tuple(s.id for s in x.place.block[x.start : x.start + x.length]),
                tuple(s.id for s in x.new),
            )
            for x in self.splices
            if x.stands_for_old
        ]
        step = replace(
            step,
            trust=self.trust,
            unsafe=self.unsafe,
            changed_configs=self.changed_configs,
            needs_dense=self.needs_dense,
            redirects=self.redirects,
            splices=tuple(records),
        )
        new = replace(self.preview(old), step=step)
        check_limits(new)
        self._recheck(old, new)
        forget_places(old)
        return new

    def _body(self, proc: ir.Proc) -> Block:
        by_block: dict[int, list[_Splice]] = {}
        for splice in self.splices:
            by_block.setdefault(id(splice.place.block), []).append(splice)
        places = [x.place for x in self.splices] + [place for place, _ in self.headings.values()]
        spine = {step.stmt.id for place in places for step in place.chain()}

        def rebuilt(s: ir.Stmt) -> ir.Stmt:
            bodies = [block(b, may_be_empty=k > 0, span=s.span) for k, b in enumerate(blocks(s))]
            s = with_blocks(s, bodies)
            return with_exprs(s, self.headings[s.id][1]) if s.id in self.headings else s

        def block(old: Block, may_be_empty: bool, span: Span | None) -> Block:
            stmts = [rebuilt(s) if s.id in spine else s for s in old]
            order = sorted(by_block.get(id(old), ()), key=lambda x: (x.start, x.length))
            for splice in reversed(order):
                stmts[splice.start : splice.start + splice.length] = splice.new
            return tuple(stmts) if stmts or may_be_empty else (ir.Pass(span),)

        return block(proc.body, False, None)

    def _recheck(self, old: ir.Proc, proc: ir.Proc) -> None:
        # Where data steers control, any edit may change what is known somewhere else.
        if self.rechecks_all or any(map(steers_itself, (*old.body, *proc.body))):
            recheck_proc(proc)
            return
        if is_dynamic(old) or is_dynamic(proc):
            check_config_uses(proc)
        else:
            for id in self.headings:
                if (place := place_of(proc, id)) and is_guarded_by_data(place.stmt):
                    check_stmts(context_in(proc, place), [place.stmt])
        for ids, users_of, is_deep in self.rechecks:
            if not ids:
                continue
            place = place_of(proc, ids[0])
            assert place is not None
            ctx = context_in(proc, place)
            if is_deep:
                stmts = place.block[place.position : place.position + len(ids)]
                check_stmts(
                    ctx, stmts, functools.partial(_mentions, users_of) if users_of else None
                )
            else:
                check_stmt(ctx, place.stmt)


def _mentions(bases: Collection[Sym], ctx: Context, s: ir.Stmt) -> bool:
    return ctx.reaches(stmt_syms(s), bases)


def _changed(
    exprs: Sequence[ir.Expr], prefix: Path, chosen: set[Path], change: Callable[[Any], ir.Expr]
) -> list[ir.Expr]:
    result = []
    for k, e in enumerate(exprs):
        path = (*prefix, k)
        if any(other[: len(path)] == path for other in chosen):
            e = with_operands(e, _changed(operands(e), path, chosen, change))
        result.append(change(e) if path in chosen else e)
    return result
