"""Placing a stage keeps the result for every size, and computes and stores no more than it must."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentValueError, SchedulingError, build, parse_proc, proc
from loopwright.platforms import native
from loopwright.stdlib import parallelize, vectorize
from loopwright.stdlib.halide import (
    align_storage,
    compute_and_store_at,
    compute_at,
    compute_inline,
    dispatch,
    fold_storage,
    halide_compute_and_store_at,
    halide_compute_and_store_at_same,
    halide_compute_at,
    halide_fully_inline,
    halide_parallel,
    halide_split,
    halide_store_at,
    halide_tile,
    partition,
    reorder,
    rfactor,
    slide,
    split,
    stage_loops,
    store_at,
    tile,
    unroll,
)
from support import pipelines
from support.equivalence import assert_results_equal, body_lines, data, interpreted, refused
from support.pipelines import box, diamond, summed

NAMES = ["box", "diamond", "summed", "accumulated", "clamped", "resampled", "flipped"]


def checked(p, q, sizes=((1, 1), (9, 7), (4, 3))):
    assert q.derives_from(p)
    for H, W in sizes:
        shape = [eval(str(e), {"H": H, "W": W}) for e in p.args()[2].shape()]
        args = [H, W, data(0, *shape), data(1, H, W)]
        assert_results_equal(interpreted(q, args), interpreted(p, args), q)
    return body_lines(q)


def shapes(p):
    return {line.partition(" @")[0] for line in body_lines(p) if ": f32[" in line}


def tiled(p):
    return halide_tile(p, "Y", "y", "x", "yi", "xi", 4, 3)


def guarded(p):
    p = split(split(p, "Y.y", "y", "yi", 4, "guard"), "Y.x", "x", "xi", 3, "guard")
    return reorder(p, "Y.x", "Y.yi")


def cut(p):
    p = split(p, "Y.y", "yo", "yi", 4, "cut")
    return reorder(split(p, "Y.x", "xo", "xi", 3, "cut"), "Y.xo", "Y.yi")


def whole(p):
    return p


def placed(p, step, *where):
    for stage in ["b", "a"] if p.name() == "diamond" else ["t"]:
        p = step(p, stage, *where)
    return p


QUICK = {
    "rows": (whole, compute_and_store_at, "Y.y"),
    "sliding": (whole, slide, "Y.y"),
    "inline": (whole, compute_inline),
}
THOROUGH = {
    "points": (whole, compute_and_store_at, "Y.x"),
    "tiles": (tiled, compute_and_store_at, "Y.x"),
    "guarded tiles": (guarded, compute_and_store_at, "Y.x"),
    "cut tiles": (cut, compute_and_store_at, "Y.xo"),
    "sliding in cut tiles": (cut, slide, "Y.yi"),
    "sliding in tiles": (tiled, halide_compute_and_store_at, "Y", "yi", "x"),
    "sliding in guarded tiles": (guarded, slide, "Y.yi"),
    "sliding along rows": (whole, halide_compute_and_store_at, "Y", "x", "y"),
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "schedule", [*QUICK, *(pytest.param(key, marks=pytest.mark.slow) for key in THOROUGH)]
)
def test_every_pipeline_under_every_schedule(name, schedule):
    p = getattr(pipelines, name)
    prepare, *placement = (QUICK | THOROUGH)[schedule]
    q = placed(prepare(p), *placement)
    checked(p, q)
    assert not any("H" in shape for shape in shapes(q)), q


def test_a_tile_has_a_constant_buffer_and_cursors_follow_the_producer():
    store = box.find("t[_] = _")
    q = tile(box, "Y.y", "Y.x", ["y", "yi"], ["x", "xi"], 4, 3, perfect=False)
    q = store_at(compute_at(q, store, "Y.x"), box.find("t: _"), "Y.x")
    checked(box, q)
    assert shapes(q) == {"t: f32[6, 3]"}
    assert stage_loops(q, "t", "xi") == [q.forward(store).parent()]
    refused(SchedulingError, "divide", tile, box, "Y.y", "Y.x", ["y", "yi"], ["x", "xi"], 4, 3)


def test_a_sliding_window_computes_each_row_once():
    p = halide_split(box.add_assertion("H % 4 == 0"), "Y", "y", "yo", "yi", 4)
    q = halide_store_at(halide_compute_at(p, "t", "Y", "yi"), "t", "Y", "yo")
    headings = [line for line in checked(box, q, [(8, 3)]) if line.startswith("for y")]
    assert headings[1:] == ["for yi in seq(0, 2):", "for yi in seq(0, 4):"]
    assert shapes(q) == {"t: f32[6, W]"} and shapes(fold_storage(q, "t")) == {"t: f32[4, W]"}
    checked(box, fold_storage(q, "t", 3), [(8, 3)])
    refused(SchedulingError, "", fold_storage, q, "t", 2)


def test_a_stage_that_is_placed_in_its_consumer_is_narrowed_with_it():
    p = compute_and_store_at(halide_fully_inline(diamond, "a", "Y"), "b", "Y.y")
    assert shapes(p) == {"b: f32[3, 1 + W]"}
    chain = parse_proc(str(diamond).replace("3.0 * a[y + 2, x + 2]", "1.0"))
    q = compute_at(chain, "a", "b.y")
    q = halide_compute_and_store_at_same(tiled(q), "b", "Y", "x")
    checked(chain, q)
    assert shapes(q) == {"a: f32[3, 5]", "b: f32[6, 4]"}


def test_reorder_splits_imperfect_nests_and_unroll_leaves_a_partial_tile_rolled():
    lines = checked(summed, reorder(summed, "Y.k", "Y.x"))
    assert [line[:5] for line in lines[-5:]] == ["for x", "Y[y, ", "for k", "for x", "Y[y, "]
    lines = checked(box, unroll(reorder(split(box, "Y.y", "y", "yi", 2), "Y.x", "Y.yi"), "Y.yi"))
    assert sum(line.startswith("Y[") for line in lines) == 2 + 1
    checked(box, reorder(split(box, "Y.x", "x", "xi", 4), "Y.xi", "Y.y", "Y.x"))


@pytest.mark.slow
def test_tiles_run_on_threads_and_in_vectors():
    p = halide_tile(box, "Y", "y", "x", "yi", "xi", 8, 32)
    p = halide_parallel(halide_compute_and_store_at(p, "t", "Y", "yi", "x"), "y")
    for loop in stage_loops(p, "t", "xi") + stage_loops(p, "Y", "xi"):
        p = vectorize(p, loop, native(), tail="shift")
    x, y = data(0, 21, 47), np.zeros((19, 45), np.float32)
    build(p)(x, y)
    t = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    np.testing.assert_array_equal(y, t[:-2] + 2 * t[1:-1] + t[2:])


def test_a_shifted_tile_repeats_work_and_partition_frees_the_others_of_its_clamp():
    q = split(box.add_assertion("W >= 3"), "Y.x", "x", "xi", 3, "shift")
    lines = checked(box, partition(q, "Y.x"), [(2, 3), (2, 7)])
    assert "min(" in str(q) and not any("min(" in line for line in lines)
    refused(SchedulingError, "no whole tile", split, box, "Y.x", "x", "xi", 3, "shift")
    sums = summed.add_assertion("W >= 3")
    refused(SchedulingError, "again would change", split, sums, "t.x", "x", "xi", 3, "shift")


def test_partition_sets_the_border_apart():
    q = partition(pipelines.clamped, "t.x")
    checked(pipelines.clamped, q, [(1, 1), (2, 2), (2, 5)])
    assert [line for line in body_lines(q) if line.startswith("left =")][1] == "left = X[y, -1 + x]"


def test_dispatch_proves_what_each_case_asserts():
    narrow = compute_inline(box.add_assertion("W < 4"), "t")
    wide = align_storage(slide(box, "t", "Y.y"), "t", 4)
    assert shapes(wide) == {"t: f32[4, (3 + W) / 4 * 4]"}
    checked(box, dispatch(box, {"W < 4": narrow, "H * W > 50": wide}, box))
    refused(SchedulingError, "W < 4", dispatch, box, {"W < 5": narrow}, wide)
    refused(SchedulingError, "", dispatch, box, {"W < 4": diamond}, wide)


@proc
def overwritten(H: size, W: size, X: f32[H + 1, W], Y: f32[H, W]):
    t: f32[H + 1, W]
    for y in seq(0, H + 1):
        for x in seq(0, W):
            t[y, x] = 2.0 * X[y, x]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[y, x] + t[y + 1, x]
            X[y + 1, x] = 0.0


@proc
def recurrent(H: size, W: size, X: f32[H, W], Y: f32[H, W]):
    t: f32[H + 1, W]
    for x in seq(0, W):
        t[0, x] = 0.0
        for y in seq(0, H):
            t[y + 1, x] = t[y, x] + X[y, x]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[y + 1, x]


def test_refusals():
    refused(SchedulingError, "`X` is written between", compute_at, overwritten, "t", "Y.y")
    refused(SchedulingError, "`X`", compute_inline, overwritten, "t")
    refused(SchedulingError, "left out", compute_at, recurrent, "t", "Y.y")
    refused(SchedulingError, "`a` cannot move", compute_at, diamond, "a", "Y.y")
    refused(SchedulingError, "reads `b`", compute_at, diamond, "b", "a.y")
    refused(SchedulingError, "is an argument", compute_at, box, "X", "Y.y")
    refused(SchedulingError, "used only inside", store_at, box, "t", "Y.y")
    refused(SchedulingError, "further inside", compute_at, compute_at(box, "t", "Y.x"), "t", "Y.y")
    refused(
        SchedulingError, "only inside", store_at, halide_compute_at(box, "t", "Y", "y"), "t", "Y.y"
    )
    refused(SchedulingError, "no loop computes", fold_storage, box, "t")
    refused(SchedulingError, "does not advance", slide, pipelines.flipped, "t", "Y.x")
    refused(SchedulingError, "does not read", halide_fully_inline, diamond, "b", "a")
    refused(SchedulingError, "different loops", reorder, box, "t.x", "Y.y")
    assert "`y`, `x`" in refused(SchedulingError, "no loop `z`", compute_at, box, "t", "Y.z").hint
    refused(ArgumentValueError, "inside", halide_tile, box, "Y", "x", "y", "xi", "yi", 2, 2)


UPDATES = {
    "s += x[i]": np.add,
    "s *= x[i]": np.multiply,
    "s |= x[i]": np.bitwise_or,
    "s &= x[i]": np.bitwise_and,
    "s ^= x[i]": np.bitwise_xor,
    "s = max(s, x[i])": np.maximum,
    "s = min(s, x[i])": np.minimum,
}


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("loop", ["io", "ii"])
def test_rfactor_frees_a_loop_of_any_reduction(update, loop):
    p = parse_proc(f"def fold(n: size, x: i32[n], s: i32):\n for i in seq(0, n):\n  {update}")
    q = split(p, "i", "io", "ii", 4)
    refused(SchedulingError, "", parallelize, q, loop, 2)
    q, factored = rfactor(q, "s", loop, rc=True)
    q = parallelize(q, factored.loop, 2)
    assert q.derives_from(p) and factored.alloc.name() == "s_part"
    for n in (1, 10):
        x, start = (data(0, n, dtype="int32") - 6) * 2 + 1, np.array(-3, np.int32)
        assert interpreted(q, [n, x, start])[2] == UPDATES[update].reduce(x, initial=-3)


@proc
def column_sums(H: size, W: size, X: f32[H, W], Y: f32[H, W]):
    for y in seq(0, H):
        for x in seq(0, W):
            Y[0, x] += X[y, x]


@proc
def dot(n: size, x: f32[n], y: f32[n], s: f32):
    for i in seq(0, n):
        s += x[i] * y[i]


def test_rfactor_of_a_tensor():
    q = parallelize(rfactor(split(column_sums, "y", "yo", "yi", 4), "Y", "yo", "rows"), "yo #1", 2)
    checked(column_sums, q)
    assert shapes(q) == {"rows: f32[(3 + H) / 4, W]"}
    refused(SchedulingError, "does not reduce", rfactor, column_sums, "Y", "x")


@pytest.mark.slow
def test_a_reduction_on_threads_and_in_vectors():
    p, (_, _, chunks, _) = rfactor(split(dot, "i", "io", "ii", 64), "s", "io", rc=True)
    p = parallelize(vectorize(p, "ii", native()), chunks, 2)
    lanes, (_, _, loop, _) = rfactor(split(dot, "i", "io", "ii", 16), "s", "ii", rc=True)
    for q in p, vectorize(lanes, loop, native()):
        x, s = data(0, 203), np.ones((), np.float32)
        build(q)(x, x.copy(), s)
        assert s == 1 + x @ x
