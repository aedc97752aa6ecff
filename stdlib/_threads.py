"""Share loops among threads."""

from __future__ import annotations

import ast
import contextlib
from typing import NamedTuple

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure, SchedulingError
from loopwright.cursors import AllocCursor, BlockCursor, ForCursor, IfCursor, InvalidCursor
from loopwright.primitives import parallelize_loop, specialize

from ._effects import symbol, written
from ._moving import sink_into
from ._nests import Loop, expect, loop_at, nest
from ._records import recording
from .inspection import get_observed_stmts


class Parallelized(NamedTuple):
    loop: ForCursor
    serial_loop: ForCursor | InvalidCursor


@recording
def parallelize(
    proc: Procedure,
    loop: Loop | list[Loop] | tuple[Loop, ...],
    threads: int | None = None,
    when: str | None = None,
) -> tuple[Procedure, Parallelized]:
    """Share a loop's iterations, or those of a perfect nest, among `threads` threads.

    A race is refused at once. Scratch that each iteration fills anew becomes its own. With
    `when`, such as "M * N >= 65536", smaller problems run a serial copy.
    """
    require_threads(1 if threads is None else threads)
    loops = [loop_at(proc, each) for each in (loop if isinstance(loop, list | tuple) else [loop])]
    if not loops or nest(loops[0])[: len(loops)] != loops:
        raise ArgumentValueError(
            "expected one loop, or perfectly nested loops from the outside in",
            at=loops[:1],
            hint="parallelize other loops one at a time",
        )
    serial: ForCursor | InvalidCursor = InvalidCursor()
    if threads == 1:
        return proc, Parallelized(loops[0], serial)
    proc = _with_private_scratch(proc, loops[-1])
    if when is not None:
        proc, forked, serial = _with_serial_copy(proc, proc.forward(loops[0]), when)
        loops = nest(forked, len(loops))
    for each in loops:
        proc = parallelize_loop(proc, each, threads, check=True)
    return proc, Parallelized(loops[0], serial)


def require_threads(threads: object) -> None:
    if isinstance(threads, bool) or not isinstance(threads, int):
        raise ArgumentTypeError(f"`threads` is an integer, not {threads!r}")
    if threads < 1:
        raise ArgumentValueError(f"`threads` must be at least 1, not {threads}")


def _with_private_scratch(p: Procedure, loop: ForCursor) -> Procedure:
    """If `loop` races, move into it each buffer whose values last for one iteration only."""
    filled = written(loop)
    shared = [
        s for s in get_observed_stmts(loop) if isinstance(s, AllocCursor) and symbol(s) in filled
    ]
    try:
        if shared:
            parallelize_loop(p, loop, check=True)
    except SchedulingError:
        for alloc in shared:
            with contextlib.suppress(SchedulingError):
                p = sink_into(p, alloc, loop)
    return p


def _with_serial_copy(
    p: Procedure, loop: ForCursor, when: str
) -> tuple[Procedure, ForCursor, ForCursor]:
    p = specialize(p, loop, size_condition(when))
    branch = expect(IfCursor, p.forward(loop.as_block())[0])
    otherwise = branch.orelse()
    assert isinstance(otherwise, BlockCursor)
    return p, expect(ForCursor, branch.body()[0]), expect(ForCursor, otherwise[0])


def size_condition(text: str) -> str:
    """`text`, with each comparison that multiplies sizes done in f64, since no index can."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"`when` is a condition in a string, not {text!r}")
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except SyntaxError:
        return text  # `specialize` says what is wrong with it
    for test in [node for node in ast.walk(tree) if isinstance(node, ast.Compare)]:
        if any(map(_is_product, ast.walk(test))):
            test.left, *test.comparators = map(_in_f64, (test.left, *test.comparators))
    return ast.unparse(tree)


def _is_product(e: ast.AST) -> bool:
    if not (isinstance(e, ast.BinOp) and isinstance(e.op, ast.Mult)):
        return False
    return all(any(isinstance(n, ast.Name) for n in ast.walk(side)) for side in (e.left, e.right))


def _in_f64(e: ast.expr) -> ast.expr:
    if isinstance(e, ast.BinOp) and any(map(_is_product, ast.walk(e))):
        return ast.BinOp(_in_f64(e.left), e.op, _in_f64(e.right))
    return e if isinstance(e, ast.Constant) else ast.Call(ast.Name("f64"), [e], [])
