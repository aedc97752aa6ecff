from __future__ import annotations

import importlib

import pytest

from fuzz import campaign, library
from loopwright import *
from loopwright.platforms import cuda
from loopwright.primitives import *
from support.stored_procs import every_form


def replayed(p, **scope):
    exec(p.schedule_source(), scope)
    assert scope["p"].fingerprint() == p.fingerprint(), p.schedule_source()
    return scope


@proc
def fill(n: size, x: [f32][n]):
    for i in seq(0, n):
        x[i] = 1.0


@proc
def rows(n: size, x: f32[n, 8], y: f32[8]):
    for i in seq(0, n):
        fill(8, x[i, 0:8])
    for i in seq(0, 8):
        y[i] = 2.0 * y[i]


def test_the_source_reads_as_a_schedule(golden):
    loop = rows.find_loop("i #1")
    p = divide_loop(rows, loop, 4, ["io", "ii"], perfect=True)
    p = bind_expr(p, loop.body()[0].rhs().rhs(), "old")
    p, half = extract_subproc(p, p.forward(loop).body(), "half")
    p = call_eqv(p, half, rename(simplify(unroll_loop(half, "ii")), "unrolled"))
    p = call_eqv(p, "fill(_)", divide_loop(fill, "i", 2, ["a", "b"]))
    p = cut_loop(p, p.find_loop("i"), FormattedExprStr("_ - 1", p.find_loop("i").hi()))
    p = repeat(insert_pass, 2)(p, p.body().after()).add_assertion("n > 2")
    golden(p.schedule_source())
    assert replayed(p)["schedule"](rows).derives_from(rows)


def test_signature_changes_and_unchecked_steps():
    twin = parse_proc(str(fill).replace("fill", "twin"))
    twin.unsafe_assert_eq(fill)
    p = call_eqv(rows, "fill(_)", twin).partial_eval(n=3)
    p = set_precision(p, "y", ExoType.F64)
    assert len(replayed(p)["p"].unsafe_steps()) == 1
    replayed(parse_proc("def f(x: f32[2, 3]):\n    x[1, 2] = 0.0").transpose("x"))


def test_a_callee_that_was_scheduled_before_the_proc_was_written():
    early, late = (divide_loop(fill, "i", k, ["a", "b"]) for k in (2, 3))
    outer = parse_proc("def outer(x: f32[9]):\n    fill(9, x)", {"fill": early})
    p = call_eqv(outer, "fill(_)", late)
    assert replayed(p)["schedule"](outer).derives_from(outer)


def test_shadowed_names_and_the_users_own_things():
    p = divide_loop(every_form, "i #2", 2, ["a", "b"])
    assert replayed(p)["p"].c_code_str() == p.c_code_str()


def test_what_cannot_be_imported_is_defined_or_asked_for():
    class Local(DRAM):
        pass

    @instr("clear({x_data});", "void clear(float);")
    def clear(x: [f32][2] @ Local):
        for i in seq(0, 2):
            x[i] = 0.0

    p = parse_proc("def f(x: f32[2], y: f32[2]):\n    for i in seq(0, 2):\n        x[i] = 0.0")
    p = replace_all(set_memory(p, "x", Local), clear)
    assert "# Define these first: Local" in p.schedule_source()
    assert replayed(p, Local=Local)["p"].c_code_str() == p.c_code_str()
    replayed(set_memory(p, "y", cuda.shared(padding=4)), Local=Local)
    replayed(clear, Local=Local)


@pytest.mark.parametrize("count", [25, pytest.param(400, marks=pytest.mark.slow)])
def test_the_fuzzers_schedules_replay_and_are_stored(count):
    fuzzing = campaign.Round(count)
    fuzzing.run(count, None)
    for state in fuzzing.states:
        p = state.p
        replayed(p)
        assert loads(dumps(p), library.scope_of(p) | {"p": p}).fingerprint() == p.fingerprint()
    assert len(fuzzing.states) > count / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["softmax", "transpose", "gpu_transpose", "gemmini_matmul", "tenstorrent_add", "tpu_matmul"],
)
def test_an_app_replays_is_stored_and_verifies(name):
    p = importlib.import_module(f"apps.{name}").schedule()
    replayed(p)
    assert verify(loads(dumps(p))).fingerprint() == p.fingerprint()
