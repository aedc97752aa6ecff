"""The GPU proofs, on a platform that is declared here, as a user's own would be."""

from __future__ import annotations

import pytest

from loopwright import DRAM, DeviceError, RaceError, gpu, instr, parse_proc
from loopwright.gpu import Group, Space, Traits
from loopwright.stdlib.scheduling import insert_noop_call


class G(DRAM):
    space = Space.Global


class S(DRAM):
    space = Space.Shared


class Frag(DRAM):
    space = Space.Fragment


@instr("", traits=Traits(Group.Block, is_barrier=True))
def sync():
    pass


@instr("", traits=Traits(Group.Warp, is_barrier=True))
def sync_warp():
    pass


@instr("", traits=Traits(Group.Block, commits=True))
def commit():
    pass


@instr("", traits=Traits(Group.Block, waits="newest"))
def wait(newest: index):
    pass


@instr("", traits=Traits(is_async=True, alignment={"dst": 16, "src": 16}))
def fetch(dst: [f32][4] @ S, src: [f32][4] @ G):
    for i in seq(0, 4):
        dst[i] = src[i]


@instr("", traits=Traits(is_atomic=True))
def atomic_add(dst: [f32][1] @ G, src: [f32][1] @ G):
    dst[0] += src[0]


@instr("", traits=Traits(Group.Warp))
def warp_copy(dst: [f32][32], src: [f32][32]):
    for i in seq(0, 32):
        dst[i] = src[i]


@instr("", traits=Traits(Group.Warp, lane_operands=("dst", "src")))
def rotate(dst: [f32][32], src: [f32][32]):
    for i in seq(0, 32):
        dst[i] = src[(i + 1) % 32]


HEADER = """\
def p(n: size, m: size, a: f32, h: f32[n],
      x: f32[n, m, 64] @ G, y: f32[n, 64] @ G, z: f32[n, m] @ G):
    for b in blocks(0, n):
"""


def kernel(body):
    return parse_proc(HEADER + "".join(f"        {line}\n" for line in body.strip().split("\n")))


STAGED = """
s: f32[64] @ S
for k in seq(0, m):
    for t in threads(0, 64):
        s[t] = x[b, k, t]
    {}
    for t in threads(0, 64):
        y[b, t] += a * s[{}]
    {}
"""

PIPELINE = """
s: f32[{stages}, 64] @ S
for k in seq(0, {stages} - 1):
    if k < m:
        for t in threads(0, 16):
            fetch(s[k, 4 * t:4 * t + 4], x[b, k, 4 * t:4 * t + 4])
    commit()
for k in seq(0, m):
    wait({newest})
    {sync}
    if k + {stages} - 1 < m:
        for t in threads(0, 16):
            fetch(s[(k + {stages} - 1) % {stages}, 4 * t:4 * t + 4],
                  x[b, k + {stages} - 1, 4 * t:4 * t + 4])
    commit()
    for t in threads(0, 64):
        y[b, t] += s[k % {stages}, 63 - t]
"""

IN_WARPS = """
s: f32[2, 32] @ S
for w in warps(0, 2):
    for t in threads(0, 32):
        s[w, t] = x[b, 0, t]
    {}
    for t in threads(0, 32):
        y[b, 32 * w + t] = s[{}, 31 - t]
"""

REGISTERS = """
r: f32[8, 8, 2]
for u in threads(0, 8):
    for v in threads(0, 8):
        r[u, v, 0] = x[b, 0, 8 * u + v]
for t in threads(0, 64):
    y[b, t] = r[{}, 0]
"""

SHUFFLE = """
for w in warps(0, 2):
    r: f32[32]
    q: f32[32]
    for t in threads(0, 32):
        r[t] = x[b, 0, t]
    rotate(q[0:32], r[0:32])
    for t in threads(0, 32):
        y[b, 32 * w + t] = q[{}]
"""

TREE = """
s: f32[64] @ S
for t in threads(0, 64):
    s[t] = x[b, 0, t]
sync()
for t in threads(0, 32):
    s[t] += s[t + 32]
{}
for t in seq(0, 32):
    y[b, 0] += s[t]
"""


@pytest.mark.parametrize(
    "body",
    [
        STAGED.format("sync()", "63 - t", "sync()"),
        STAGED.format("pass", "t", "pass"),
        *(PIPELINE.format(stages=s, newest=s - 2, sync="sync()") for s in (2, 3, 4)),
        IN_WARPS.format("sync_warp()", "w"),
        REGISTERS.format("t / 8, t % 8"),
        SHUFFLE.format("t"),
        TREE.format("sync()"),
        "r: f32[8, 2]\nfor t in threads(0, 8):\n    r[t, 0] = a\n    r[t, t % 2] = a",
        "for t in threads(0, 64):\n    atomic_add(y[0, 0:1], x[b, 0, t:t + 1])",
        "r: f32\nr = x[b, 0, 0]\nfor t in threads(0, 64):\n    y[b, t] = r",
        "f: f32[2, 32] @ Frag\nfor w in warps(0, 2):\n    warp_copy(f[w], x[b, 0, 0:32])\n"
        "for w in warps(0, 2):\n    warp_copy(y[b, 32 * w:32 * w + 32], f[w])",
    ],
)
def test_accepted(body):
    p = kernel(body)
    gpu.check(p)
    assert gpu.find_race(p) is None


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (STAGED.format("pass", "63 - t", "sync()"), "two threads race on `s`"),
        (STAGED.format("sync()", "63 - t", "pass"), "two threads race on `s`"),
        (STAGED.format("if k < 1000:\n        sync()", "63 - t", "sync()"), "k=1000"),
        (PIPELINE.format(stages=3, newest=2, sync="sync()"), "in flight"),
        (PIPELINE.format(stages=3, newest=1, sync="pass"), "two threads race on `s`"),
        (IN_WARPS.format("pass", "w"), "a warp barrier before"),
        (IN_WARPS.format("sync_warp()", "1 - w"), "two threads race on `s`"),
        (TREE.format("pass"), "a block barrier before `for t in seq(0, 32):`"),
        ("for t in threads(0, 64):\n    y[b, 0] += x[b, 0, t]", "atomic"),
        ("for t in threads(0, 64):\n    y[0, t] += x[b, 0, t]", "two blocks"),
        ("for t in threads(0, 63):\n    y[b, t] = y[b, t + 1]", "its own elements"),
        ("for t in threads(0, 63):\n    y[b, t] = a\n    r: f32\n    r = y[b, t + 1]", "`fission`"),
        ("if y[b, 0] > 0.0:\n    for t in threads(0, 2):\n        y[b, t] = 0.0", "race on `y`"),
        (
            "s: f32[32] @ S\nfor w in warps(0, 1):\n    warp_copy(s[:], x[b, 0, 0:32])\n"
            "    warp_copy(y[b, 0:32], s[:])",
            "a warp barrier before",
        ),
    ],
)
def test_races(body, cause):
    with pytest.raises(RaceError) as caught:
        gpu.check(kernel(body))
    assert cause in str(caught.value)
    assert str(caught.value.example).count("thread ") == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("for t in threads(0, 64):\n    if t < 3:\n        sync()", "divergent"),
        ("for w in warps(0, 2):\n    sync()", "divergent"),
        ("for w in warps(0, 2):\n    for t in threads(0, 32):\n        sync_warp()", "divergent"),
        (REGISTERS.format("t % 8, t / 8"), "another's registers"),
        (SHUFFLE.format("31 - t"), "another's registers"),
        ("r: f32\nfor t in threads(0, 2):\n    r = 1.0\n    y[b, t] = r", "another's registers"),
        (
            "r: f32[4]\nfor t in threads(0, 2):\n    for i in seq(0, 2):\n        r[2 * t + i] = a",
            "divide_dim",
        ),
        ("f: f32[32] @ Frag\nf[0] = 1.0", "only instructions"),
        (
            "f: f32[2, 32] @ Frag\nfor w in warps(0, 2):\n    warp_copy(f[w], x[b, 0, 0:32])\n"
            "for w in warps(0, 2):\n    warp_copy(y[b, 32 * w:32 * w + 32], f[1 - w])",
            "another's registers",
        ),
        (SHUFFLE.replace("threads", "seq", 1).format("t"), "one writes two indices"),
        ("r: f32[4]\nfor t in threads(0, 4):\n    r[t] = a\nw = r[0:4]", "several threads"),
        ("r: f32[200000]", "bytes a thread"),
        ("wait(m)", "must be a constant"),
        ("wait(-1)", "must be a constant"),
        ("y[b, 0] = h[b]", "host memory"),
        ("a = 1.0", "host memory"),
        ("t: f32[4] @ G", "global memory"),
        ("t: f32[m] @ S", "constant"),
        ("for t in threads(0, 2):\n    s: f32 @ S", "shared by a block"),
        ("for t in threads(0, m):\n    pass", "positive constant"),
        ("for w in warps(0, 2):\n    for t in threads(0, 33):\n        pass", "32 threads"),
        ("for t in threads(0, 2):\n    for w in warps(0, 2):\n        pass", "cannot hold warps"),
        ("pass\nfor c in blocks(0, m):\n    pass", "within a kernel"),
        ("for c in blocks(0, b):\n    pass", "knows at launch"),
        ("s: f32[8] @ S\nfetch(s[0:4], x[b, 0, 2:6])", "aligned to 16 bytes"),
        ("s: f32[4] @ S\nif m >= 4:\n    fetch(s[:], z[b, 0:4])", "dimension 0"),
        ("for k in seq(0, m):\n    if k > 0:\n        commit()", "same constant number"),
    ],
)
def test_what_the_hardware_cannot_run(body, cause):
    with pytest.raises(DeviceError, match=cause):
        gpu.check(kernel(body))


def test_alignment_follows_from_what_is_known_of_the_sizes():
    p = kernel("s: f32[4] @ S\nif m % 4 == 0:\n    fetch(s[:], z[b, 0:4])")
    gpu.check(p)
    assert gpu.find_race(p) is None


@pytest.mark.parametrize(
    ("body", "barriers"),
    [
        (STAGED.format("pass", "63 - t", "pass"), 2),
        (PIPELINE.format(stages=3, newest=1, sync="pass"), 2),
        (IN_WARPS.format("pass", "w"), 1),
    ],
)
def test_the_suggested_barriers_mend_it(body, barriers):
    p = kernel(body)
    for _ in range(barriers):
        if race := gpu.find_race(p):
            p = insert_noop_call(p, race.gap, sync if race.group is Group.Block else sync_warp, [])
    assert gpu.find_race(p) is None


def test_host_code_stays_off_the_device():
    with pytest.raises(DeviceError, match="the host cannot touch `x`"):
        gpu.check(parse_proc("def p(x: f32[4] @ G):\n    x[0] = 1.0"))


def test_kernels_are_ordered_and_callees_are_seen_into():
    copy = parse_proc(
        "def copy(u: [f32][64] @ G, v: [f32][64] @ G):\n"
        "    for t in threads(0, 64):\n        u[t] = v[63 - t]"
    )
    launches = (
        "def p(x: f32[64] @ G, y: f32[64] @ G):\n    for b in blocks(0, 1):\n        copy(x, y)\n"
    )
    assert (
        gpu.find_race(parse_proc(launches + "    for b in blocks(0, 1):\n        copy(y, x)"))
        is None
    )
    assert gpu.find_race(parse_proc(launches + "        copy(y, x)"))
