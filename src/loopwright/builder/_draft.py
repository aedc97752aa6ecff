"""The statements so far: which blocks are open, what is in scope, and what has been written."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from .._compiler.frontend.typecheck import Checker
from .._compiler.ir import make
from .._compiler.ir import nodes as ir
from .._compiler.ir.base import Span, Sym
from .._compiler.ir.errors import ArgumentValueError, TypeCheckError
from .._compiler.ir.limits import check_nesting, check_size, make_room
from .._compiler.ir.printer import describe
from .._compiler.ir.scope import Binder, Decl, declaration
from .._compiler.ir.traverse import BINDERS, Block
from ._spans import here
from ._values import LANES, as_value, shape_text

if TYPE_CHECKING:
    from ._values import Value

_LANE = make.loop(LANES[0], 0, (), None)


@dataclass
class _Open:
    start: int
    is_loop: bool
    stmts: list[ir.Stmt] = field(default_factory=list)
    # Buffers that were read before this loop for a value that is used in it.
    borrowed: dict[Sym, Span | None] = field(default_factory=dict)
    # What had been written when the latest `if` in it began.
    before_branch: dict[Sym, int] = field(default_factory=dict)


class Draft:
    def __init__(self) -> None:
        self.scope: ChainMap[Sym, Decl] = ChainMap({}, dict.fromkeys(LANES, declaration(_LANE, {})))
        self.nests: list[ir.For] = []  # the loops that stand for vector and tile stores
        self.is_finished = False
        self.now = itertools.count().__next__
        self._open = [_Open(self.now(), is_loop=False)]
        self._written: dict[Sym, int] = {}
        self._count = 0

    @property
    def stmts(self) -> list[ir.Stmt]:
        """The innermost open block."""
        return self._open[-1].stmts

    @property
    def depth(self) -> int:
        return len(self._open) - 1

    def checker(self) -> Checker:
        return Checker.reading(self.scope)

    def require_open(self) -> None:
        if self.is_finished:
            raise ArgumentValueError("this builder is finished", hint="make another `Builder`")

    def declare(self, node: Binder) -> Decl:
        names: Any = self.scope.maps[-2 if isinstance(node, ir.Param) else 0]
        decl = names[node.name] = declaration(node, self.scope)
        return decl

    def emit(self, s: ir.Stmt) -> None:
        self.require_open()
        check_size(self._count + 1, s.span)
        self.stmts.append(self.checker().heading(s))
        self._count += 1
        if isinstance(s, BINDERS):
            self.declare(self.stmts[-1])  # type: ignore[arg-type]

    @contextmanager
    def branch(self, is_else: bool = False) -> Iterator[list[ir.Stmt]]:
        """A side of an `if`. The `else` does not see what the other side writes."""
        holder, before = self._open[-1], dict(self._written)
        if is_else:
            self._written = holder.before_branch
        try:
            with self._block() as body:
                yield body
        finally:
            holder.before_branch = before
            for base, time in before.items():
                self._written[base] = max(time, self._written.get(base, time))

    @contextmanager
    def _block(self, loop: ir.For | None = None) -> Iterator[list[ir.Stmt]]:
        """Collect statements, in a scope of their own."""
        self.require_open()
        check_nesting(self.depth + 1, here())
        make_room(self.depth)
        opened = _Open(self.now(), loop is not None)
        self._open.append(opened)
        self.scope = self.scope.new_child()
        try:
            if loop:
                self.declare(loop)
            yield opened.stmts
        finally:
            self.scope = self.scope.parents
            self._open.pop()
        for base, span in opened.borrowed.items():
            if self._written.get(base, -1) > opened.start:
                _refuse_stale(base, span)

    @contextmanager
    def loop(
        self, name: str, lo: ir.Expr, hi: ir.Expr, kind: ir.LoopKind, threads: int | None = None
    ) -> Iterator[ir.Var]:
        heading = self.checker().heading(ir.For(Sym(name), lo, hi, (), kind, threads, here()))
        assert isinstance(heading, ir.For)
        with self._block(heading) as body:
            yield ir.Var(heading.name, ir.ScalarType.Index)
        self.stmts.append(replace(heading, body=filled(body, heading.span)))

    def wrote(self, base: Sym) -> None:
        self._written[base] = self.now()

    def use(self, value: Value) -> ir.Expr:
        """A value is computed where it is used, so what it reads must not have changed since."""
        for base, time in value._reads.items():
            if self._written.get(base, -1) > time:
                _refuse_stale(base, here())
            loops = (block for block in self._open if block.is_loop and block.start > time)
            if outermost := next(loops, None):
                outermost.borrowed.setdefault(base, here())
        return value._expr

    def scalar(self, x: object) -> ir.Expr:
        value = as_value(x)
        if value._extents:
            shape = shape_text(value._extents)
            message = f"`{describe(value._expr)}` has the shape {shape}, where a scalar is needed"
            raise TypeCheckError(message, at=here())
        return self.use(value)


def filled(stmts: list[ir.Stmt], span: Span | None) -> Block:
    return tuple(stmts) or (ir.Pass(span),)


def _refuse_stale(base: Sym, at: Span | None) -> NoReturn:
    raise TypeCheckError(
        f"this value reads `{base}`, which is written between that read and this use",
        at=at,
        hint="keep the old value with `b.load(value)`, or read it again",
    )
