"""What generated programs and steps may name. A reproduction imports all of it."""

from loopwright import DRAM, Config, ExoType, parse_proc, primitives
from loopwright._compiler.ir.traverse import call_order
from loopwright._compiler.rewrite.cursors.expressions import expr_cursor
from loopwright._compiler.rewrite.cursors.statements import stmt_cursor
from loopwright._compiler.rewrite.places import places_in
from loopwright.externs import relu
from loopwright.memories import DRAM_STACK

Cfg = Config(
    "Cfg",
    [
        ("gain", ExoType.F32),
        ("count", ExoType.Index),
        ("on", ExoType.Bool),
        ("step", ExoType.Stride),
    ],
)

_CALLEES = """
def fill(n: size, dst: [f32][n]):
    for i in seq(0, n):
        dst[i] = 1.0

def copy(n: size, dst: [f32][n], src: [f32][n]):
    for i in seq(0, n):
        dst[i] = src[i]

def add_pair(dst: [f32][2], src: [f32][2]):
    for i in seq(0, 2):
        dst[i] += src[i]

def negate_even(n: size, dst: [f32][n]):
    assert n % 2 == 0
    for i in seq(0, n):
        dst[i] = -dst[i]

def masked_copy(live: index, dst: [f32][4], src: [f32][4]):
    assert live <= 4
    for i in seq(0, 4):
        if i < live:
            dst[i] = src[i]

def dense_double(n: size, dst: f32[n]):
    for i in seq(0, n):
        dst[i] = 2.0 * dst[i]

def unit_clear(dst: [f32][2]):
    assert stride(dst, 0) == 1
    for i in seq(0, 2):
        dst[i] = 0.0

def total(n: size, acc: f32, src: [f32][n]):
    for i in seq(0, n):
        acc += src[i]

def bump(acc: f32):
    acc = acc + 1.0

def scale(n: size, by: f32, dst: [f32][n]):
    for i in seq(0, n):
        dst[i] = by * dst[i]

def mark(dst: [f32][2]):
    if stride(dst, 0) == 1:
        dst[0] = 5.0
    else:
        dst[1] = 6.0

def put(at: index, now: bool, dst: [f32][2]):
    dst[0] = 3.0
    if now:
        dst[at % 2] += f32(at)

def set_gain(by: f32):
    Cfg.gain = by

def count_up():
    Cfg.count = min(Cfg.count + 1, 3)

def amplify(dst: [f32][2]):
    for i in seq(0, 2):
        dst[i] += Cfg.gain

def when_on(dst: [f32][2]):
    assert Cfg.on
    dst[1] = dst[0]

def rotate(n: size, dst: [f32][n], src: [f32][n]):
    t: f32[n]
    copy(n, t[0:n], src[0:n])
    for i in seq(0, n):
        dst[i] += t[n - 1 - i]

def clear_block(rows: size, dst: [f32][rows, 2]):
    for i in seq(0, rows):
        for j in seq(0, 2):
            dst[i, j] = 0.0

def tick(at: i32):
    at += 1

def prefetch(src: [f32][1], level: size):
    assert level < 4
    pass
"""

SCOPE = {"Cfg": Cfg, "DRAM": DRAM, "DRAM_STACK": DRAM_STACK, "relu": relu}


def _define_all(text, scope):
    for definition in text.strip().split("\n\n"):
        p = parse_proc(definition, scope)
        scope[p.name()] = p
    return p


_define_all(_CALLEES, SCOPE)


def program(text):
    """The last of some procs that are set apart by blank lines."""
    return _define_all(text, dict(SCOPE))


def scope_of(p):
    """What the text of `p` refers to."""
    return SCOPE | {callee.name: type(p)(callee) for callee in call_order([p.node()])[:-1]}


def statements(p):
    return [stmt_cursor(p, place) for place in places_in(p.node().body, None)]


def stmt(p, number):
    """Statements are numbered from 0 in source order."""
    return statements(p)[number]


def expr(owner, *path):
    """An operand of a statement, an operand of that, and so on."""
    return expr_cursor(owner, path)


def variant(call, schedule, name):
    """A call's callee, scheduled and renamed."""
    result = schedule(call.subproc())
    return primitives.rename(result[0] if isinstance(result, tuple) else result, name)


NAMES = {
    **{name: getattr(primitives, name) for name in primitives.__all__},
    **SCOPE,
    **{helper.__name__: helper for helper in (program, stmt, expr, variant)},
}
globals().update(NAMES)
__all__ = list(NAMES)
