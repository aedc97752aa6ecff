"""Bring operands close before they are needed: as packed copies, or by prefetching."""

from __future__ import annotations

import ast
import contextlib
from typing import NamedTuple

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    InvalidCursorError,
    Procedure,
    SchedulingError,
)
from loopwright.cursors import AllocCursor, AssignCursor, ForCursor, GapCursor, IfCursor
from loopwright.platforms import Machine
from loopwright.primitives import (
    bind_expr,
    call_site_mem_aware_replace,
    divide_dim,
    divide_loop,
    expand_dim,
    fission,
    infer_window,
    insert_noop_call,
    lift_alloc,
    lift_scope,
    rearrange_dim,
    set_memory,
    simplify,
    stage_mem,
)

from .._nests import (
    Stmts,
    arrange,
    block_at,
    chain,
    declaration,
    expect,
    fresh_at,
    loop_at,
    nest,
    require_counts,
    require_proc,
)
from .._records import recording
from .lanes import peel_partial, select_instructions
from .steps import type_name
from .tile import Tile, machine_or_host

# How many rows can be read side by side, however they collide in an 8-way cache.
STREAMS = 8


class Packed(NamedTuple):
    alloc: AllocCursor
    copy_loop: ForCursor


@recording
def pack(
    proc: Procedure,
    block: Stmts,
    window: str,
    width: int | None = None,
    dim: int = -1,
    name: str | None = None,
    machine: Machine | None = None,
) -> tuple[Procedure, Packed]:
    """Make a block read a contiguous copy of a window, or of what it reads of a named buffer.

    The window's dimension `dim` comes last in the copy. With `width`, it is cut into panels that
    wide, and the copy holds one whole panel after another.
    """
    require_proc(proc)
    is_loop_name = isinstance(block, str) and block.isidentifier()
    stmts = block_at(proc, proc.find_loop(str(block)) if is_loop_name else block)
    machine = machine_or_host(machine)
    buffer, subscripts = _parsed(window)
    if not subscripts:
        buffer, subscripts = _parsed(infer_window(proc, stmts, buffer))
    slices = [i for i in subscripts if isinstance(i, ast.Slice)]
    if not isinstance(dim, int) or not -len(slices) <= dim < len(slices):
        raise ArgumentValueError(f"`{window}` has {len(slices)} dimensions here, so no `dim={dim}`")
    dim, name = dim % len(slices), name or fresh_at(stmts[0], f"{buffer}_packed")
    extent = ""
    if width is not None:
        require_counts(width=width)
        whole = declaration(stmts[0], buffer).shape()[subscripts.index(slices[dim])]
        extent = _round_up(slices[dim], str(whole), width)

    text = f"{buffer}[{', '.join(map(ast.unparse, subscripts))}]"
    p = stage_mem(proc, stmts, text, name)
    alloc, loop = _copy_before(p, name, stmts)
    others = [k for k in range(len(slices)) if k != dim]
    order = [*others, dim]
    if width is not None:
        p = divide_dim(p, alloc, dim, width)
        order = [dim, *(k + (k > dim) for k in others), dim + 1]
    p = p if order == sorted(order) else rearrange_dim(p, alloc, order)

    loops = nest(p.forward(loop))
    tile = Tile(machine, type_name(expect(AssignCursor, chain(loops[0])[-1])))
    # A window that overhangs by more than its last panel keeps a plain copy, under its guard.
    with contextlib.suppress(SchedulingError):
        if dim < len(slices) - 1:
            p = _copy_transposing(p, loops, dim, tile, width, extent)
        elif width is not None:
            p = _copy_by_panels(p, loops, tile, width, extent)
    p = simplify(p)
    return p, Packed(alloc, expect(ForCursor, p.forward(alloc).next()))


def _parsed(window: str) -> tuple[str, list[ast.expr]]:
    if not isinstance(window, str):
        raise ArgumentTypeError(
            f'expected a name or a window such as "B[0:K, 0:N]", not {window!r}'
        )
    try:
        tree = ast.parse(window.strip(), mode="eval").body
    except SyntaxError:
        tree = ast.Constant(None)
    match tree:
        case ast.Name(id=name):
            return name, []
        case ast.Subscript(value=ast.Name(id=name), slice=inside):
            return name, inside.elts if isinstance(inside, ast.Tuple) else [inside]
    raise ArgumentValueError(f"`{window}` is not a buffer or a window of one")


def _round_up(interval: ast.Slice, whole: str, width: int) -> str:
    """Widen a slice to whole panels. Gives how much of it lies within the buffer."""
    lo = ast.unparse(interval.lower) if interval.lower else "0"
    hi = ast.unparse(interval.upper) if interval.upper else whole
    end = f"{lo} + ({hi} - ({lo}) + {width - 1}) / {width} * {width}"
    interval.upper = ast.parse(end, mode="eval").body
    return f"max(0, min({hi}, {whole}) - ({lo}))"


def _copy_before(p: Procedure, name: str, stmts: Stmts) -> tuple[AllocCursor, ForCursor]:
    block = block_at(p, stmts)
    alloc = block[0].prev(2)
    after = block[-1].next()
    is_written = isinstance(after, ForCursor) and f"{name}[" in str(_last_value(after))
    if not isinstance(alloc, AllocCursor) or alloc.name() != name or is_written:
        raise SchedulingError(
            "the block writes the buffer, and only what is read can be packed",
            at=block[0],
            hint="use `stage_mem`, which copies the result back",
        )
    return alloc, expect(ForCursor, alloc.next())


def _last_value(loop: ForCursor) -> object:
    last = chain(loop)[-1]
    return last.rhs() if isinstance(last, AssignCursor) else ""


def _copy_by_panels(
    p: Procedure, loops: list[ForCursor], tile: Tile, width: int, extent: str
) -> Procedure:
    """Copy whole vectors. Only the last panel can need masks."""
    top, panel = loops[0], loops[-1]
    region, copy = top.as_block(), expect(AssignCursor, chain(top)[-1])
    is_guarded, lane = isinstance(copy.parent(), IfCursor), fresh_at(top, "lane")
    p = divide_loop(p, panel, width, [fresh_at(top, "panel"), panel.name()], perfect=True)
    by_vectors = not tile.is_plain and width % tile.lanes == 0
    if by_vectors:
        across = p.forward(panel).body()[0]
        p = divide_loop(p, across, tile.lanes, [fresh_at(top, "v"), lane], perfect=True)
        p = bind_expr(p, [p.forward(copy).rhs()], fresh_at(top, "vector"))
        register = p.forward(copy).prev(2)
        p = lift_alloc(expand_dim(p, register, tile.lanes, lane), register, 1 + is_guarded)
        p = set_memory(p, register, tile.machine.vector_memory)
        p = fission(p, copy.before(), 1 + is_guarded)
    p = peel_partial(p, panel, f"{extent} / {width}") if is_guarded else p
    if len(loops) > 1:
        # A few rows of each panel at a time, since all panels may fall in the same sets of L1.
        row = loops[-2]
        p = fission(p, panel.after()) if is_guarded else p
        p = divide_loop(p, row, STREAMS, [fresh_at(top, "rows"), row.name()], tail="min")
        p = lift_scope(p, panel)
    return select_instructions(simplify(p), region, lane, tile) if by_vectors else p


def _copy_transposing(
    p: Procedure, loops: list[ForCursor], dim: int, tile: Tile, width: int | None, extent: str
) -> Procedure:
    """Turn whole squares in registers, and copy what is left one element at a time."""
    down, across, top = loops[dim], loops[-1], loops[0]
    names = [fresh_at(top, name) for name in ("panel", "down", "across")]
    is_guarded = isinstance(chain(top)[-2], IfCursor)
    p = arrange(p, [*(loop for loop in loops if loop not in (down, across)), down, across])
    if width is not None:
        p = divide_loop(p, down, width, [names[0], down.name()], perfect=True)
        p = peel_partial(p, down, f"{extent} / {width}") if is_guarded else p
        down, is_guarded = expect(ForCursor, p.forward(down).body()[0]), False
    if is_guarded or not tile.has("transpose") or (width or 0) % tile.lanes:
        return p if width is None else lift_scope(p, across)
    p = divide_loop(p, down, tile.lanes, [names[1], down.name()], tail="cut")
    p = divide_loop(p, across, tile.lanes, [names[2], across.name()], tail="cut")
    p = lift_scope(fission(p, across.after()), across)
    square = expect(ForCursor, p.forward(across).body()[0])
    turned = expect(ForCursor, square.body()[0])
    p = simplify(lift_scope(p, turned))
    with contextlib.suppress(SchedulingError, InvalidCursorError):  # It is strided, or too small.
        p = call_site_mem_aware_replace(p, turned, tile.machine.instr("transpose", tile.type))
    return p


def insert_prefetch(
    proc: Procedure,
    where: GapCursor | ForCursor | str,
    element: str,
    machine: Machine | None = None,
) -> Procedure:
    """Ask for the cache line of an element, such as "A[i + 6, k]", in a gap or atop a loop's body.

    The element is not accessed, so it may lie outside its buffer. A machine that cannot prefetch
    leaves the proc as it is.
    """
    require_proc(proc)
    machine = machine_or_host(machine)
    gap = where if isinstance(where, GapCursor) else loop_at(proc, where).body().before()
    buffer, subscripts = _parsed(element)
    if not subscripts or any(isinstance(i, ast.Slice) for i in subscripts):
        raise ArgumentValueError(f'expected one element, such as "A[i + 6, k]", not `{element}`')
    type = declaration(proc.forward(gap).anchor(), buffer).type()
    if not machine.has("prefetch", type):
        return proc
    *leading, last = map(ast.unparse, subscripts)
    window = f"{buffer}[{', '.join([*leading, f'{last}:{last} + 1'])}]"
    return insert_noop_call(proc, gap, machine.instr("prefetch", type), [window])
