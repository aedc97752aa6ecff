"""For each primitive, a way to call it on a given proc. A step is Python text over `p`."""

from loopwright import ir
from loopwright._compiler.analysis.effects import touched
from loopwright._compiler.ir.operators import constant, operation
from loopwright._compiler.ir.printer import describe
from loopwright._compiler.ir.traverse import expr_key, expr_syms, free_syms, is_buffer

from .library import SCOPE
from .picker import NoChoice, Picker, expr_text

MOVES = {}
WEIGHTS = {}
_SCOPES, _WRITES = ir.For | ir.If, ir.Assign | ir.Reduce
_METHODS = ("partial_eval", "transpose", "add_assertion")
_CALLEES = [name for name, value in SCOPE.items() if hasattr(value, "node")]


def move(weight=1.0):
    """Register a function that returns the text of a primitive's arguments after `p`."""

    def register(function):
        MOVES[function.__name__], WEIGHTS[function.__name__] = function, weight
        return function

    return register


def step_for(name, pick):
    """A call of this primitive; None if the proc gives it nothing to work on."""
    try:
        arguments = MOVES[name](pick)
    except NoChoice:
        return None
    except (AttributeError, IndexError):
        # A wild choice fell on a statement of another kind, from which no arguments follow.
        arguments = str(pick.one(*pick.spots))
    if name in _METHODS:
        return f"p.{name}({arguments})"
    return f"{name}(p, {arguments})" if arguments else f"{name}(p)"


def _from_zero(loop):
    return constant(loop.lo) == 0


def _only_child(spot, kind):
    return len(spot.node.body) == 1 and isinstance(spot.node.body[0], kind)


def _unsafe(pick, keyword):
    return f", {keyword}=True" if pick.chance(0.02) else ""


# Loops


@move()
def divide_loop(pick):
    loop = pick.stmt(ir.For, lambda s: _from_zero(s.node))
    tail = pick.one("guard", "cut", "cut_and_guard", "min")
    how = "perfect=True" if pick.chance(0.2) else f"tail={tail!r}"
    return f"{loop}, {pick.one(1, 2, 2, 2, 3, 4)}, {[pick.name(), pick.name()]}, {how}"


@move(0.4)
def divide_with_recompute(pick):
    loop, stride = pick.stmt(ir.For, lambda s: _from_zero(s.node)), pick.one(1, 2, 2)
    tiles = pick.one("1", "2", f"({describe(loop.node.hi)}) / {stride}")
    return f"{loop}, {tiles!r}, {stride}, {[pick.name(), pick.name()]}"


@move(2)
def mult_loops(pick):
    def plausible(s):
        return _only_child(s, ir.For) and _from_zero(s.node) and constant(s.node.body[0].hi)

    return f"{pick.stmt(ir.For, plausible)}, {pick.name()!r}"


@move(0.7)
def cut_loop(pick):
    loop = pick.stmt(ir.For)
    lo, hi = describe(loop.node.lo), describe(loop.node.hi)
    cut = pick.one(f"{lo} + 1", f"{hi} - 1", f"({lo} + {hi}) / 2", f"min({lo} + 2, {hi})", None)
    return f"{loop}, {cut or pick.index(loop)!r}"


@move(4)
def join_loops(pick):
    return "{}, {}".format(
        *pick.pair(ir.For, ir.For, lambda a, b: expr_key(a.hi) == expr_key(b.lo))
    )


@move(0.6)
def shift_loop(pick):
    loop = pick.stmt(ir.For)
    return f"{loop}, {pick.one('0', '1', pick.index(loop))!r}"


@move(2)
def reorder_loops(pick):
    return str(pick.stmt(ir.For, lambda s: _only_child(s, ir.For)))


@move(2)
def lift_scope(pick):
    return str(pick.stmt(_SCOPES, lambda s: s.depth and len(s.place.block) == 1))


@move(1.5)
def lift_if(pick):
    branch = pick.stmt(ir.If, lambda s: s.depth and len(s.place.block) == 1)
    return f"{branch}, {pick.rng.randint(1, max(branch.depth, 1))}"


@move(1.5)
def fission(pick):
    spot = pick.stmt(plausible=lambda s: s.depth and s.later)
    lifts = pick.rng.randint(1, max(spot.depth, 1))
    return f"{spot}.after(), {lifts}{_unsafe(pick, 'unsafe_disable_checks')}"


@move()
def autofission(pick):
    spot = pick.stmt(plausible=lambda s: s.depth and (s.later or pick.chance(0.2)))
    return f"{spot}.{pick.one('after', 'after', 'after', 'before')}(), {pick.one(1, 1, 2, 3)}"


@move(2)
def fuse(pick):
    def alike(a, b):
        last = [expr_key(ir.operands(s)[-1]) for s in (a, b)]
        return type(a) is type(b) and (last[0] == last[1] or pick.chance(0.1))

    first, second = pick.pair(_SCOPES, _SCOPES, alike)
    return f"{first}, {second}{_unsafe(pick, 'unsafe_disable_check')}"


@move(1.5)
def remove_loop(pick):
    loop = pick.stmt(ir.For, lambda s: s.node.name not in free_syms(s.node.body))
    return f"{loop}{_unsafe(pick, 'unsafe_disable_check')}"


@move(0.4)
def add_loop(pick):
    spot = pick.stmt(plausible=lambda s: not isinstance(s.node, ir.Alloc | ir.WindowStmt))
    hi = pick.one("2", "2", pick.index(spot))
    unsafe = _unsafe(pick, "unsafe_disable_check")
    return f"{spot}, {pick.name()!r}, {hi!r}, guard={pick.chance(0.4)}{unsafe}"


@move(0.6)
def unroll_loop(pick):
    return str(pick.stmt(ir.For, lambda s: not expr_syms(s.node.lo, s.node.hi)))


@move(0.4)
def extend_loop(pick):
    loop = pick.stmt(ir.For)
    lo, hi = describe(loop.node.lo), describe(loop.node.hi)
    lo, hi = pick.one(lo, "0", f"{lo} - 1"), pick.one("4", f"{hi} + 1", pick.index(loop))
    return f"{loop}, {lo!r}, {hi!r}"


@move(0.2)
def parallelize_loop(pick):
    return str(pick.stmt(ir.For, lambda s: s.node.kind is ir.LoopKind.Seq))


# Branches and statements


@move(0.4)
def specialize(pick):
    spot, block, _ = pick.block()
    return f"{block}, {[pick.condition(spot) for _ in range(pick.one(1, 1, 1, 2))]}"


@move(0.5)
def eliminate_dead_code(pick):
    return str(pick.stmt(_SCOPES, lambda s: isinstance(s.node, ir.If) or pick.chance(0.1)))


@move(1.5)
def remove_guard(pick):
    params = {param.name for param in pick.p.node().params}
    return str(
        pick.stmt(ir.If, lambda s: not s.node.orelse and not touched(s.node).written & params)
    )


@move(0.03)
def add_unsafe_guard(pick):
    spot, block, _ = pick.block()
    return f"{block}, {pick.condition(spot)!r}"


@move(1.2)
def reorder_stmts(pick):
    return f"{pick.stmt(plausible=lambda s: s.later)}.expand(0, 1)"


@move(0.1)
def insert_pass(pick):
    return pick.gap()[1]


@move()
def delete_pass(pick):
    pick.stmt(ir.Pass)


@move(2)
def merge_writes(pick):
    return f"{pick.pair(_WRITES, _WRITES, lambda a, b: a.name is b.name)[0]}.expand(0, 1)"


@move()
def split_write(pick):
    return str(pick.stmt(_WRITES, lambda s: operation(s.node.rhs) is ir.BinaryOp.Add))


@move(5)
def fold_into_reduce(pick):
    def plausible(s):
        target = ir.Read(s.node.name, s.node.idx, s.node.rhs.type)
        first = [expr_key(e) for e in ir.operands(s.node.rhs)[:1]]
        return first == [expr_key(target)] or pick.chance(0.02)

    return str(pick.stmt(ir.Assign, plausible))


@move(1.5)
def inline_assign(pick):
    params = {param.name for param in pick.p.node().params}

    def plausible(s):
        return s.node.name not in params and (s.later or pick.chance(0.1))

    return str(pick.stmt(ir.Assign, plausible))


@move(4)
def lift_reduce_constant(pick):
    def plausible(start, loop):
        sums = (s for s in ir.walk([loop]) if isinstance(s, ir.Reduce) and s.name is start.name)
        return any(operation(s.rhs) is ir.BinaryOp.Mul for s in sums)

    return f"{pick.pair(ir.Assign, ir.For, plausible)[0]}.expand(0, 1)"


# Expressions

_REGROUPED = (ir.BinaryOp.Add, ir.BinaryOp.Mul)


@move(0.4)
def commute_expr(pick):
    found = (pick.expr(lambda e: operation(e) in _REGROUPED and e.type.is_numeric()) for _ in "ab")
    return f"[{', '.join([text for _, text, _ in found][: pick.one(1, 1, 2)])}]"


@move(1.5)
def left_reassociate_expr(pick):
    return pick.expr(lambda e: operation(e) in _REGROUPED and operation(e.rhs) is e.op)[1]


@move(0.7)
def rewrite_expr(pick):
    spot, cursor, e = pick.expr(lambda e: e.type.is_control())
    old = describe(e)
    if e.type.is_bool():
        new = pick.one(
            "True",
            "False",
            f"not not ({old})",
            f"({pick.read(spot)} > 1 and False) or {old}",
            pick.condition(spot),
        )
    else:
        other = pick.index(spot)
        new = pick.one(
            other,
            f"({old}) % 4",
            f"max({old}, 0)",
            f"{old} + {other} - ({other})",
            f"2 * ({old}) / 2",
        )
    return f"{cursor}, {new!r}"


@move(0.7)
def bind_expr(pick):
    _, cursor, e = pick.expr(lambda e: not e.type.is_indexable() and not isinstance(e, ir.Window))
    key = expr_key(e)
    twins = [expr_text(s, path) for s, path, x in pick.operands() if expr_key(x) == key]
    return f"[{', '.join(twins) if pick.chance(0.6) else cursor}], {pick.name()!r}"


@move(0.7)
def simplify(pick):
    pass


# Buffers


def _tensor(pick, rank=1):
    return pick.stmt(ir.Alloc, lambda s: len(s.node.shape) >= rank)


def _dimension(pick, spot):
    return pick.rng.randrange(max(len(spot.node.shape), 1) + pick.chance(0.02))


def _declaration(pick, wanted=is_buffer):
    params = [f"p.args()[{k}]" for k, param in enumerate(pick.p.node().params) if wanted(param)]
    return pick.one(*params, *(["p.args()[0]"] if pick.chance(0.02) else []))


def _buffer(pick):
    return _declaration(pick) if pick.chance(0.4) else pick.stmt(ir.Alloc)


@move(0.3)
def set_precision(pick):
    return f"{_buffer(pick)}, {pick.one('f32', 'f64', 'f64', 'R', 'R', 'i32', 'i8')!r}"


@move(0.3)
def set_memory(pick):
    return f"{pick.stmt(ir.Alloc)}, {pick.one('DRAM_STACK', 'DRAM_STACK', 'DRAM')}"


@move(0.3)
def set_window(pick):
    return f"{_declaration(pick, lambda param: param.shape)}, {pick.chance(0.7)}"


@move()
def expand_dim(pick):
    alloc = pick.stmt(ir.Alloc)
    loops = [(describe(loop.hi), loop.name.name) for loop in alloc.loops]
    extent, index = pick.one(*loops * 3, ("2", "1"), (pick.index(alloc), pick.index(alloc)))
    return f"{alloc}, {extent!r}, {index!r}"


@move(1.2)
def resize_dim(pick):
    alloc = _tensor(pick)
    dim = _dimension(pick, alloc)
    if pick.chance(0.45):
        return f"{alloc}, {dim}, {pick.one(1, 2, 2, 3, 3, 4)}, 0, fold=True"
    old = describe(alloc.node.shape[dim])
    size, offset = pick.one(
        (f"{old} + 2", "-1"), (f"{old} + 1", "0"), (f"{old} - 1", pick.one("0", "1")),
        (pick.index(alloc), pick.one("0", pick.index(alloc))),
    )  # fmt: skip
    return f"{alloc}, {dim}, {size!r}, {offset!r}"


@move(2.5)
def rearrange_dim(pick):
    alloc = _tensor(pick, 2)
    order = list(range(len(alloc.node.shape)))
    return f"{alloc}, {order[::-1] if pick.chance(0.7) else pick.rng.choices(order, k=len(order))}"


@move()
def divide_dim(pick):
    alloc = _tensor(pick)
    return f"{alloc}, {_dimension(pick, alloc)}, {pick.one(1, 2, 2, 2, 4)}"


@move(2.5)
def mult_dim(pick):
    alloc = _tensor(pick, 2)
    hi = _dimension(pick, alloc)
    return f"{alloc}, {hi}, {(hi + pick.one(1, 1, 2)) % max(len(alloc.node.shape), 1)}"


@move()
def unroll_buffer(pick):
    alloc = pick.stmt(ir.Alloc, lambda s: any(map(constant, s.node.shape)))
    return f"{alloc}, {_dimension(pick, alloc)}"


@move(1.2)
def lift_alloc(pick):
    alloc = pick.stmt(ir.Alloc, lambda s: s.depth)
    return f"{alloc}, {pick.rng.randint(1, max(alloc.depth, 1))}"


@move(1.2)
def autolift_alloc(pick):
    options = f"mode={pick.one('row', 'col')!r}, size={pick.one(None, None, None, 4)}"
    return f"{lift_alloc(pick)}, {options}, keep_dims={pick.chance(0.8)}"


@move(1.5)
def sink_alloc(pick):
    def plausible(s):
        is_next = s.later and isinstance(s.later[0], _SCOPES)
        return is_next and (s.node.name not in free_syms(s.later[1:]) or pick.chance(0.05))

    return str(pick.stmt(ir.Alloc, plausible))


@move(2)
def delete_buffer(pick):
    return str(pick.stmt(ir.Alloc, lambda s: s.node.name not in free_syms(s.later)))


@move(2)
def reuse_buffer(pick):
    dropped = pick.stmt(ir.Alloc)
    visible = [decl.node for decl in dropped.visible().values()]
    rank = len(dropped.node.shape)
    kept = pick.stmt(ir.Alloc, lambda s: s.node in visible and len(s.node.shape) == rank)
    return f"{kept}, {dropped}"


@move(1.5)
def inline_window(pick):
    return str(pick.stmt(ir.WindowStmt))


@move(1.3)
def stage_mem(pick):
    spot, block, length = pick.block()
    visible = spot.visible()
    uses = pick.uses([spot.node, *spot.later[: length - 1]])
    use = pick.one(*(u for u in uses if u.name.name in visible))
    window, shape = use.name.name, visible[use.name.name].shape

    def subscript(extent, used):
        whole = f"0:{describe(extent)}"
        if used is None or not {sym.name for sym in expr_syms(used)} <= visible.keys():
            return pick.one(whole, whole, whole, "0:2", "0:4", f"1:{describe(extent)}", "-1:9")
        at = describe(used)
        return pick.one(whole, at, at, f"{at}:{at} + 1", f"{at} - 1:{at} + 2")

    if shape and pick.chance(0.6):
        points = [
            None if isinstance(i, ir.Subscript) else i for i in use.idx or [None] * len(shape)
        ]
        window += f"[{', '.join(map(subscript, shape, points))}]"
    accum = pick.chance(0.6 if isinstance(use, ir.Reduce) else 0.02)
    return f"{block}, {window!r}, {pick.name()!r}, accum={accum}"


# Calls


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


# Configs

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
    return str(pick.stmt(ir.WriteConfig))


# The proc as a whole


@move(0.2)
def rename(pick):
    return repr(pick.one("q", "kernel", "main", "exp", "not a name"))


@move(0.2)
def make_instr(pick):
    return repr(pick.one("work();", "work();", "work({n});", "work({nothing});"))


@move(0.25)
def partial_eval(pick):
    param = pick.one(*(param for param in pick.p.node().params if not is_buffer(param)))
    return (
        f"{param.name}={pick.chance(0.5) if param.type.is_bool() else pick.one(1, 2, 2, 3, 4, -1)}"
    )


@move(0.3)
def transpose(pick):
    return _declaration(pick, lambda param: len(param.shape) == 2)


@move(0.25)
def add_assertion(pick):
    windows = [param.name for param in pick.p.node().params if param.is_window]
    strides = [f"stride({name}, 0) == 1" for name in windows]
    sizes = [f"{v} {test}" for v in pick.variables(pick.spots[0]) for test in ("> 1", "% 2 == 0")]
    return repr(pick.one(pick.condition(pick.spots[0]), "Cfg.on", *sizes, *strides)) + ", [Cfg]"
