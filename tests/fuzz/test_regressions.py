"""Faults that were once in the primitives. Each case goes through all the fuzzer's checks."""

import textwrap

import numpy as np
import pytest

from fuzz import native, trial
from fuzz.faults import Case
from loopwright import SchedulingError, TypeCheckError, interpret
from support.installed import require


def case(program, *steps):
    return Case(textwrap.dedent(program).strip(), steps)


def accepted(program, *steps):
    state = trial.replay(case(program, *steps))
    assert state and any(state.outcomes), "a step was refused"
    return state.p


def refused(cause, program, *steps):
    """All the steps but the last are accepted."""
    with pytest.raises(SchedulingError, match=cause) as caught:
        eval(steps[-1], {**trial.NAMES, "p": accepted(program, *steps[:-1])})
    assert caught.value.hint


ESCAPING_WINDOW = """
    def p(c: f32[8], s: f32):
        x = c[0:4]
        y = x[0:2]
        x[0] = 1.0
        {}[1] = s
"""


@pytest.mark.parametrize("name", "xy")
def test_a_window_of_a_staged_copy_ends_with_the_block(name):
    program = ESCAPING_WINDOW.format(name)
    refused("cut off", program, "stage_mem(p, stmt(p, 0).expand(0, 2), 'c[0:4]', 't')")
    accepted(program, "stage_mem(p, stmt(p, 0).expand(0, 3), 'c[0:4]', 't')")


def test_stage_mem_tells_copies_of_a_window_apart():
    program = """
        def p(c: f32[8]):
            for i in seq(0, 2):
                x = c[0:4]
                x[0] += 1.0
    """
    # Both windows are declared, by one shared expression, before either is used.
    steps = "unroll_loop(p, stmt(p, 0))", "reorder_stmts(p, stmt(p, 1).expand(0, 1))"
    refused("another name", program, *steps, "stage_mem(p, p.body()[1:], 'c[0:4]', 't')")


@pytest.mark.parametrize("use", ["y = x[0:4]\n    y[3] += 1.0", "fill(4, x[0:4])"])
def test_stage_mem_of_a_window_that_another_overhangs(use):
    program = f"def p(c: f32[8]):\n    x = c[2:4]\n    {use}"
    refused("past its edge", program, "stage_mem(p, p.body()[1:], 'x[0:4]', 't')")


def test_stage_mem_of_a_window_whose_extent_was_read_from_data():
    program = """
        def p(c: f32[8]):
            t: i32
            t = 2
            x = c[0:t]
            t = 1
            x[1] += 1.0
    """
    refused("may have changed", program, "stage_mem(p, stmt(p, 4), 'x[0:2]', 'r')")


def test_bounds_that_may_cross_go_on_reading_data():
    program = """
        def p(n: size, at: i32, s: f32):
            for i in seq(at - at + 2, n):
                s += 1.0
    """
    accepted(program, "simplify(p)")
    refused("end before", program, "rewrite_expr(p, expr(stmt(p, 0), 0), '2')")


def test_stage_mem_needs_a_subscript_for_each_dimension():
    program = "def p(g: f32[2, 4]):\n    g[0, 0] = 1.0"
    refused("2 dimensions", program, "stage_mem(p, p.body(), 'g[0:2]', 't')")


def test_bind_expr_keeps_an_uninitialised_index_under_its_guard():
    program = """
        def p(n: size, c: f32[8], s: f32):
            t: i32
            if n > 2:
                t = 1
            s = select(n > 2, c[t % 2], 0.0)
    """
    refused("uninitialised", program, "bind_expr(p, 'c[_]', 'v')")
    accepted(program, "bind_expr(p, expr(stmt(p, 3), 0), 'v')")


@pytest.mark.parametrize("value", ["100 * 7 + at", "7 / 2 * 2"])
def test_bind_expr_of_a_literal_keeps_the_precision_round_it(value):
    accepted(f"def p(at: i32):\n    at += {value}", "bind_expr(p, '7', 't')")


def test_inline_assign_reads_its_value_before_its_own_store():
    program = """
        def p(ix: i32[4], at: i32):
            t: i32
            t = 0
            t = ix[t % 4]
            ix[0] = 3
            at = t
    """
    refused("may change", program, "inline_assign(p, stmt(p, 2))")


def test_rewrite_expr_checks_the_bounds_of_what_it_reads():
    program = "def p(n: size, c: f32[8]):\n    c[0] = select(n > 0, c[1], 1.0)"
    refused("bounds", program, "rewrite_expr(p, 'n > 0', 'c[100] > 0.0 or n > 0')")


def test_remove_guard_passes_no_uninitialised_flag():
    program = """
        def p(flag: bool, s: f32):
            t: f32[2]
            r: f32
            if flag:
                r = s
            if flag:
                put(0, r > 1.0, t[0:2])
            s = 1.0
    """
    refused("uninitialised", program, "remove_guard(p, stmt(p, 4))")


def test_a_negated_literal_reads_back():
    program = "def p(c: f32[8]):\n    for i in seq(-1, 2):\n        c[-i + 3] = 1.0"
    accepted(program, "unroll_loop(p, stmt(p, 0))")


def test_literals_that_convert_differently_are_not_joined():
    program = """
        def p(e: i8[8]):
            for i in seq(0, 2):
                e[i] = 300
            for i in seq(2, 4):
                e[i] = 300.0
    """
    # Either answer is right, so long as the result is.
    trial.replay(case(program, "join_loops(p, stmt(p, 0), stmt(p, 2))"))


def test_inline_rechecks_a_window_that_was_passed_for_a_tensor():
    program = """
        def dense(x: f32[2]):
            unit_clear(x)

        def p(g: f32[2, 4]):
            g[0, 0] = 1.0
            dense(g[0:2, 0])
    """
    p = trial.program(case(program).program)
    with pytest.raises(SchedulingError, match="stride"):
        trial.NAMES["inline"](p, "dense")


def test_the_interpreter_refuses_a_strided_window_where_strides_were_proved():
    program = """
        def dense(x: f32[2]):
            unit_clear(x)

        def p(w: [f32][2]):
            dense(w)
    """
    p, array = trial.program(case(program).program), np.ones(4, np.float32)
    with pytest.raises(TypeCheckError, match="dense tensor"):
        interpret(p, array[::2])
    interpret(p, array[:2])
    assert array.tolist() == [0, 0, 1, 1]


def test_call_eqv_does_not_take_a_window_for_a_tensor():
    program = """
        def dense(x: f32[2]):
            if stride(x, 0) == 1:
                x[0] = 1.0

        def p(g: f32[2, 4]):
            dense(g[0:2, 0])
    """
    p, names = trial.program(case(program).program), trial.NAMES
    decided = names["eliminate_dead_code"](p.body()[0].subproc(), "if _: _")
    with pytest.raises(SchedulingError, match="dense"):
        names["call_eqv"](p, "dense", decided)


def test_remove_guard_sees_the_scalars_that_its_body_sets():
    program = """
        def p(flag: bool, c: f32[8]):
            t: i32
            r: f32[4]
            t = 0
            for i in seq(0, 4):
                r[i] = 1.0
            for i in seq(0, 4):
                if t == 0:
                    if flag:
                        r[i] = 2.0
                        t = 1
                t = t * 1
            c[0] = r[1]
    """
    refused("read later", program, "remove_guard(p, stmt(p, 7))")


def test_bind_config_of_a_scalar_that_is_passed_to_a_call():
    program = "def p(s: f32, c: f32[8]):\n    scale(2, s, c[0:2])"
    q = accepted(program, "bind_config(p, expr(stmt(p, 0), 1), Cfg, 'gain')")
    assert "scale(2, Cfg.gain, c[0:2])" in str(q)


@pytest.mark.parametrize("heading", ["if n > 2:", "for i in seq(0, n):"])
def test_delete_config_sees_the_writes_inside_a_statement(heading):
    program = f"def p(n: size, s: f32):\n    {heading}\n        Cfg.gain = 7.0\n    s = Cfg.gain"
    refused("another value", program, "delete_config(p, stmt(p, 0))")


def test_replace_by_a_callee_that_shares_its_symbols():
    program = """
        def p(n: size, w: [f32][n]):
            for i in seq(0, n):
                w[i] += 1.0
    """
    step = (
        "replace(divide_loop(p, 'i', 4, ['io', 'i'], tail='min'), 'for i in _: _', rename(p, 'q'))"
    )
    before = trial.replay(case(program))
    after = trial.check(before, "replace(p, p.body())", trial.apply(before, step))
    assert "q(min(4, " in after.text


@pytest.mark.slow
def test_a_scalar_that_is_combined_with_itself_compiles_under_clang(monkeypatch):
    monkeypatch.setenv("CC", require("clang"))
    program = "def p(at: i32):\n    t: i32\n    t = at\n    t |= t\n    t &= t\n    at += t"
    native.check([trial.replay(case(program))], [])


def test_simplified_literals_keep_their_precision_for_a_later_step():
    program = "def p(n: size, d: f64[1]):\n    d[0] = 0.1 + 0.2 + -select(n > 1, 0.1, 0.2)"
    q = accepted(program, "simplify_data(p)", "bind_expr(p, expr(stmt(p, 0), 1), 't')")
    assert "t: f64" in str(q)


def test_a_sum_that_guards_an_access_is_not_regrouped_among_configs():
    program = """
        def p(c: f32[8]):
            Cfg.on = True
            a: f32
            b: f32
            a = c[0] + (c[1] + c[2])
            b = c[0] + (c[1] + c[2])
            c[3] = select(a > 0, select(b > 0, 0, c[99]), 0)
    """
    refused("out of the bounds", program, "left_reassociate_expr(p, expr(stmt(p, 4), 0))")
    refused("out of the bounds", program, "delete_config(p, stmt(p, 0))")


def test_a_product_of_casts_that_guards_an_access_is_not_regrouped():
    program = """
        def p(n: size, c: f32[8]):
            if f32(n) * (f32(n) * 0.1) > 0.2:
                c[0] = select(f32(n) * (f32(n) * 0.1) > 0.2, 1, c[99])
    """
    refused("out of the bounds", program, "left_reassociate_expr(p, expr(stmt(p, 0), 0, 0))")


@pytest.mark.parametrize("path", ["1, 0", "1, 0, 0"])
def test_stage_expr_does_not_hide_a_guard(path):
    program = """
        def p(n: size, a: f32[n], c: f32[8]):
            assert n < 100
            for i in seq(0, 8):
                c[i] = select(i32(i) < i32(n), a[i], 0)
    """
    step = f"stage_expr(p, expr(stmt(p, 1), {path}), 't', stmt(p, 0), stmt(p, 0))"
    refused("out of the bounds", program, step)


def test_a_kept_proof_does_not_outlive_the_type_of_a_bound():
    program = """
        def p(at: i32, c: f32[8]):
            u: ui8
            u = at
            for i in seq(0, u):
                c[i / 32] = 1
    """
    refused("out of the bounds", program, "rename(p, 'q')", "set_precision(p, 'u', 'i32')")
