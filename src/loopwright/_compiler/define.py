"""The ways to make a proc, an instruction or a config."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, overload

from .backend.templates import GLOBAL_BREAK
from .frontend.configs import parse_config
from .frontend.parser import parse_function
from .frontend.source import (
    defining_scope,
    frame_scope,
    function_source,
    parse_statements,
    source_of_text,
    span_of,
)
from .ir import nodes as ir
from .ir.base import Source
from .ir.config import Config
from .ir.errors import ArgumentTypeError, ParseError
from .ir.gpu import Traits
from .ir.printer import INSTR_CONTINUATION, INSTR_MARK
from .ir.tracebacks import calling_frame
from .procedure import Procedure
from .runtime.verification import checked


def _define(
    node: ast.FunctionDef, source: Source, scope: Mapping[str, Any], instr: ir.Instr | None
) -> Procedure:
    return Procedure(checked(replace(parse_function(node, source, scope), instr=instr)))


def _from_function(function: object, instr: ir.Instr | None) -> Procedure:
    node, source = function_source(function)
    assert isinstance(function, FunctionType)
    return _define(node, source, defining_scope(function), instr)


def proc(function: Callable[..., Any]) -> Procedure:
    """Make a kernel from a function's source. The function itself is never run."""
    return _from_function(function, None)


def instr(
    c_instr: str,
    c_global: str | Sequence[str] = "",
    *,
    features: Iterable[str] = (),
    traits: Traits | None = None,
    ulps: float | None = None,
) -> Callable[[Callable[..., Any]], Procedure]:
    """Make an instruction: the function's body is its meaning, and a call emits `c_instr`.

    `c_global` goes at the top of the C file; of a list of texts, each goes there once, however
    many instructions have it. `features` are the CPU features that it needs.
    `traits` say how a GPU runs it. If it only approximates its body, `ulps` bounds the error.
    """
    texts = c_global if isinstance(c_global, list | tuple) else [c_global]
    if not all(isinstance(text, str) for text in (c_instr, *texts)):
        raise ArgumentTypeError('`@instr` takes its C as strings: `@instr("{dst_data} = ...;")`')
    if not isinstance(traits, Traits | None) or not isinstance(ulps, int | float | None):
        raise ArgumentTypeError("`traits` is a `loopwright.gpu.Traits`, and `ulps` a number")
    needs = (features,) if isinstance(features, str) else tuple(features)
    return lambda function: _from_function(
        function, ir.Instr(c_instr, GLOBAL_BREAK.join(map(str, texts)), needs, traits, ulps)
    )


def parse_proc(text: str, scope: Mapping[str, Any] | None = None) -> Procedure:
    """Make a proc from the text of one `def`, such as `str(p)`.

    Callees, memories, externs, configs and captured values are looked up in `scope`, which
    defaults to the caller's variables.
    """
    if not isinstance(text, str) or not isinstance(scope, Mapping | None):
        raise ArgumentTypeError("`parse_proc` takes a string, and a mapping from names to values")
    source = source_of_text(text, "<text>")
    match parse_statements(source):
        case [ast.FunctionDef() as node]:
            names = frame_scope(calling_frame()) if scope is None else scope
            return _define(node, source, names, _printed_instr(node, source))
        case stmts:
            at = [span_of(s, source) for s in stmts if not isinstance(s, ast.FunctionDef)]
            raise ParseError("the text must be one `def`, and nothing else", at=at[:1])


def _printed_instr(node: ast.FunctionDef, source: Source) -> ir.Instr | None:
    template: list[str] = []
    for number in range(node.lineno, node.body[0].lineno):
        line = source.line(number).lstrip().ljust(len(INSTR_MARK))
        if line.startswith(INSTR_CONTINUATION if template else INSTR_MARK):
            template.append(line[len(INSTR_MARK) :])
    return ir.Instr("\n".join(template), "", ()) if template else None


@overload
def config(cls: type, /) -> Config: ...
@overload
def config(*, readwrite: bool = True) -> Callable[[type], Config]: ...
def config(
    cls: type | None = None, /, *, readwrite: bool = True
) -> Config | Callable[[type], Config]:
    """Make a `Config` from a class of `field: type` lines.

    With `readwrite=False`, only instructions may touch the fields.
    """
    if cls is None:
        return lambda later: parse_config(later, readwrite)
    return parse_config(cls, readwrite)
