"""Where cursors go. Each accepted rewrite in this folder also checks those that it leaves alone."""

from __future__ import annotations

import pytest

from loopwright import InvalidCursorError, proc
from loopwright.memories import DRAM_STACK
from loopwright.primitives import (
    FormattedExprStr,
    add_loop,
    add_unsafe_guard,
    autofission,
    autolift_alloc,
    bind_expr,
    commute_expr,
    cut_loop,
    divide_loop,
    expand_dim,
    fission,
    fuse,
    inline,
    inline_assign,
    insert_pass,
    join_loops,
    lift_alloc,
    lift_scope,
    mult_loops,
    rename,
    reorder_loops,
    reorder_stmts,
    replace,
    set_memory,
    set_precision,
    shift_loop,
    simplify,
    sink_alloc,
    specialize,
    stage_mem,
    unroll_loop,
)
from support.equivalence import refused


@proc
def fill(v: [f32][4]):
    for k in seq(0, 4):
        v[k] = 1.0


@proc
def p(n: size, a: f32[4, 4], b: f32[4, 4], c: f32[4]):
    for i in seq(0, 4):
        for j in seq(0, 4):
            t: f32
            t = a[i, j] * c[j]
            a[i, j] = t + 1.0
            b[i, j] = 2.0
    for m in seq(0, 4):
        c[m] = 1.0
    fill(c)


outer, last, call = p.body()
inner = outer.body()[0]
alloc, product, first, second = inner.body()


@pytest.mark.parametrize("tail", ["guard", "cut", "cut_and_guard", "min"])
def test_a_divided_loop_becomes_the_outer_one(tail):
    q = divide_loop(p, inner, 3, ["jo", "ji"], tail)
    assert q.forward(inner) == q.find_loop("jo")
    assert q.forward(first) == q.find("a = _")
    assert q.forward(inner.body()) == q.find("t: _").expand()
    assert str(q.forward(product.rhs().rhs())) == "c[3 * jo + ji]"
    assert str(q.forward(second.idx()[1])) == "3 * jo + ji"


def test_a_split_loop_becomes_the_first():
    for q in (cut_loop(p, inner, 1), fission(p, first.after()), autofission(p, first.after())):
        assert q.forward(inner) == q.find_loop("j #0")
        assert q.forward(second) == q.find("b = _")
        assert q.forward(first.after()) == q.find("a = _").after()
        assert q.forward(outer.body()) == q.find_loop("i").body()


def test_merged_loops_become_the_first():
    for split, merge in [(fission(p, first.after()), fuse), (cut_loop(p, inner, 1), join_loops)]:
        one, two = split.find_loop("j", many=True)
        q = merge(split, one, two)
        assert q.forward(one) == q.forward(two) == q.forward(inner) == q.find_loop("j")
        assert q.forward(second) == q.find("b = _")


def test_mult_loops_keeps_the_outer():
    q = mult_loops(p, outer, "ij")
    assert q.forward(outer) == q.find_loop("ij") and q.forward(inner.body()) == q.body()[0].body()
    refused(InvalidCursorError, "mult_loops", q.forward, inner)


def test_reordered_loops_follow_their_variable():
    for q in (reorder_loops(p, outer), lift_scope(p, inner)):
        assert (q.forward(outer), q.forward(inner)) == (q.find_loop("i"), q.find_loop("j"))
        assert q.forward(inner.hi()) == q.body()[0].hi()
        assert q.forward(inner.body()) == q.find_loop("i").body()


def test_moved_statements_and_their_gaps_are_followed():
    q = reorder_stmts(p, first | second)
    assert q.forward(first).prev() == q.forward(second) == q.find("b = _")
    assert q.forward(first.after()) == q.forward(inner).body().after()
    for op in (lift_alloc, autolift_alloc):
        q = op(p, alloc, 2)
        assert q.forward(alloc) == q.body()[0]
        assert q.forward(product.rhs()) == q.find("_ * _")
    q = sink_alloc(q, alloc)
    assert q.forward(alloc) == q.find_loop("i").body()[0]


def test_wrapped_statements_are_followed():
    for q in (
        add_loop(p, second, "r", 2),
        add_unsafe_guard(p, second, "n > 0"),
        add_loop(p, second, "r", 2, guard=True),
    ):
        assert q.forward(second) == q.find("b = _")
        assert q.forward(second.as_block()) == q.find("b = _").as_block()


def test_a_staged_block_is_followed():
    q = stage_mem(p, inner, "c[0:4]", "tile")
    assert q.forward(inner) == q.find_loop("j")
    assert q.forward(inner.as_block()) == q.find_loop("j").as_block()
    assert str(q.forward(product.rhs().rhs())) == "tile[j - 0]"


def test_a_block_grows_and_shrinks_with_its_statements():
    q = insert_pass(p, first.after())
    assert q.forward(first | second) == q.forward(inner).body()[2:]
    assert q.forward(product | first) == q.forward(inner).body()[1:3]
    q = inline_assign(p, product)
    assert q.forward(inner.body()) == q.forward(inner).body()


def test_expressions_are_followed():
    left, right = product.rhs().lhs(), product.rhs().rhs()
    q = commute_expr(p, [product.rhs()])
    assert (q.forward(left), q.forward(right)) == (
        q.forward(product).rhs().rhs(),
        q.forward(product).rhs().lhs(),
    )
    q = bind_expr(p, [left], "u")
    assert q.forward(right) == q.find("c[j]")
    q = expand_dim(p, alloc, 4, "j")
    assert (
        q.forward(product.rhs()) == q.find("_ * _") and str(q.forward(first.rhs().lhs())) == "t[j]"
    )
    q = simplify(shift_loop(p, inner, 1))
    assert str(q.forward(right)) == "c[-1 + j]"
    assert list(q.forward(first.idx())) == list(q.forward(first).idx())


@pytest.mark.parametrize(
    ("op", "args", "dead"),
    [
        (unroll_loop, [inner], [inner, first, first.rhs(), first.after(), inner.body()]),
        (specialize, [inner, "n > 2"], [inner, first, first.rhs(), inner.body()]),
        (inline, [call], [call, call.args()[0], call.before()]),
        (replace, [last, fill], [last, last.body(), last.body()[0], last.hi()]),
        (inline_assign, [product], [product, product.before(), product.as_block()]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_dead_cursor_names_the_step_that_removed_it(op, args, dead):
    q = simplify(rename(op(rename(p, "before"), *args), "after"))
    for cursor in dead:
        error = refused(InvalidCursorError, f"removed by `{op.__name__}`", q.forward, cursor)
        assert "test_forwarding.py:" in error.message
    assert q.forward(outer) == q.find_loop("i")


def test_arguments_are_followed():
    n, a, _, c = p.args()
    q = set_memory(set_precision(p, a, "R"), a, DRAM_STACK)
    assert q.forward(a) == q.args()[1] and q.forward(a.shape()[0]) == q.args()[1].shape()[0]


def test_primitives_forward_old_cursors_themselves():
    q = divide_loop(p, inner, 2, ["jo", "ji"], perfect=True)
    q = fission(q, first.after(), n_lifts=2)
    q = bind_expr(q, [product.rhs().lhs()], "u")
    q = cut_loop(q, outer, FormattedExprStr("_ - _", outer.hi(), last.lo()))
    assert str(q.forward(outer).hi()) == "4 - 0" and q.find("u = a[_]")


def test_cursors_go_forward_only():
    q, sibling = rename(p, "q"), rename(p, "sibling")
    assert p.forward(outer) == outer
    for target in (p, sibling, fill):
        refused(InvalidCursorError, "not scheduled from", target.forward, q.body())
    error = refused(InvalidCursorError, "not scheduled from", unroll_loop, fill, last)
    assert error.primitive == "unroll_loop"
