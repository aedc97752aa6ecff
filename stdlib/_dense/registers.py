"""Hold a tile of sums in registers while the loops that add to it run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopwright import ArgumentValueError, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    InvalidCursor,
    ReadCursor,
    ReduceCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import (
    autofission,
    bind_expr,
    call_eqv,
    commute_expr,
    divide_loop,
    expand_dim,
    extract_subproc,
    fission,
    lift_alloc,
    lift_scope,
    rewrite_expr,
    set_memory,
    simplify,
    stage_mem,
)

from .._nests import (
    Loop,
    arrange,
    chain,
    expect,
    fresh_at,
    loop_at,
    nest,
    scopes,
    statements,
    variable,
    variables,
    without_guards,
)
from .._records import recording
from .._tiling import from_zero
from ..inspection import get_children
from .lanes import guards_in, loops_named, peel_partial, select_instructions, unroll_named
from .steps import as_reduction, branches, element, trip_counts, type_name
from .tile import Edges, Tile, tile_for


class RegisterTile(NamedTuple):
    row_loop: ForCursor
    column_loop: ForCursor
    sum_loop: ForCursor | InvalidCursor


@recording
def register_tile(
    proc: Procedure,
    row_loop: Loop,
    column_loop: Loop,
    machine: Machine | None = None,
    rows: int | None = None,
    vectors: int | None = None,
) -> tuple[Procedure, RegisterTile]:
    """Keep `rows` by `vectors` sums in registers while the loops that add to them run.

    Vectors lie along `column_loop`. Statements before and after the sum, such as a bias and an
    activation, work on the registers too. Partial tiles go to procs of their own.
    """
    i, j = loop_at(proc, row_loop), loop_at(proc, column_loop)
    p = from_zero(from_zero(proc, i), j)
    for stmt in list(statements(p.forward(j))):
        p, _ = as_reduction(p, p.forward(stmt))
    p = _next_to_the_sum(p, i, j)
    i, j = p.forward(i), p.forward(j)
    tile = tile_for(machine, type_name(_sum_in(j)[1]), rows, vectors)
    edges = Edges.of(tile, i, j)
    names = i.name(), j.name()
    io, jo = (fresh_at(i, f"{name}o") for name in names)
    has_rows = f"{tile.rows} * ({io} + 1) <= {i.hi()}"
    has_columns = f"{tile.columns} * ({jo} + 1) <= {j.hi()}"
    has_whole = trip_counts(i)[-1] >= tile.rows and trip_counts(j)[-1] >= tile.columns

    p = divide_loop(p, j, tile.columns, [jo, names[1]], tail="min")
    p = lift_scope(divide_loop(p, i, tile.rows, [io, names[0]], tail="min"), j)
    p = simplify(p, p.forward(j).body())  # The indices of a packed operand lose their divisions.
    cases = {f"{has_rows} and {has_columns}": "whole"} if has_whole else {}
    if edges.bottom and tile.vectors not in edges.vectors:  # or else a full mask does for it
        cases[has_columns] = "bottom"
    if edges.right:
        cases["True"] = "right"
    p, copies = branches(p, p.forward(j).body()[0], list(cases))

    sum_loop: ForCursor | InvalidCursor = InvalidCursor()
    for kind, copy in reversed(list(zip(cases.values(), copies, strict=True))):
        if kind == "whole":
            p, sum_loop = hold(p, expect(ForCursor, copy[0]), tile, [tile.rows])
            continue
        p, plain = extract_subproc(p, copy, f"{proc.name()}_{kind}_tile")
        shape = (edges.bottom, ()) if kind == "bottom" else (edges.right, edges.vectors)
        edge, _ = hold(plain, expect(ForCursor, plain.body()[0]), tile, *shape)
        p = call_eqv(p, p.forward(copy)[0], edge)
    return p, RegisterTile(i, j, sum_loop)


def tile_shape(
    machine: Machine | None = None,
    type: str = "f32",
    rows: int | None = None,
    vectors: int | None = None,
) -> tuple[int, int]:
    """The rows and columns of the tile that `register_tile` and `microkernel` make."""
    tile = tile_for(machine, type, rows, vectors)
    return tile.rows, tile.columns


def _next_to_the_sum(p: Procedure, i: ForCursor, j: ForCursor) -> Procedure:
    i, j = p.forward(i), p.forward(j)
    loops = nest(i if i.is_ancestor_of(j) else j)
    if i == j or i not in loops or j not in loops:
        raise ArgumentValueError(
            "expected two loops of one perfect nest",
            at=(i, j),
            hint="separate the statements between them with `fission`",
        )
    last, others = chain(loops[-1])[-1].node(), [loop for loop in loops if loop not in (i, j)]
    sums = []
    if isinstance(last, ir.Reduce):
        sums = [loop for loop in others if variable(loop) not in variables(*last.idx)]
        # If the two lie innermost, the sum may be outside them.
        outer = loops[0].parent()
        if not sums and isinstance(outer, ForCursor) and len(outer.body()) == 1:
            sums = [outer] if variable(outer) not in variables(*last.idx) else []
    return arrange(p, [*(loop for loop in others if loop not in sums), i, j, *sums])


def _sum_in(j: ForCursor) -> tuple[list[ForCursor], ReduceCursor]:
    """The loops in the body of `j`, and the reduction that they run."""
    loops = [s for s in j.body() if isinstance(s, ForCursor)]
    *around, total = chain(loops[0]) if len(loops) == 1 else [j]
    if not isinstance(total, ReduceCursor) or around != nest(loops[0]):
        raise SchedulingError(
            f"the body of `{j.name()}` must hold one nest of loops, round one reduction",
            at=total,
            hint="move the loops of the sum in with `reorder_loops`, and others out with `fission`",
        )
    for alloc in loops[0].expand(None, 0):
        if isinstance(alloc, AllocCursor) and alloc.is_tensor():
            hint = "use scalars, which `unroll_buffer` makes, or move it out with `lift_alloc`"
            raise SchedulingError(f"`{alloc.name()}` cannot be held in a tile", at=alloc, hint=hint)
    node = total.node()
    assert isinstance(node, ir.Reduce)
    for loop in nest(loops[0]):
        if variable(loop) in variables(*node.idx):
            raise SchedulingError(
                f"`{element(total)}` is not summed over `{loop.name()}`",
                at=total,
                hint=f"move `{loop.name()}` outside the two loops to tile, with `reorder_loops`",
            )
    return nest(loops[0]), total


def hold(
    p: Procedure, i: ForCursor, tile: Tile, heights: Sequence[int], partial: Sequence[int] = ()
) -> tuple[Procedure, ForCursor | InvalidCursor]:
    """Put the sums of a nest that is no larger than a tile in registers.

    The loop `i` runs for one of `heights`. The loop in it runs over all of the tile's columns, or
    else into one of `partial` counts of vectors. With one shape, the loop of the sum comes back.
    """
    i = p.forward(i)
    region, j, row, height = i.as_block(), nest(i, 2)[1], i.name(), str(i.hi())
    v, lane = fresh_at(i, "v"), fresh_at(i, "lane")
    width = f"({j.hi()} + {tile.lanes - 1}) / {tile.lanes}"
    loops, total = _sum_in(j)
    if len(heights) == 1:
        p = rewrite_expr(p, i.hi(), heights[0])
    if not partial:
        p = rewrite_expr(p, j.hi(), tile.columns)

    p = _with_own_sum(p, j, total, fresh_at(i, "sums"))
    tail = "min" if tile.is_plain else "guard"
    p = divide_loop(p, j, tile.lanes, [v, lane], tail=tail, perfect=not partial)
    depth = len(scopes(p.forward(loops[0]))) - len(scopes(i))
    extents = (tile.lanes, lane), (tile.vectors, v), (tile.rows, row)
    for alloc in p.forward(loops[0]).expand(None, 0):
        if isinstance(alloc, AllocCursor):
            p = _in_registers(p, alloc, tile, extents, depth)
    if p.forward(loops[0]).prev():
        p = fission(p, loops[0].before(), depth)
    if p.forward(loops[0]).next():
        p = fission(p, loops[0].after(), depth)
    for loop in loops:
        for _ in range(depth):
            p = lift_scope(p, loop)

    if not tile.is_plain:
        p = _with_operands(p, total, tile, extents, depth)
        p = _with_few_masks(p, region, v, f"{width} - 1") if partial else p
        p = select_instructions(p, region, lane, tile)
    if tile.is_plain and (partial or len(heights) > 1):
        return p, InvalidCursor()

    # Registers cannot be indexed at run time, so each shape gets its own unrolled copy.
    # The largest are the commonest, so they are tested first.
    counts, heights = (partial or [tile.vectors])[::-1], heights[::-1]
    p, by_width = branches(p, region, [f"{width} == {count}" for count in counts])
    for count, block in zip(counts, by_width, strict=True):
        p = unroll_named(p, block, v, count)
        p, by_height = branches(p, block, [f"{height} == {rows}" for rows in heights])
        for rows, copy in zip(heights, by_height, strict=True):
            p = unroll_named(p, copy, row, rows)
    return p, loops[0] if len(counts) == len(heights) == 1 else InvalidCursor()


def _with_own_sum(p: Procedure, j: ForCursor, total: ReduceCursor, name: str) -> Procedure:
    """Sum into a scalar. If it can, it starts from zero, so that no step waits for the output."""
    body = p.forward(j).body()
    if any(isinstance(s, AllocCursor) and s.name() == total.name() for s in body):
        return p
    return stage_mem(p, body, element(total), name, accum=len(body) == 1)


def _in_registers(
    p: Procedure, alloc: AllocCursor, tile: Tile, extents: Sequence[tuple[int, str]], depth: int
) -> Procedure:
    for extent, index in extents:
        p = expand_dim(p, alloc, extent, index)
    return set_memory(lift_alloc(p, alloc, depth), alloc, tile.machine.vector_memory)


def _with_operands(
    p: Procedure, total: ReduceCursor, tile: Tile, extents: Sequence[tuple[int, str]], depth: int
) -> Procedure:
    """Load the vectors that a sum takes: once for all rows, if they vary by column alone."""
    around = [s for s in scopes(p.forward(total))[:depth] if isinstance(s, ForCursor)]
    lane, row = variable(around[0]), variable(around[-1])

    def operands(e: ExprCursor) -> Iterator[ExprCursor]:
        used = variables(e.node())
        if lane in used and (row not in used or isinstance(e, ReadCursor)):
            yield e
        elif lane in used:
            for part in get_children(e.proc(), e):
                if isinstance(part, ExprCursor) and part.type().is_numeric():
                    yield from operands(part)

    match p.forward(total).rhs().node():
        case ir.Binary(op=ir.BinaryOp.Mul, lhs=lhs) if lane not in variables(lhs):
            p = commute_expr(p, [p.forward(total).rhs()])
    found = operands(p.forward(total).rhs())
    for operand in sorted(found, key=lambda e: row in variables(e.node())):
        levels, dims = (depth - 2, 1) if row in variables(operand.node()) else (depth, 2)
        p = bind_expr(p, [operand], fresh_at(scopes(p.forward(total))[depth - 1], "operand"))
        alloc = expect(AllocCursor, p.forward(total).prev(2))
        p = autofission(
            _in_registers(p, alloc, tile, extents[:dims], levels), total.before(), levels
        )
    return p


def _with_few_masks(p: Procedure, region: BlockCursor, v: str, last: str) -> Procedure:
    """Spare lanes never reach the output, so only the last vector's loads and stores are masked."""
    for loop in loops_named(p, region, v):
        p = without_guards(
            p, [each for each in guards_in(loop) if not _touches_memory_by_lane(each)]
        )
        if guards_in(p.forward(loop)):
            p = peel_partial(p, loop, last)
    return p


def _touches_memory_by_lane(guard: IfCursor) -> bool:
    lane = variable(expect(ForCursor, guard.parent()))
    for stmt in ir.walk(ir.blocks(guard.node())[0]):
        for use in (stmt, *ir.subexprs(ir.operands(stmt))):
            if isinstance(use, ir.Assign | ir.Reduce | ir.Read) and lane in variables(*use.idx):
                if not isinstance(use.idx[-1], ir.Var):
                    return True
    return False
