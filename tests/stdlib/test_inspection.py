import itertools

import pytest

import loopwright as lw
from loopwright import cursors, parse_proc
from loopwright.externs import relu, sin
from loopwright.memories import DRAM_STACK
from loopwright.stdlib import inspection as q
from loopwright.stdlib.scheduling import divide_loop, rename, rewrite_expr, set_memory

fill = parse_proc("""
def fill(n: size, v: [f32][n]):
    for k in seq(0, n):
        v[k] = 0.0
""")
P = parse_proc(
    """
def f(n: size, x: f32[n, 8], y: f32[n], s: f32, bits: ui32):
    s = sin(s)
    for i in seq(0, n):
        var0: f32[8]
        row = x[i, 0:8]
        for j in seq(0, 4):
            if not j < 2:
                var0[j] = -x[i, j % 2] / f32(j - 1)
            else:
                y[i] = max(y[i], relu(s))
            y[i] = row[j / 2]
        fill(8, var0)
    bits |= bitcast(select(s < 0.0, s, s * 2.0), ui32)
""",
    {"fill": fill, "relu": relu, "sin": sin},
)
FIRST, OUTER, LAST = P.body()
ALLOC, WINDOW, INNER, CALL = OUTER.body()
IF, COPY = INNER.body()
THEN, ELSE = IF.body()[0], IF.orelse()[0]
STMTS = [FIRST, OUTER, ALLOC, WINDOW, INNER, IF, THEN, ELSE, COPY, CALL, LAST]


def texts(found):
    return [str(c) for c in found if isinstance(c, cursors.ExprCursor)]


def test_children():
    assert list(q.get_children(P)) == [*P.args(), P.body()]
    assert list(q.get_children(P, IF)) == [IF.cond(), THEN, ELSE]
    assert list(q.get_children(P, INNER, lr=False)) == [COPY, IF, INNER.hi(), INNER.lo()]
    assert texts(q.get_children(P, WINDOW.winexpr())) == ["i", "0", "8"]


def test_traversal_orders():
    read = COPY.rhs()
    assert texts(q.nlr(P, read)) == ["row[j / 2]", "j / 2", "j", "2"]
    assert texts(q.nrl(P, read)) == ["row[j / 2]", "j / 2", "2", "j"]
    assert texts(q.lrn(P, read)) == ["j", "2", "j / 2", "row[j / 2]"]
    assert texts(q.rln(P, read)) == ["2", "j", "j / 2", "row[j / 2]"]
    assert list(q.nlr_stmts(P)) == STMTS
    assert list(q.lrn_stmts(P, INNER)) == [THEN, ELSE, IF, COPY, INNER]


def test_traversal_reaches_every_expression_of_the_ir():
    from loopwright import ir

    nodes = [e for s in ir.walk(P.node().body) for e in ir.subexprs(ir.operands(s))]
    assert [c.node() for c in q.nlr(P, P.body()) if isinstance(c, cursors.ExprCursor)] == nodes


def test_names():
    assert list(q.get_symbols(P, CALL)) == ["var0", "fill"]
    assert list(itertools.islice(q.get_unique_names(P), 2)) == ["var1", "var2"]
    assert q.get_declaration(P, THEN.rhs(), "var0") == ALLOC
    assert q.get_declaration(P, INNER.body(), "row") == P.args()[1]
    with pytest.raises(lw.SchedulingError, match="var0"):
        q.get_declaration(P, LAST, "var0")


def test_ancestors():
    assert q.get_enclosing_loop(P, THEN) == INNER and q.get_enclosing_loop(P, THEN, 2) == OUTER
    assert q.get_enclosing_if(P, ELSE.rhs()) == q.get_enclosing_stmt(P, THEN) == IF
    assert q.get_enclosing_scope(P, INNER, cursors.ForCursor) == OUTER
    assert q.get_enclosing_loop_by_name(P, INNER, "j") == INNER
    assert q.get_my_stmt(P, THEN.rhs().lhs()) == q.get_my_stmt(P, THEN) == THEN
    assert q.get_top_level_stmt(P, THEN.rhs()) == OUTER
    assert q.get_parent(P, OUTER) == P and q.get_parent(P, IF) == INNER
    assert list(q.get_parents(P, THEN)) == [IF, INNER, OUTER]
    assert list(q.get_parents(P, THEN, up_to=INNER)) == [IF, INNER]
    assert list(q.get_observed_stmts(COPY)) == [IF, INNER, WINDOW, ALLOC, OUTER, FIRST]
    assert (q.get_depth(P, OUTER), q.get_depth(P, THEN)) == (2, 5)


def test_two_cursors():
    assert q.get_lca(P, THEN, COPY) == q.get_lca(P, THEN, INNER) == INNER
    assert q.get_distance(P, THEN, COPY) == 3
    assert q.match_parent(THEN, CALL) == (INNER, CALL)
    assert q.match_parent(THEN, LAST) == (OUTER, LAST)
    assert list(q.get_bounding_block(P, [THEN.rhs(), WINDOW])) == [WINDOW, INNER]
    assert list(q.get_bounding_block(P, [THEN, ELSE])) == [IF]
    assert q.get_bounding_block(P, [COPY]) == COPY.as_block()


def test_positions():
    assert (q.get_index_in_body(P, INNER), q.get_index_in_body(P, INNER, False)) == (2, -2)
    assert q.get_inner_loop(P, OUTER) == q.get_nth_inner_loop(P, OUTER, 0) == INNER
    assert q.loop_body_len(P, OUTER) == 4
    assert q.is_loop_bounds_const(P, INNER) and not q.is_loop_bounds_const(P, OUTER)
    assert q.is_single_stmt_loop(fill, fill.body()[0]) and not q.is_single_stmt_loop(P, INNER)


def test_queries_forward_their_cursors():
    p = divide_loop(P, INNER, 2, ["jo", "ji"], perfect=True)
    assert q.get_enclosing_loop(p, THEN) == p.find_loop("ji")
    assert not q.is_loop(p, LAST.next())


@pytest.mark.parametrize(
    "test, expected",
    [
        (q.is_stmt, STMTS),
        (q.is_if, [IF]),
        (q.is_loop, [OUTER, INNER]),
        (q.is_assign, [FIRST, THEN, COPY]),
        (q.is_reduce, [ELSE, LAST]),
        (q.is_write, [FIRST, THEN, ELSE, COPY, LAST]),
        (q.is_access, [FIRST, THEN, ELSE, COPY, LAST]),
        (q.is_copy, [COPY]),
        (q.is_start_of_body, [FIRST, ALLOC, IF, THEN, ELSE]),
        (q.is_end_of_body, [THEN, ELSE, COPY, CALL, LAST]),
    ],
)
def test_statement_tests(test, expected):
    assert [s for s in STMTS if test(P, s)] == expected


@pytest.mark.parametrize(
    "test, args, expected",
    [
        (q.is_add, (), []),
        (q.is_sub, (), ["j - 1"]),
        (q.is_mul, (), ["s * 2.0"]),
        (q.is_div, (), ["-x[i, j % 2] / f32(j - 1)", "j / 2"]),
        (q.is_mod, (), ["j % 2"]),
        (q.is_unary_minus, (), ["-x[i, j % 2]"]),
        (q.is_select, (), ["select(s < 0.0, s, s * 2.0)"]),
        (q.is_relu, (), ["relu(s)"]),
        (q.is_sin, (), ["sin(s)"]),
        (q.is_binop, ("<",), ["j < 2", "s < 0.0"]),
        (q.is_builtin, ("relu",), ["relu(s)"]),
        (q.is_literal, (4,), ["4"]),
        (q.is_read, ("row",), ["row[j / 2]"]),
    ],
)
def test_expression_tests(test, args, expected):
    assert texts(c for c in q.nlr(P) if test(P, c, *args)) == expected


def test_memories_are_seen_through_windows():
    assert not q.is_copy(set_memory(P, "x", DRAM_STACK), COPY)
    assert q.check_call_mem_types(set_memory(P, "var0", DRAM_STACK).forward(CALL))
    scope = {"fill": set_memory(fill, "v", DRAM_STACK), "relu": relu, "sin": sin}
    assert not q.check_call_mem_types(parse_proc(str(P), scope).find("fill(_)"))


def test_equal_expressions_are_those_that_print_alike():
    exprs = [c for c in q.nlr(P, OUTER) if isinstance(c, cursors.ExprCursor)]
    for a, b in itertools.combinations(exprs, 2):
        assert q.are_exprs_equal(P, a, b) == (str(a) == str(b))
    assert q.are_exprs_equal(P, ELSE.idx(), COPY.idx())


def test_the_text_of_an_expression_reads_back():
    for stmt, old in [(THEN, "-x[i, j % 2] / f32(j - 1)"), (LAST, str(LAST.rhs()))]:
        text = str(P).replace(old, q.expr_to_string(stmt.rhs()))
        text = text.replace("not j < 2", q.expr_to_string(IF.cond()))
        text = text.replace("x[i, 0:8]", q.expr_to_string(WINDOW.winexpr()))
        assert str(parse_proc(text, {"fill": fill, "relu": relu, "sin": sin})) == str(P)
    index = COPY.rhs().idx()[0]
    assert "(j + 0) / 2" in str(rewrite_expr(P, index, q.expr_to_string(index, {"j": "j + 0"})))


@pytest.mark.parametrize(
    "query, error",
    [
        (lambda: q.get_enclosing_loop(P, THEN, 3), lw.SchedulingError),
        (lambda: q.get_enclosing_loop(P, THEN, -1), ValueError),
        (lambda: q.get_enclosing_loop_by_name(P, CALL, "j"), lw.CursorNavigationError),
        (lambda: q.get_enclosing_scope(P, THEN, "loop"), TypeError),
        (lambda: q.get_lca(P, FIRST, LAST), lw.CursorNavigationError),
        (lambda: q.match_parent(FIRST, rename(P, "g").body()[0]), AssertionError),
        (lambda: q.get_bounding_block(P, []), ValueError),
        (lambda: q.get_inner_loop(P, INNER), lw.SchedulingError),
        (lambda: q.check_is_loop(P, IF), TypeError),
        (lambda: q.is_loop(P, "i"), TypeError),
        (lambda: q.is_loop(OUTER, P), TypeError),
        (lambda: q.is_loop(fill, OUTER), lw.InvalidCursorError),
        (lambda: q.expr_to_string(IF), TypeError),
    ],
)
def test_refusals(query, error):
    with pytest.raises(error) as caught:
        query()
    assert isinstance(caught.value, lw.LoopwrightError)


@pytest.mark.parametrize(
    "module, more", [("stdlib.inspection", []), ("stdlib", ["attempt", "divide_loop"])]
)
def test_import_star(module, more):
    names = {}
    exec(f"from loopwright.{module} import *", names)
    brought = ["proc", "ForCursor", "DRAM_STACK", "mm256_fmadd_ps", "CursorNavigationError", "nlr"]
    assert names.keys() >= {*brought, "infer_window", *more}
    assert not names.keys() & {"size", "f32", "stride", "par", "seq", "c", "ir", "N", "i"}
