"""The higher-level schedules keep the result, and make the code that they promise."""

from __future__ import annotations

import inspect

import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, SchedulingError, proc, stdlib
from loopwright.memories import DRAM_STACK
from loopwright.stdlib import (
    auto_stage_mem,
    binary_specialize,
    bound_loop_by_if,
    cleanup,
    cse,
    cut_loop_,
    cut_loop_and_unroll,
    dce,
    divide_loop_,
    divide_loop_recursive,
    fission_,
    hoist_from_loop,
    hoist_stmt,
    inline_copies,
    interleave_outer_loop_with_inner_loop,
    jam_stmt,
    reorder_stmt_backwards,
    reorder_stmt_forward,
    round_loop,
    specialize_,
    stage_mem_,
    tile_loops,
    tile_loops_bottom_up,
    undo_divide_and_guard_loop,
    unroll_and_jam,
    unroll_and_jam_parent,
    unroll_buffers,
    unroll_loops,
)
from support.equivalence import assert_results_equal, body_lines, interpreted, refused, samples

PARAMETERS = """
divide_loop_ proc loop_cursor div_const tail rc
fission_ proc gap rc
cut_loop_ proc loop expr rc
specialize_ proc stmt cond rc
stage_mem_ proc block buff new_buff_name accum rc
auto_stage_mem proc block buff new_buff_name accum rc
unroll_and_jam proc loop factor unroll
unroll_and_jam_parent proc loop factor unroll
interleave_outer_loop_with_inner_loop proc outer_loop_cursor inner_loop_cursor interleave_factor \
unroll
tile_loops proc loop_tile_pairs perfect
tile_loops_bottom_up proc loop tiles
hoist_stmt proc stmt rc
hoist_from_loop proc loop rc
jam_stmt proc stmt unsafe_disable_check rc
divide_loop_recursive proc loop factor tail rc
round_loop proc loop factor up
cut_loop_and_unroll proc loop const front rc
binary_specialize proc stmt expr values rc
bound_loop_by_if proc loop
undo_divide_and_guard_loop proc loop
unroll_loops proc block threshold
unroll_buffers proc block mem
cleanup proc
dce proc block
cse proc block precision
inline_copies proc block
reorder_stmt_forward proc stmt
reorder_stmt_backwards proc stmt
"""


def checked(p, q):
    """The lines of `q`, once it is seen to compute what `p` does."""
    assert q.derives_from(p)
    for args, expected in samples(p)[:4]:
        assert_results_equal(interpreted(q, args), expected, q)
    return body_lines(q)


def loops(lines):
    return [line.split()[1] for line in lines if line.startswith("for")]


@proc
def matvec(m: size, n: size, a: f32[m, n], x: f32[n], y: f32[m]):
    for i in seq(0, m):
        s: f32
        s = 0.0
        for j in seq(0, n):
            s += a[i, j] * x[j]
        y[i] = s


@proc
def outer(m: size, n: size, x: f32[n], a: f32[m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            a[i, j] += f32(i) * x[j]


@proc
def scan(n: size, x: f32[n + 4]):
    for i in seq(1, n + 4):
        x[i] += x[i - 1]


@pytest.mark.parametrize("line", PARAMETERS.strip().splitlines())
def test_parameter_names_and_a_first_argument_that_is_no_proc(line):
    name, *names = line.split()
    op = getattr(stdlib, name)
    parameters = inspect.signature(op).parameters
    assert list(parameters) == names and name in stdlib.__all__
    required = [p for p in parameters.values() if p.default is p.empty]
    with pytest.raises(ArgumentTypeError):
        op(*["i"] * len(required))


@pytest.mark.parametrize("tail", ["guard", "min", "cut", "cut_and_guard"])
def test_the_record_of_a_divided_loop(tail):
    q, record = divide_loop_(outer, "j", 4, tail, rc=True)
    checked(outer, q)
    first, second, rest = record
    assert (first, second) == (record.outer_loop, record.inner_loop)
    assert (first.name(), second.name(), first.proc()) == ("jo", "ji", q)
    assert bool(rest) == tail.startswith("cut") and (not rest or str(rest.hi()) == "n % 4")


def test_the_records_of_the_other_primitives():
    q, (alloc, load, block, store) = stage_mem_(outer, outer.find_loop("j"), "x[0:n]", "t", rc=True)
    assert (alloc.name(), load.next(), bool(store)) == ("t", block[0], False)
    q, (first, second) = cut_loop_(outer, "i", 1, rc=True)
    assert (str(first.hi()), str(second.lo())) == ("1", "1")
    q, (branch,) = specialize_(outer, outer.find_loop("j"), "n == 4", rc=True)
    assert str(branch.cond()) == "n == 4"
    q, staged = auto_stage_mem(outer, outer.find_loop("i"), "a", accum=True, rc=True)
    assert staged.alloc.name() == "var0" and staged.store_stage == q.body()[-1]
    q = auto_stage_mem(outer, outer.find("a[_] += _"), "x")
    q = stdlib.lift_alloc(stdlib.expand_dim(q, "var0", "n", "j"), "var0")
    q, (first, second) = fission_(q, q.find("var0 = _").after(), rc=True)
    assert (first.body()[0].name(), second.body()[0].name()) == ("var0", "a")
    checked(outer, q)
    refused(ArgumentValueError, "perfect", divide_loop_, outer, "j", 4, "round")
    refused(ArgumentTypeError, "missing", divide_loop_, outer)


def test_unroll_and_jam_gives_each_copy_its_own_scratch():
    lines = checked(matvec, unroll_and_jam(matvec, "i", 2))
    assert lines[1:7] == [
        "s: f32[2] @ DRAM",
        "s[0] = 0.0",
        "s[1] = 0.0",
        "for j in seq(0, n):",
        "s[0] += a[2 * io, j] * x[j]",
        "s[1] += a[1 + 2 * io, j] * x[j]",
    ]
    assert body_lines(unroll_and_jam_parent(matvec, "j", 2)) == lines
    rolled = interleave_outer_loop_with_inner_loop(matvec, "i", "j", 3, (False, True, False))
    assert loops(checked(matvec, rolled)) == ["io", "ii", "j", "ii", "ii", "j"]
    refused(SchedulingError, "holds 0", unroll_and_jam, matvec, "j", 2)
    refused(ArgumentValueError, "inside", interleave_outer_loop_with_inner_loop, outer, "j", "i", 2)


def test_tiling():
    q, inner = tile_loops(outer, [("i", 2), (outer.find_loop("j"), 3)])
    assert loops(checked(outer, q)) == ["io", "jo", "ii", "ji"]
    assert inner == [q.find_loop("ii"), q.find_loop("ji")]
    refused(SchedulingError, "divide", tile_loops, outer, [("i", 2)], perfect=True)
    lines = checked(outer, tile_loops_bottom_up(outer, "i", [2, 3]))
    assert lines[2:4] == ["for ii in seq(0, 2):", "for ji in seq(0, 3):"]
    assert sum("+=" in line for line in lines) == 4
    assert loops(checked(outer, tile_loops_bottom_up(outer, "i", [2, None])))[:3] == [
        "io",
        "j",
        "ii",
    ]
    refused(SchedulingError, "perfectly nested", tile_loops_bottom_up, matvec, "i", [2, 2])


def test_ranges():
    q, (outers, inners, rest) = divide_loop_recursive(outer, "j", 8, rc=True)
    checked(outer, q)
    assert [loop.hi().value() for loop in inners] == [8, 4, 2] and len(outers) == 3
    assert rest == outers[-1].next()
    assert checked(outer, round_loop(outer, "j", 4))[1:3] == [
        "for j in seq(0, (n + 3) / 4 * 4):",
        "if j < n:",
    ]
    assert loops(checked(scan, round_loop(scan, "i", 4, up=False))) == ["i", "i"]


@pytest.mark.parametrize("front", [True, False])
def test_peeling_takes_as_many_trips_as_asked(front):
    q, (loop,) = cut_loop_and_unroll(scan, "i", 3, front, rc=True)
    assert len(checked(scan, q)) == 5 and loop == q.body()[3 if front else 0]
    refused(SchedulingError, "outside", cut_loop_and_unroll, outer, "j", 2, front)


def test_binary_specialize():
    q, (cases,) = binary_specialize(outer, "for j in _: _", "n", [4, 1, 2], rc=True)
    checked(outer, q)
    known = [stdlib.surely(q, case, f"n == {n}") for case, n in zip(cases, (1, 2, 4), strict=True)]
    assert all(known)
    refused(ArgumentValueError, "values", binary_specialize, outer, "for j in _: _", "n", [])


def test_guards_become_bounds():
    guarded = divide_loop_(outer, "j", 4)
    assert "min(" in checked(outer, bound_loop_by_if(guarded, "ji"))[2]
    assert checked(outer, undo_divide_and_guard_loop(guarded, "jo")) == body_lines(outer)
    refused(SchedulingError, "one `if", bound_loop_by_if, outer, "j")


@proc
def scaled(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] = x[i]
        t: f32
        t = a * a
        u: f32
        u = t + 1.0
        v: f32
        v = 0.0
        v += x[i]
        y[i] += u * v


def test_hoisting_takes_what_is_invariant_and_no_more():
    q, (hoisted, loop) = hoist_from_loop(scaled, "i", rc=True)
    assert checked(scaled, q)[:5] == [
        "t: f32 @ DRAM",
        "t = a * a",
        "u: f32 @ DRAM",
        "u = t + 1.0",
        "for i in seq(0, n):",
    ]
    assert hoisted == list(q.body())[:4] and loop == q.body()[4]
    q, (allocs, stmt, loop) = hoist_stmt(scaled, "t = _", rc=True)
    assert [*allocs, stmt, loop] == list(q.body())
    back, (loop, stmt) = jam_stmt(q, stmt, rc=True)
    assert checked(scaled, back)[1:3] == ["for i in seq(0, n):", "t = a * a"]
    assert stmt.parent() == loop
    refused(SchedulingError, "depends on `i`", hoist_stmt, scaled, "y = _")
    refused(SchedulingError, "would change", hoist_stmt, scaled, "v = _")
    refused(SchedulingError, "a loop must come", jam_stmt, scaled, "t = _")


def test_statements_swap_both_ways():
    q = reorder_stmt_backwards(scaled, "v: _")
    assert checked(scaled, q)[5:7] == ["v: f32 @ DRAM", "u = t + 1.0"]
    assert body_lines(reorder_stmt_forward(q, "v: _")) == body_lines(scaled)
    refused(SchedulingError, "precedes", reorder_stmt_backwards, scaled, "y = _")


@proc
def triangle(x: f32[3, 4]):
    t: f32[3, 4] @ DRAM_STACK
    for i in seq(0, 3):
        for j in seq(0, i + 1):
            t[i, j] = x[i, j]
        for k in seq(0, 4):
            x[i, k] = t[i, 0]


def test_unrolling_loops_and_buffers():
    assert loops(checked(triangle, unroll_loops(triangle, threshold=3))) == ["k"] * 3
    assert loops(checked(triangle, unroll_loops(triangle, triangle.find_loop("k")))) == ["i", "j"]
    flat = stdlib.simplify(unroll_loops(triangle))
    assert "t_2_1: f32 @ DRAM_STACK" in checked(triangle, unroll_buffers(flat))
    assert "t_2: f32[4] @ DRAM_STACK" in checked(triangle, unroll_buffers(flat, mem=DRAM_STACK))
    assert unroll_buffers(triangle) is triangle


@proc
def wasteful(n: size, x: f32[n], y: f32[n]):
    unused: f32[n]
    carried: f32
    carried = 0.0
    for i in seq(0, n):
        w = x[i : i + 1]
        a: f32
        a = x[i]
        unused[i] = a
        b: f32
        b = 1.0
        b = x[i]
        for j in seq(0, 1):
            if i + j < n:
                y[i] = b + carried
            else:
                y[i] = 0.0
        carried = x[i]
        for k in seq(n, n):
            y[0] = 1.0


def test_dead_code_goes_and_a_value_for_the_next_iteration_stays():
    assert checked(wasteful, cleanup(wasteful)) == [
        "carried: f32 @ DRAM",
        "carried = 0.0",
        "for i in seq(0, n):",
        "b: f32 @ DRAM",
        "b = x[i]",
        "y[i] = b + carried",
        "carried = x[i]",
    ]
    assert "b = 1.0" in checked(wasteful, dce(wasteful, wasteful.find_loop("j")))
    assert "y[i] = x[i] + carried" in checked(wasteful, inline_copies(cleanup(wasteful)))


@proc
def repetitive(n: size, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] = (x[i] + y[i]) * (x[i] + y[i]) - x[i]
        x[i] = y[i] + select(i + 1 < n, x[i + 1] * x[i + 1], y[i])


def test_cse_stops_at_stores_and_at_guarded_reads():
    assert checked(repetitive, cse(repetitive, repetitive.body(), "f32"))[1:] == [
        "var0: f32 @ DRAM",
        "var1: f32 @ DRAM",
        "var1 = x[i]",
        "var0 = var1 + y[i]",
        "y[i] = var0 * var0 - var1",
        "x[i] = y[i] + select(i + 1 < n, x[i + 1] * x[i + 1], y[i])",
    ]
    assert cse(repetitive, precision="f64") is repetitive
    refused(ArgumentValueError, "precision", cse, repetitive, precision="float")
