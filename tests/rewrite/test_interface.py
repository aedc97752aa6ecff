"""The names, parameters and defaults that schedules are written against."""

from __future__ import annotations

import inspect
from pathlib import Path

import numpy as np
import pytest

from loopwright import DRAM, LoopwrightError, MemoryError, ParseFragmentError, primitives, proc
from loopwright.primitives import (
    FormattedExprStr,
    cut_loop,
    divide_loop,
    is_atomic_scheduling_op,
    lift_if,
    rename,
    repeat,
    replace_all,
    simplify,
    stage_mem,
)
from loopwright.stdlib import scheduling
from support.equivalence import refused

PRIMITIVES = """
divide_loop(loop_cursor, div_const, new_iters, tail='guard', perfect=False)
divide_with_recompute(loop_cursor, outer_hi, outer_stride, new_iters)
mult_loops(nested_loops, new_iter_name)
cut_loop(loop_cursor, cut_point)
join_loops(loop1_cursor, loop2_cursor)
shift_loop(loop_cursor, new_lo)
reorder_loops(nested_loops)
lift_scope(scope_cursor)
fission(gap_cursor, n_lifts=1, unsafe_disable_checks=False)
autofission(gap_cursor, n_lifts=1)
fuse(stmt1, stmt2, unsafe_disable_check=False)
remove_loop(loop_cursor, unsafe_disable_check=False)
add_loop(block_cursor, iter_name, hi_expr, guard=False, unsafe_disable_check=False)
unroll_loop(loop_cursor)
parallelize_loop(loop_cursor)
specialize(block, conds)
eliminate_dead_code(stmt_cursor)
add_unsafe_guard(block_cursor, var_expr)
reorder_stmts(block_cursor)
insert_pass(gap_cursor)
delete_pass()
merge_writes(block_cursor)
split_write(stmt)
fold_into_reduce(assign)
inline_assign(alloc_cursor)
lift_reduce_constant(block_cursor)
commute_expr(expr_cursors)
left_reassociate_expr(expr)
rewrite_expr(expr_cursor, new_expr)
bind_expr(expr_cursors, new_name)
simplify()
rename(name)
make_instr(c_instr, c_global='')
set_precision(cursor, typ)
set_memory(cursor, memory_type)
set_window(cursor, is_window=True)
expand_dim(buf_cursor, alloc_dim, indexing_expr)
resize_dim(buf_cursor, dim_idx, size, offset, fold=False)
rearrange_dim(buf_cursor, permute_vector)
divide_dim(alloc_cursor, dim_idx, quotient)
mult_dim(alloc_cursor, hi_dim_idx, lo_dim_idx)
unroll_buffer(alloc_cursor, dimension)
lift_alloc(alloc_cursor, n_lifts=1)
autolift_alloc(alloc_cursor, n_lifts=1, mode='row', size=None, keep_dims=False)
sink_alloc(alloc_cursor)
delete_buffer(buf_cursor)
reuse_buffer(buf_cursor, replace_cursor)
inline_window(winstmt_cursor)
stage_mem(block_cursor, win_expr, new_buf_name, accum=False)
extract_subproc(block, subproc_name, include_asserts=True)
inline(call_cursor)
replace(block_cursor, subproc, quiet=False)
call_eqv(call_cursor, eqv_proc)
insert_noop_call(gap_cursor, instr, args)
bind_config(var_cursor, config, field)
write_config(gap_cursor, config, field, rhs)
delete_config(stmt_cursor)
""".strip().splitlines()

COMBINATORS = """
repeat(sched, n_times=None, verbose=False)
sched_seq(proc, sched_list)
loop_hack(sched, find_func, verbose=False)
replace_all(proc, subprocs, mem_aware=True)
replace_once(proc, subprocs, mem_aware=True)
call_site_mem_aware_replace(proc, block_cursor, subproc, quiet=False)
lift_if(proc, cursor, n_lifts=1)
is_atomic_scheduling_op(x)
""".strip().splitlines()

REFERENCE = "\n".join(
    page.read_text()
    for page in sorted((Path(__file__).parents[2] / "docs" / "primitives").glob("*.md"))
)


def signature(name):
    parameters = inspect.signature(getattr(scheduling, name)).parameters.values()
    text = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters)
    return f"{name}({text})".replace(repr(DRAM), "DRAM")


def test_signatures():
    expected = [text.replace("(", "(proc, ").replace(", )", ")") for text in PRIMITIVES]
    assert len(expected) == 57
    for text in expected + COMBINATORS:
        ours = signature(text.partition("(")[0])
        assert ours.startswith((text, text[:-1] + ", "))
        assert all("=" in added for added in ours[len(text) :].split(", ") if added)


def test_only_primitives_are_atomic():
    for text in PRIMITIVES:
        assert is_atomic_scheduling_op(getattr(scheduling, text.partition("(")[0]))
    assert not any(
        map(is_atomic_scheduling_op, [repeat, repeat(simplify), replace_all, lift_if, 3])
    )


def test_one_import_brings_all_that_a_schedule_needs():
    names = {}
    exec("from loopwright.stdlib.scheduling import *", names)
    extra = "Procedure SchedulingError MemoryError InvalidCursorError FormattedExprStr ForCursor"
    assert {*primitives.__all__, *extra.split()} <= names.keys()
    assert names["split"] is divide_loop and names["MemoryError"] is MemoryError


@pytest.mark.parametrize("name", primitives.__all__)
def test_the_reference_has_its_signature_and_an_example(name):
    section = REFERENCE.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    assert "`" + signature(name).replace("'", '"') + "`" in section
    assert f"{name}(" in section.partition("```python")[2] and "```text" in section


@proc
def sample(n: size, x: f32[n]):
    for i in seq(0, n):
        x[i] += 1.0


@pytest.mark.parametrize("text", PRIMITIVES, ids=lambda text: text.partition("(")[0])
def test_an_argument_of_the_wrong_kind_is_a_type_error(text):
    op = getattr(scheduling, text.partition("(")[0])
    count = sum(p.default is p.empty for p in inspect.signature(op).parameters.values())
    assert refused(TypeError, "Procedure", op, *[None] * count).primitive == op.__name__
    refused(TypeError, "unknown", op, sample, *[None] * (count - 1), unknown=1)
    if count > 1:
        refused(TypeError, "None", op, sample, *[None] * (count - 1))


def test_arguments_may_be_named():
    q = divide_loop(proc=sample, new_iters=("o", "k"), div_const=np.int64(4), loop_cursor="i")
    assert str(q) == str(divide_loop(sample, sample.body(), 4, ["o", "k"]))


@pytest.mark.parametrize("name", ["", "1x", "a b", "for", "x */ y", "x\n", "x[0]"])
def test_a_new_name_is_validated(name):
    refused(ValueError, "name", rename, sample, name)
    refused(ValueError, "name", divide_loop, sample, "i", 4, ["o", name])
    refused(ValueError, "name", stage_mem, sample, sample.body(), "x", name)


def test_holes_are_filled_in_order():
    loop = sample.find_loop("i")
    q = cut_loop(sample, loop, FormattedExprStr("(_ - _) / 2", loop.hi(), loop.lo()))
    assert str(q.find_loop("i").hi()) == "(n - 0) / 2"
    refused(LoopwrightError, "", cut_loop, sample, loop, FormattedExprStr("_ - _", loop.hi()))
    refused(
        LoopwrightError, "", cut_loop, sample, loop, FormattedExprStr("_", loop.hi(), loop.lo())
    )
    refused(LoopwrightError, "`i`", cut_loop, sample, loop, FormattedExprStr("_", sample.find("i")))
    refused(TypeError, "cursors", FormattedExprStr, "_", 3)
    refused(ParseFragmentError, "", cut_loop, sample, loop, "n -")
