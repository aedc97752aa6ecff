"""Python that finds a cursor again, by a pattern where there is one that will do."""

from __future__ import annotations

import json
from typing import Any

from ..ir import nodes as ir
from ..ir.errors import LoopwrightError
from ..ir.operators import spelt
from ..ir.spelling import REDUCERS
from ..rewrite.cursors.arguments import ArgCursor
from ..rewrite.cursors.base import Cursor
from ..rewrite.cursors.expressions import ExprCursor
from ..rewrite.cursors.statements import BlockCursor, GapCursor, StmtCursor


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def cursor_text(cursor: Cursor, proc: str) -> str:
    """`proc` is the variable that holds the cursor's proc."""
    match cursor:
        case StmtCursor():
            return _statement(cursor, proc)
        case BlockCursor():
            return f"{_statement(cursor[0], proc)}.expand(0, {len(cursor) - 1})"
        case GapCursor():
            return f"{_statement(cursor.anchor(), proc)}.{cursor.type().name.lower()}()"
        case ArgCursor():
            return _argument(cursor, proc)
    assert isinstance(cursor, ExprCursor)
    parent: Any = cursor.parent()
    return f"{cursor_text(parent, proc)}.{_operands(parent.node())[cursor._path[-1]]}"


def _argument(cursor: ArgCursor, proc: str) -> str:
    if cursor.proc().find_alloc_or_arg(cursor.name()) == cursor:
        return f"{proc}.find_alloc_or_arg({quoted(cursor.name())})"
    return f"{proc}.args()[{list(cursor.proc().args()).index(cursor)}]"


def _pattern(s: ir.Stmt) -> str:
    match s:
        case ir.For():
            return s.name.name
        case ir.Assign() | ir.Reduce():
            target = s.name.name + "[_]" * bool(s.idx)
            if isinstance(s, ir.Assign):
                return f"{target} = _"
            op = spelt(REDUCERS[s.op])
            return f"{target} = {op}(_, _)" if op.isalpha() else f"{target} {op}= _"
        case ir.WriteConfig():
            return f"{s.config.name()}.{s.field} = _"
        case ir.If():
            return "if _: _"
        case ir.Alloc():
            return f"{s.name}: _"
        case ir.Call():
            return f"{s.callee.name}(_)"
        case ir.WindowStmt():
            return f"{s.name} = _"
    return "pass"


def _statement(cursor: StmtCursor, proc: str) -> str:
    pattern, method = (
        _pattern(cursor._node),
        "find_loop" if isinstance(cursor._node, ir.For) else "find",
    )
    try:
        matches = getattr(cursor.proc(), method)(pattern, many=True)
    except LoopwrightError:
        matches = []
    if cursor in matches:
        number = matches.index(cursor)
        return f"{proc}.{method}({quoted(f'{pattern} #{number}' if number else pattern)})"
    holder = cursor_text(cursor.parent(), proc) if cursor.parent() else proc
    return (
        f"{holder}.{'orelse' if cursor._place.is_in_else else 'body'}()[{cursor._place.position}]"
    )


def _operands(node: Any) -> list[str]:
    """The methods that lead to each of a node's operands."""

    def listed(method: str, items: tuple[object, ...]) -> list[str]:
        return [f"{method}()[{k}]" for k in range(len(items))]

    match node:
        case ir.Assign() | ir.Reduce():
            return [*listed("idx", node.idx), "rhs()"]
        case ir.Read():
            return listed("idx", node.idx)
        case ir.Window():
            ends = [("",) if isinstance(i, ir.Point) else ("[0]", "[1]") for i in node.idx]
            return [f"idx()[{k}]{end}" for k, pair in enumerate(ends) for end in pair]
        case ir.Alloc() | ir.Param():
            return listed("shape", node.shape)
        case ir.Call() | ir.Intrinsic() | ir.ExternCall():
            return listed("args", node.args)
        case ir.For():
            return ["lo()", "hi()"]
        case ir.Binary():
            return ["lhs()", "rhs()"]
    return [
        {ir.If: "cond()", ir.WindowStmt: "winexpr()", ir.WriteConfig: "rhs()"}.get(
            type(node), "arg()"
        )
    ]
