"""Moves on buffers and windows."""

from loopwright import ir
from loopwright._compiler.ir.operators import constant
from loopwright._compiler.ir.printer import describe
from loopwright._compiler.ir.traverse import expr_syms, free_syms, is_buffer

from .registry import SCOPES, move


def _tensor(pick, rank=1):
    return pick.stmt(ir.Alloc, lambda s: len(s.node.shape) >= rank)


def _dimension(pick, spot):
    return pick.rng.randrange(max(len(spot.node.shape), 1) + pick.chance(0.02))


def declaration(pick, wanted=is_buffer):
    params = [f"p.args()[{k}]" for k, param in enumerate(pick.p.node().params) if wanted(param)]
    return pick.one(*params, *(["p.args()[0]"] if pick.chance(0.02) else []))


def _buffer(pick):
    return declaration(pick) if pick.chance(0.4) else pick.stmt(ir.Alloc)


@move(0.3)
def set_precision(pick):
    return f"{_buffer(pick)}, {pick.one('f32', 'f64', 'f64', 'R', 'R', 'i32', 'i8')!r}"


@move(0.3)
def set_memory(pick):
    spot, tiles = pick.stmt(ir.Alloc), ["(2,)", "(3,)", "(2, 2)", "(3, 2)", "(2, 4), (2, 1)"]
    rank = len(spot.node.shape)
    tiled = [f"DRAM.tiled({each})" for each in tiles[: (0, 2, 5)[min(rank, 2)]]]
    return f"{spot}, {pick.one('DRAM_STACK', 'DRAM_STACK', 'DRAM', *tiled)}"


@move(0.3)
def set_window(pick):
    return f"{declaration(pick, lambda param: param.shape)}, {pick.chance(0.7)}"


@move()
def expand_dim(pick):
    alloc = pick.stmt(ir.Alloc)
    loops = [(describe(loop.hi), loop.name.name) for loop in alloc.loops]
    extent, index = pick.one(*loops * 3, ("2", "1"), (pick.index(alloc), pick.index(alloc)))
    return f"{alloc}, {extent!r}, {index!r}"


@move(1.2)
def resize_dim(pick):
    alloc = _tensor(pick)
    dim = _dimension(pick, alloc)
    if pick.chance(0.45):
        return f"{alloc}, {dim}, {pick.one(1, 2, 2, 3, 3, 4)}, 0, fold=True"
    old = describe(alloc.node.shape[dim])
    size, offset = pick.one(
        (f"{old} + 2", "-1"), (f"{old} + 1", "0"), (f"{old} - 1", pick.one("0", "1")),
        (pick.index(alloc), pick.one("0", pick.index(alloc))),
    )  # fmt: skip
    return f"{alloc}, {dim}, {size!r}, {offset!r}"


@move(2.5)
def rearrange_dim(pick):
    alloc = _tensor(pick, 2)
    order = list(range(len(alloc.node.shape)))
    return f"{alloc}, {order[::-1] if pick.chance(0.7) else pick.rng.choices(order, k=len(order))}"


@move()
def divide_dim(pick):
    alloc = _tensor(pick)
    return f"{alloc}, {_dimension(pick, alloc)}, {pick.one(1, 2, 2, 2, 4)}"


@move(2.5)
def mult_dim(pick):
    alloc = _tensor(pick, 2)
    hi = _dimension(pick, alloc)
    return f"{alloc}, {hi}, {(hi + pick.one(1, 1, 2)) % max(len(alloc.node.shape), 1)}"


@move()
def unroll_buffer(pick):
    alloc = pick.stmt(ir.Alloc, lambda s: any(map(constant, s.node.shape)))
    return f"{alloc}, {_dimension(pick, alloc)}"


@move(1.2)
def lift_alloc(pick):
    alloc = pick.stmt(ir.Alloc, lambda s: s.depth)
    return f"{alloc}, {pick.rng.randint(1, max(alloc.depth, 1))}"


@move(1.2)
def autolift_alloc(pick):
    options = f"mode={pick.one('row', 'col')!r}, size={pick.one(None, None, None, 4)}"
    return f"{lift_alloc(pick)}, {options}, keep_dims={pick.chance(0.8)}"


@move(1.5)
def sink_alloc(pick):
    def plausible(s):
        is_next = s.later and isinstance(s.later[0], SCOPES)
        return is_next and (s.node.name not in free_syms(s.later[1:]) or pick.chance(0.05))

    return str(pick.stmt(ir.Alloc, plausible))


@move(2)
def delete_buffer(pick):
    return str(pick.stmt(ir.Alloc, lambda s: s.node.name not in free_syms(s.later)))


@move(2)
def reuse_buffer(pick):
    dropped = pick.stmt(ir.Alloc)
    visible = [decl.node for decl in dropped.visible().values()]
    rank = len(dropped.node.shape)
    kept = pick.stmt(ir.Alloc, lambda s: s.node in visible and len(s.node.shape) == rank)
    return f"{kept}, {dropped}"


@move(1.5)
def inline_window(pick):
    return str(pick.stmt(ir.WindowStmt))


@move(1.3)
def stage_mem(pick):
    spot, block, length = pick.block()
    visible = spot.visible()
    uses = pick.uses([spot.node, *spot.later[: length - 1]])
    use = pick.one(*(u for u in uses if u.name.name in visible))
    window, shape = use.name.name, visible[use.name.name].shape

    def subscript(extent, used):
        whole = f"0:{describe(extent)}"
        if used is None or not {sym.name for sym in expr_syms(used)} <= visible.keys():
            return pick.one(whole, whole, whole, "0:2", "0:4", f"1:{describe(extent)}", "-1:9")
        at = describe(used)
        return pick.one(whole, at, at, f"{at}:{at} + 1", f"{at} - 1:{at} + 2")

    if shape and pick.chance(0.6):
        points = [
            None if isinstance(i, ir.Subscript) else i for i in use.idx or [None] * len(shape)
        ]
        window += f"[{', '.join(map(subscript, shape, points))}]"
    accum = pick.chance(0.6 if isinstance(use, ir.Reduce) else 0.02)
    return f"{block}, {window!r}, {pick.name()!r}, accum={accum}"
