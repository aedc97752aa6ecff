"""Moves on calls and configs."""

from loopwright import ir
from loopwright._compiler.analysis.effects import touched
from loopwright._compiler.ir.operators import operation

from ..library import SCOPE
from ..meaning import FIELDS
from ..picker import NoChoice, Picker
from .registry import MOVES, move, step_for

_CALLEES = [name for name, value in SCOPE.items() if hasattr(value, "node")]


@move(0.7)
def extract_subproc(pick):
    return f"{pick.block()[1]}, {pick.fresh('sub')!r}, include_asserts={pick.chance(0.9)}"


@move(1.5)
def inline(pick):
    return str(pick.stmt(ir.Call))


def _skeleton(stmts):
    return [(type(s), operation(e := getattr(s, "rhs", s)) or type(e)) for s in ir.walk(stmts)]


_SKELETONS = {name: _skeleton(SCOPE[name].node().body) for name in _CALLEES}


def _instances(pick):
    """Statements, each with a library proc that is built alike."""
    skeletons = [(s, _skeleton([s.node])) for s in pick.spots]
    return [(s, name) for s, ours in skeletons for name in _CALLEES if _SKELETONS[name] == ours]


@move(0.9)
def replace(pick):
    if pick.chance(0.5):
        spot, callee = pick.one(*_instances(pick))
        return f"{spot}.expand(0, None), {callee}"
    if pick.chance(0.25):
        # A callee that shares its symbols, and even its nodes, with the caller.
        return f"p.body(), rename(p, {pick.fresh('twin')!r})"
    # Any block is an instance of itself, and its copies are near misses.
    spot, block, _ = pick.block()
    twin = pick.one(*(s for s in pick.spots if _skeleton([s.node]) == _skeleton([spot.node])))
    return f"{twin}.expand(0, None), extract_subproc(p, {block}, {pick.fresh('sub')!r})[1]"


@move(0.4)
def call_site_mem_aware_replace(pick):
    return replace(pick)


@move(1.2)
def replace_all(pick):
    found = _instances(pick)
    callees = dict.fromkeys(pick.one(*found)[1] for _ in range(3))
    return f"[{', '.join(callees)}], mem_aware={pick.chance(0.5)}"


@move(1.2)
def replace_once(pick):
    return replace_all(pick)


_ON_CALLEES = ["write_config", "delete_config", "bind_config", "set_window", "add_assertion"] * 2


@move(1.5)
def call_eqv(pick):
    call = pick.stmt(ir.Call)
    if pick.chance(0.03):
        return f"{call}, {pick.one(*_CALLEES)}"
    inner = Picker(pick.rng, call.cursor.subproc())
    for _ in range(20):
        name = pick.one(*MOVES, *_ON_CALLEES)
        if name != "make_instr" and (step := step_for(name, inner)):
            return f"{call}, variant({call}, lambda p: {step}, {pick.fresh('eqv')!r})"
    raise NoChoice


@move(0.2)
def insert_noop_call(pick):
    spot, gap = pick.gap()
    name, decl = pick.one(*[x for x in spot.visible().items() if x[1].shape])
    at = pick.index(spot)
    window = f"{name}[{'0, ' * (len(decl.shape) - 1)}{at}:{at} + 1]"
    return f"{gap}, prefetch, {[window, pick.one('1', '2', pick.index(spot))]}"


_FIELDS = {"f32": "gain", "bool": "on", "index": "count"}


@move(0.6)
def bind_config(pick):
    def plausible(e):
        is_scalar = isinstance(e, ir.Var | ir.Read) and not ir.operands(e)
        return is_scalar and str(e.type) in _FIELDS and (str(e.type) != "index" or pick.chance(0.1))

    _, cursor, e = pick.expr(plausible)
    return f"{cursor}, Cfg, {_FIELDS.get(str(e.type), 'gain')!r}"


@move(0.3)
def write_config(pick):
    spot, gap = pick.gap()
    name = pick.read(spot).partition("[")[0]
    field, value = pick.one(
        ("gain", pick.one("2.0", "s", pick.read(spot))),
        ("count", pick.one("1", pick.index(spot))),
        ("on", pick.one("True", "flag", pick.condition(spot))),
        ("step", pick.one("1", f"stride({name}, 0)")),
    )
    return f"{gap}, Cfg, {field!r}, {value!r}"


@move(1.5)
def delete_config(pick):
    def plausible(s):
        written = touched(s.node).written
        return written and written <= set(FIELDS)

    return str(pick.stmt(plausible=plausible))
