"""The IR's nodes. Generated from loopir.asdl by tools/generate_ir.py: do not edit."""

from __future__ import annotations

import builtins
import dataclasses
import enum
from typing import TYPE_CHECKING, TypeAlias

from .base import Node, Span, Sym, Tag, fresh_id
from .scalars import ScalarTraits

if TYPE_CHECKING:
    from .config import Config
    from .extern import Extern
    from .gpu import Traits
    from .history import Step
    from .memory import Memory


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Proc(Node):
    """A proc or an instruction."""

    name: str
    params: tuple[Param, ...]
    preds: tuple[Expr, ...]
    body: tuple[Stmt, ...]
    instr: Instr | None = None
    doc: str | None = None
    step: Step | None = None
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Param(Node):
    """A parameter."""

    name: Sym
    type: ScalarType
    shape: tuple[Expr, ...]
    is_window: bool
    mem: builtins.type[Memory]
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Instr(Node):
    """An instruction's C, and its needs."""

    template: str
    c_global: str
    features: tuple[str, ...]
    traits: Traits | None = None
    ulps: int | float | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Assign(Node):
    """`name[idx] = rhs`"""

    name: Sym
    idx: tuple[Expr, ...]
    rhs: Expr
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Reduce(Node):
    """`name[idx] op= rhs`"""

    name: Sym
    idx: tuple[Expr, ...]
    op: ReduceOp
    rhs: Expr
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class WriteConfig(Node):
    """`config.field = rhs`"""

    config: Config
    field: str
    rhs: Expr
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Pass(Node):
    """`pass`"""

    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class If(Node):
    """`if cond: body else: orelse`"""

    cond: Expr
    body: tuple[Stmt, ...]
    orelse: tuple[Stmt, ...]
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class For(Node):
    """A loop."""

    name: Sym
    lo: Expr
    hi: Expr
    body: tuple[Stmt, ...]
    kind: LoopKind
    threads: int | None = None
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Alloc(Node):
    """`name: type[shape] @ mem`"""

    name: Sym
    type: ScalarType
    shape: tuple[Expr, ...]
    mem: builtins.type[Memory]
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Call(Node):
    """`callee(args)`"""

    callee: Proc
    args: tuple[Expr, ...]
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class WindowStmt(Node):
    """`name = window`"""

    name: Sym
    window: Expr
    span: Span | None = None
    id: int = dataclasses.field(default_factory=fresh_id)


Stmt: TypeAlias = (
    Assign
    | Reduce
    | WriteConfig
    | Pass
    | If
    | For
    | Alloc
    | Call
    | WindowStmt
)  # fmt: skip


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Var(Node):
    """A size, an index or a loop's variable."""

    name: Sym
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Read(Node):
    """`name[idx]`, of a buffer."""

    name: Sym
    idx: tuple[Expr, ...]
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Const(Node):
    """A literal."""

    value: int | float
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Unary(Node):
    """`op arg`"""

    op: UnaryOp
    arg: Expr
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Binary(Node):
    """`lhs op rhs`"""

    op: BinaryOp
    lhs: Expr
    rhs: Expr
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Cast(Node):
    """A conversion to `type`."""

    arg: Expr
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Bitcast(Node):
    """The same bits, as `type`."""

    arg: Expr
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Intrinsic(Node):
    """One of the language's own functions."""

    function: Function
    args: tuple[Expr, ...]
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class ExternCall(Node):
    """`extern(args)`"""

    extern: Extern
    args: tuple[Expr, ...]
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Window(Node):
    """A view, such as `x[i, 0:n]`."""

    name: Sym
    idx: tuple[Subscript, ...]
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Stride(Node):
    """`stride(name, dim)`"""

    name: Sym
    dim: int
    type: ScalarType
    span: Span | None = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class ReadConfig(Node):
    """`config.field`"""

    config: Config
    field: str
    type: ScalarType
    span: Span | None = None


Expr: TypeAlias = (
    Var
    | Read
    | Const
    | Unary
    | Binary
    | Cast
    | Bitcast
    | Intrinsic
    | ExternCall
    | Window
    | Stride
    | ReadConfig
)  # fmt: skip


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Point(Node):
    """A window's subscript that drops a dimension."""

    at: Expr


@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)
class Interval(Node):
    """`lo:hi` in a window."""

    lo: Expr
    hi: Expr


Subscript: TypeAlias = (
    Point
    | Interval
)  # fmt: skip


class ScalarType(ScalarTraits):
    """The type of a value, or of an element."""

    F16 = enum.auto()
    BF16 = enum.auto()
    F32 = enum.auto()
    F64 = enum.auto()
    R = enum.auto()
    I8 = enum.auto()
    I16 = enum.auto()
    I32 = enum.auto()
    I64 = enum.auto()
    UI8 = enum.auto()
    UI16 = enum.auto()
    UI32 = enum.auto()
    UI64 = enum.auto()
    Bool = enum.auto()
    Size = enum.auto()
    Index = enum.auto()
    Int = enum.auto()
    Stride = enum.auto()


class LoopKind(Tag):
    """What runs a loop's iterations."""

    Seq = enum.auto()
    Par = enum.auto()
    Blocks = enum.auto()
    Warps = enum.auto()
    Threads = enum.auto()


class UnaryOp(Tag):
    """An operator with one operand."""

    Neg = enum.auto()
    Not = enum.auto()
    Invert = enum.auto()


class BinaryOp(Tag):
    """An operator with two operands."""

    Add = enum.auto()
    Sub = enum.auto()
    Mul = enum.auto()
    Div = enum.auto()
    Mod = enum.auto()
    BitAnd = enum.auto()
    BitOr = enum.auto()
    BitXor = enum.auto()
    Shl = enum.auto()
    Shr = enum.auto()
    Lt = enum.auto()
    Le = enum.auto()
    Eq = enum.auto()
    Ne = enum.auto()
    Gt = enum.auto()
    Ge = enum.auto()
    And = enum.auto()
    Or = enum.auto()


class ReduceOp(Tag):
    """How a reduction combines."""

    Add = enum.auto()
    Mul = enum.auto()
    BitAnd = enum.auto()
    BitOr = enum.auto()
    BitXor = enum.auto()
    Max = enum.auto()
    Min = enum.auto()


class Function(Tag):
    """What an `Intrinsic` is."""

    Min = enum.auto()
    Max = enum.auto()
    Select = enum.auto()
    Fma = enum.auto()
    Abs = enum.auto()
    Reciprocal = enum.auto()
    Sqrt = enum.auto()
    Pow = enum.auto()
    Exp = enum.auto()
    Exp2 = enum.auto()
    Log = enum.auto()
    Log2 = enum.auto()
    Sin = enum.auto()
    Cos = enum.auto()
    Tanh = enum.auto()
    Floor = enum.auto()
    Ceil = enum.auto()
    Trunc = enum.auto()
