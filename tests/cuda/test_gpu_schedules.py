"""The GPU schedules and the apps, through the interpreter and the proofs."""

from __future__ import annotations

import functools

import pytest

from apps import gpu_sgemm, gpu_transpose
from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    RaceError,
    SchedulingError,
    compile_procs_to_strings,
    gpu,
    interpret,
    ir,
    parse_proc,
    proc,
)
from loopwright.cli import main
from loopwright.platforms import cuda
from loopwright.primitives import *
from loopwright.stdlib.gpu import *
from support.gpu_schedules import APPS, LIBRARY, matmul, scale, smooth, tensorized, tiled

SOME_PRODUCTS = {
    "ldmatrix": tensorized("m16n8k16", "bf16", ("col", "col"), True),
    "masked": tensorized("m16n8k8", "f16", ("row", "col"), False),
    "tf32": tensorized("m16n8k4", "tf32", ("col", "row"), True),
    "i8": tensorized("m8n8k16", "i8", ("row", "col"), True),
    "wmma": tensorized(None, "f16", ("col", "row"), True),
}
CASES = {**APPS, **LIBRARY, **SOME_PRODUCTS}


def callees(p):
    return [s.callee.name for s in ir.walk(p.node().body) if isinstance(s, ir.Call)]


QUICK = "hgemm_simple", "transpose", "masked", "pipeline_2_async", "pipeline_3_vectors"


def tiered(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in names]


@pytest.mark.parametrize("name", tiered(CASES))
def test_a_schedule_is_proved_and_agrees_with_numpy(name):
    case = CASES[name]
    p = case.scheduled()
    assert p.derives_from(case.algorithm) and not p.unsafe_steps()
    gpu.check(p)
    for sizes in case.sizes:
        case.check(functools.partial(interpret, p), *sizes)


@pytest.mark.parametrize("name", tiered(APPS))
def test_printed_app(name, golden):
    golden(APPS[name].scheduled())


@pytest.mark.parametrize("name", tiered(APPS))
def test_emitted_app(name, golden):
    source, _ = compile_procs_to_strings([APPS[name].scheduled()], f"{name}.h")
    golden(source, ".cu")


@pytest.mark.parametrize("name", tiered(["sgemm", "softmax", "transpose"]))
def test_portable_apps_take_any_size_and_use_only_what_every_gpu_has(name):
    p = APPS[name].scheduled()
    stmts = list(ir.walk(p.node().body))
    assert not p.node().preds and set(callees(p)) == {"barrier"}
    memories = {s.mem.name() for s in stmts if isinstance(s, ir.Alloc)}
    assert memories <= {"Shared", "Registers", "DRAM"}
    assert ir.LoopKind.Warps not in {s.kind for s in stmts if isinstance(s, ir.For)}


def test_the_command_line_compiles_an_app_as_scheduled(tmp_path):
    main(["compile", gpu_transpose.__file__, "-o", str(tmp_path)])
    assert "__syncthreads();" in (tmp_path / "gpu_transpose.cu").read_text()


def test_operands_in_shared_memory_are_loaded_by_ldmatrix():
    loads = [name for name in callees(SOME_PRODUCTS["ldmatrix"].scheduled()) if "bf16_col" in name]
    assert loads == ["ldmatrix_a_16x16_bf16_col", "ldmatrix_b_16x8_bf16_col_pair"]


def test_the_factors_of_a_product_may_come_in_either_order():
    p = matmul().add_assertion("K % 16 == 0")
    p = commute_expr(p, [p.find("acc += _").rhs()])
    assert "mma_m16n8k16_f16" in callees(tensorize(tiled(p), "acc", cuda.mma()))


@pytest.mark.parametrize(("n", "store"), [(2, "mask_both"), (1, "mask_both_unaligned")])
def test_results_are_stored_in_pairs_where_rows_are_aligned(n, store):
    p = tiled(matmul().add_assertion(f"K % 16 == 0 and N % {n} == 0"))
    p = tensorize(p, "acc", cuda.mma())
    gpu.check(p)
    assert callees(p)[-1] == f"store_c_16x8_f32_{store}"


@pytest.mark.parametrize("name", [name for name in LIBRARY if name.startswith("pipeline")])
def test_a_pipeline_has_one_barrier(name):
    assert callees(LIBRARY[name].scheduled()).count("barrier") == 1


@pytest.mark.parametrize("name", ["transpose", "block_max", "loaded_and_stored", "mma_epilogue"])
def test_every_barrier_is_needed(name):
    p = CASES[name].scheduled()
    lines = str(p).splitlines()
    scope = {
        s.callee.name: c.subproc() for c in p.find_all("_(_)") if isinstance(s := c.node(), ir.Call)
    }
    scope |= {**vars(cuda), **scope, "SharedPadded8": cuda.shared(padding=8)}
    barriers = [k for k, line in enumerate(lines) if line.endswith("barrier()")]
    assert barriers and insert_barriers(p) == p
    for k in barriers:
        assert gpu.find_race(parse_proc("\n".join(lines[:k] + lines[k + 1 :]), scope))


@proc
def total(n: size, x: f32[n], y: f32):
    for i in seq(0, n):
        y += x[i]


def test_a_race_that_no_barrier_mends_is_raised():
    with pytest.raises(RaceError, match="two blocks race on `y`"):
        insert_barriers(tile_to_grid(total, "i", [1]))


def test_to_global_leaves_a_scalar_that_is_only_read():
    assert [arg.mem().name() for arg in to_global(scale).args()[3:]] == ["DRAM", "Global"]


def grid():
    return tile_to_grid(gpu_transpose.algorithm, "i", (8, 8))


def staged(p, **options):
    return stage_shared(p, p.find_loop("i"), "X", "tile", 32, **options)


REFUSALS = [
    (lambda: tile_to_grid(smooth, "i", (4, 4)), SchedulingError, "2 perfectly nested loops"),
    (lambda: tile_to_grid(smooth, "i", 4), ArgumentValueError, "`tile` takes"),
    (lambda: tile_to_grid(smooth, "i", [0]), ArgumentValueError, "`tile` takes"),
    (lambda: tile_to_grid(smooth, "i", [4], band=2), ArgumentValueError, "two if it has bands"),
    (lambda: coarsen(smooth, 3, 32), ArgumentTypeError, "expected a loop"),
    (lambda: coarsen(smooth, smooth.find("y = _"), 32), ArgumentTypeError, "expected ForCursor"),
    (lambda: cooperate(smooth, "i", 32), SchedulingError, "from 0 to a literal"),
    (lambda: hoist_loop(gpu_sgemm.algorithm, "i", "k"), SchedulingError, "is not inside"),
    (lambda: staged(gpu_transpose.algorithm), SchedulingError, "literal shape"),
    (lambda: staged(grid(), pad=-1), ArgumentValueError, "`pad`"),
    (lambda: staged(grid(), copy="async"), ArgumentTypeError, "copies one vector"),
    (lambda: staged(grid(), copy=cuda.cp_async("f32")), SchedulingError, "cut through a vector"),
    (lambda: pipeline(grid(), "i", 2), SchedulingError, "begins by loading tiles"),
    (lambda: pipeline(grid(), "i", 1), ArgumentValueError, "at least 2 stages"),
    (lambda: prefetch_fragments(grid(), "i"), SchedulingError, "a sum on tensor cores"),
    (lambda: reduce_over_block(smooth, "i", 32), SchedulingError, "expected one reduction"),
    (lambda: reduce_over_warp(total, "i"), SchedulingError, "one warp's work"),
    (lambda: tensorize(tiled(matmul()), "acc", cuda.barrier), ArgumentValueError, "`mma"),
    (lambda: tensorize(tiled(matmul()), "acc", cuda.mma()), SchedulingError, "steps of 16"),
    (
        lambda: tensorize(tiled(matmul()), "acc", cuda.mma(), (4, 1)),
        SchedulingError,
        "cannot cover",
    ),
    (lambda: tensorize(matmul(), "acc", cuda.mma()), SchedulingError, "literal shape"),
    (
        lambda: tensorize(tiled(matmul().add_assertion("K % 16 == 0")), "acc", cuda.wmma()),
        SchedulingError,
        "an edge may cut through a fragment of `A`",
    ),
    (
        lambda: tensorize(tiled(matmul("bf16").add_assertion("K % 16 == 0")), "acc", cuda.mma()),
        SchedulingError,
        "`A` is bf16",
    ),
]


@pytest.mark.parametrize(("step", "error", "text"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusals(step, error, text):
    with pytest.raises(error, match=text):
        step()
