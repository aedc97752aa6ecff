"""Find the text of a decorated definition, and the Python names around it."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType, FunctionType
from typing import Any

from ..ir.base import Source, Span
from ..ir.callers import user_frame
from ..ir.errors import LimitError, ParseError
from ..ir.limits import MAX_EXPR_DEPTH, MAX_NESTING, make_room


def span_of(node: ast.AST, source: Source) -> Span:
    line, column = getattr(node, "lineno", source.first_line), getattr(node, "col_offset", 0)
    end_line, end_column = getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)
    return Span(source, line, column, end_line or line, end_column or column)


def source_of_text(text: str, filename: str) -> Source:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Source(filename, [line + "\n" for line in text.split("\n")])


def parse_statements(source: Source, error: type[ParseError] = ParseError) -> list[ast.stmt]:
    """Parse text that may be indented as a whole, keeping its lines and columns."""
    code = (line for line in source.lines if line.strip() and not line.lstrip().startswith("#"))
    is_indented = next(code, "x")[0] in " \t"
    shift = source.first_line - 1 - is_indented
    try:
        module = ast.parse("if 1:\n" * is_indented + "".join(source.lines), source.filename)
    except (RecursionError, MemoryError):
        raise _too_deep(source) from None
    except (SyntaxError, ValueError) as problem:
        line = (getattr(problem, "lineno", None) or 1) + shift
        column = (getattr(problem, "offset", None) or 1) - 1
        at = Span(source, line, column, line, column + 1)
        if "too many" in str(problem):
            raise _too_deep(source) from None
        raise error(getattr(problem, "msg", str(problem)), at=at) from None
    depth = _depth(module)
    if depth > MAX_NESTING + MAX_EXPR_DEPTH:
        raise _too_deep(source)
    make_room(depth)
    if shift:
        ast.increment_lineno(module, shift)
    wrapper = module.body[0] if is_indented else None
    return wrapper.body + module.body[1:] if isinstance(wrapper, ast.If) else module.body


def _too_deep(source: Source) -> LimitError:
    return LimitError(
        f"code may nest {MAX_NESTING} statements and {MAX_EXPR_DEPTH} operators deep",
        at=Span(source, source.first_line, 0, source.first_line + 1, 0),
    )


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [c for node in level for c in ast.iter_child_nodes(node)]
    return depth


def function_source(function: object) -> tuple[ast.FunctionDef, Source]:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise ParseError(f"a proc is made from a `def`, not from {function!r}")
    code = function.__code__
    try:
        lines, first_line = inspect.getsourcelines(code)
        source = Source(code.co_filename, lines, max(first_line, 1))
    except OSError:
        source = _typed_source(function)
    found = parse_statements(source)[0]
    if not isinstance(found, ast.FunctionDef) or found.name != code.co_name:
        raise ParseError(
            f"expected `def {code.co_name}(...)` here",
            at=span_of(found, source),
            hint="a proc is a plain `def`; if the file changed after it was loaded, load it again",
        )
    return found, source


def _typed_source(function: FunctionType) -> Source:
    from .typed import typed_lines

    code = function.__code__
    if not (lines := typed_lines(code)):
        raise ParseError(
            f"cannot read the source of `{code.co_name}`, which is in no file",
            hint="pass its text to `parse_proc` instead",
        )
    # The code's first line is that of its decorator.
    return Source(code.co_filename, lines, code.co_firstlineno + 1)


def frame_scope(frame: FrameType | None) -> Mapping[str, Any]:
    if frame is None:
        return vars(builtins)
    return ChainMap(dict(frame.f_locals), frame.f_globals, vars(builtins))


def defining_scope(function: FunctionType) -> Mapping[str, Any]:
    """The names that are visible where the function was written."""
    frame = user_frame()
    while frame and not any(const is function.__code__ for const in frame.f_code.co_consts):
        frame = frame.f_back
    if frame:
        return frame_scope(frame)
    return ChainMap(dict(inspect.getclosurevars(function).nonlocals), function.__globals__)
