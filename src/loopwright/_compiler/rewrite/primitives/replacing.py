"""Replace code by a call to a proc that does the same."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...analysis.context import Context
from ...analysis.effects import evaluated_operands
from ...analysis.equivalence import first_difference
from ...analysis.wellformed import check_stmt
from ...frontend.typecheck import Checker
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import (
    LimitError,
    LoopwrightError,
    MemoryError,
    SchedulingError,
    TypeCheckError,
    UnificationError,
)
from ...ir.nodes import ScalarType
from ...ir.scope import Decl
from ...ir.traverse import is_buffer
from ..cursors.statements import BlockCursor
from ..edit import Edit
from ..instantiate import instantiate
from ..kinds import Block, Flag, Subproc
from ..obligations import require_initialised, require_no_escape
from ..places import places_in
from ..primitive import as_refusal, primitive
from ..sites import context_at, following, scope_at
from ..unify import Match, Mismatch

if TYPE_CHECKING:
    from ...procedure import Procedure


def _certify(
    ctx: Context, scope: Mapping[Sym, Decl], call: ir.Call, stmts: Sequence[ir.Stmt]
) -> None:
    """The only part of `replace` that is trusted: the call is legal, and does what `stmts` do."""
    if difference := first_difference(ctx, stmts, instantiate(ctx, scope, call)):
        at = [s for s in difference if s]
        raise Mismatch(
            "`{}` may differ from its `{}`" if at[1:] else "`{}` has no counterpart", *at
        )
    check_stmt(ctx, call)


def _misplaced(scope: Mapping[Sym, Decl], call: ir.Call) -> str | None:
    """Why an argument's memory or precision does not suit its parameter, if one does not."""
    for param, arg in zip(call.callee.params, call.args, strict=True):
        if is_buffer(param) and isinstance(arg, ir.Read | ir.Window):
            given = scope[arg.name]
            if not issubclass(given.mem, param.mem):
                return f"`{arg.name}` is in {given.mem.name()}, not in {param.mem.name()}"
            if ScalarType.R not in (given.type, param.type) and given.type is not param.type:
                return f"`{arg.name}` is {given.type}, not {param.type}"
    return None


def call_for(block: BlockCursor, callee: ir.Proc, mem_aware: bool) -> ir.Call:
    stmts = block._stmts
    match, scope = Match(callee, stmts), scope_at(block)
    require_no_escape(stmts, following(block), "`lift_alloc` it out of the block")
    ctx: Context | None = None
    failures: list[Mismatch | LoopwrightError] = []
    for args in match.candidates(scope):
        try:
            call = Checker(scope).heading(ir.Call(callee, args, stmts[0].span))
            assert isinstance(call, ir.Call)
            if mem_aware and (reason := _misplaced(scope, call)):
                raise MemoryError(
                    f"`{callee.name}` does not fit: {reason}",
                    at=stmts[0],
                    hint="use `set_memory` first",
                )
            ctx = ctx or context_at(block)
            _certify(ctx, scope, call, stmts)
            require_initialised(block, ctx, evaluated_operands(call))
            return call
        except (Mismatch, SchedulingError, TypeCheckError) as failure:
            failures.append(failure)
    # A candidate that matched and then broke a precondition says the most.
    raise next((f for f in failures if not isinstance(f, Mismatch)), failures[0])


def _replace(block: BlockCursor, callee: ir.Proc, mem_aware: bool) -> Edit:
    block = block[: len(callee.body)]
    try:
        return Edit.replace(block, [call_for(block, callee, mem_aware)])
    except Mismatch as problem:
        raise UnificationError(
            f"the block is not an instance of `{callee.name}`: {problem}",
            at=[node for node in problem.at[:1] if node.span] or block[0],
            hint="the two must have the same loops and statements, with operands in the same order",
        ) from None
    except TypeCheckError as error:
        raise as_refusal(error, UnificationError) from None


@primitive
def replace(proc: Procedure, block_cursor: Block, subproc: Subproc, quiet: Flag = False) -> Edit:
    """Replace the first statements of a block by a call to `subproc`, inferring its arguments.

    The callee's assertions are proved. `quiet` is accepted for Exo's sake: nothing is printed.
    """
    return _replace(block_cursor, subproc._root, mem_aware=False)


@primitive
def call_site_mem_aware_replace(
    proc: Procedure, block_cursor: Block, subproc: Subproc, quiet: Flag = False
) -> Edit:
    """As `replace`, but the buffers must already have the callee's memories and precisions."""
    return _replace(block_cursor, subproc._root, mem_aware=True)


def replace_matches(proc: Procedure, callee: ir.Proc, mem_aware: bool, once: bool) -> Edit:
    """Replace each run of statements that fits, outer before inner."""
    edit, replaced, length = Edit(), set[ir.Stmt](), len(callee.body)
    for place in places_in(proc._root.body, None):
        fits = type(place.stmt) is type(callee.body[0]) and place.position + length <= len(
            place.block
        )
        if not fits or any(step.stmt in replaced for step in place.chain()):
            continue
        block = BlockCursor(proc, place, length)
        try:
            step = Edit.replace(block, [call_for(block, callee, mem_aware)])
        except LimitError:
            raise
        except (Mismatch, SchedulingError, TypeCheckError):
            continue
        edit += step
        replaced.update(block._stmts)
        if once:
            break
    return edit
