"""Buffers and windows of them: subscripts, and stores of scalars, vectors and tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NoReturn

from .._compiler.analysis.spelled import Spelled
from .._compiler.ir import make
from .._compiler.ir import nodes as ir
from .._compiler.ir.base import Sym
from .._compiler.ir.errors import ArgumentTypeError, ArgumentValueError, TypeCheckError
from .._compiler.ir.memory import DRAM, Memory
from .._compiler.ir.nodes import BinaryOp, Function, ScalarType
from .._compiler.ir.scope import Decl
from .._compiler.ir.spelling import REDUCERS, REDUCTIONS
from .._compiler.ir.tracebacks import trim_methods_and_operators
from .._compiler.ir.traverse import expr_key, rewrite_expr, same_exprs, subexprs, substitute_expr
from ._draft import Draft
from ._spans import here
from ._values import LANES, Operand, Value, as_value, binary, combined, common_extents, shape_text


class _Update(Value):
    """What `x[i] += e` hands back to `x[i] =`. Anywhere else it is just the sum."""

    parts: tuple[Buffer, BinaryOp, Value]


def _in_place(op: BinaryOp) -> Callable[[Buffer, Operand], Value]:
    def update(self: Buffer, other: Operand) -> Value:
        if self._is_named:
            self._store(other, REDUCTIONS[op])
            return self
        result = _Update.__new__(_Update)
        vars(result).update(vars(binary(op, self, other)), parts=(self, op, as_value(other)))
        return result

    return update


def _rewritten_in_place(compute: Callable[[Value, Operand], Value]) -> Callable[..., Value]:
    def update(self: Buffer, other: Operand) -> Value:
        if not self._is_named:
            return compute(self, other)
        self._store(compute(self, other))
        return self

    return update


@trim_methods_and_operators
class Buffer(Value):
    """A buffer, a window of one, or an element. As an operand it is what that place holds."""

    def __init__(
        self,
        draft: Draft,
        decl: Decl,
        subscripts: Sequence[ir.Subscript] | None = None,
        reads: dict[Sym, int] | None = None,
    ) -> None:
        self._owner, self._decl, self._is_named = draft, decl, subscripts is None
        whole = [ir.Interval(make.const(0), extent) for extent in decl.shape]
        self._subscripts = tuple(whole if subscripts is None else subscripts)
        slices = [i for i in self._subscripts if isinstance(i, ir.Interval)]
        if len(slices) > len(LANES):
            raise ArgumentValueError(f"a buffer has at most {len(LANES)} dimensions")
        lanes = reversed(LANES[: len(slices)])
        idx = tuple(
            i.at if isinstance(i, ir.Point) else _offset(i.lo, make.var(next(lanes)))
            for i in self._subscripts
        )
        self._index_reads = reads or {}
        super().__init__(
            ir.Read(decl.node.name, idx, decl.type, here()),
            draft,
            tuple(map(self._extent, slices)),
            size=1 + len(idx),
        )
        self._made = draft.now()

    def _extent(self, interval: ir.Interval) -> ir.Expr:
        checker, spelled = self._owner.checker(), Spelled()
        if make.literal(interval.lo) == 0:
            return checker.index(interval.hi)
        return spelled.expr(spelled.index(checker.index(make.sub(interval.hi, interval.lo))))

    def _read(self) -> Value:
        # As in numpy, a window is a view, and an element is its value when it was taken.
        is_view = self._is_named or self._extents
        time = self._owner.now() if is_view else self._made
        reads = {self._decl.base: time} | self._index_reads
        return Value(self._expr, self._owner, self._extents, reads, self._size, self._depth)

    def _place(self) -> Value:
        """What the subscripts alone depend on."""
        return Value(self._expr, self._owner, self._extents, self._index_reads)

    def _argument(self) -> ir.Expr:
        name, type = self._decl.node.name, self._decl.type
        self._owner.use(self._place())
        if self._is_named or not self._subscripts:
            return ir.Read(name, (), type, here())
        return ir.Window(name, self._subscripts, type, here()) if self._extents else self._expr

    @property
    def name(self) -> str:
        """As it was declared."""
        return self._decl.node.name.name

    @property
    def memory(self) -> type[Memory]:
        """The memory that holds it."""
        return self._decl.mem

    def stride(self, dim: int) -> Value:
        """The step between elements along a dimension, for assertions, calls and configs."""
        axes = [k for k, i in enumerate(self._subscripts) if isinstance(i, ir.Interval)]
        if type(dim) is not int or not 0 <= dim < len(axes):
            raise ArgumentValueError(f"`{self.name}` has no dimension {dim!r}")
        expr = ir.Stride(self._decl.node.name, axes[dim], ScalarType.Stride, here())
        return Value(expr, self._owner)

    def __iter__(self) -> Iterator[NoReturn]:
        raise ArgumentTypeError(f"Python cannot loop over `{self.name}`", hint="use `b.seq`")

    def __getitem__(self, key: object) -> Buffer:
        items = _spread(key if isinstance(key, tuple) else (key,), len(self._extents), self.name)
        ends = [end for item in items for end in _ends(item)]
        given = combined(lambda *_: self._expr, *ends)
        if given._extents:
            raise TypeCheckError("an index is a scalar, not a vector", at=here())
        rest = iter(items)
        subscripts = [
            i if isinstance(i, ir.Point) else _narrowed(i, next(rest)) for i in self._subscripts
        ]
        place = Buffer(self._owner, self._decl, subscripts, {**given._reads, **self._index_reads})
        place._size, place._depth = given._size + self._size, max(given._depth, self._depth)
        return place

    def __setitem__(self, key: object, value: Operand) -> None:
        place = self[key]
        if isinstance(value, _Update) and same_exprs([value.parts[0]._expr], [place._expr]):
            self._owner.use(value)
            place._store(value.parts[2], REDUCTIONS[value.parts[1]])
        else:
            place._store(value)

    __iadd__, __imul__ = _in_place(BinaryOp.Add), _in_place(BinaryOp.Mul)
    __iand__, __ior__ = _in_place(BinaryOp.BitAnd), _in_place(BinaryOp.BitOr)
    __ixor__ = _in_place(BinaryOp.BitXor)
    __isub__ = _rewritten_in_place(Value.__sub__)
    __itruediv__ = _rewritten_in_place(Value.__truediv__)
    __ifloordiv__ = _rewritten_in_place(Value.__floordiv__)
    __imod__, __ipow__ = _rewritten_in_place(Value.__mod__), _rewritten_in_place(Value.__pow__)
    __ilshift__ = _rewritten_in_place(Value.__lshift__)
    __irshift__ = _rewritten_in_place(Value.__rshift__)

    def _store(self, given: object, op: ir.ReduceOp | None = None) -> None:
        draft, value = self._owner, as_value(given)
        if len(common_extents(self._extents, value._extents)) > len(self._extents):
            shapes = shape_text(value._extents), shape_text(self._extents)
            raise TypeCheckError("cannot store the shape {} in {}".format(*shapes), at=here())
        if self._extents and self._overlaps(value):
            value = as_value(loaded(draft, value, "copy", DRAM))
        target, rhs = draft.use(self._place()), draft.use(value)
        with ExitStack() as loops:
            lanes: dict[Sym, ir.Expr | Sym] = {}
            for axis, extent in enumerate(self._extents):
                loop = draft.loop(f"v{axis}", make.const(0), extent, ir.LoopKind.Seq)
                lanes[LANES[len(self._extents) - 1 - axis]] = loops.enter_context(loop)
            if lanes:
                target, rhs = substitute_expr(target, lanes), substitute_expr(rhs, lanes)
            draft.emit(_write(target, op, rhs))
        if self._extents:
            draft.nests.append(draft.stmts[-1])  # type: ignore[arg-type]
        draft.wrote(self._decl.base)

    def _overlaps(self, value: Value) -> bool:
        """Could a lane read what an earlier lane has just written?"""
        scope, own = self._owner.scope, expr_key(self._expr)
        return self._decl.base in value._reads and any(
            scope[e.name].base is self._decl.base and expr_key(e) != own
            for e in subexprs([value._expr])
            if isinstance(e, ir.Read) and e.name in scope
        )


def allocated(
    draft: Draft, name: str, type: ScalarType, shape: Sequence[ir.Expr], mem: type[Memory]
) -> Buffer:
    sym = Sym(name)
    draft.emit(ir.Alloc(sym, type, tuple(shape), mem, here()))
    return Buffer(draft, draft.scope[sym])


def loaded(draft: Draft, value: Value, name: str, mem: type[Memory]) -> Buffer:
    """A new buffer that holds the value."""
    type = value.type
    if type.is_indexable():
        type = ScalarType.I64
        value = combined(lambda e: ir.Cast(e, ScalarType.I64, here()), value)
    buffer = allocated(draft, name, type, value._extents, mem)
    buffer._store(value)
    return buffer


def _write(target: ir.Expr, op: ir.ReduceOp | None, rhs: ir.Expr) -> ir.Stmt:
    assert isinstance(target, ir.Read)
    span = here()
    # A variable is shared by all its uses, so it has no place of its own in the source.
    rhs = rewrite_expr(rhs, lambda e: e if e.span else replace(e, span=span))
    if op is None and isinstance(rhs, ir.Intrinsic) and same_exprs(rhs.args[:1], [target]):
        if rhs.function in (Function.Min, Function.Max):
            op, rhs = REDUCTIONS[rhs.function], rhs.args[1]
    if op in REDUCERS:
        return ir.Reduce(target.name, target.idx, op, rhs, span)
    return ir.Assign(target.name, target.idx, rhs, span)


def _spread(items: tuple[object, ...], rank: int, name: str) -> list[object]:
    """One item for each dimension, with whole slices for `...` and for those left out."""
    given = [item for item in items if item is not ...]
    if len(given) > rank:
        message = f"`{name}` has {rank} dimensions but is given {len(given)} indices"
        raise TypeCheckError(message, at=here())
    if len(items) > len(given) + 1:
        raise ArgumentValueError("a subscript has at most one `...`")
    gap = next((k for k, item in enumerate(items) if item is ...), len(given))
    return [*given[:gap], *[slice(None)] * (rank - len(given)), *given[gap:]]


def _ends(item: object) -> list[object]:
    if not isinstance(item, slice):
        return [item]
    if item.step is not None:
        raise ArgumentValueError("a slice has no step", hint="write a loop, and scale its index")
    return [end for end in (item.start, item.stop) if end is not None]


def _offset(origin: ir.Expr, e: ir.Expr) -> ir.Expr:
    return e if make.literal(origin) == 0 else make.add(origin, e)


def _narrowed(interval: ir.Interval, item: object) -> ir.Subscript:
    def at(index: object) -> ir.Expr:
        return _offset(interval.lo, as_value(index)._expr)

    if not isinstance(item, slice):
        return ir.Point(at(item))
    return ir.Interval(
        interval.lo if item.start is None else at(item.start),
        interval.hi if item.stop is None else at(item.stop),
    )
