import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loopwright import ArgumentValueError, ExoType, Procedure, interpret, parse_proc
from loopwright.platforms import MACHINES, ROLES, native
from loopwright.primitives import rename
from loopwright.targets import missing_features
from support.emulators import VECTOR_MACHINES


def test_every_machine_has_every_role():
    keys = set(MACHINES["avx2"].instructions)
    assert {role for role, _ in keys} == set(ROLES)
    for name in VECTOR_MACHINES:
        assert {key for key in MACHINES[name].instructions if key[1] != "f16"} == keys


@pytest.mark.parametrize("name", VECTOR_MACHINES)
def test_a_named_instruction_takes_its_roles_operands_in_order(name):
    machine, rng = MACHINES[name], np.random.default_rng(0)
    lanes = machine.lanes()
    for role in ("load", "store", "broadcast", "sub", "fma_broadcast", "sum_scalar", "masked_fma"):
        names, _, body = ROLES[role][1:].partition("): ")
        sizes = {x: 1 if x in ("one", "scalar") else lanes for x in names.split(", ") if x != "n"}
        got = {x: rng.uniform(1, 2, size).astype(np.float32) for x, size in sizes.items()}
        expected = {x: values.copy() for x, values in got.items()}
        for i in range(lanes):
            exec(body.replace("scalar", "scalar[0]"), {"i": i, "n": 3, **expected})
        interpret(machine.instr(role), *(got.get(x, 3) for x in names.split(", ")))
        assert all(np.array_equal(got[x], expected[x]) for x in got), role


def test_a_deferred_proc_is_made_once_and_when_it_is_used():
    made = []
    p = Procedure.deferred(lambda: made.append(parse_proc("def p(): pass")) or made[-1])
    assert isinstance(p, Procedure) and not made
    assert p.name() == "p" and [p] == made and rename(p, "q").derives_from(made[0])


def test_lanes():
    assert [m.lanes() for m in MACHINES.values()] == [16, 8, 8, 4, 4, 4]
    assert MACHINES["avx2"].lanes(ExoType.F64) == 4 and MACHINES["avx2"].lanes("ui16") == 16
    with pytest.raises(ArgumentValueError, match="not a numeric type"):
        MACHINES["avx2"].lanes("float")


def test_the_portable_machine_has_no_instructions():
    portable = MACHINES["portable"]
    assert portable.vector_memory.can_read() and not portable.features
    assert not portable.has("fma") and portable.instrs("load", "fma") == portable.instrs() == []
    with pytest.raises(ArgumentValueError, match="`portable` has no `fma` instruction for f32"):
        portable.instr("fma")
    with pytest.raises(ArgumentValueError, match="no role 'fmadd'"):
        portable.has("fmadd")


def test_machines_are_frozen_and_have_variants():
    avx2 = MACHINES["avx2"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        avx2.registers = 8
    small = dataclasses.replace(avx2, l2_bytes=1024)
    assert small.l2_bytes == 1024 and small.instr("load") is avx2.instr("load")


def test_native_is_the_best_that_the_host_runs(monkeypatch):
    monkeypatch.delenv("LOOPWRIGHT_MACHINE", raising=False)
    runnable = [name for name, m in MACHINES.items() if not missing_features(m.features)]
    assert native().name == runnable[0] and native() is native()
    level1 = Path("/sys/devices/system/cpu/cpu0/cache/index0/size")
    if level1.exists():
        assert f"{native().l1_bytes // 1024}K" == level1.read_text().strip()


def test_the_environment_chooses_the_machine(monkeypatch):
    for name, machine in MACHINES.items():
        monkeypatch.setenv("LOOPWRIGHT_MACHINE", name)
        assert native() is machine
    monkeypatch.setenv("LOOPWRIGHT_MACHINE", "z80")
    with pytest.raises(ArgumentValueError, match="avx512, avx2, sve, neon, rvv, portable"):
        native()


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("processor : 0\nFeatures : fp asimd\n\n", "neon"),
        ("Features : fp asimd sve\nlength : 16\n", "neon"),
        ("Features : fp asimd sve\nlength : 64\n", "sve"),
        ("isa : rv64imafdcv_zicsr\n", "rvv"),
        ("isa : rv64imafdc_svinval\n", "portable"),
        ("flags : sse4_2 avx avx2\n", "portable"),
        ("flags : avx2 fma\n\nflags : avx512f\n", "avx2"),
        ("flags : avx2 fma avx512f\n", "avx512"),
        ("", "portable"),
    ],
)
def test_other_hosts(cpuinfo, expected):
    length = int(cpuinfo.partition("length : ")[2] or 0)  # of an SVE vector, as `prctl` gives it
    program = f"""
import io, sys
from unittest import mock
from loopwright.platforms import native
with mock.patch("ctypes.CDLL") as libc, mock.patch("builtins.open") as opened:
    libc().prctl.return_value, opened.return_value = {length}, io.StringIO({cpuinfo!r})
    assert native().vector_bytes == {length} or not {length}
    print(native().name, "numpy" in sys.modules)
"""
    env = {**os.environ, "LOOPWRIGHT_MACHINE": ""}
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=env
    )
    assert result.stdout.split() == [expected, "False"], result.stderr
