"""Every instruction of every CPU: it does what its body says, and compiles without a warning."""

import platform
import shutil
import subprocess

import pytest

from loopwright import compile_procs, parse_proc
from loopwright.platforms import MACHINES, neon, rvv, sve, x86
from loopwright.targets import feature_flags
from loopwright.testing import check_instr
from support.emulators import VECTOR_MACHINES, machines, skipped_without_an_emulator
from support.instructions import exported, operands

WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def named(machine):
    if machine.name == "sve":
        return [sve.SVE_VLS(256).svmla_n_f32_x, sve.svmla_n_f32_x_vla]
    if machine.name in ("neon", "rvv"):
        return exported(neon if machine.name == "neon" else rvv)
    return [p for p in exported(x86) if ("512" in p.name()) == (machine.name == "avx512")]


def without_a_role(machine):
    in_roles = set(map(id, machine.instructions.values()))
    return [p for p in named(machine) if id(p) not in in_roles]


@pytest.mark.parametrize("machine", machines())
def test_f32_roles_and_the_other_named_instructions(machine):
    with skipped_without_an_emulator():
        check_instr(*machine.instrs(type="f32"), *without_a_role(machine))


@pytest.mark.slow
@pytest.mark.parametrize("machine", machines())
def test_the_other_types(machine, monkeypatch):
    """There are thousands, and they share their templates with f32, so each gets fewer trials."""
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", "-O1")
    others = [p for (_, type), p in machine.instructions.items() if type != "f32"]
    with skipped_without_an_emulator():
        check_instr(*others, trials=12)


@pytest.mark.slow
@pytest.mark.parametrize("bits", [128, 384, 2048])
def test_other_lengths_of_sve(bits):
    unit = sve.SVE_VLS(bits)
    roles = "load", "store", "masked_store", "iota", "load_reversed", "reduce_max", "lt", "select"
    with skipped_without_an_emulator():
        check_instr(unit.svmla_n_f32_x, *unit.machine.instrs(*roles), trials=6)


def caller_of(p, machine):
    """A proc that takes the instruction's other operands, and declares its registers."""
    memories = {m.name(): m for m in (machine.vector_memory, machine.mask_memory)}
    params, body = [], []
    for name, declared in operands(p).items():
        if declared.rpartition(" ")[2] in memories:
            body.append(f"{name}: {declared.replace('[', '', 1).replace(']', '', 1)}")
        else:
            params.append(f"{name}: {declared}")
    lines = [line.strip() for line in str(p).splitlines() if line.strip().startswith("assert")]
    asserts = [a for a in lines if not any(f"stride({b.split(':')[0]}," in a for b in body)]
    lines = [f"def call_{p.name()}({', '.join(params)}):", *asserts, *body]
    text = "\n    ".join([*lines, f"callee({', '.join(operands(p))})"])
    return parse_proc(text, {"callee": p, **memories})


COMPILERS = {
    "avx2": ["cc", "clang"],
    "avx512": ["cc", "clang"],
    "neon": ["aarch64-linux-gnu-gcc", "clang-16 --target=aarch64-linux-gnu"],
    "sve": ["aarch64-linux-gnu-gcc", "clang-16 --target=aarch64-linux-gnu"],
    "rvv": ["clang-16 --target=riscv64-linux-gnu"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", VECTOR_MACHINES)
def test_no_warnings(name, tmp_path):
    machine, commands = MACHINES[name], [command.split() for command in COMPILERS[name]]
    needed = [command[0] for command in commands] + ["riscv64-linux-gnu-gcc"] * (name == "rvv")
    if platform.machine() != "x86_64" or not all(map(shutil.which, needed)):
        pytest.skip(f"needs {' and '.join(needed)}, on x86")
    # Each role once, and the types by turns.
    by_role = {}
    for (role, _), p in machine.instructions.items():
        by_role.setdefault(role, []).append(p)
    instrs = [ps[k % len(ps)] for k, ps in enumerate(by_role.values())]
    instrs = dict.fromkeys(instrs + named(machine))
    compile_procs([caller_of(p, machine) for p in instrs], tmp_path, "all.c", "all.h")
    flags = feature_flags({f for p in instrs for f in p.node().instr.features})
    for command in commands:
        command += ["-std=c11", "-O1", *WARNINGS, *flags, "-c", "all.c"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[:3000]
