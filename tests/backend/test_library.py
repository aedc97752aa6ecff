"""The files as a C program sees them: the ABI, config state, headers, and what is refused."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    ConfigError,
    Extern,
    MemGenError,
    RaceError,
    TypeCheckError,
    build,
    compile_procs,
    compile_procs_to_strings,
    config,
    instr,
    parse_proc,
    proc,
)
from loopwright.memories import AMX_TILE, AVX2, DRAM_STACK, DRAM_STATIC
from support.c_programs import assert_agree, compile_c, run_main
from support.installed import require


@config
class Gain:
    value: f32


@proc
def set_gain(value: f32):
    Gain.value = value


@proc
def scale_row(n: size, factor: f32, row: [f32][n]):
    """Multiply a row in place."""
    assert stride(row, 0) == 1
    for j in seq(0, n):
        row[j] *= factor


@proc
def amplify(m: size, n: size, a: [f32][m, n]):
    """Scale a matrix by the calling thread's gain."""
    assert stride(a, 1) == 1
    for i in par(0, m):
        scale_row(n, Gain.value, a[i, :])


@proc
def blur(n: size, x: f32[n, 10], y: f32[n, 8]):
    assert n % 2 == 0
    t: f32[n, 8]
    for io in seq(0, n / 2):
        for ii in seq(0, 2):
            for j in seq(0, 8):
                t[2 * io + ii, j] = x[ii + io * 2, j] + x[2 * io + ii, j + 2]
    for i in seq(0, n):
        for j in seq(0, 8):
            if i == 0:
                y[i, j] = t[i, j]
            elif j < 4:
                y[i, j] = (t[i - 1, j] + t[i, j]) / 2.0
            else:
                y[i, j] = max(t[i, j], 0.0)


@pytest.mark.parametrize("exo_abi", [False, True])
def test_text(exo_abi, golden):
    source, header = compile_procs_to_strings([set_gain, amplify, blur], "k.h", exo_abi=exo_abi)
    golden(header + "\n" + source)


def test_the_golden_kernel_runs(strict):
    x = np.random.default_rng(0).standard_normal((4, 10), np.float32)
    _, y = assert_agree(blur, x, np.zeros((4, 8), np.float32))
    np.testing.assert_array_equal(y[0], x[0, :8] + x[0, 2:])


PER_THREAD = """
#include <pthread.h>
static float run(void) {
    float a[64];
    for (int i = 0; i < 64; i++) a[i] = 1;
    amplify(64, 1, (struct lw_win_2f32){a, {1, 1}});
    float total = 0;
    for (int i = 0; i < 64; i++) total += a[i];
    return total;
}
static void *other(void *out) {
    *(float *)out = run();
    set_gain(&(float){5});
    return NULL;
}
int main(void) {
    float theirs;
    pthread_t thread;
    set_gain(&(float){2});
    pthread_create(&thread, NULL, other, &theirs);
    pthread_join(thread, NULL);
    printf("%g %g", theirs, run());
}
"""


def test_config_belongs_to_the_calling_thread_and_its_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    result = run_main(tmp_path, [set_gain, amplify], PER_THREAD, "-fopenmp", "-pthread")
    assert result.stdout == "0 128"


def test_exo_abi(tmp_path):
    main = """int main(void) {
        kernels_Context ctxt = {0};
        float a[2] = {1, 2}, gain = 3;
        set_gain(&ctxt, &gain);
        amplify(&ctxt, 1, 2, (struct exo_win_2f32){a, {2, 1}});
        scale_row(NULL, 2, &ctxt.Gain.value, (struct exo_win_1f32){a, {1}});
        printf("%g %g", a[0], a[1]);
    }"""
    assert run_main(tmp_path, [set_gain, amplify, scale_row], main, exo_abi=True).stdout == "9 18"


@pytest.mark.parametrize("compiler", ["cc", pytest.param("c++", marks=pytest.mark.slow)])
def test_two_headers_can_be_included_together(compiler, tmp_path):
    text = "def {}(new: size, this: [bf16][new], flag: bool, x: [f32][2]):\n    x[0] += 1.0"
    for name in "ab":
        compile_procs([parse_proc(text.format(name))], tmp_path / name, "k.c", "k.h")
        compile_c(tmp_path, "-c", f"{name}/k.c", "-o", f"{name}.o")
    main = tmp_path / ("main.c" if compiler == "cc" else "main.cpp")
    main.write_text(
        '#include "a/k.h"\n#include "b/k.h"\n#include "a/k.h"\n'
        "int main(void) { lw_bf16 h = {0}; float x[2] = {0};\n"
        "struct lw_win_1bf16c u = {&h, {1}}; struct lw_win_1f32 v = {x, {1}};\n"
        "return a(1, u, true, v) + b(1, u, true, v) + (x[0] != 2); }\n"
    )
    compile_c(tmp_path, "-pedantic", main.name, "a.o", "b.o", "-o", "m", compiler=require(compiler))
    assert subprocess.run([tmp_path / "m"]).returncode == 0


def test_template_fields(strict):
    @instr(
        "*{s_data} = *{s} + {k} * 2 + {t}[1] + {w_data} + {w}.data[{w}.strides[0]] + {w_int}[0];"
    )
    def mix(k: index, s: f32, t: f32[2], w: [f32][2]):
        s += f32(2 * k) + t[1] + w[0] + w[1]

    @proc
    def f(k: index, out: f32, t: f32[2], m: f32[2, 3]):
        s: f32
        s = 1.0
        mix(k + 1, s, t, m[:, 1])
        out = s

    t, m = np.array([0, 10], np.float32), np.arange(6, dtype=np.float32).reshape(2, 3) * 100
    assert assert_agree(f, 2, np.zeros(1, np.float32), t, m)[1] == 517


def test_a_users_extern_keeps_its_grouping(strict):
    class Gap(Extern):
        def globl(self, prim_type):
            return f"static const {prim_type} unit_{prim_type} = 1;"

        def compile(self, args, prim_type):
            return f"{args[0]} - {args[1]} * unit_{prim_type}"

        def interpret(self, args):
            return args[0] - args[1]

    gap = Gap("gap")

    @proc
    def f(unit_float: f32[2], y: f64[2]):
        unit_float[0] = 2.0 * gap(unit_float[0], unit_float[1] + 1.0)
        y[0] = gap(y[0], gap(y[1], 1.0))

    x, y = assert_agree(f, np.array([7, 2], np.float32), np.array([7.0, 2.0]))
    assert (x[0], y[0]) == (8, 6)


def test_emission_is_the_same_from_many_threads():
    @instr("(void){t_int};")
    def use(t: [i8][1, 1] @ AMX_TILE):
        pass

    body = [f"t{k}: i8[1, 1] @ AMX_TILE" for k in range(8)] + [f"use(t{k})" for k in range(8)]
    p = parse_proc("def f():\n    " + "\n    ".join(body), {"use": use, "AMX_TILE": AMX_TILE})
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: compile_procs_to_strings([p], "k.h"), range(40)))
    assert len(texts) == 1


def test_the_deepest_proc_that_is_allowed(strict):
    loops = "".join(f"{' ' * (k + 1)}for i{k} in seq(0, 1):\n" for k in range(90))
    p = parse_proc(f"def f(x: i32):\n{loops}{' ' * 91}x = {' + '.join(['x'] * 450)}")
    x = np.ones(1, np.int32)
    build(p)(x)
    assert x[0] == 450


@config(readwrite=False)
class Sealed:
    on: bool


@proc
def dense(x: f32[8]):
    x[0] = 1.0


@proc
def on_stack(x: f32[8] @ DRAM_STACK):
    x[0] = 1.0


@pytest.mark.parametrize(
    "body, error, message",
    [
        ("t: f64; t = 1.0; x[0] = x[1] + t", TypeCheckError, "precisions"),
        ("on_stack(x)", TypeCheckError, "needs `x` in DRAM_STACK"),
        ("dense(x[0:8])", TypeCheckError, "dense tensor"),
        ("w = x[0:8]; dense(w)", TypeCheckError, "dense tensor"),
        ("r: f32[8] @ AVX2; w = r[0:8]; x[0] = w[0]", MemGenError, "can read `w`"),
        ("r: f32[8] @ AVX2; r[0] = x[0]", MemGenError, "can write `r`"),
        ("r: f32[8] @ AVX2; r[0] += x[0]", MemGenError, "can add to `r`"),
        ("r: f32[8] @ AVX2; r[0] *= x[0]", MemGenError, "can read `r`"),
        ("Sealed.on = True", ConfigError, "readwrite=False"),
        ("if Sealed.on: pass", ConfigError, "readwrite=False"),
        ("t: i8[1, 1] @ AMX_TILE; dense(x)", MemGenError, "only instructions"),
        ("for i in par(0, 8): x[0] += 1.0", RaceError, "race"),
        ("for i in par(0, 8): t: f32[2] @ DRAM_STATIC", RaceError, "share"),
    ],
)
def test_refusals_show_the_line(body, error, message):
    scope = {**globals(), "DRAM_STATIC": DRAM_STATIC}
    p = parse_proc(f"def f(x: f32[8]):\n    {body}", scope)
    with pytest.raises(error, match=message) as refusal:
        compile_procs_to_strings([p], "k.h")
    assert refusal.value.spans[0].line == 2


def test_only_instructions_take_registers():
    @proc
    def f(r: [f32][8] @ AVX2):
        pass

    with pytest.raises(MemGenError, match="inline"):
        compile_procs_to_strings([f], "k.h")


def test_names_must_differ():
    @config
    class Gain:
        other: f32

    @proc
    def f():
        Gain.other = 1.0

    with pytest.raises(TypeCheckError, match="two configs are named `Gain`"):
        compile_procs_to_strings([f, set_gain], "k.h")
    with pytest.raises(TypeCheckError, match="two exported procs are named `dense`"):
        compile_procs_to_strings([dense, parse_proc(str(dense))], "k.h")
    assert compile_procs_to_strings([dense] * 2, "k.h") == compile_procs_to_strings([dense], "k.h")


def test_bad_arguments_leave_no_file(tmp_path):
    @instr("")
    def nothing():
        pass

    (tmp_path / "taken.c").mkdir()
    for error, procs, c_file, h_file in [
        (ArgumentTypeError, dense, "k.c", "k.h"),
        (ArgumentTypeError, ["dense"], "k.c", "k.h"),
        (ArgumentTypeError, [dense], None, "k.h"),
        (ArgumentValueError, [nothing], "k.c", "k.h"),
        (ArgumentValueError, [dense], "k.c", 'k".h'),
        (ArgumentValueError, [dense], "k", "k"),
        (BuildError, [dense], "taken.c", "k.h"),
    ]:
        with pytest.raises(error):
            compile_procs(procs, tmp_path, c_file, h_file)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.c"]
