"""Choose cursors and expressions for a step, as the text that names them."""

from loopwright import ir
from loopwright._compiler.rewrite.sites import scope_at

from .library import statements

# How often a choice ignores what would make it plausible.
_WILD = 0.03


class NoChoice(Exception):
    """The proc has nothing that this step could apply to."""


class Spot:
    """A statement. It formats as the cursor to it."""

    def __init__(self, number, cursor):
        self.number, self.cursor, self.node = number, cursor, cursor.node()
        self.place = cursor._place

    def __str__(self):
        return f"stmt(p, {self.number})"

    @property
    def depth(self):
        return len(self.place.chain()) - 1

    @property
    def later(self):
        return self.place.block[self.place.position + 1 :]

    @property
    def loops(self):
        return [step.stmt for step in self.place.chain()[:-1] if isinstance(step.stmt, ir.For)]

    def visible(self):
        return {name.name: decl for name, decl in scope_at(self.cursor).items()}


class Picker:
    def __init__(self, rng, p):
        self.rng, self.p = rng, p
        self.spots = [Spot(number, cursor) for number, cursor in enumerate(statements(p))]
        self._operands = None

    def chance(self, probability):
        return self.rng.random() < probability

    def one(self, *choices):
        if not choices:
            raise NoChoice
        return self.rng.choice(choices)

    def stmt(self, kind=ir.Stmt, plausible=lambda spot: True):
        of_kind = [spot for spot in self.spots if isinstance(spot.node, kind)]
        if of_kind and self.chance(_WILD):
            return self.one(*(self.spots if self.chance(0.1) else of_kind))
        return self.one(*filter(plausible, of_kind))

    def pair(self, first, second, plausible=lambda a, b: True):
        """A statement, and the one after it."""
        a = self.stmt(
            first,
            lambda s: s.later and isinstance(s.later[0], second) and plausible(s.node, s.later[0]),
        )
        return a, next((s for s in self.spots if s.node in a.later[:1]), a)

    def block(self):
        spot = self.stmt()
        length = min(self.one(0, 0, 0, 1, 2, 9), len(spot.later))
        return spot, f"{spot}.expand(0, {length})" if length else str(spot), length + 1

    def gap(self):
        spot = self.stmt()
        return spot, f"{spot}.{self.one('before', 'after')}()"

    def operands(self):
        """Every expression, with its statement and its path."""
        if self._operands is None:
            self._operands = [
                (spot, (k,), e) for spot in self.spots for k, e in enumerate(ir.operands(spot.node))
            ]
            for spot, path, e in self._operands:
                self._operands += [(spot, (*path, k), x) for k, x in enumerate(ir.operands(e))]
        return self._operands

    def expr(self, plausible):
        is_wild = self.chance(_WILD / 3)
        spot, path, e = self.one(*(x for x in self.operands() if is_wild or plausible(x[2])))
        return spot, expr_text(spot, path), e

    def name(self):
        """Often one that is taken, or that C cannot have."""
        return self.one("i", "j", "t", "a", "n", "i_1", "io", "ii", "tile", "tmp", "int", "x")

    def fresh(self, stem):
        return f"{stem}{self.rng.randrange(10**6)}"

    def variables(self, spot):
        return [name for name, decl in spot.visible().items() if decl.type.is_indexable()]

    def index(self, spot):
        """Some index expression in scope."""
        v, c = self.one(*self.variables(spot), "1"), self.one(1, 1, 2, 3)
        if self.chance(0.04):
            return self.one("nothing", "1.5", "-1", "Cfg.count", f"{v} * {v}", self.read(spot))
        return self.one(str(c), str(c), v, v, f"{v} + {c}", f"{v} - 1", f"{v} / 2", f"min({v}, 2)")

    def read(self, spot):
        name, decl = self.one(*[x for x in spot.visible().items() if x[1].is_buffer])
        return (
            f"{name}[{', '.join(self.one(*'00019') for _ in decl.shape)}]" if decl.shape else name
        )

    def condition(self, spot):
        if self.chance(0.12):
            return f"{self.read(spot)} > 1"
        flags = [name for name, decl in spot.visible().items() if decl.type.is_bool()]
        test = f"{self.index(spot)} {self.one('<', '==', '>', '% 2 ==')} {self.one(0, 1, 2)}"
        return self.one(test, test, test, *flags)

    def uses(self, stmts):
        """The reads, windows and writes in some statements."""
        inside = list(ir.walk(stmts))
        found = [s for s in inside if isinstance(s, ir.Assign | ir.Reduce)]
        exprs = ir.subexprs(e for s in inside for e in ir.operands(s))
        return found + [e for e in exprs if isinstance(e, ir.Read | ir.Window)]


def expr_text(spot, path):
    return f"expr({spot}, {', '.join(map(str, path))})"
