"""Moves on branches, simple statements and expressions."""

from loopwright import ir
from loopwright._compiler.analysis.effects import touched
from loopwright._compiler.ir.operators import operation
from loopwright._compiler.ir.printer import describe
from loopwright._compiler.ir.spelling import REDUCTIONS
from loopwright._compiler.ir.traverse import expr_key

from ..picker import expr_text
from .registry import SCOPES, WRITES, move


@move(0.4)
def specialize(pick):
    spot, block, _ = pick.block()
    conds = [pick.condition(spot) for _ in range(pick.one(1, 1, 1, 2))]
    if pick.chance(0.15):
        conds.append(f"f32({pick.index(spot)}) * f32({pick.index(spot)}) > 3")
    return f"{block}, {conds}"


@move(0.5)
def eliminate_dead_code(pick):
    return str(pick.stmt(SCOPES, lambda s: isinstance(s.node, ir.If) or pick.chance(0.1)))


@move(1.5)
def remove_guard(pick):
    params = {param.name for param in pick.p.node().params}
    return str(
        pick.stmt(ir.If, lambda s: not s.node.orelse and not touched(s.node).written & params)
    )


@move(0.03)
def add_unsafe_guard(pick):
    spot, block, _ = pick.block()
    return f"{block}, {pick.condition(spot)!r}"


@move(1.2)
def reorder_stmts(pick):
    return f"{pick.stmt(plausible=lambda s: s.later)}.expand(0, 1)"


@move(0.1)
def insert_pass(pick):
    return pick.gap()[1]


@move()
def delete_pass(pick):
    pick.stmt(ir.Pass)


@move(2)
def merge_writes(pick):
    return f"{pick.pair(WRITES, WRITES, lambda a, b: a.name is b.name)[0]}.expand(0, 1)"


@move()
def split_write(pick):
    return str(pick.stmt(WRITES, lambda s: operation(s.node.rhs) is ir.BinaryOp.Add))


@move(2)
def use_fma(pick):
    return str(pick.stmt(ir.Reduce, lambda s: operation(s.node.rhs) is ir.BinaryOp.Mul))


@move(5)
def fold_into_reduce(pick):
    def plausible(s):
        target = ir.Read(s.node.name, s.node.idx, s.node.rhs.type)
        return expr_key(target) in map(expr_key, ir.subexprs([s.node.rhs])) or pick.chance(0.02)

    return f"{pick.stmt(ir.Assign, plausible)}, regroup={pick.chance(0.7)}"


@move(1.5)
def inline_assign(pick):
    params = {param.name for param in pick.p.node().params}

    def plausible(s):
        return s.node.name not in params and (s.later or pick.chance(0.1))

    return str(pick.stmt(ir.Assign, plausible))


@move(8)
def lift_reduce_constant(pick):
    def plausible(start, loop):
        sums = (s for s in ir.walk([loop]) if isinstance(s, ir.Reduce) and s.name is start.name)
        return any(operation(s.rhs) is ir.BinaryOp.Mul for s in sums)

    return f"{pick.pair(ir.Assign, ir.For, plausible)[0]}.expand(0, 1)"


_REGROUPED = (ir.BinaryOp.Add, ir.BinaryOp.Mul)


@move(0.4)
def commute_expr(pick):
    found = (pick.expr(lambda e: operation(e) in REDUCTIONS and e.type.is_numeric()) for _ in "ab")
    return f"[{', '.join([text for _, text, _ in found][: pick.one(1, 1, 2)])}]"


@move(1.5)
def left_reassociate_expr(pick):
    return pick.expr(lambda e: operation(e) in _REGROUPED and operation(e.rhs) is e.op)[1]


@move(0.7)
def rewrite_expr(pick):
    spot, cursor, e = pick.expr(lambda e: e.type.is_control())
    old = describe(e)
    if e.type.is_bool():
        new = pick.one(
            "True",
            "False",
            f"not not ({old})",
            f"({pick.read(spot)} > 1 and False) or {old}",
            pick.condition(spot),
        )
    else:
        other = pick.index(spot)
        new = pick.one(
            other,
            "2",
            f"({old}) % 4",
            f"max({old}, 0)",
            f"{old} + {other} - ({other})",
            f"2 * ({old}) / 2",
        )
    return f"{cursor}, {new!r}"


@move(0.7)
def bind_expr(pick):
    _, cursor, e = pick.expr(lambda e: not e.type.is_indexable() and not isinstance(e, ir.Window))
    key = expr_key(e)
    twins = [expr_text(s, path) for s, path, x in pick.operands() if expr_key(x) == key]
    return f"[{', '.join(twins) if pick.chance(0.6) else cursor}], {pick.name()!r}"


@move(0.7)
def simplify(pick):
    return pick.block()[1] if pick.chance(0.3) else None


@move(0.7)
def simplify_data(pick):
    pass


@move(2)
def sum_in_closed_form(pick):
    return str(pick.stmt(ir.For, lambda s: [type(x) for x in s.node.body] == [ir.Reduce]))
