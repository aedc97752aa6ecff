"""Random statements. Each method returns lines, and leaves what they declare in scope."""

from contextlib import contextmanager

from .expressions import Bound, Buffer, Expressions, Index, is_float

ZERO, TWO, FOUR, N = Bound(None, 0), Bound(None, 2), Bound(None, 4), Bound("n", 0)

# The arguments of each callee: an extent stands for a window of it, and `L` is one length.
_CALLS = {
    "fill": ("L", ["L"]),
    "copy": ("L", ["L"], ["L"]),
    "add_pair": ([TWO], [TWO]),
    "negate_even": ("2", [TWO]),
    "unit_clear": ([TWO],),
    "total": ("L", [], ["L"]),
    "bump": ([],),
    "scale": ("L", [], ["L"]),
    "mark": ([TWO],),
    "dense_double": ("L", ["L"]),
    "put": ("index", "bool", [TWO]),
    "rotate": ("L", ["L"], ["L"]),
    "clear_block": ("L", ["L", TWO]),
    "masked_copy": ("3", [FOUR], [FOUR]),
}
_CONFIG_CALLS = {"set_gain": ([],), "count_up": (), "amplify": ([TWO],)}
HELPER_ARGUMENTS = ("L", "index", "bool", ["L"], [TWO])


def indented(lines):
    return ["    " + line for line in lines or ["pass"]]


class Statements(Expressions):
    has_helper = False

    @contextmanager
    def nested(self, *declared):
        outer, self.names = self.names, dict(self.names)
        for each in declared:
            self.declare(each)
        yield
        self.names = outer

    def declare(self, each):
        self.names.pop(each.name, None)
        self.names[each.name] = each
        return each

    def block(self, depth, most=2):
        with self.nested():
            return [line for _ in range(self.rng.randint(1, most)) for line in self.any(depth)]

    def any(self, depth):
        makers = [self.write] * 6 + [self.call, self.call, self.allocation, self.window_statement]
        if self.is_dynamic:
            makers += [self.config_write, self.config_write, self.gather]
        if depth > 0:
            makers += [lambda: self.loop(lambda: self.block(depth - 1))] * 7
            makers += [lambda: self.branch(lambda: self.block(depth - 1))] * 3
        return self.rng.choice(makers)() or self.write()

    def write(self, buffer=None, op=None):
        buffer = buffer or self.buffer()
        target = self.element(buffer)
        type = buffer.type if self.chance(0.92) else self.buffer().type
        value = self.value(type, self.one(0, 0, 1, 1, 2)) if self.chance(0.95) else self.literals()
        rare = ("*=", "max", "min") + (() if is_float(buffer.type) else ("|=", "&=", "^="))
        op = op or (self.one("=", "=", "+=") if self.chance(0.85) else self.one(*rare))
        if op in ("max", "min"):
            return [f"{target} = {op}({target}, {value})"]
        return [f"{target} {op} {value}"]

    def loop(self, body, lo=None, hi=None, name=None):
        """`body` is called with the variable in scope. Given bounds are a `Bound` each."""
        name = name or self.one("i", "j", "ij"["i" in self.names], "ij"["i" in self.names])
        lo, hi, variable = self._range(name) if hi is None else (lo, hi, None)
        with self.nested(variable or Index(name, lo.least, hi.shifted(-1))):
            return [f"for {name} in seq({lo}, {hi}):", *indented(body())]

    def _range(self, name):
        outer, up_to_four = self.variable(), Index(name, 0, Bound(None, 3))
        if self.is_dynamic and self.chance(0.15):
            lo = self.one("0", "0", f"max({self.unbounded()}, 0)")
            return (
                lo if "Cfg" not in lo else "0",
                f"min(max({self.unbounded()}, 0), 4)",
                up_to_four,
            )
        if outer and outer.least >= 0 and self.chance(0.12):
            variable = Index(name, 0, outer.most)
            lo, hi = self.one(("0", outer.name), (outer.name, outer.most.shifted(1)))
            return lo, hi, variable
        if self.chance(0.1):
            return *self.one(("0", "min(n, 4)"), ("max(k, 0)", "3"), ("0", "n % 4")), up_to_four
        lo = Bound(None, 0 if self.chance(0.75) else self.one(1, 1, -1, -2))
        hi = self.one(TWO, TWO, Bound(None, 3), FOUR, FOUR, N, N, N, N.shifted(1), Bound("m", 0))
        return lo, (lo if self.chance(0.03) else hi), None

    def branch(self, body, cond=None, has_else=None):
        lines = [f"if {cond or self.condition()}:"]
        with self.nested():
            lines += indented(body())
        if self.chance(0.35) if has_else is None else has_else:
            with self.nested():
                lines += ["else:", *indented(body())]
        return lines

    def allocate(self, extents, name=None, type=None):
        """The buffer and its declaration."""
        name = name or self.one("t", "t", "r", "r", "a")
        type = type or ("f32" if self.chance(0.8) else self.one("f64", "i32", "i8"))
        shape = f"[{', '.join(map(str, extents))}]" if extents else ""
        buffer = Buffer(name, type, tuple(extents), f"{name}{self.rng.random()}")
        return buffer, [f"{name}: {type}{shape}"]

    def sweep(self, buffer, statement, names="ijl"):
        """A nest over a whole buffer. `statement` is given the element."""

        def nest(depth):
            if depth < len(buffer.extents):
                return self.loop(lambda: nest(depth + 1), ZERO, buffer.extents[depth], names[depth])
            return statement(f"{buffer.name}[{', '.join(names[:depth])}]" if depth else buffer.name)

        return nest(0)

    def initialise(self, buffer):
        self.names.pop(buffer.name, None)
        lines = self.sweep(buffer, lambda x: [f"{x} = {self.value(buffer.type, 0)}"])
        self.declare(buffer)
        return lines

    def consume(self, buffer):
        """Add all of a buffer to something else, so that a wrong element shows."""
        other = self.buffer(lambda b: b.base != buffer.base and b.base == b.name) or buffer
        return self.sweep(buffer, lambda x: [f"{self.element(other)} += {x}"])

    def allocation(self, extents=None):
        if extents is None:
            extents = self.one(
                (), (), (TWO,), (FOUR,), (N,), (N.shifted(1),), (TWO, FOUR), (N, TWO)
            )
        buffer, lines = self.allocate(extents)
        if len(self.buffers()) < 2 and buffer.name in self.names:
            return []
        if self.chance(0.08):
            return lines + self.write(self.declare(buffer), "=")
        return lines + self.initialise(buffer)

    def window_statement(self):
        source = self.buffer(lambda b: b.extents)
        if not source:
            return []
        lengths = [
            self.one(extent, TWO, extent.shifted(-1) if extent.least > 1 else extent)
            for extent in source.extents[self.chance(0.6) and len(source.extents) > 1 :]
        ]
        text = self.window(source, lengths)
        if not text:
            return []
        name = self.one("x", "y")
        window = self.declare(Buffer(name, source.type, tuple(lengths), source.base, True))
        return [f"{name} = {text}", *self.write(window if self.chance(0.5) else None)]

    def call(self, name=None):
        calls = _CALLS | (_CONFIG_CALLS if self.is_dynamic else {})
        if self.has_helper:
            calls, name = calls | {"helper": HELPER_ARGUMENTS}, name or self.one("helper", None)
        name, length = name or self.rng.choice(list(calls)), self.one(TWO, N, Bound(None, 3))
        passed, args = set(), []
        for kind in calls[name]:
            if isinstance(kind, list):
                args.append(self._passed([length if n == "L" else n for n in kind], passed))
            elif kind == "index":
                dynamic = self.is_dynamic and self.chance(0.3)
                args.append(f"{self.unbounded()} % 3" if dynamic else self.index(FOUR))
            else:
                args.append(self.condition() if kind == "bool" else kind.replace("L", str(length)))
        return None if None in args else [f"{name}({', '.join(args)})"]

    def _passed(self, lengths, passed):
        buffer = self.buffer(
            lambda b: b.type == "f32" and b.base not in passed and bool(b.extents) == bool(lengths)
        )
        if not buffer:
            return None
        passed.add(buffer.base)
        if tuple(lengths) == buffer.extents and (not lengths or self.chance(0.5)):
            return buffer.name
        return self.window(buffer, lengths)

    def config_write(self):
        strided = self.buffer(lambda b: b.extents)
        with self.nested():
            self.names = {n: b for n, b in self.names.items() if isinstance(b, Buffer)}
            gain = self.value("f32", 0)
        return self.one(
            [f"Cfg.gain = {gain}"],
            [f"Cfg.count = {self.one('0', '1', '2', 'n', 'k')}"],
            [f"Cfg.on = {self.one('True', 'False', 'flag', 'n > 2')}"],
            [f"Cfg.step = stride({strided.name}, 0)"] if strided else [],
        )

    def gather(self):
        """A gather or a scatter, in bounds only by its guard."""
        at, buffer = self.unbounded(), self.buffer(lambda b: len(b.extents) == 1)
        if not buffer:
            return []
        guard, there = f"0 <= {at} < {buffer.extents[0]}", f"{buffer.name}[{at}]"
        here = self.element(self.buffer())
        return self.one(
            [f"if {guard}:", f"    {here} = {there}"],
            [f"if {guard}:", f"    {there} += {self.value(buffer.type, 0)}"],
            [f"{here} += select({guard}, {there}, 1)"],
        )
