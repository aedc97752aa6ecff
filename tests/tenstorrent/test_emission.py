"""What the translator makes of a proc, and what it refuses. None of this needs a compiler."""

from __future__ import annotations

import json

import pytest

from loopwright import (
    ArgumentValueError,
    BuildError,
    DeviceError,
    LoopwrightError,
    MemGenError,
    RaceError,
    build,
    dumps,
    loads,
)
from loopwright.platforms import tenstorrent
from loopwright.platforms.tenstorrent import CircularBuffer, emit
from support import tensix_procs
from support.tensix_procs import TWO_STACKS, by_hand

COPY = "t: f32[32, 32] @ CB\n read(t, x[0])\n write(y[0], t)"
LOADED = "a: f32[32, 32] @ CB\n b: f32[32, 32] @ CB\n read(a, x[0])\n read(b, x[0])\n"
STORED = "\n o: f32[32, 32] @ CB\n pack(o, d)\n write(y[0], o)"
MATRICES = "n: size, x: f32[64, 64] @ TileDRAM, y: f32[64, 64] @ TileDRAM"

REFUSALS = {
    "pushed but never popped": (DeviceError, "t: f32[32, 32] @ CB\n read(t, x[0])"),
    "popped but never pushed": (DeviceError, "t: f32[32, 32] @ CB\n write(y[0], t)"),
    "popped before all are pushed": (
        DeviceError,
        "t: f32[32, 32] @ CB\n for i in seq(0, n):\n  read(t, x[i])\n  write(y[i], t)",
    ),
    "one producer and one consumer": (
        DeviceError,
        f"{LOADED} d: f32[32, 32] @ Dst\n add(d, a, b)\n write(y[0], a){STORED}",
    ),
    "Dst holds 4 of f32": (
        MemGenError,
        f"{LOADED} w: f32[5, 32, 32] @ Dst\n d = w[4]\n add(d, a, b){STORED}",
    ),
    "need 1600 KiB": (
        MemGenError,
        "t: f32[200, 32, 32] @ CB\n read(t[0], x[0])\n write(y[0], t[0])",
    ),
    "has 32 circular buffers": (MemGenError, "\n ".join([COPY] * 33)),
    "in Dst at once": (
        DeviceError,
        f"{LOADED} d: f32[32, 32] @ Dst\n e: f32[32, 32] @ Dst\n copy(d, a)\n copy(e, b)\n"
        f" p: f32[32, 32] @ CB\n pack(p, e)\n write(y[0], p){STORED}",
    ),
    "`mul_tiles_f32` needs a register that is still zero": (
        DeviceError,
        f"{LOADED} d: f32[32, 32] @ Dst\n for i in seq(0, n):\n  mul(d, a, b){STORED}",
    ),
    "`zero_tile_f32` needs a register that is still zero": (
        DeviceError,
        f"{LOADED} d: f32[32, 32] @ Dst\n add(d, a, b)\n zero(d){STORED}",
    ),
    "may race on `y`": (
        RaceError,
        f"{COPY}\n u: f32[32, 32] @ CB\n read(u, y[0])\n write(y[0], u)",
    ),
    "may race on `x`": (
        RaceError,
        "for i in seq(1, n):\n  t: f32[32, 32] @ CB\n  read(t, x[i - 1])\n  write(x[i], t)",
    ),
    "race on `y`": (RaceError, "for i in par(0, n):\n  " + COPY.replace("\n", "\n ")),
    "perfect nest of `par`": (DeviceError, f"{COPY}\n for i in par(0, n):\n  pass"),
    "depends on another grid loop": (
        DeviceError,
        "for i in par(0, n):\n  for j in par(0, i):\n   pass",
    ),
    "whole tiles only": (DeviceError, "y[0, 0, 0] = 1.0"),
    "cannot run this statement": (DeviceError, f"{LOADED} a[0, 0] = a[0, 0] / b[0, 0]"),
    "`t` is i32": (DeviceError, "t: i32[32, 32] @ CB\n t[0, 0] += t[0, 1]"),
    "a core cannot allocate": (DeviceError, "t: f32[32, 32]"),
    "literal shape": (DeviceError, "t: f32[n, 32, 32] @ CB"),
    "holds bf16 or f32": (DeviceError, "t: f64[32, 32] @ CB"),
    "is not one tile": (
        DeviceError,
        "t: f32[32, 32] @ CB\n read(t, x[1:33, 0:32])\n write(y[0:32, 0:32], t)",
        MATRICES,
    ),
    "not because the array ends": (
        DeviceError,
        "t: f32[8, 32] @ CB\n read_(8, 32, t, x[0, 0:8])\n write_(8, 32, y[0, 0:8], t)",
    ),
    "different parts of a tile": (
        DeviceError,
        f"{LOADED} d: f32[32, 32] @ Dst\n copy(d, a)\n copy_(8, 32, d[0:8], b[0:8]){STORED}",
    ),
    "padding may not be zero": (
        DeviceError,
        "a: f32[8, 8] @ CB\n read_(8, 8, a, x)\n d: f32[8, 8] @ Dst\n copy_(8, 8, d, a)\n"
        " b: f32[8, 8] @ CB\n pack_(8, 8, b, d)\n e: f32[8, 8] @ Dst\n zero_(8, 8, e)\n"
        " matmul_(8, 8, 8, e, a, b)\n o: f32[8, 8] @ CB\n pack_(8, 8, o, e)\n write_(8, 8, y, o)",
        "x: f32[8, 8] @ TileDRAM, y: f32[8, 8] @ TileDRAM",
    ),
    "nothing else can steer": (
        DeviceError,
        "if x[0, 0, 0] > 0.0:\n  " + COPY.replace("\n", "\n "),
    ),
    "needs `src` in TileDRAM": (LoopwrightError, COPY, TWO_STACKS.replace(" @ TileDRAM", "", 1)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_gives_a_line_and_a_hint(message):
    error, body, *params = REFUSALS[message]
    p = by_hand(f" {body}", *params)
    with pytest.raises(error, match=message) as refusal:
        emit(p)
    assert refusal.value.spans and refusal.value.hint


def test_the_kernels_of_a_proc_unlike_the_apps(golden):
    files = emit(tensix_procs.two_stages()).files()
    assert json.loads(files.pop("by_hand.json"))["circular_buffers"][1]["consumer"] == "compute"
    golden("\n".join(files.values()))


def test_plain_c_points_to_the_target():
    with pytest.raises(MemGenError, match="tenstorrent-model"):
        by_hand(f" {COPY}").c_code_str()


def test_a_missing_compiler_gives_the_install_command(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BuildError, match="apt install g"):
        build(by_hand(f" {COPY}"), "tenstorrent-model")


def test_a_depth_survives_being_stored():
    p = by_hand(" t: f32[32, 32] @ Deep", Deep=CircularBuffer.of_depth(3))
    assert loads(dumps(p)).fingerprint() == p.fingerprint()


@pytest.mark.parametrize(
    "make", [lambda: tenstorrent.add_tiles("i8"), lambda: CircularBuffer.of_depth(0)]
)
def test_a_wrong_choice_is_refused(make):
    with pytest.raises(ArgumentValueError):
        make()
