"""Find the cursors that match a pattern, or say what came closest."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..frontend.patterns import (
    Pattern,
    is_implicit,
    match_expr,
    match_run,
    parse_pattern,
    split_number,
)
from ..ir import nodes as ir
from ..ir.base import Node
from ..ir.errors import ArgumentTypeError, SchedulingError
from ..ir.printer import describe
from ..ir.spelling import is_name
from ..ir.traverse import operands
from .cursors.base import Cursor, CursorList
from .cursors.expressions import ExprCursor, Path, expr_cursor
from .cursors.statements import BlockCursor, StmtCursor, stmt_cursor
from .places import Place, places_in

if TYPE_CHECKING:
    from ..procedure import Procedure

_NEAR_MISSES = 3
_MOST_COMPARED = 2000
_TOKEN = r"[\w.]+|[-+*/%<>=&|^]+"


def expand_shorthand(text: str, *templates: str) -> str:
    """`"i #1"` as a pattern: the first template is for one bare name, the second for two."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"a pattern is a string, not {text!r}")
    code, number = split_number(text)
    names = code.split()
    if not 0 < len(names) <= len(templates) or not all(map(is_name, names)):
        return text
    return templates[len(names) - 1].format(*names) + ("" if number is None else f" #{number}")


def find(proc: Procedure, text: str, many: bool, within: Cursor | None = None) -> Any:
    if not isinstance(text, str):
        raise ArgumentTypeError(f"a pattern is a string, not {text!r}")
    pattern = parse_pattern(text)
    start = pattern.number or 0
    stop = None if many and pattern.number is None else start + 1
    found = list(itertools.islice(_matches(proc, pattern, within or proc.body()), start, stop))
    if not found:
        raise _no_match(proc, pattern, within or proc.body())
    return found if many else found[0]


def _places(within: Cursor) -> Iterator[Place]:
    if isinstance(within, StmtCursor | BlockCursor):
        first, last = within._ends()[0], within._ends()[-1]
        yield from places_in(first.block, first.parent, first.position, last.position + 1)


def _paths(exprs: Sequence[ir.Expr], prefix: Path) -> Iterator[tuple[Path, ir.Expr]]:
    stack = [((*prefix, k), e) for k, e in enumerate(exprs)][::-1]
    while stack:
        path, e = stack.pop()
        yield path, e
        stack += [((*path, k), part) for k, part in enumerate(operands(e))][::-1]


def _searched(s: ir.Stmt) -> Sequence[ir.Expr]:
    return () if isinstance(s, ir.Alloc) else operands(s)


def _is_match(pattern: ast.expr, e: ir.Expr) -> bool:
    return not is_implicit(e) and match_expr(pattern, e)


def _matches(proc: Procedure, pattern: Pattern, within: Cursor) -> Iterator[Cursor]:
    wanted = pattern.expr
    if isinstance(within, CursorList):
        yield from (match for item in within for match in _matches(proc, pattern, item))
    if wanted and isinstance(within, ExprCursor):
        for path, e in [
            (within._path, within._node),
            *_paths(operands(within._node), within._path),
        ]:
            if _is_match(wanted, e):
                yield expr_cursor(within._owner, path)
    last = within._ends()[-1] if isinstance(within, StmtCursor | BlockCursor) else None
    for place in _places(within):
        if not wanted or isinstance(wanted, ast.Call):
            is_outermost = last is not None and place.block is last.block
            block = place.block[: last.position + 1] if last and is_outermost else place.block
            if stop := match_run(pattern.items, block, place.position):
                length = stop - place.position
                yield BlockCursor(proc, place, length) if length > 1 else stmt_cursor(proc, place)
        for path, e in _paths(_searched(place.stmt), ()) if wanted else ():
            if wanted and _is_match(wanted, e):
                yield expr_cursor(stmt_cursor(proc, place), path)


def _no_match(proc: Procedure, pattern: Pattern, within: Cursor) -> SchedulingError:
    message = f"failed to find matches for `{' '.join(pattern.text.split())}` in `{proc.name()}`"
    others = list(_matches(proc, pattern, within)) if pattern.number else []
    if others:
        listed = [f"#{k}: {_located(c._blamed()[0])}" for k, c in enumerate(others[:10])]
        count = f"matches are numbered from 0, and there are {len(others)}"
        return SchedulingError(message, near_misses=listed, hint=count)
    hint = None
    if re.search(r"\w_\d+\b", pattern.text):
        hint = (
            "a name that prints as `x_1` because another `x` is in scope is still `x` to a pattern"
        )
    return SchedulingError(message, near_misses=_near_misses(pattern, within), hint=hint)


def _located(node: Node) -> str:
    span = getattr(node, "span", None)
    return describe(node) + (f"  (line {span.line})" if span else "")


_KINDS: dict[type[ast.AST], tuple[type[ir.Stmt], ...]] = {
    ast.For: (ir.For,),
    ast.If: (ir.If,),
    ast.AnnAssign: (ir.Alloc,),
    ast.Assign: (ir.Assign, ir.Reduce, ir.WindowStmt, ir.WriteConfig),
    ast.AugAssign: (ir.Assign, ir.Reduce),
}


def _near_misses(pattern: Pattern, within: Cursor) -> list[str]:
    """Code of the same kind as the pattern's first line, the most alike first."""
    stmts = [place.stmt for place in _places(within)]
    first = pattern.items[0]
    candidates: list[ir.Stmt | ir.Expr] = []
    if pattern.expr:
        candidates += [s for s in stmts if isinstance(s, ir.Call)]
        candidates += [e for s in stmts for _, e in _paths(_searched(s), ())]
    else:
        candidates += [s for s in stmts if isinstance(s, _KINDS.get(type(first), ()))] or stmts
    by_text = {describe(node): node for node in candidates[:_MOST_COMPARED]}
    wanted = ast.unparse(first).split("\n")[0]
    words = set(re.findall(_TOKEN, wanted)) - {"_"}

    def likeness(text: str) -> float:
        theirs = set(re.findall(_TOKEN, text))
        shared = 2 * len(words & theirs) / len(words | theirs)
        is_named = len(words & set(re.findall(r"\w+", text)[:2])) if not pattern.expr else 0
        return (
            is_named
            + shared
            + difflib.SequenceMatcher(None, wanted, text[: 2 * len(wanted)]).ratio()
        )

    best = sorted(by_text, key=likeness, reverse=True)[:_NEAR_MISSES]
    return [_located(by_text[text]) for text in best]
