"""What every proc satisfies: accesses in bounds, calls that fit, and no aliased arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.config import FieldSym
from ..ir.errors import AliasError, BoundsError, LimitError, TypeCheckError
from ..ir.nodes import ScalarType
from ..ir.printer import describe
from ..ir.traverse import expr_syms, is_buffer
from . import solver, terms
from .accesses import Access, Kind, accesses, own_accesses, visit
from .context import Context, View
from .effects import expr_reads, is_guarded_by_data, is_steered, proc_touched
from .examples import access_example, element_text, example_at
from .terms import Formula, Lin


def check_proc(proc: ir.Proc) -> None:
    ctx = check_signature(proc)
    check_stmts(ctx, proc.body)


def check_config_uses(proc: ir.Proc) -> None:
    """All the claims that a change of state can break, if no statement `steers_itself`."""
    found = visit(Context.of(proc), proc.body, lambda _, s: is_steered(s) or is_guarded_by_data(s))
    for ctx, s, _ in found:
        if isinstance(s, ir.WriteConfig) or is_guarded_by_data(s):
            check_stmt(ctx, s)
        elif isinstance(s, ir.Call) and any(map(is_steered, s.callee.body)):
            _check_call(ctx, s)
        elif isinstance(s, ir.Call):
            for pred in s.callee.preds:
                if expr_reads([pred]):
                    _check_assertion(ctx, s, pred, ctx.enter_call(s).condition(pred))


def check_signature(proc: ir.Proc) -> Context:
    ctx = Context.of(proc)
    if proc.preds and solver.is_impossible(ctx.facts):
        raise BoundsError(f"the assertions of `{proc.name}` can never all hold", at=proc.preds)
    for param in proc.params:
        _check_extents(ctx, param)
    return ctx


def check_stmts(
    ctx: Context,
    stmts: Sequence[ir.Stmt],
    wanted: Callable[[Context, ir.Stmt], bool] | None = None,
) -> None:
    for at, s, _ in visit(ctx, stmts, wanted):
        try:
            check_stmt(at, s)
        except LimitError as error:
            error.locate(s)
            raise


def check_stmt(ctx: Context, s: ir.Stmt) -> None:
    """Check a statement without its blocks."""
    for access in own_accesses(ctx, s):
        _check_access(access)
    match s:
        case ir.For() if not any(
            n for n in expr_reads([s.lo, s.hi]) if not isinstance(n, FieldSym)
        ):
            # Bounds that are read from data may cross, and then the loop is empty.
            _require_order(ctx, s.lo, s.hi, f"the loop over `{s.name}`", s)
        case ir.Alloc():
            _check_extents(ctx, s)
        case ir.WindowStmt():
            _check_window(ctx, s.window, s)
        case ir.Call():
            _check_call(ctx, s)
        case ir.WriteConfig():
            varying = expr_syms(s.rhs) & {now.loop.name for now in ctx.loops}
            if varying:
                message = f"a config's value cannot depend on the loop variable `{varying.pop()}`"
                raise TypeCheckError(message, at=s)


def _require(
    ctx: Context,
    claim: Formula,
    message: Callable[[], str],
    at: object,
    what: Callable[[solver.Model], str],
    hint: str | None = None,
) -> None:
    if model := ctx.counterexample(claim):
        raise BoundsError(message(), at=at, example=example_at(ctx, model, what(model)), hint=hint)


def _require_positive(ctx: Context, e: ir.Expr, role: str, at: object) -> None:
    value = ctx.index(e)
    _require(
        ctx,
        terms.ge(value, 1),
        lambda: f"{role} must be positive",
        at,
        lambda model: f"`{describe(e)}` is {model(value)}",
        "assert it, or put the statement under an `if`",
    )


def _require_order(ctx: Context, lo: ir.Expr, hi: ir.Expr, role: str, at: object) -> None:
    start, end = ctx.index(lo), ctx.index(hi)
    _require(
        ctx,
        terms.le(start, end),
        lambda: f"{role} may end before it starts",
        at,
        lambda model: f"it runs from {model(start)} to {model(end)}",
        "assert that it does not, or clamp its end with `max`",
    )


def _check_extents(ctx: Context, buffer: ir.Param | ir.Alloc) -> None:
    if expr_reads(buffer.shape):
        message = f"the extents of `{buffer.name}` cannot depend on data or on a config"
        raise TypeCheckError(message, at=buffer)
    for extent in buffer.shape:
        _require_positive(ctx, extent, f"each extent of `{buffer.name}`", buffer)


def _check_window(ctx: Context, window: ir.Expr, at: ir.Stmt) -> None:
    for i in window.idx if isinstance(window, ir.Window) else ():
        if isinstance(i, ir.Interval):
            _require_order(ctx, i.lo, i.hi, f"the slice `{describe(i)}`", at)


def in_range(idx: Sequence[Lin], extents: Sequence[Lin]) -> list[Formula]:
    pairs = zip(idx, extents, strict=True)
    return [claim for i, n in pairs for claim in (terms.ge(i, 0), terms.lt(i, n))]


def _check_access(access: Access) -> None:
    if access.kind is Kind.STRIDE:
        return
    view, node = access.view, access.node
    name = getattr(node, "name", access.base)
    ranges = [(access.base, access.element, view.buffer.extents)]
    if name is not access.base:
        ranges.append((name, access.idx, view.extents))
    for place, idx, extents in ranges:
        for claim in in_range(idx, extents):
            if model := access.ctx.counterexample(claim):
                shape = element_text("", extents, model)
                through = "" if place is access.base else f" as {element_text(place, idx, model)}"
                raise BoundsError(
                    f"`{describe(node)}` may go out of the bounds of `{place}`",
                    at=node if node.span and access.stmt.span and _own(access) else access.stmt,
                    example=access_example(access, model, f"{through}, but its shape is {shape}"),
                    hint="narrow the loop, guard the access with an `if`, or add an assertion",
                )


def _own(access: Access) -> bool:
    return not isinstance(access.stmt, ir.Call)


def _is_inside(ctx: Context, view: View) -> bool:
    last = view.element([extent - 1 for extent in view.extents])
    pairs = zip(view.origin, last, view.buffer.extents, strict=True)
    return all(ctx.surely(terms.ge(lo, 0)) and ctx.surely(terms.lt(hi, n)) for lo, hi, n in pairs)


def _check_call(ctx: Context, call: ir.Call) -> None:
    callee, inside = call.callee, ctx.enter_call(call)
    _check_aliasing(ctx, call)
    overhanging: set[Sym] = set()
    for param, arg in zip(callee.params, call.args, strict=True):
        if param.type is ScalarType.Size:
            _require_positive(ctx, arg, f"the size `{param.name}` of `{callee.name}`", call)
        if is_buffer(param):
            view = inside.view(param.name)
            _check_shape(ctx, call, param, view.extents, list(map(inside.index, param.shape)))
            if not _is_inside(ctx, view):
                overhanging.add(view.buffer.name)
    for pred in callee.preds:
        _check_assertion(ctx, call, pred, inside.condition(pred))
    for access in accesses(ctx, [call], overhanging) if overhanging else ():
        _check_access(access)


def _check_shape(
    ctx: Context, call: ir.Call, param: ir.Param, given: Sequence[Lin], wanted: Sequence[Lin]
) -> None:
    _require(
        ctx,
        terms.same_point(given, wanted),
        lambda: f"the argument for `{param.name}` of `{call.callee.name}` may have another shape",
        call,
        lambda m: f"it is {element_text('', given, m)}, not {element_text('', wanted, m)}",
    )


def _check_assertion(ctx: Context, call: ir.Call, pred: ir.Expr, claim: Formula) -> None:
    _require(
        ctx,
        claim,
        lambda: f"`{call.callee.name}` asserts `{describe(pred)}`, which may not hold here",
        (call, pred),
        lambda model: "it is false",
        "assert what it needs in the caller, or put the call under an `if`",
    )


def _check_aliasing(ctx: Context, call: ir.Call) -> None:
    writes = proc_touched(call.callee).written
    passed: set[Sym] = set()
    for param, arg in zip(call.callee.params, call.args, strict=True):
        if not is_buffer(param):
            continue
        base = ctx.view_of(arg).buffer.name
        if base in passed:
            raise AliasError(
                f"`{call.callee.name}` is passed `{base}` twice",
                at=call,
                hint="copy one of them first, with `stage_mem` or `bind_expr`",
            )
        if isinstance(base, FieldSym) and (base in writes or param.name in writes):
            raise AliasError(f"`{call.callee.name}` is passed `{base}`, and writes it", at=call)
        passed.add(base)
