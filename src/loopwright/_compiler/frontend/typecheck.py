"""Give every expression its type, and tell control from data.

Precisions may still disagree here, as they do between two calls of `set_precision`. They are
checked before a proc is emitted or interpreted.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import NoReturn

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import Extern_Typecheck_Error, TypeCheckError
from ..ir.limits import MAX_LITERAL
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import (
    Operation,
    adopts_type,
    constant,
    is_index,
    leaves_of,
    operation,
    require_defined,
    spelt,
)
from ..ir.printer import describe
from ..ir.scope import Decl, declaration
from ..ir.spelling import COMPARISONS, CONNECTIVES, REDUCERS
from ..ir.traverse import (
    BINDERS,
    blocks,
    is_buffer,
    operands,
    subexprs,
    with_blocks,
    with_exprs,
    with_operands,
)

_INDEX_ARITHMETIC: frozenset[Operation] = frozenset(
    [
        UnaryOp.Neg,
        Function.Min,
        Function.Max,
        BinaryOp.Add,
        BinaryOp.Sub,
        BinaryOp.Mul,
        BinaryOp.Div,
        BinaryOp.Mod,
    ]
)


def typecheck(proc: ir.Proc) -> ir.Proc:
    """The typed proc, with the same statement ids. A typed proc can be checked again."""
    checker = Checker({})
    params = tuple(map(checker.param, proc.params))
    preds = tuple(map(checker.assertion, proc.preds))
    return replace(proc, params=params, preds=preds, body=checker.block(proc.body))


def _fail(e: object, message: str, hint: str | None = None) -> NoReturn:
    raise TypeCheckError(message, at=e, hint=hint)


def _typed(e: ir.Expr, parts: Sequence[ir.Expr], type: ScalarType) -> ir.Expr:
    e = with_operands(e, parts)
    return e if e.type is type else replace(e, type=type)


def _is_index_arithmetic(*exprs: ir.Expr) -> bool:
    """Where both control and data are allowed: a control value, or whole literals alone."""
    leaves = leaves_of(exprs, _INDEX_ARITHMETIC)
    if all(isinstance(leaf, ir.Const) for leaf in leaves):
        return all(
            leaf.type is ScalarType.Int and abs(leaf.value) <= MAX_LITERAL
            for leaf in leaves
            if isinstance(leaf, ir.Const)
        )
    return any(
        isinstance(leaf, ir.Var | ir.ReadConfig | ir.Cast) and leaf.type.is_indexable()
        for leaf in leaves
    )


class Checker:
    def __init__(self, scope: Mapping[Sym, Decl]) -> None:
        self._scope: MutableMapping[Sym, Decl] = dict(scope)

    @classmethod
    def reading(cls, scope: Mapping[Sym, Decl]) -> Checker:
        """A checker that is made at no cost, since it does not copy `scope`."""
        checker = cls({})
        checker._scope = ChainMap({}, scope)  # type: ignore[arg-type]
        return checker

    def _decl(self, name: Sym, at: object) -> Decl:
        if name not in self._scope:
            _fail(at, f"`{name}` is not in scope here")
        return self._scope[name]

    def param(self, param: ir.Param) -> ir.Param:
        if param.shape and is_index(param.type):
            _fail(param, f"a tensor cannot hold `{param.type}`", "use `i32` or `i64`")
        param = replace(param, shape=tuple(map(self.index, param.shape)))
        if any(isinstance(e, ir.Cast | ir.ReadConfig) for e in subexprs(param.shape)):
            _fail(param, "an argument's extents cannot depend on data or on a config")
        self._scope[param.name] = declaration(param, self._scope)
        return param

    def assertion(self, e: ir.Expr) -> ir.Expr:
        e = self.condition(e)
        if any(isinstance(part, ir.Read) for part in subexprs([e])):
            _fail(e, "an assertion cannot read data", "test it with an `if`")
        return e

    def block(self, stmts: Sequence[ir.Stmt]) -> tuple[ir.Stmt, ...]:
        checked = tuple(map(self.stmt, stmts))
        for s in checked:
            if isinstance(s, BINDERS):
                self._scope.pop(s.name, None)
        return checked

    def heading(self, s: ir.Stmt) -> ir.Stmt:
        """Check a statement without its blocks."""
        return with_exprs(s, self._operands(s))

    def stmt(self, s: ir.Stmt) -> ir.Stmt:
        s = self.heading(s)
        if isinstance(s, BINDERS):
            self._scope[s.name] = declaration(s, self._scope)
        s = with_blocks(s, [self.block(block) for block in blocks(s)])
        if isinstance(s, ir.For):
            del self._scope[s.name]
        return s

    def _operands(self, s: ir.Stmt) -> Sequence[ir.Expr]:
        match s:
            case ir.Assign() | ir.Reduce():
                target = self.data(ir.Read(s.name, s.idx, ScalarType.R, s.span))
                if isinstance(s, ir.Reduce):
                    require_defined(REDUCERS[s.op], target.type, s)
                return [*operands(target), self.stored(s.rhs, target.type)]
            case ir.WriteConfig():
                return [self.stored(s.rhs, s.config.lookup_type(s.field))]
            case ir.If():
                return [self.condition(s.cond)]
            case ir.For():
                return [self.index(s.lo), self.index(s.hi)]
            case ir.Alloc():
                if is_index(s.type):
                    _fail(s, f"a `{s.type}` cannot be allocated", "use `i32` or `i64`")
                return list(map(self.index, s.shape))
            case ir.WindowStmt():
                return [self.tensor(s.window)]
            case ir.Call():
                params = s.callee.params
                if len(s.args) != len(params):
                    given = len(s.args)
                    _fail(s, f"`{s.callee.name}` takes {len(params)} arguments, not {given}")
                return list(map(self.argument, s.args, params))
        return []

    def stored(self, e: ir.Expr, type: ScalarType) -> ir.Expr:
        """`e` as the value for a place of this type."""
        if type.is_bool():
            return self.condition(e)
        if type is ScalarType.Stride and e.type is ScalarType.Stride:
            return self._stride(e)
        return self.index(e) if type.is_control() else self.number(e)

    def argument(self, e: ir.Expr, param: ir.Param) -> ir.Expr:
        if not is_buffer(param):
            return self.stored(e, param.type)
        if isinstance(e, ir.ReadConfig) and e.type.is_numeric() and not param.shape:
            return e
        if not isinstance(e, ir.Window | ir.Read) or (isinstance(e, ir.Read) and e.idx):
            kind = "a tensor or a window" if param.shape else "the bare name of a scalar"
            _fail(e, f"the argument for `{param.name}` must be {kind}")
        e = self.tensor(e)
        assert isinstance(e, ir.Window | ir.Read)
        rank = len(self._scope[e.name].shape)
        rank -= sum(isinstance(i, ir.Point) for i in e.idx)
        if rank != len(param.shape):
            _fail(e, f"`{param.name}` has {len(param.shape)} dimensions, but this has {rank}")
        return e

    def tensor(self, e: ir.Expr) -> ir.Expr:
        assert isinstance(e, ir.Window | ir.Read)
        return _typed(e, list(map(self.index, operands(e))), self._decl(e.name, e).type)

    def _stride(self, e: ir.Expr) -> ir.Expr:
        if isinstance(e, ir.Stride | ir.Var):
            rank = len(self._decl(e.name, e).shape)
            if isinstance(e, ir.Stride) and not 0 <= e.dim < rank:
                _fail(e, f"`{e.name}` has no dimension {e.dim}")
        return e

    def index(self, e: ir.Expr) -> ir.Expr:
        """Integer data that stands in an index is converted at the leaves, so nothing wraps."""
        if e.type is ScalarType.Stride:
            _fail(e, "a stride has no arithmetic: it is compared, passed or put in a config")
        if isinstance(e, ir.Const) and e.type is ScalarType.Int:
            if abs(e.value) > MAX_LITERAL:
                _fail(e, "this literal does not fit in 64 bits")
            return e
        if isinstance(e, ir.Var | ir.ReadConfig) and e.type.is_indexable():
            if isinstance(e, ir.Var):
                self._decl(e.name, e)
            return e
        if isinstance(e, ir.Cast) and e.type.is_indexable():
            return self.index(e.arg) if _is_index_arithmetic(e.arg) else self._as_index(e.arg)
        op = operation(e)
        if op in _INDEX_ARITHMETIC:
            parts = list(map(self.index, operands(e)))
            if op is BinaryOp.Mul and all(constant(part) is None for part in parts):
                _fail(e, "one side of a product of indices must be a constant")
            if op in (BinaryOp.Div, BinaryOp.Mod) and (constant(parts[1]) or 0) <= 0:
                _fail(e, "an index is divided by a positive literal only")
            return _typed(e, parts, ScalarType.Index)
        if op and op not in COMPARISONS and _is_index_arithmetic(*operands(e)):
            _fail(e, f"`{spelt(op)}` is not defined on indices", "use `*`, `/` and `%`")
        return self._as_index(e)

    def _as_index(self, e: ir.Expr) -> ir.Expr:
        e = self.data(e)
        if not e.type.is_integer():
            kind = "a real number" if e.type is ScalarType.R else str(e.type)
            _fail(e, f"`{describe(e)}` is {kind}, where an index is needed")
        return ir.Cast(e, ScalarType.Index, e.span)

    def condition(self, e: ir.Expr) -> ir.Expr:
        e = self.any(e)
        if not e.type.is_bool():
            _fail(e, f"`{describe(e)}` is not a bool", "compare it, as in `x != 0`")
        return e

    def number(self, e: ir.Expr) -> ir.Expr:
        e = self.data(e)
        if e.type.is_bool():
            _fail(e, f"`{describe(e)}` is a bool, not a number", "convert it, as in `i32(...)`")
        return e

    def any(self, e: ir.Expr) -> ir.Expr:
        """An expression of whichever type it has."""
        if e.type is ScalarType.Stride and not isinstance(e, ir.Cast):
            return self._stride(e)
        return self.index(e) if _is_index_arithmetic(e) else self.data(e)

    def data(self, e: ir.Expr) -> ir.Expr:
        """A number or a bool."""
        match e:
            case ir.Const():
                if isinstance(e.value, int) and abs(e.value) >= 2**1023:
                    _fail(e, "this literal is too large for any type")
                return replace(e, type=ScalarType.R) if e.type is ScalarType.Int else e
            case ir.Var() | ir.ReadConfig() | ir.Stride() | ir.Cast() if is_index(e.type):
                text = describe(e)
                _fail(e, f"`{text}` is a control value, not data", f"convert it: `f32({text})`")
            case ir.Var():
                self._decl(e.name, e)
                return e
            case ir.Window():
                _fail(e, f"`{e.name}` needs an index for every dimension here")
            case ir.Read():
                if len(e.idx) != len(self._decl(e.name, e).shape):
                    _fail(e, f"`{e.name}` needs an index for every dimension here")
                return self.tensor(e)
            case ir.Cast():
                return with_operands(e, [self._convertible(e.arg)])
            case ir.Bitcast():
                return self._bitcast(e)
            case ir.Binary() if e.op in COMPARISONS:
                return self._comparison(e)
            case ir.Binary() | ir.Unary() if e.op in CONNECTIVES or e.op is UnaryOp.Not:
                return _typed(e, list(map(self.condition, operands(e))), ScalarType.Bool)
            case ir.Intrinsic(function=Function.Select):
                parts, type = self._alike(e, e.args[1:])
                return _typed(e, [self.condition(e.args[0]), *parts], type)
            case ir.Binary() | ir.Unary() | ir.Intrinsic():
                return _typed(e, *self._alike(e, operands(e)))
            case ir.ExternCall():
                return self._extern_call(e)
        return e

    def _convertible(self, e: ir.Expr) -> ir.Expr:
        return self.index(e) if e.type is ScalarType.Stride else self.any(e)

    def _bitcast(self, e: ir.Bitcast) -> ir.Expr:
        arg = self.number(e.arg)
        if not e.type.is_numeric() or e.type is ScalarType.R or adopts_type(arg):
            _fail(e, "`bitcast` goes between sized types", "give a literal a type: `i32(1)`")
        if arg.type.bits != e.type.bits:
            _fail(e, f"`bitcast` keeps the width, but {arg.type} and {e.type} differ")
        return with_operands(e, [arg])

    def _alike(self, e: ir.Expr, exprs: Sequence[ir.Expr]) -> tuple[list[ir.Expr], ScalarType]:
        """Data operands of one operation, and their common type."""
        parts = list(map(self.data, exprs))
        if len({part.type.is_bool() for part in parts}) > 1:
            _fail(e, "a bool and a number do not mix", "convert the bool, as in `i32(...)`")
        types = [part.type for part in parts if part.type is not ScalarType.R]
        op = operation(e)
        if op and not all(map(adopts_type, parts)):
            require_defined(op, types[0] if types else ScalarType.R, e)
        return parts, types[0] if types else ScalarType.R

    def _comparison(self, e: ir.Binary) -> ir.Expr:
        sides: Sequence[ir.Expr] = (e.lhs, e.rhs)
        if any(side.type is ScalarType.Stride for side in sides):
            if e.op not in (BinaryOp.Eq, BinaryOp.Ne):
                _fail(e, "a stride is compared with `==` or `!=` only")
            sides = [self.stored(side, ScalarType.Stride) for side in sides]
        elif _is_index_arithmetic(*sides):
            sides = list(map(self.index, sides))
        else:
            sides, _ = self._alike(e, sides)
        return _typed(e, sides, ScalarType.Bool)

    def _extern_call(self, e: ir.ExternCall) -> ir.Expr:
        args, shared = self._alike(e, e.args)
        try:
            type = e.extern.typecheck(args)
        except Extern_Typecheck_Error as problem:
            _fail(e, f"`{e.extern.name()}`: {problem.message}")
        if not isinstance(type, ScalarType) or not type.is_numeric():
            _fail(e, f"`{e.extern.name()}.typecheck` must return a data type")
        return _typed(e, args, shared if type is ScalarType.R else type)
