"""Put a user's matrix product in the form of a plain one, and call the kernels for it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    CallCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
    WindowStmtCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import (
    add_loop,
    autofission,
    bind_expr,
    call_eqv,
    commute_expr,
    delete_buffer,
    eliminate_dead_code,
    expand_dim,
    fission,
    inline_assign,
    inline_window,
    left_reassociate_expr,
    lift_alloc,
    stage_mem,
)

from .._moving import loops_round
from .._nests import (
    Loop,
    arrange,
    declaration,
    expect,
    fresh_at,
    literal,
    loop_at,
    scopes,
    statements,
    variable,
    variables,
)
from .._records import recording
from .._threads import require_threads
from .._tiling import from_zero
from ..inspection import get_observed_stmts, get_symbols
from .kernels import TYPES
from .plain import gemm, gemv, use
from .products import Product, factors, is_product, layout, recognise
from .regimes import Request, Shapes
from .sharing import shared_gemm, shared_gemv
from .steps import as_reduction, branches, element, trip_counts, type_name
from .tile import Edges, machine_or_host, tile_for


class Matmul(NamedTuple):
    call: CallCursor


@recording
def schedule_matmul(
    proc: Procedure, loop: Loop, machine: Machine | None = None, threads: int = 1
) -> tuple[Procedure, Matmul]:
    """Make the first matrix product under `loop` a call to kernels that are tuned for `machine`.

    Its loops may come in any order, among others and beside other statements. A product of a
    matrix and a vector counts too.
    """
    require_threads(threads)
    p, call, kernel = as_plain_call(proc, loop_at(proc, loop), machine_or_host(machine), threads)
    return call_eqv(p, call, kernel), Matmul(call)


def as_plain_call(
    p: Procedure, root: ForCursor, machine: Machine, threads: int, slivers: bool = True
) -> tuple[Procedure, CallCursor, Procedure]:
    """Gives the kernel to call instead. Until then, proofs need not walk through its code."""
    p, total, product = _first_product(p, root)
    p, total, product = _in_a_nest_of_its_own(p, total, product)
    p, total, product = _on_plain_windows(p, total, product)

    (i, j, k, _), tile = product, tile_for(machine, type_name(total))
    assert i is not None
    if j is None:
        plain, kernel = gemv(tile.type), shared_gemv(tile, trip_counts(k), threads)
    else:
        a, b = factors(total)
        transposed = layout(a, total, (i, k)) == (1, 0), layout(b, total, (k, j)) == (1, 0)
        shapes = Shapes(*map(trip_counts, (i, j, k)))
        plain = gemm(tile.type, *transposed)
        kernel = shared_gemm(
            Request(tile, Edges.of(tile, i, j), shapes, slivers), transposed, threads
        )
    p = use(p, plain, plain, at=i)
    return p, expect(CallCursor, p.forward(i.as_block())[0]), kernel


def _first_product(p: Procedure, root: ForCursor) -> tuple[Procedure, ReduceCursor, Product]:
    refusal = SchedulingError(
        f"the loop over `{root.name()}` holds no sum of products",
        at=root,
        hint="write it as `C[i, j] += A[i, k] * B[k, j]`",
    )
    for stmt in statements(root):
        try:
            if found := _as_sum_of_products(p, stmt):
                q, total = found
                return q, total, recognise(total, q.forward(root))
        except SchedulingError as problem:
            refusal = problem
    raise refusal


def _as_sum_of_products(p: Procedure, stmt: StmtCursor) -> tuple[Procedure, ReduceCursor] | None:
    p, stmt = as_reduction(p, stmt)
    if isinstance(stmt, ReduceCursor) and isinstance(named := stmt.prev(), AssignCursor):
        if str(stmt.rhs()) == named.name() and is_product(named.rhs()):
            alloc = declaration(stmt, named.name())
            p = delete_buffer(inline_assign(p, named), alloc)
            stmt = p.forward(stmt)
    if not (isinstance(stmt, ReduceCursor) and stmt.op() == "+" and is_product(stmt.rhs())):
        return None
    for window in [s for s in get_observed_stmts(stmt) if isinstance(s, WindowStmtCursor)]:
        if window.name() in get_symbols(p, stmt):
            p = inline_window(p, window)
    total = p.forward(stmt)
    if type_name(total) not in TYPES or type_name(total.rhs()) != type_name(total):
        raise SchedulingError(
            "the products and their sum must all be f32, or all f64",
            at=total,
            hint="cast each factor to the type of the sum, or use `register_tile`",
        )
    # A scale, as in `alpha * (a * b)`, joins one of the two.
    if is_product(factors(total)[0]) and not variables(factors(total)[1].node()):
        p = commute_expr(p, [total.rhs()])
    scale, rest = factors(p.forward(total))
    if is_product(rest) and not variables(scale.node()):
        p = left_reassociate_expr(p, p.forward(total).rhs())
    return p, p.forward(total)


def _outermost(p: Procedure, loops: Sequence[ForCursor]) -> ForCursor:
    return min(map(p.forward, loops), key=lambda loop: len(scopes(loop)))


def _in_a_nest_of_its_own(
    p: Procedure, total: ReduceCursor, product: Product
) -> tuple[Procedure, ReduceCursor, Product]:
    """Leave the sum alone in its loops, as `i`, `j`, `k`. Any other loops go outside them."""
    top = _outermost(p, product.loops())
    around = [s for s in scopes(total) if top.is_ancestor_of(s)]
    for scope in around:
        is_ragged = isinstance(scope, ForCursor) and any(
            variable(other) in variables(scope.lo().node(), scope.hi().node())
            for other in around
            if isinstance(other, ForCursor)
        )
        if is_ragged or isinstance(scope, IfCursor):
            raise SchedulingError(
                "the loops of a matrix product must run over a whole rectangle",
                at=scope,
                hint="cut out a rectangle with `divide_loop` and `cut_loop`, or use `vectorize`",
            )
    loops = [expect(ForCursor, scope) for scope in around]
    places = [loops.index(loop) if loop else None for loop in product[:3]]
    for loop in loops:
        p = from_zero(p, loop)
    p, total = _known_to_run(p, total, len(loops))
    p = _isolated(p, total, len(loops))

    loops = [expect(ForCursor, s) for s in scopes(p.forward(total))[: len(loops)]]
    i, j, k = (None if place is None else loops[place] for place in places)
    assert k is not None
    product = Product(i, j, k, product.is_commuted)
    others = [loop for loop in reversed(loops) if loop not in product.loops()]
    p = arrange(p, [*others, *product.loops()])
    p = commute_expr(p, [p.forward(total).rhs()]) if product.is_commuted else p
    return _forwarded(p, total, product)


def _forwarded(
    p: Procedure, total: ReduceCursor, product: Product
) -> tuple[Procedure, ReduceCursor, Product]:
    total = p.forward(total)
    loops = iter(expect(ForCursor, s) for s in scopes(total))
    k, j, i = (next(loops) if loop else None for loop in (product.k, product.j, product.i))
    assert k is not None
    return p, total, Product(i, j, k, False)


def _known_to_run(p: Procedure, total: ReduceCursor, depth: int) -> tuple[Procedure, ReduceCursor]:
    """A size is at least 1, so loops that may be empty need a test first."""
    loops = [expect(ForCursor, s) for s in scopes(p.forward(total))[:depth]]
    doubts = [f"{loop.hi()} > 0" for loop in loops if not _is_size(loop.hi().node())]
    if not doubts:
        return p, total
    place = list(statements(loops[-1])).index(p.forward(total))
    p, (runs, _) = branches(p, loops[-1], [" and ".join(doubts), "True"])
    total = expect(ReduceCursor, list(statements(runs))[place])
    with contextlib.suppress(SchedulingError):
        p = eliminate_dead_code(p, runs.anchor())
    return p, total


def _is_size(e: ir.Expr) -> bool:
    return e.type is ir.ScalarType.Size if isinstance(e, ir.Var) else (literal(e) or 0) > 0


def _isolated(p: Procedure, total: ReduceCursor, depth: int) -> Procedure:
    """Split `depth` loops round a statement. A buffer that crosses gets their dimensions."""
    for level in range(depth):
        inner = [p.forward(total), *scopes(p.forward(total))][level]
        for alloc in [s for s in inner.expand(None, 0) if isinstance(s, AllocCursor)]:
            if alloc.name() in get_symbols(p, p.forward(inner).expand(0, None)):
                for loop in scopes(p.forward(alloc))[: depth - level]:
                    assert isinstance(loop, ForCursor)
                    p = expand_dim(p, alloc, loop.hi(), loop.name())
                p = lift_alloc(p, alloc, depth - level)
    for level in range(depth):
        inner = [p.forward(total), *scopes(p.forward(total))][level]
        p = fission(p, inner.before()) if inner.prev() else p
        p = fission(p, inner.after()) if p.forward(inner).next() else p
    return p


def _on_plain_windows(
    p: Procedure, total: ReduceCursor, product: Product
) -> tuple[Procedure, ReduceCursor, Product]:
    """Copy each operand for which no window can stand. That costs less than the product does."""
    if product.i is None and product.j:
        p = add_loop(p, product.j, fresh_at(product.j, "row"), 1, guard=True)
        p = eliminate_dead_code(p, p.forward(product.j).parent())
        p, total, product = _forwarded(p, total, product._replace(i=product.j))
    outputs = product.loops()[:-1]
    if layout(total, total, outputs) != tuple(range(len(outputs))):
        p = stage_mem(p, product.k, element(total), fresh_at(outputs[0], "product"), accum=True)
        p, total, product = _forwarded(_isolated(p, total, len(outputs) + 1), total, product)

    taken = {total.name()}  # No buffer may be passed twice.
    for side in range(2):
        i, j, k, _ = product
        loops = [loop for loop in ((i, k), (k, j))[side] if loop]
        factor = factors(total)[side]
        if isinstance(factor, ReadCursor) and factor.name() not in taken:
            taken.add(factor.name())
            if layout(factor, total, loops):
                continue
        p, total, product = _forwarded(_copied(p, total, factor, loops, product), total, product)
    return p, total, product


def _copied(
    p: Procedure,
    total: ReduceCursor,
    factor: ExprCursor,
    loops: Sequence[ForCursor],
    product: Product,
) -> Procedure:
    depth = len(product.loops())
    p = bind_expr(p, [factor], fresh_at(product.loops()[0], "operand"))
    alloc, copy = p.forward(total).prev(2), p.forward(total).prev()
    for loop in reversed(loops):
        p = expand_dim(p, alloc, loop.hi(), loop.name())
    p = autofission(lift_alloc(p, alloc, depth), total.before(), depth)
    by_name = {s.name(): s for s in loops_round(p.forward(copy))}
    return arrange(p, [by_name[loop.name()] for loop in loops])
