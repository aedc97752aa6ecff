"""The kinds of argument that primitives take, and how what a user passes becomes one.

A primitive's annotations name these kinds, and `@primitive` applies their coercions.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from ..ir import nodes as ir
from ..ir.config import Config
from ..ir.errors import ArgumentTypeError, ArgumentValueError
from ..ir.history import ProcHandle
from ..ir.memory import Memory
from ..ir.nodes import ScalarType
from ..ir.spelling import TYPES, is_name
from .cursors.arguments import ArgCursor
from .cursors.base import Cursor
from .cursors.expressions import ExprCursor, ExprListCursor
from .cursors.statements import (
    AllocCursor,
    AssignCursor,
    BlockCursor,
    CallCursor,
    ForCursor,
    GapCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
    WindowStmtCursor,
)
from .new_exprs import Fragment
from .search import expand_shorthand

if TYPE_CHECKING:
    from ..procedure import Procedure

Coercion = Callable[["Procedure", Any], Any]

LOOP_SHORTHAND = "for {} in _: _"
_NEST_SHORTHAND = "for {} in _:\n  for {} in _: _"
_MAX_COUNT = 2**62


def coerce(kind: Any, proc: Procedure, value: object) -> Any:
    """What a user passed for an argument of this kind, as a primitive needs it."""
    if not isinstance(proc, ProcHandle):
        raise ArgumentTypeError(f"the first argument must be a Procedure, not {proc!r}")
    return kind.__metadata__[0](proc, value)


def _wrong_kind(wanted: str, value: object) -> ArgumentTypeError:
    if isinstance(value, Cursor):
        return ArgumentTypeError(f"expected {wanted}, not this {type(value).__name__}", at=value)
    return ArgumentTypeError(f"expected {wanted}, not {value!r}")


def _cursor(wanted: str, classes: Any, *shorthands: str) -> Coercion:
    def coercion(proc: Procedure, value: object) -> Any:
        if isinstance(value, str):
            value = proc.find(expand_shorthand(value, *shorthands))
        if isinstance(value, Cursor):
            value = proc.forward(value)
        if isinstance(value, BlockCursor) and len(value) == 1:
            value = value[0]
        if not isinstance(value, classes):
            raise _wrong_kind(wanted, value)
        return value

    return coercion


def _block(length: int | None) -> Coercion:
    as_cursor = _cursor("a block or a statement", StmtCursor | BlockCursor)

    def coercion(proc: Procedure, value: object) -> BlockCursor:
        block: BlockCursor = as_cursor(proc, value).as_block()
        if length and len(block) != length:
            message = f"expected a block of {length}, but this one has {len(block)}"
            raise ArgumentValueError(message, at=block[0])
        return block

    return coercion


def _nest(proc: Procedure, value: object) -> ForCursor:
    loop: ForCursor = _cursor("a loop", ForCursor, LOOP_SHORTHAND, _NEST_SHORTHAND)(proc, value)
    body = loop._node.body
    if len(body) != 1 or not isinstance(body[0], ir.For):
        raise ArgumentValueError(
            f"the body of `{loop.name()}` must be one loop and nothing else",
            at=loop,
            hint="separate the other statements with `fission`, or move them with `lift_alloc`",
        )
    return loop


def _gap(proc: Procedure, value: object) -> GapCursor:
    if not isinstance(value, GapCursor):
        raise _wrong_kind("a gap, from `before()` or `after()`", value)
    return proc.forward(value)


def _expr(proc: Procedure, value: object) -> ExprCursor:
    cursor: ExprCursor = _cursor("an expression", ExprCursor)(proc, value)
    if not isinstance(cursor._owner, StmtCursor):
        raise ArgumentValueError("an argument's shape cannot be rewritten", at=cursor)
    return cursor


def _exprs(all_matches: bool) -> Coercion:
    def coercion(proc: Procedure, value: object) -> list[ExprCursor]:
        if isinstance(value, str) and all_matches:
            value = proc.find_all(value)
        items = list(value) if isinstance(value, list | tuple | ExprListCursor) else [value]
        if not items:
            raise ArgumentValueError("expected at least one expression")
        return [_expr(proc, item) for item in items]

    return coercion


def _declared(wanted: str, classes: Any) -> Coercion:
    def coercion(proc: Procedure, value: object) -> Any:
        found = proc.find_alloc_or_arg(value) if isinstance(value, str) else value
        return _cursor(wanted, classes)(proc, found)

    return coercion


def _call(proc: Procedure, value: object) -> CallCursor:
    name = value._root.name if isinstance(value, ProcHandle) else value
    call: CallCursor = _cursor("a call", CallCursor, "{}(_)")(proc, name)
    return call


def _instance(wanted: str, classes: Any) -> Coercion:
    def coercion(proc: Procedure, value: object) -> Any:
        if not isinstance(value, classes):
            raise _wrong_kind(wanted, value)
        return value

    return coercion


def _integer(least: int) -> Coercion:
    def coercion(proc: Procedure, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise _wrong_kind("an int", value)
        if not least <= int(value) <= _MAX_COUNT:
            raise ArgumentValueError(f"expected an int from {least} to 2**62, not {value}")
        return int(value)

    return coercion


def _name(proc: Procedure, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_kind("a name", value)
    if not is_name(value):
        raise ArgumentValueError(f"{value!r} is not a valid name")
    return value


def _list_of(item: Coercion, length: int | None = None, may_be_bare: bool = False) -> Coercion:
    def coercion(proc: Procedure, value: object) -> list[Any]:
        if not isinstance(value, list | tuple):
            if not may_be_bare:
                raise _wrong_kind("a list", value)
            value = [value]
        if length and len(value) != length:
            raise ArgumentValueError(f"expected a list of {length}, not of {len(value)}")
        return [item(proc, each) for each in value]

    return coercion


def _optional(item: Coercion) -> Coercion:
    return lambda proc, value: None if value is None else item(proc, value)


def one_of(*choices: str) -> Coercion:
    def coercion(proc: Procedure, value: object) -> object:
        if not isinstance(value, str) or value not in choices:
            raise ArgumentValueError(f"expected one of {', '.join(choices)}, not {value!r}")
        return value

    return coercion


def _memory(proc: Procedure, value: object) -> object:
    if not (isinstance(value, type) and issubclass(value, Memory)):
        raise _wrong_kind("a subclass of Memory", value)
    return value


def _precision(proc: Procedure, value: object) -> ScalarType:
    if not isinstance(value, str | ScalarType):
        raise _wrong_kind('a type, such as "f32"', value)
    return TYPES[one_of(*(name for name, t in TYPES.items() if t.is_numeric()))(proc, str(value))]


Statement = Annotated[StmtCursor, _cursor("a statement", StmtCursor)]
Block = Annotated[BlockCursor, _block(None)]
OptionalBlock = Annotated[BlockCursor | None, _optional(_block(None))]
BlockOfOne = Annotated[BlockCursor, _block(1)]
BlockOfTwo = Annotated[BlockCursor, _block(2)]
Gap = Annotated[GapCursor, _gap]
Loop = Annotated[ForCursor, _cursor("a loop", ForCursor, LOOP_SHORTHAND)]
Loops = Annotated[list[ForCursor], _list_of(_cursor("a loop", ForCursor, LOOP_SHORTHAND))]
OptionalLoop = Annotated[ForCursor | None, _optional(_cursor("a loop", ForCursor, LOOP_SHORTHAND))]
LoopNest = Annotated[ForCursor, _nest]
LoopOrIf = Annotated[
    ForCursor | IfCursor, _cursor("a loop or an `if`", ForCursor | IfCursor, LOOP_SHORTHAND)
]
Branch = Annotated[IfCursor, _cursor("an `if`", IfCursor)]
Assignment = Annotated[AssignCursor, _cursor("an assignment", AssignCursor)]
Reduction = Annotated[ReduceCursor, _cursor("a reduction", ReduceCursor)]
Write = Annotated[
    AssignCursor | ReduceCursor,
    _cursor("an assignment or a reduction", AssignCursor | ReduceCursor),
]
WindowStatement = Annotated[
    WindowStmtCursor, _cursor("a window statement", WindowStmtCursor, "{} = _")
]
Allocation = Annotated[AllocCursor, _cursor("an allocation", AllocCursor, "{}: _")]
Argument = Annotated[ArgCursor, _declared("an argument", ArgCursor)]
AllocationOrArgument = Annotated[
    AllocCursor | ArgCursor, _declared("an allocation or an argument", AllocCursor | ArgCursor)
]
Call = Annotated[CallCursor, _call]
Expression = Annotated[ExprCursor, _expr]
Expressions = Annotated[list[ExprCursor], _exprs(all_matches=False)]
AllExpressions = Annotated[list[ExprCursor], _exprs(all_matches=True)]
NewExpr = Annotated[Fragment, Fragment.of]
OptionalExpr = Annotated[Fragment | None, _optional(Fragment.of)]
NewExprs = Annotated[list[Fragment], _list_of(Fragment.of, may_be_bare=True)]
Name = Annotated[str, _name]
Names = Annotated[list[str], _list_of(_name)]
TwoNames = Annotated[list[str], _list_of(_name, 2)]
Text = Annotated[str, _instance("a string", str)]
OptionalTexts = Annotated[list[str] | None, _optional(_list_of(_instance("a string", str)))]
Flag = Annotated[bool, _instance("True or False", bool)]
Count = Annotated[int, _integer(1)]
OptionalCount = Annotated[int | None, _optional(_integer(1))]
Dimension = Annotated[int, _integer(0)]
Dimensions = Annotated[list[int], _list_of(_integer(0))]
Subproc = Annotated[ProcHandle, _instance("a Procedure", ProcHandle)]
Subprocs = Annotated[
    list[ProcHandle], _list_of(_instance("a Procedure", ProcHandle), may_be_bare=True)
]
AConfig = Annotated[Config, _instance("a Config", Config)]
AMemory = Annotated[type[Memory], _memory]
Precision = Annotated[ScalarType, _precision]
