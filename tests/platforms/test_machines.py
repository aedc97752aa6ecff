import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loopwright import ArgumentValueError, ExoType, interpret
from loopwright.platforms import MACHINES, ROLES, native
from loopwright.targets import missing_features


def documented(role, n, lanes, operands):
    """Run the role's own description, as Python."""
    body = ROLES[role].partition("): ")[2].replace(", else:", "\nelse:")
    for i in range(lanes):
        exec(body.replace("scalar", "scalar[0]"), {"sqrt": np.sqrt, "i": i, "n": n, **operands})


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_each_role_means_the_same_on_every_machine(name, type):
    machine, rng = MACHINES[name], np.random.default_rng(0)
    lanes = machine.lanes(type)
    assert len(machine.instrs(type=type)) == len(ROLES)
    for role, description in ROLES.items():
        names = description[1:].partition(")")[0].split(", ")
        for n in (-1, 3, 99) if "n" in names else (None,):
            got = {
                x: rng.uniform(1, 2, 1 if x in ("one", "scalar") else lanes).astype(
                    f"float{type[1:]}"
                )
                for x in names
                if x != "n"
            }
            expected = {x: values.copy() for x, values in got.items()}
            documented(role, n, lanes, expected)
            interpret(machine.instr(role, type), *(got.get(x, n) for x in names))
            assert all(np.array_equal(got[x], expected[x]) for x in got), role


def test_lanes():
    assert [m.lanes() for m in MACHINES.values()] == [16, 8, 4]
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
    with pytest.raises(ArgumentValueError, match="avx512, avx2, portable"):
        native()


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("processor : 0\nFeatures : fp asimd sve\n\n", "portable"),
        ("flags : sse4_2 avx avx2\n", "portable"),
        ("flags : avx2 fma\n\nflags : avx512f\n", "avx2"),
        ("flags : avx2 fma avx512f\n", "avx512"),
        ("", "portable"),
    ],
)
def test_other_hosts(cpuinfo, expected):
    program = f"""
import io, sys
from unittest import mock
from loopwright.platforms import native
with mock.patch("builtins.open", return_value=io.StringIO({cpuinfo!r})):
    print(native().name, "numpy" in sys.modules)
"""
    env = {**os.environ, "LOOPWRIGHT_MACHINE": ""}
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=env
    )
    assert result.stdout.split() == [expected, "False"], result.stderr
