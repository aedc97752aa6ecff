"""Emitted CUDA, compiled by nvcc and run by the emulator."""

import subprocess

import numpy as np
import pytest

from loopwright import build, compile_procs, externs, interpret, parse_proc
from loopwright.gpu import Group, Space
from loopwright.platforms import cuda
from support import cuda_samples as samples
from support.installed import require

pytestmark = pytest.mark.slow
STRICT = ["-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"]


def run(directory, *command):
    require(command[0])
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_samples_compile_cleanly_and_keep_to_registers(arch, tmp_path):
    compile_procs(samples.SAMPLES, tmp_path, "k.cu", "k.h", arch=arch)
    report = run(tmp_path, "nvcc", f"-arch={arch}", *STRICT, "-Xptxas", "-v", "-c", "k.cu")
    frames = [line.split()[0] for line in report.splitlines() if "stack frame" in line]
    assert frames == ["0"] * 9


def test_the_header_is_c(tmp_path):
    compile_procs(samples.SAMPLES, tmp_path, "k.cu", "k.h")
    (tmp_path / "user.c").write_text(
        '#include "k.h"\nint go(__half *a, float *c) { return gemm(1, 64, 32, a, a, c, 0); }\n'
    )
    assert run(tmp_path, "nvcc", *STRICT, "-c", "user.c") == ""


def caller(instr):
    """A kernel that calls the instruction once."""
    node, traits = instr.node(), instr.node().instr.traits
    params, allocs, args = [], [], []
    scope = {"callee": instr, "Global": cuda.Global}
    for p in node.params:
        name = p.name.name
        if p.type.is_control():
            args.append("True" if p.type.is_bool() else "3")
            continue
        mem = {"AnyWmmaA": cuda.WmmaA, "AnyWmmaB": cuda.WmmaBColumnMajor}.get(p.mem.name(), p.mem)
        shape = str([extent.value for extent in p.shape]) if p.shape else ""
        if mem.space in (Space.Host, Space.Global):
            params.append(f"{name}: {p.type}{shape} @ Global")
        else:
            scope[mem.name()] = mem
            allocs.append(f"{name}: {p.type}{shape} @ {mem.name()}")
        args.append(name)
    group = "for w in warps(0, 1): " * (traits.group is Group.Warp)
    lines = "".join(f"\n        {line}" for line in [*allocs, f"{group}callee({', '.join(args)})"])
    text = f"def use_{node.name}({', '.join(params)}):\n    for block in blocks(0, 1):{lines}"
    return parse_proc(text, scope)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_every_instruction_assembles_where_it_says(arch, tmp_path):
    instrs = [i for i in cuda.instructions() if i.node().instr.features[0] <= arch]
    compile_procs(map(caller, instrs), tmp_path, "k.cu", "k.h", arch=arch)
    assert run(tmp_path, "nvcc", f"-arch={arch}", *STRICT, "-cubin", "k.cu") == ""


FLOATS = ["f16", "bf16", "f32", "f64"]
NUMBERS = [*FLOATS, *(f"{kind}{bits}" for kind in ("i", "ui") for bits in (8, 16, 32, 64))]


def every_operation(type):
    exprs = [f"a {op} b" for op in "+-*/%"] + ["-a", "min(a, b)", "max(a, 2)", "abs(a)"]
    exprs += ["fma(a, b, a)", "select(a < b, a, 1)", "relu(a)", "t", "t / 3 - 7"]
    exprs += [f"{type}({other}(a))" for other in NUMBERS]
    if type in FLOATS:
        functions = "sqrt exp exp2 log log2 sin cos tanh floor ceil trunc sigmoid expf"
        exprs += ["pow(a, b)", "fmaxf(a, b)", *(f"{name}(a)" for name in functions.split())]
    else:
        exprs += ["~a", *(f"a {op} b" for op in ("&", "|", "^", "<<", ">>"))]
    lines = [f"a: {type}", f"b: {type}", "a = x[t, 0]", "b = x[t, 1]"]
    lines += [f"x[t, {n + 2}] += {type}({e})" for n, e in enumerate(exprs)]
    head = f"def on_{type}(x: {type}[8, 64] @ Global):\n    for t in blocks(0, 8):"
    scope = {name: getattr(externs, name) for name in ("relu", "sigmoid", "expf", "fmaxf")}
    return parse_proc("\n        ".join([head, *lines]), scope | {"Global": cuda.Global})


def test_every_operation_compiles_at_every_type(tmp_path):
    compile_procs(map(every_operation, NUMBERS), tmp_path, "k.cu", "k.h")
    assert run(tmp_path, "nvcc", "-arch=sm_80", *STRICT, "-c", "k.cu") == ""


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(1, 5, shape).astype(dtype)


def bf16(*shape):
    return integers(*shape, dtype=pytest.importorskip("ml_dtypes").bfloat16)


def halves(*shape):
    return integers(*shape, dtype=np.float16)


def emulated(p):
    require("g++")
    return build(p, "cuda-emulator")


def test_gemm():
    a, b, c = halves(70, 64), halves(64, 128), integers(70, 128)
    emulated(samples.gemm)(70, 128, 64, a, b, c)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


ARGUMENTS = {
    "gemm_nt": lambda: [2, halves(32, 16), halves(16, 16), integers(32, 16)],
    "transpose": lambda: [2, integers(64, 40)[:, :32], integers(32, 64)],
    "normalise": lambda: [3, np.array(8, np.float32), integers(3, 128)],
    "arithmetic": lambda: [
        *(70, halves(70), bf16(70)),
        *(integers(70, dtype=np.int32) * 100, integers(70, dtype=np.uint8)),
    ],
    "steps": lambda: [2, 3, integers(2), bf16(2), integers(2, 128)],
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_samples_do_what_the_interpreter_does(name):
    p, got, expected = getattr(samples, name), ARGUMENTS[name](), ARGUMENTS[name]()
    emulated(p)(*got)
    interpret(p, *expected)
    assert all(map(np.array_equal, got, expected))
