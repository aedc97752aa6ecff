"""Extracting, inlining, replacing and swapping calls, and config state."""

from __future__ import annotations

import pytest

from loopwright import (
    LoopwrightError,
    MemoryError,
    SchedulingError,
    UnificationError,
    config,
    instr,
    parse_proc,
    proc,
)
from loopwright.memories import DRAM_STACK
from loopwright.primitives import (
    bind_config,
    call_eqv,
    call_site_mem_aware_replace,
    delete_config,
    divide_loop,
    extract_subproc,
    inline,
    inline_window,
    insert_noop_call,
    rename,
    reorder_stmts,
    repeat,
    replace,
    replace_all,
    replace_once,
    set_memory,
    simplify,
    write_config,
)
from support.equivalence import body_lines, refused


@proc
def add(n: size, dst: [f32][n], src: [f32][n]):
    for k in seq(0, n):
        dst[k] += src[k]


@proc
def add4(dst: [f32][4], src: [f32][4]):
    assert stride(dst, 0) == 1
    for k in seq(0, 4):
        dst[k] += src[k]


@proc
def loops(m: size, a: f32[m, 4], b: f32[4, m]):
    assert m > 1
    for i in seq(1, m):
        for j in seq(0, 4):
            a[i, j] += b[j, i - 1]
        for j in seq(0, 4):
            b[j, i] += a[i, j]


@proc
def calls(m: size, a: f32[m, 4], b: f32[4]):
    for i in seq(0, m):
        add(4, a[i, 0:4], b)


def test_inline_and_inline_window(same):
    q = inline(calls, "add")
    assert body_lines(q)[1:] == ["dst = a[i, 0:4]", "for k in seq(0, 4):", "dst[k] += b[k]"]
    assert {str(inline(calls, at)) for at in (add, "add(_)", "add #0", calls.find("add(_)"))} == {
        str(q)
    }
    flat = inline_window(q, "dst = _")
    assert body_lines(flat)[-1] == "a[i, k + 0] += b[k]"
    refused(TypeError, "a call", inline, calls, calls.body()[0])
    refused(TypeError, "window", inline_window, q, "dst += _")
    same(calls, q, flat)


def test_inline_window_of_a_window(same):
    @proc
    def p(a: f32[4, 8], b: f32[4]):
        u = a[1:4, 2:8]
        v = u[1, 1:5]
        add4(v, b)
        v[2] = u[0, 0]

    same(p, inline_window(p, "u = _"), inline_window(p, "v = _"))


def test_inline_twice_makes_separate_variables(same):
    @proc
    def square(s: f32):
        t: f32
        t = s
        s = t * t

    @proc
    def p(t: f32):
        square(t)
        square(t)

    same(p, repeat(inline)(p, square))


def test_replace_infers_sizes_and_windows(same):
    q = replace(loops, "for j in _: _", add)
    assert q.find("add(_)").subproc() == add
    same(
        loops,
        q,
        simplify(replace(loops, "for j in _: _ #1", add, quiet=True)),
        simplify(replace(loops, loops.find_loop("i").body(), add4)),
    )


@pytest.mark.parametrize(
    "body",
    [
        "a[j] = b[j]",
        "a[j] += b[j] + b[j]",
        "a[j] += b[3 - j]",
        "a[2 * j] += b[j]",
        "a[j] += b[0]",
        "a[j] += b[j]; b[j] = 0.0",
    ],
)
def test_replace_needs_the_same_structure(body):
    p = parse_proc(f"def p(a: f32[8], b: f32[8]):\n for j in seq(0, 4): {body}")
    refused(UnificationError, "add", replace, p, p.body(), add)


def test_replace_proves_assertions_and_no_aliasing():
    @proc
    def p(a: f32[8]):
        for j in seq(0, 4):
            a[j] += a[j + 1]

    refused(SchedulingError, "stride", replace, loops, "for j in _: _ #1", add4)
    refused(SchedulingError, "`a`", replace, p, p.body(), add)
    refused(TypeError, "Procedure", replace, p, p.body(), "add")


def test_replace_infers_a_mask(same):
    @proc
    def masked(n: size, dst: [f32][n]):
        assert n <= 4
        for k in seq(0, 4):
            if k < n:
                dst[k] = 0.0

    @proc
    def p(m: size, a: f32[m]):
        if m % 4 > 0:
            for j in seq(0, 4):
                if j < m % 4:
                    a[j + m / 4 * 4] = 0.0

    same(p, simplify(replace(p, "for j in _: _", masked)))


def test_replace_all_and_once(same):
    everywhere, once = replace_all(loops, [add4, add]), replace_once(loops, add)
    assert [s.subproc() for s in everywhere.find_loop("i").body()] == [add4, add]
    assert len(once.find_all("add(_)")) == 1
    assert str(replace_all(calls, add4)) == str(calls)
    same(loops, simplify(everywhere), simplify(once))


def test_memory_aware_replacing():
    on_stack = set_memory(add, "dst", DRAM_STACK)
    refused(
        MemoryError, "DRAM_STACK", call_site_mem_aware_replace, loops, "for j in _: _", on_stack
    )
    assert str(replace_all(loops, on_stack)) == str(replace_once(loops, on_stack)) == str(loops)
    assert len(replace_all(loops, on_stack, mem_aware=False).find_all("add(_)")) == 2
    refused(TypeError, "DRAM_STACK", replace(loops, "for j in _: _", on_stack).c_code_str)
    fitting = set_memory(loops, "a", DRAM_STACK)
    assert (
        call_site_mem_aware_replace(fitting, "for j in _: _", on_stack).find("add(_)").subproc()
        == on_stack
    )


def test_extract_subproc(same):
    q, sub = extract_subproc(loops, "for j in _: _", "row")
    assert [a.name() for a in sub.args()] == ["m", "a", "b", "i"]
    assert body_lines(sub)[:3] == ["assert m > 1", "assert 1 <= i", "assert i < m"]
    assert q.find("row(_)").subproc() == sub
    assert str(inline(q, sub)) == str(loops)
    same(loops, q)


def test_extract_subproc_from_a_branch(same):
    @proc
    def p(n: size, k: index, x: f32[n], s: f32):
        assert k < 5
        if n > 4:
            x[4] = 1.0
        else:
            t: f32
            t = x[0]
            s = t

    q, upper = extract_subproc(p, "x = _", "upper")
    r, lower = extract_subproc(p, p.find("if _: _").orelse(), "lower")
    assert body_lines(upper)[0] in ("assert n > 4 == True", "assert (n > 4) == True")
    assert body_lines(lower)[0] in ("assert n > 4 == False", "assert (n > 4) == False")
    assert parse_proc(str(upper)).fingerprint() == upper.fingerprint()
    _, bare = extract_subproc(p, "t = _", "bare", include_asserts=False)
    assert body_lines(bare) == ["t = x[0]"]
    refused(SchedulingError, "`t`", extract_subproc, p, "t: _", "sub")
    refused(SchedulingError, "`x`", extract_subproc, p, "x = _", "sub", include_asserts=False)
    same(p, q, r)


def test_extract_subproc_refuses_aliases():
    @proc
    def p(x: f32[4]):
        w = x[0:2]
        w[0] = x[1]

    refused(SchedulingError, "`x`", extract_subproc, p, "w[0] = x[_]", "sub")


def test_call_eqv(same):
    tiled = rename(divide_loop(add, "k", 2, ["ko", "ki"]), "tiled")
    cousin = rename(add.add_assertion("n % 4 == 0"), "cousin")
    q = call_eqv(calls, "add", tiled)
    refused(SchedulingError, "n % 3 == 0", call_eqv, calls, "add", add.add_assertion("n % 3 == 0"))
    refused(SchedulingError, "one proc", call_eqv, calls, "add", parse_proc(str(add)))
    refused(SchedulingError, "one proc", call_eqv, calls, "add", add.partial_eval(4))
    same(calls, q, call_eqv(q, tiled, cousin))


def test_insert_noop_call(same):
    @instr("__builtin_prefetch(&{v_data}); (void){hint};")
    def touch(v: [f32][1], hint: size):
        assert hint < 4
        pass  # noqa: PIE790

    gap = calls.find("add(_)").before()
    refused(SchedulingError, "`pass`", insert_noop_call, calls, gap, add, [4, "a[i, 0:4]", "b"])
    refused(SchedulingError, "hint < 4", insert_noop_call, calls, gap, touch, ["b[0:1]", 4])
    refused(LoopwrightError, "", insert_noop_call, calls, gap, touch, ["b[0:2]", 1])
    refused(TypeError, "", insert_noop_call, calls, gap, touch, ["b[0:1]"])
    same(calls, insert_noop_call(calls, gap, touch, ["a[i, 0:1]", 3]))


@config
class Unit:
    gain: f32
    step: stride
    on: bool
    count: index


@proc
def amplify(x: f32[4]):
    x[0] = x[0] * Unit.gain


@proc
def scaled(g: f32, on: bool, x: f32[4]):
    for i in seq(0, 4):
        if on:
            x[i] = g * x[i]


@proc
def configured(g: f32, x: f32[4]):
    Unit.gain = 2.0
    Unit.gain = 3.0
    x[1] = g
    amplify(x)
    Unit.gain = 3.0
    amplify(x)


def test_bind_config(same):
    q = bind_config(scaled, "g", Unit, "gain")
    assert body_lines(q)[-2:] == ["Unit.gain = g", "x[i] = Unit.gain * x[i]"]
    refused(TypeError, "bool", bind_config, scaled, "g", Unit, "on")
    refused(LoopwrightError, "scalar", bind_config, scaled, "x[i]", Unit, "gain")
    refused(ValueError, "loss", bind_config, scaled, "g", Unit, "loss")
    refused(SchedulingError, "Unit.gain", bind_config, configured, "g", Unit, "gain")
    same(scaled, q, bind_config(scaled, "on", Unit, "on"))


def test_write_config(same):
    gap = scaled.body().before()
    values = [("gain", "g"), ("gain", 1.5), ("step", "stride(x, 0)"), ("on", True), ("count", 3)]
    refused(
        SchedulingError,
        "Unit.gain",
        write_config,
        configured,
        configured.body()[1].after(),
        Unit,
        "gain",
        "g",
    )
    refused(TypeError, "Config", write_config, scaled, gap, "Unit", "gain", "g")
    refused(
        LoopwrightError,
        "",
        write_config,
        scaled,
        scaled.find("if _: _").before(),
        Unit,
        "count",
        "i",
    )
    same(scaled, *(write_config(scaled, gap, Unit, *each) for each in values))


@pytest.mark.parametrize(
    ("field", "rhs"), [("count", "1 + 2"), ("gain", "x[0]"), ("gain", "g * g")]
)
def test_write_config_takes_only_a_simple_value(field, rhs):
    refused(LoopwrightError, "", write_config, scaled, scaled.body().before(), Unit, field, rhs)


def test_delete_config(same):
    refused(SchedulingError, "Unit.gain", delete_config, configured, "Unit.gain = _ #1")
    refused(SchedulingError, "config", delete_config, configured, "x = _")
    refused(SchedulingError, "Unit.gain", reorder_stmts, configured, configured.body()[0:2])
    same(
        configured,
        delete_config(configured, "Unit.gain = _"),
        delete_config(configured, "Unit.gain = _ #2"),
    )


def test_a_config_left_different_is_remembered(same):
    leaky = rename(write_config(add4, add4.body().after(), Unit, "gain", 5.0), "leaky")
    assert not add4.is_eq(leaky) and not leaky.is_eq(add4)

    @proc
    def p(x: f32[4], y: f32[4]):
        Unit.gain = 2.0
        add4(x, y)
        amplify(x)
        add4(x, y)

    refused(SchedulingError, "Unit.gain", call_eqv, p, "add4 #0", leaky)
    q = call_eqv(p, "add4 #1", leaky)
    assert not q.is_eq(p)
    same(p, q)
