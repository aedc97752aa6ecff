"""Navigating with cursors, and what each class answers."""

from __future__ import annotations

import pytest

from loopwright import DRAM, ExoType, InvalidCursorError, config, ir, proc
from loopwright.cursors import (
    AllocCursor,
    AssignConfigCursor,
    AssignCursor,
    BinaryOpCursor,
    CallCursor,
    Cursor,
    ExprCursorPrototype,
    ExternFunctionCursor,
    ForCursor,
    GapType,
    IfCursor,
    InvalidCursor,
    ListCursorPrototype,
    LiteralCursor,
    PassCursor,
    ReadConfigCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursorPrototype,
    StrideExprCursor,
    UnaryMinusCursor,
    WindowExprCursor,
    WindowStmtCursor,
)
from loopwright.externs import relu
from loopwright.memories import DRAM_STACK, DRAM_STATIC
from loopwright.primitives import add_unsafe_guard, insert_pass, rename
from support.equivalence import body_lines, refused, statements


@config
class Unit:
    gain: f32


@proc
def clear(n: size, v: [f32][n]):
    v[0] = 0.0


@proc
def sample(n: size, k: index, b: bool, a: f32[n, 8] @ DRAM_STATIC, s: f64):
    assert n > 1
    t: i8[n + 1, 2] @ DRAM_STACK
    for i in seq(1, n):
        w = a[i, 2:6]
        clear(4, w)
        a[i, 0] += relu(-w[1]) * -3
    if b and stride(a, 0) == 8:
        Unit.gain = 1.5
    else:
        pass
    s = Unit.gain


@proc
def small(x: f32[2]):
    assert stride(x, 0) == 1
    for i in seq(0, 2):
        x[i] = 0.0
    pass  # noqa: PIE790


alloc, loop, branch, store = sample.body()
window, call, reduce = loop.body()


def texts(cursors):
    return [str(c) for c in cursors]


def test_classes():
    assert [type(s) for s in statements(sample.body())] == [
        AllocCursor,
        ForCursor,
        WindowStmtCursor,
        CallCursor,
        ReduceCursor,
        IfCursor,
        AssignConfigCursor,
        PassCursor,
        AssignCursor,
    ]
    every = [
        loop,
        loop.body(),
        loop.after(),
        loop.hi(),
        call.args(),
        sample.args(),
        sample.args()[0],
    ]
    assert all(isinstance(c, Cursor) and c and c.proc() == sample for c in every)
    assert [c for c in every if isinstance(c, StmtCursorPrototype)] == every[:3]
    assert [c for c in every if isinstance(c, ExprCursorPrototype)] == every[3:5]
    assert [c for c in every if isinstance(c, ListCursorPrototype)] == [every[1], *every[4:6]]
    assert len(store.idx()) == 0 and store.idx()


def test_equality_is_by_place_and_proc():
    assert loop == sample.find_loop("i") and len({loop, sample.find_loop("i")}) == 1
    assert loop != loop.as_block() and loop.before() != loop.after()
    assert loop != rename(sample, "other").find_loop("i")
    assert reduce.idx()[0] != window.winexpr().idx()[0]


def test_the_invalid_cursor():
    nothing = loop.parent()
    assert not nothing and nothing == InvalidCursor() and nothing != loop
    refused(InvalidCursorError, "nothing", nothing.proc)
    refused(InvalidCursorError, "nothing", str, nothing)
    refused(InvalidCursorError, "nothing", sample.forward, nothing)


def test_parents():
    assert (
        call.parent()
        == loop.body().parent()
        == loop.body().anchor()
        == call.before().parent()
        == loop
    )
    assert branch.orelse()[0].parent() == branch
    assert reduce.rhs().lhs().parent() == reduce.rhs() and reduce.rhs().parent() == reduce
    assert call.args()[1].parent() == call.args().parent() == call
    assert not sample.body().parent() and not sample.args()[0].parent()
    assert loop.is_ancestor_of(loop) and loop.is_ancestor_of(reduce.rhs())
    assert not call.is_ancestor_of(loop) and not branch.is_ancestor_of(call)


def test_siblings_and_gaps():
    assert (loop.prev(), loop.next(), loop.next(dist=2), store.prev(dist=3)) == (
        alloc,
        branch,
        store,
        alloc,
    )
    assert not alloc.prev() and not loop.next(3) and not reduce.next()
    assert (call.before().anchor(), call.before().type()) == (call, GapType.Before)
    assert (call.after().anchor(), call.after().type()) == (call, GapType.After)
    assert (loop.body().before(), loop.body().after()) == (window.before(), reduce.after())


def test_blocks():
    body = sample.body()
    assert len(body) == 4 and body[-1] == store and list(body[1:-1]) == [loop, branch]
    assert body.as_block() == body and loop.as_block() == body[1:2]
    assert loop.expand() == loop.expand(9, 9) == body
    assert loop.expand(delta_lo=0) == body[1:] and loop.expand(0, delta_hi=1) == body[1:3]
    assert body[1:3].expand(1, 0) == body[:3]
    refused(ValueError, "negative", loop.expand, -1, 0)
    refused(IndexError, "4", body.__getitem__, 4)
    refused(TypeError, "int", body.__getitem__, "i")


@pytest.mark.parametrize(
    "step",
    [
        lambda: loop.next("1"),
        lambda: loop.prev(None),
        lambda: loop.next(0.5),
        lambda: loop.expand("1"),
        lambda: loop.expand(0, 0.5),
        lambda: sample.body()["a":],
        lambda: sample.body()[::0],
        lambda: call.args()[:"a"],
        lambda: loop.is_ancestor_of("i"),
        lambda: loop | 3,
    ],
)
def test_a_bad_argument_to_navigation_is_our_error(step):
    refused((TypeError, ValueError), "", step)


def test_the_smallest_block_that_holds_two_cursors():
    assert window | reduce == reduce | window == loop.body()
    assert call | call == call.as_block() and call | loop == loop.as_block()
    assert call | branch.orelse() == sample.body()[1:3]
    assert branch.body() | branch.orelse() == branch.as_block()
    assert reduce.rhs() | call == call | reduce.rhs() == loop.body()[1:]
    later = insert_pass(sample, call.after())
    assert (
        call | later.forward(reduce) == later.forward(reduce) | call == later.body()[1].body()[1:]
    )
    refused(InvalidCursorError, "", lambda: loop | small.body())


def test_the_smallest_block_that_holds_two_expressions():
    assert call.args()[0] | reduce.rhs() == loop.body()[1:]


def test_declarations():
    n, k, b, a, s = sample.args()
    assert [(arg.name(), arg.type()) for arg in sample.args()[1:]] == [
        ("k", ExoType.Index),
        ("b", ExoType.Bool),
        ("a", ExoType.F32),
        ("s", ExoType.F64),
    ]
    assert (n.type(), a.mem(), s.mem()) == (ExoType.Size, DRAM_STATIC, DRAM)
    assert (a.is_tensor(), s.is_tensor(), n.is_tensor(), texts(a.shape())) == (
        True,
        False,
        False,
        ["n", "8"],
    )
    assert (alloc.name(), alloc.type(), alloc.mem(), alloc.is_tensor()) == (
        "t",
        ExoType.I8,
        DRAM_STACK,
        True,
    )
    assert texts(alloc.shape()) == ["n + 1", "2"]
    refused(AssertionError, "memory", n.mem)
    refused(AssertionError, "shape", s.shape)


def test_statements():
    assert (loop.name(), loop.lo().value(), loop.hi().name()) == ("i", 1, "n")
    assert (reduce.name(), texts(reduce.idx()), reduce.op()) == ("a", ["i", "0"], "+")
    assert (store.name(), store.type()) == ("s", ExoType.F64)
    assert (call.subproc(), texts(call.args())) == (clear, ["4", "w"])
    assert (window.name(), window.winexpr().name()) == ("w", "a")
    write = branch.body()[0]
    assert (write.config(), write.field(), write.rhs().value()) == (Unit, "gain", 1.5)
    assert not add_unsafe_guard(sample, store, "b").body()[-1].orelse()


def test_expressions():
    extern, three = reduce.rhs().lhs(), reduce.rhs().rhs()
    (minus,) = extern.args()
    stride_of = branch.cond().rhs().lhs()
    found = [
        reduce.rhs(),
        extern,
        minus,
        minus.arg(),
        three,
        window.winexpr(),
        stride_of,
        store.rhs(),
    ]
    assert list(map(type, found)) == [
        BinaryOpCursor,
        ExternFunctionCursor,
        UnaryMinusCursor,
        ReadCursor,
        LiteralCursor,
        WindowExprCursor,
        StrideExprCursor,
        ReadConfigCursor,
    ]
    assert (reduce.rhs().op(), branch.cond().op(), extern.name(), three.value()) == (
        "*",
        "and",
        "relu",
        -3,
    )
    assert (minus.arg().name(), texts(minus.arg().idx())) == ("w", ["1"])
    point, (lo, hi) = window.winexpr().idx()
    assert (point.name(), lo.value(), hi.value()) == ("i", 2, 6)
    assert (stride_of.name(), stride_of.dim()) == ("a", 0)
    assert (store.rhs().config(), store.rhs().field()) == (Unit, "gain")
    typed = [loop.lo(), loop.hi(), point, branch.cond(), stride_of, window.winexpr()]
    assert [e.type().name for e in typed] == ["Int", "Size", "Index", "Bool", "Stride", "F32"]


def test_kinds_of_type():
    assert all(ExoType[name].is_numeric() for name in "F16 F32 F64 UI8 I8 UI16 I32 R".split())
    assert all(ExoType[name].is_indexable() for name in ("Index", "Size", "Int"))
    assert [t for t in ExoType if t.is_bool()] == [ExoType.Bool]
    assert not any(t.is_numeric() and (t.is_indexable() or t.is_bool()) for t in ExoType)


def test_a_cursor_prints_as_its_proc_marked():
    head, top, inner, last = (
        "def small(x: f32[2] @ DRAM):",
        "    for i in seq(0, 2):",
        "        x[i] = 0.0",
        "    pass",
    )
    at = small.body()[0]
    assert str(at).split("\n") == [head, top + "  # <-- NODE", inner, last]
    assert str(at.body()[0]).split("\n") == [head, top, inner + "  # <-- NODE", last]
    assert str(at.as_block()).split("\n") == [
        head,
        "    # BLOCK START",
        top,
        inner,
        "    # BLOCK END",
        last,
    ]
    assert str(at.after()).split("\n") == [head, top, inner, "    [GAP - After]", last]
    assert str(at.body().before()).split("\n") == [head, top, "        [GAP - Before]", inner, last]


def test_a_block_that_ends_in_an_else_is_marked_whole():
    assert body_lines(branch.as_block())[-3:] == ["pass", "# BLOCK END", "s = Unit.gain"]
    assert body_lines(branch.orelse())[-5:-2] == ["else:", "# BLOCK START", "pass"]


def test_the_ir_view():
    kinds = [type(s) for s in ir.walk(sample.node().body)]
    assert kinds == [type(s.node()) for s in statements(sample.body())]
    match reduce.node():
        case ir.Reduce(name=name, op=ir.ReduceOp.Add, rhs=ir.Binary(op=ir.BinaryOp.Mul)):
            assert name is sample.args()[3].node().name
        case other:
            pytest.fail(repr(other))
    assert [
        e.name.name for e in ir.subexprs(ir.operands(reduce.node())) if isinstance(e, ir.Read)
    ] == ["w"]
    assert loop.node().span.filename == __file__
    with pytest.raises(AttributeError):
        loop.node().hi = loop.node().lo
