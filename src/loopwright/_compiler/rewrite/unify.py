"""Search for arguments that make a callee's body match a block. Nothing here is trusted."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analysis.spelled import Spelled
from ..analysis.terms import Lin, Substitution, minimum
from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.config import FieldSym
from ..ir.nodes import BinaryOp, ScalarType
from ..ir.printer import describe
from ..ir.scope import Decl
from ..ir.traverse import (
    BINDERS,
    blocks,
    clone,
    expr_syms,
    is_buffer,
    label,
    operands,
    same_exprs,
    subexprs,
    subscripts,
    substitute_expr,
)
from .equations import System
from .reindex import whole

_MOST_LAYOUTS = 64

# A comparison holds when `sign * (lhs - rhs) + slack` is at least zero.
_INEQUALITIES = {
    BinaryOp.Lt: (-1, -1),
    BinaryOp.Le: (-1, 0),
    BinaryOp.Gt: (1, -1),
    BinaryOp.Ge: (1, 0),
}


class Mismatch(Exception):
    """Why there are no such arguments. Cheap to raise: `replace_all` meets thousands."""

    def __init__(self, reason: str, *at: ir.Stmt | ir.Expr) -> None:
        self.reason, self.at = reason, at

    def __str__(self) -> str:
        return self.reason.format(*map(describe, self.at))


def _differ(ours: ir.Stmt | ir.Expr, theirs: ir.Stmt | ir.Expr) -> Mismatch:
    return Mismatch("`{}` does not match its `{}`", ours, theirs)


class _Use(NamedTuple):
    """Subscripts of a parameter in the callee, and of a buffer in the block."""

    theirs: Sequence[ir.Subscript]
    ours: Sequence[ir.Subscript]


@cached_on_node
def with_own_symbols(callee: ir.Proc) -> ir.Proc:
    """A callee that was scheduled from the same proc as the block shares its symbols."""
    names: dict[Sym, ir.Expr | Sym] = {param.name: param.name.copy() for param in callee.params}
    params = tuple(
        replace(param, name=name, shape=tuple(substitute_expr(e, names) for e in param.shape))
        for param in callee.params
        if isinstance(name := names[param.name], Sym)
    )
    preds = tuple(substitute_expr(pred, names) for pred in callee.preds)
    return ir.Proc(callee.name, params, preds, clone(callee.body, names))


class Match:
    """The block and the callee's body, walked in step. What must be equal becomes an equation."""

    def __init__(self, callee: ir.Proc, stmts: Sequence[ir.Stmt]) -> None:
        self._callee = callee = with_own_symbols(callee)
        self._params = {param.name: param for param in callee.params}
        self._our_name: dict[Sym, ir.Expr | Sym] = {}
        self._pairs: list[tuple[ir.Expr, ir.Expr]] = []
        self._whole: dict[Sym, ir.Expr] = {}  # the arguments that are not solved for
        self._uses: dict[Sym, list[_Use]] = {}
        self._spelled = Spelled()
        self._blocks(stmts, callee.body)

    # Structure

    def _blocks(self, ours: Sequence[ir.Stmt], theirs: Sequence[ir.Stmt]) -> None:
        for a, b in zip(ours, theirs, strict=False):
            self._stmt(a, b)
        if len(ours) != len(theirs):
            extra = max(ours, theirs, key=len)[min(len(ours), len(theirs))]
            raise Mismatch("`{}` has no counterpart", extra)

    def _stmt(self, a: ir.Stmt, b: ir.Stmt) -> None:
        if type(a) is not type(b) or any(
            getattr(a, part, None) != getattr(b, part, None)
            for part in ("op", "callee", "config", "field")
        ):
            raise _differ(a, b)
        if isinstance(a, ir.Assign | ir.Reduce) and isinstance(b, ir.Assign | ir.Reduce):
            self._expr(ir.Read(a.name, a.idx, ScalarType.R), ir.Read(b.name, b.idx, ScalarType.R))
            self._expr(a.rhs, b.rhs)
            return
        self._operands(a, b)
        if isinstance(a, BINDERS) and isinstance(b, BINDERS):
            self._our_name[b.name] = a.name
        for ours, theirs in zip(blocks(a), blocks(b), strict=True):
            self._blocks(ours, theirs)

    def _operands(self, a: ir.Stmt | ir.Expr, b: ir.Stmt | ir.Expr) -> None:
        if len(operands(a)) != len(operands(b)):
            raise _differ(a, b)
        for x, y in zip(operands(a), operands(b), strict=True):
            self._expr(x, y)

    def _bind(self, param: Sym, value: ir.Expr) -> None:
        if not same_exprs([self._whole.setdefault(param, value)], [value]):
            raise Mismatch(f"`{param}` would be both `{{}}` and `{{}}`", self._whole[param], value)

    def _expr(self, a: ir.Expr, b: ir.Expr) -> None:
        if isinstance(b, ir.Var) and not b.type.is_indexable():
            if a.type.is_control() and a.type.is_bool() == b.type.is_bool():
                return self._bind(b.name, a)
        elif a.type.is_indexable() and b.type.is_indexable():
            return self._index(a, b)
        elif isinstance(b, ir.Read | ir.Window) and b.name in self._params:
            return self._buffer(a, b)
        elif isinstance(b, ir.Stride) and a.type.is_control():
            return None  # it follows from the windows, and the certificate will tell
        elif isinstance(a, ir.Binary) and isinstance(b, ir.Binary) and _are_index_tests(a, b):
            return self._pairs.append((_margin(a), _margin(b)))
        elif isinstance(a, ir.Read | ir.Window) and isinstance(b, type(a)):
            if self._our_name.get(b.name) is a.name:
                return self._operands(a, b)
        elif label(a) == label(b):
            return self._operands(a, b)
        raise _differ(a, b)

    def _index(self, a: ir.Expr, b: ir.Expr) -> None:
        self._pairs.append((a, b))
        loads = [[e for e in subexprs([side]) if isinstance(e, ir.Cast)] for side in (a, b)]
        for x, y in zip(*loads, strict=False):
            self._expr(x.arg, y.arg)

    def _buffer(self, a: ir.Expr, b: ir.Read | ir.Window) -> None:
        if isinstance(a, ir.ReadConfig) and not self._params[b.name].shape:
            return self._bind(b.name, a)
        if not isinstance(a, ir.Read | ir.Window):
            raise _differ(a, b)
        self._bind(b.name, ir.Read(a.name, (), ScalarType.R))
        self._uses.setdefault(b.name, []).append(_Use(subscripts(b), subscripts(a)))
        return None

    # Solving

    def candidates(self, scope: Mapping[Sym, Decl]) -> Iterator[tuple[ir.Expr, ...]]:
        """Untyped arguments, the likeliest first. Raises `Mismatch` if there are none."""
        tensors = [p for p in self._callee.params if is_buffer(p)]
        choices = [self._axes(param, scope) for param in tensors]
        failure, found = None, False
        for layout in itertools.islice(itertools.product(*choices), _MOST_LAYOUTS):
            try:
                yield from self._solve(dict(zip(tensors, layout, strict=True)), scope)
                found = True
            except Mismatch as problem:
                failure = failure or problem
        if failure and not found:
            raise failure

    def _axes(self, param: ir.Param, scope: Mapping[Sym, Decl]) -> list[tuple[int, ...]]:
        """Along which dimensions of its buffer the argument may run, the last ones first."""
        buffer = self._whole.get(param.name)
        if buffer is None:
            raise Mismatch(
                f"its body does not use `{param.name}`, so there is no telling what to pass"
            )
        if not isinstance(buffer, ir.Read):
            return [()]
        if buffer.name not in scope:
            raise Mismatch(f"`{buffer.name}` is declared within the block", buffer)
        rank, wanted = len(scope[buffer.name].shape), len(param.shape)
        if rank < wanted or (rank > wanted and not param.is_window):
            raise Mismatch(
                f"`{buffer.name}` has {rank} dimensions, but `{param.name}` has {wanted}",
                buffer,
                ir.Read(param.name, (), param.type),
            )
        return list(itertools.combinations(range(rank), wanted))[::-1]

    def _theirs(self, e: ir.Expr) -> Lin:
        return self._spelled.index(substitute_expr(e, self._our_name))

    def _solve(
        self, layout: Mapping[ir.Param, tuple[int, ...]], scope: Mapping[Sym, Decl]
    ) -> Iterator[tuple[ir.Expr, ...]]:
        ours = self._spelled.index
        equations = [self._theirs(b) - ours(a) for a, b in self._pairs if not _loads(b)]
        origins: dict[ir.Param, list[Sym]] = {}
        hints: list[Lin] = []
        for param, axes in layout.items():
            buffer = self._whole[param.name]
            shape = scope[buffer.name].shape if isinstance(buffer, ir.Read) else ()
            origins[param] = origin = [Sym("origin") for _ in shape]
            fills = [
                self._theirs(n) - ours(shape[axis])
                for n, axis in zip(param.shape, axes, strict=True)
            ]
            (hints if param.is_window else equations).extend(
                [*(Lin.of(origin[a]) for a in axes), *fills]
            )
            for use in self._uses.get(param.name, ()):
                theirs = dict(zip(axes, use.theirs or whole(param.shape), strict=True))
                for axis, i in enumerate(use.ours or whole(shape)):
                    ends = _ends(theirs.get(axis, ir.Point(make.const(0))))
                    pairs = zip(_ends(i), ends, strict=False)
                    equations += [
                        Lin.of(origin[axis]) + self._theirs(b) - ours(a)
                        for a, b in pairs
                        if not _loads(b)
                    ]

        integers = [p.name for p in self._callee.params if p.type.is_indexable()]
        system = System([*(o for origin in origins.values() for o in origin), *integers])
        system.require(equations)
        # What the body leaves open: take in whole dimensions, or else the least that will do.
        system.prefer(hints)
        system.prefer(
            [Lin.of(name) - (self._params[name].type is ScalarType.Size) for name in integers]
        )
        for limits in dict.fromkeys([(), self._upper_limits()]):
            values = {name: system.value(name) for name in integers}
            for name, limit in limits:
                values[name] = minimum(Lin(limit), values[name])
            yield tuple(
                self._argument(p, layout, origins, system, values, scope)
                for p in self._callee.params
            )

    def _upper_limits(self) -> tuple[tuple[Sym, int], ...]:
        """Each `assert n <= 8`: a mask's count that may be larger can be clamped to it."""
        return tuple(
            (e.lhs.name, limit - (e.op is BinaryOp.Lt))
            for e in subexprs(self._callee.preds)
            if isinstance(e, ir.Binary) and e.op in (BinaryOp.Le, BinaryOp.Lt)
            if isinstance(e.lhs, ir.Var) and (limit := make.literal(e.rhs)) is not None
        )

    def _subscript(self, term: Lin) -> ir.Expr:
        """With its constant last, as in `x[i:i + 1]`."""
        if not term.terms or not term.const:
            return self._spelled.expr(term)
        join = make.add if term.const > 0 else make.sub
        return join(self._spelled.expr(term - term.const), abs(term.const))

    def _argument(
        self,
        param: ir.Param,
        layout: Mapping[ir.Param, tuple[int, ...]],
        origins: Mapping[ir.Param, Sequence[Sym]],
        system: System,
        values: Mapping[Sym, Lin],
        scope: Mapping[Sym, Decl],
    ) -> ir.Expr:
        spell = self._spelled.expr
        arg = spell(values[param.name]) if param.name in values else self._whole.get(param.name)
        if arg is None:
            arg = make.const(False if param.type.is_bool() else 1)
        if param.is_window:
            assert isinstance(arg, ir.Read)
            extents = (Substitution(values).term(self._theirs(n)) for n in param.shape)
            idx = tuple(
                ir.Interval(self._subscript(lo), self._subscript(lo + next(extents)))
                if axis in layout[param]
                else ir.Point(self._subscript(lo))
                for axis, lo in enumerate(map(system.value, origins[param]))
            )
            arg = ir.Window(arg.name, idx, arg.type)
        if any(name not in scope and not isinstance(name, FieldSym) for name in expr_syms(arg)):
            raise Mismatch(f"`{param.name}` would be `{{}}`, which varies within the block", arg)
        return arg


def _loads(e: ir.Expr) -> bool:
    return any(isinstance(part, ir.Cast) for part in subexprs([e]))


def _ends(i: ir.Subscript) -> tuple[ir.Expr, ...]:
    return (i.at,) if isinstance(i, ir.Point) else (i.lo, i.hi)


def _are_index_tests(a: ir.Binary, b: ir.Binary) -> bool:
    if not all(e.type.is_indexable() and not _loads(e) for e in (a.lhs, a.rhs, b.lhs, b.rhs)):
        return False
    return {a.op, b.op} <= _INEQUALITIES.keys() or (a.op is b.op and a.type.is_bool())


def _margin(test: ir.Binary) -> ir.Expr:
    sign, slack = _INEQUALITIES.get(test.op, (1, 0))
    return make.add(make.mul(sign, make.sub(test.lhs, test.rhs)), slack)
