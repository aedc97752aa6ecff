"""Code on which the choosier primitives can succeed. Random parts make near misses of it."""

from .expressions import Bound, Buffer, Index, is_float
from .statements import FOUR, TWO, ZERO, N, Statements, indented

SHAPES = {}


def shape(*primitives):
    """Register a shape, with the primitives that it is meant for."""

    def register(method):
        SHAPES[method] = primitives
        return method

    return register


class Shapes(Statements):
    def maybe(self, probability=0.2):
        """Now and then, a statement that may get in the way."""
        return self.any(0) if self.chance(probability) else []

    def argument(self):
        return self.buffer(lambda b: b.base == b.name) or self.buffer()

    @shape("join_loops")
    def cut_loops(self):
        end = self.one(FOUR, N.shifted(2))
        first = self.loop(lambda: self.block(self.one(0, 0, 1)), ZERO, end, "i")
        body = first[1:] + (indented(self.write()) if self.chance(0.1) else [])
        if self.chance(0.15):
            body = self.loop(lambda: self.block(0), ZERO, end, "i")[1:]
        start = self.one(2, 2, 2, 2, 1)
        return ["for i in seq(0, 2):", *first[1:], f"for i in seq({start}, {end}):", *body]

    @shape("sum_in_closed_form")
    def series(self):
        target = self.buffer(lambda b: b.type not in ("bool", "R")) or self.buffer()
        element, fixed = self.element(target, simple=True), self.value(target.type, 1)
        varying = f"{target.type}({self.one('r', '3 * r - 2', 'r / 2', 'min(r, 2)')})"
        ends = self.one(0, 1, 1), self.one(TWO, FOUR, N.shifted(1), N)
        return [
            "for r in seq({}, {}):".format(*ends),
            f"    {element} += {self.one(fixed, varying)}",
        ]

    @shape("fuse")
    def twin_loops(self):
        lo, hi = Bound(None, self.one(0, 0, 1)), self.one(FOUR, N, TWO)
        other = lo if self.chance(0.9) else ZERO
        return [
            *self.loop(lambda: self.block(0), lo, hi, "i"),
            *self.loop(lambda: self.block(0), other, hi, self.one("i", "j")),
        ]

    @shape("fuse")
    def twin_branches(self):
        cond = self.condition()
        return self.branch(self.write, cond) + self.branch(self.write, cond)

    @shape("reorder_loops", "lift_scope", "mult_loops", "lift_if")
    def nest(self):
        def level(depth):
            if depth == 0:
                return self.block(0)
            return self.one(self.loop, self.loop, self.branch)(lambda: level(depth - 1))

        return level(self.one(2, 2, 3))

    @shape("reorder_loops", "mult_loops", "parallelize_loop")
    def rectangle(self):
        return self.loop(
            lambda: self.loop(lambda: self.block(0), ZERO, self.one(TWO, Bound(None, 3)), "j"),
            ZERO,
            self.one(N, TWO),
            "i",
        )

    @shape("reorder_loops", "lift_scope", "fission", "parallelize_loop", "stage_mem")
    def stencil(self):
        """Updates in place, with dependences in every direction."""
        grid = self.buffer(lambda b: len(b.extents) == 2) or self.buffer(lambda b: b.extents)
        if not grid:
            return self.write()

        def near():
            i, j = self.one("i", "i + 1"), self.one("j", "j + 1")
            return f"{grid.name}[{i}{', ' if len(grid.extents) == 2 else ' + '}{j}]"

        def body():
            op = self.one("=", "=", "+=")
            return [f"{near()} {op} {near()} + 1" for _ in range(self.one(1, 1, 2))]

        rows = grid.extents[0].shifted(-1 if len(grid.extents) == 2 else -3)
        columns = grid.extents[1].shifted(-1) if len(grid.extents) == 2 else TWO
        return self.loop(lambda: self.loop(body, ZERO, columns, "j"), ZERO, rows, "i")

    @shape("delete_config", "write_config", "bind_config", "fission", "remove_loop", "call_eqv")
    def one_field(self):
        self.is_dynamic = True

        def step():
            target = self.element(self.argument())
            write, read = [f"Cfg.gain = {self.one('1.0', '2.0')}"], [f"{target} += Cfg.gain"]
            return self.one(write, write, read, self.call(self.one("amplify", "set_gain")) or read)

        def wrapped():
            return self.one(self.loop, self.branch)(lambda: step() + self.one(step, list)())

        return step() + self.one(step, wrapped)() + self.one(step, list)()

    @shape("fission", "autofission", "reorder_stmts")
    def long_body(self):
        def body():
            return self.any(0) + self.any(0) + self.maybe()

        return self.loop(self.one(body, body, lambda: self.branch(body)))

    @shape("remove_loop", "autofission", "divide_with_recompute", "add_loop")
    def invariant(self):
        with self.nested():
            self.names.pop("i", None)
            body = self.write(op=self.one("=", "=", "=", "max", "min")) + self.maybe(0.3)
        return self.loop(
            lambda: body + self.maybe(0.3), ZERO, self.one(N, FOUR, Bound("m", -1)), "i"
        )

    @shape("divide_with_recompute")
    def pointwise(self):
        return self.loop(
            lambda: self.write(op=self.one("=", "=", "max")),
            ZERO,
            self.one(FOUR, N.shifted(2)),
            "i",
        )

    @shape("lift_reduce_constant")
    def scaled_sum(self):
        buffer = self.buffer()
        target, type = self.element(buffer), buffer.type
        if len(self.buffers()) > 1 and self.chance(0.8):
            del self.names[buffer.name]  # so that nothing else touches the sum
        factor = self.one(self.literal(type), "3", self.read(type))
        start = "0" if self.chance(0.9) else "1"

        def body():
            lines = [f"{target} += {factor} * {self.value(type, self.one(0, 1))}"]
            return (self.branch(lambda: lines) if self.chance(0.2) else lines) + self.maybe(0.15)

        lines = [f"{target} = {start}", *self.loop(body, name="l")]
        self.declare(buffer)
        return lines

    @shape("merge_writes", "split_write", "fold_into_reduce", "left_reassociate_expr")
    def two_writes(self):
        buffer = self.buffer()
        x, type = self.element(buffer), self.one(buffer.type, buffer.type, self.buffer().type)
        a, b, c = (
            self.value(type, 0) if self.chance(0.8) else f"({self.literals()})" for _ in "abc"
        )
        op, own = self.one("+", "+", "*"), self.value(buffer.type, 0)
        first = self.one(
            f"= {a}", f"+= {a} + {b}", f"= {x} {op} {own}", f"= {a} {op} ({b} {op} {c})"
        )
        second = self.one(f"+= {c}", f"+= {c}", f"= {b}", f"*= {b}", f"= max({x}, {own})")
        return [f"{x} {first}", f"{x if self.chance(0.9) else self.element(buffer)} {second}"]

    @shape("bind_expr", "simplify", "split_write", "left_reassociate_expr", "merge_writes")
    def constants(self):
        """Literals take the precision of where they stand, which a rewrite must keep."""
        buffer = self.buffer(lambda b: b.type != "f32") or self.buffer()
        x, type = self.element(buffer), buffer.type
        a, b = (self.one("1", "2", "7", "100") for _ in "ab")
        mixed = self.one(f"{a} / {b} * 3 + {self.read(type)}", f"{x} * ({a} * ({b} * 3))")
        return [
            f"{x} = {self.one(mixed, self.literals())}",
            f"{x} += {self.one(mixed, self.literals())}",
        ]

    @shape("stage_mem", "reorder_loops", "fission", "merge_writes", "spread_reduction")
    def reductions(self):
        buffer = self.buffer()
        ops = ("+=", "*=", "max", "min") + (() if is_float(buffer.type) else ("|=", "&=", "^="))
        first = self.rng.choice(ops)
        second = self.one(first, first, self.rng.choice(ops))
        return self.loop(lambda: self.write(buffer, first) + self.write(buffer, second))

    @shape("fold_into_reduce", "commute_expr")
    def update(self):
        buffer = self.buffer()
        x, value = self.element(buffer), self.value(buffer.type, 1)
        old = x if self.chance(0.9) else self.element(buffer)
        op = self.one("+", "+", "*", "-", "+" if is_float(buffer.type) else "^")
        return [f"{x} = {old} {op} {value}"]

    @shape("inline_assign", "delete_buffer", "bind_expr")
    def temporary(self):
        buffer, lines = self.allocate(self.one((), (), (TWO,)), "t")
        self.names.pop("t", None)
        x, value = self.element(buffer), self.value(self.one(buffer.type, self.buffer().type), 1)
        lines += [f"{x} = {self.one(value, value, self.literals())}", *self.maybe(0.3)]

        def use():
            value = self.one(
                x,
                f"{x} * {x}",
                f"{x} + {self.value(buffer.type, 0)}",
                f"{x} / 2",
                f"-{x}",
                f"f64({x} / 3)",
                f"max({x}, 1)",
                f"select({x} > 1, {x}, 2)",
            )
            return [f"{self.element(self.argument())} += {value}", *self.maybe()]

        return lines + self.one(use, use, lambda: self.loop(use, name="l"))()

    @shape("delete_buffer", "delete_pass")
    def leftovers(self):
        idle = self.one(["pass"], self.loop(list), self.branch(list))
        return [*self.allocate((TWO,), "idle")[1], *idle, *self.write()]

    @shape("reuse_buffer")
    def two_buffers(self):
        extents = self.one((), (TWO,), (N,))
        first, lines = self.allocate(extents, "t", "f32")
        lines += self.initialise(first) + self.maybe(0.5) + self.consume(first)
        second, declaration = self.allocate(extents if self.chance(0.9) else (FOUR,), "r", "f32")
        if self.chance(0.7):
            self.names.pop("t", None)

        def use():
            return declaration + self.initialise(second) + self.maybe() + self.consume(second)

        return lines + self.one(use, use, lambda: self.loop(use, ZERO, TWO))()

    @shape("resize_dim")
    def sliding(self):
        reach = self.one(1, 1, 2)
        buffer, lines = self.allocate((N.shifted(reach),), "t", "f32")
        self.names.pop("t", None)
        lines += [f"t[{k}] = {self.value('f32', 0)}" for k in range(reach)]

        def body():
            target, old = self.element(self.argument()), self.one("i", "i", "i + 1", "0")
            return [f"t[i + {reach}] = {self.value('f32', 0)}", f"{target} += t[{old}] - t[i + 1]"]

        return lines + self.loop(body, ZERO, N, "i")

    @shape("remove_guard", "extend_loop")
    def ragged(self):
        buffer, lines = self.allocate((FOUR,), "t", "f32")
        lines += self.initialise(buffer) if self.chance(0.5) else []
        self.names.pop("t", None)
        live = self.one("i < n", "i < 3", "i > 0", "i % 2 == 0", "flag")

        def guarded(body, cond=live):
            return self.loop(lambda: self.branch(body, cond, False), ZERO, FOUR, "i")

        lines += guarded(lambda: [f"t[i] = {self.value('f32', 0)}"])
        if self.chance(0.5):
            lines += guarded(
                lambda: [f"t[{self.one('i', 'i', '3 - i')}] += {self.value('f32', 0)}"]
            )
        last = live if self.chance(0.8) else self.one("i < 2", "i <= n")
        return lines + guarded(lambda: [f"{self.element(self.argument())} += t[i]"], last)

    @shape("inline_assign", "bind_expr", "reorder_stmts", "lift_scope", "stage_mem", "specialize")
    def steering(self):
        """A local scalar that decides branches, bounds and indices, and may be uninitialised."""
        self.is_dynamic = True
        type = self.one("i32", "i32", "i8", "bool")
        self.names.pop("t", None)
        is_flag, other = type == "bool", self.buffer(lambda b: b.extents)
        value = self.condition() if is_flag else self.one("1", "-1", self.value(type, 1))
        if not is_flag:
            self.declare(Buffer("t", type, (), "local"))
        there = f"{other.name}[{', '.join('t % 2' for _ in other.extents)}]" if other else "t"

        def use():
            if is_flag or self.chance(0.3):
                return self.branch(self.write, "t" if is_flag else self.one("t > 0", "t == 1"))
            target = self.element(self.argument())
            return self.one([f"{target} += {there}"], [f"{there} += 1"], self.gather(), self.any(1))

        if self.chance(0.3):
            cond = self.condition()
            start = self.branch(lambda: [f"t = {value}"], cond, False)
            return [
                f"t: {type}",
                *start,
                *self.branch(use, cond, False),
                *self.branch(use, cond, False),
            ]
        later = self.one(use, lambda: self.loop(lambda: use() + self.maybe(0.4)))
        return [f"t: {type}", f"t = {value}", *self.maybe(0.4), *later()]

    @shape("sink_alloc", "expand_dim", "resize_dim")
    def outer_buffer(self):
        buffer, lines = self.allocate(self.one((), (TWO,)), "t")

        def body():
            start = self.initialise(buffer)
            if self.chance(0.2):
                start = self.branch(lambda: start, self.one("l == 0", "l < 2"), False)
            return start + self.maybe() + self.consume(buffer)

        self.names.pop("t", None)
        if self.chance(0.7):
            return lines + self.loop(body, ZERO, self.one(N, TWO), "l")
        return lines + self.branch(lambda: self.initialise(buffer) + self.consume(buffer))

    @shape("lift_alloc", "autolift_alloc", "expand_dim", "inline_assign")
    def inner_buffer(self):
        def body():
            return self.allocation() + self.any(0) + self.write(self.argument())

        return self.one(self.loop, self.loop, self.branch)(body)

    @shape("mult_dim", "divide_dim", "rearrange_dim", "resize_dim", "set_memory")
    def matrix(self):
        buffer, lines = self.allocate(self.one((TWO, FOUR), (N, TWO), (TWO, TWO)))
        return lines + self.initialise(buffer) + self.maybe(0.4) + self.consume(buffer)

    @shape("unroll_buffer")
    def registers(self):
        buffer, lines = self.allocate((TWO, *self.one((), (), (TWO,))), "t", "f32")
        self.names.pop("t", None)
        rest = ", 1" * (len(buffer.extents) - 1)
        lines += [f"t[{k}{rest}] = {self.value('f32', 0)}" for k in range(2)]
        if rest and self.chance(0.5):
            lines.append(f"{self.one('mark', 'unit_clear')}(t[0, 0:2])")
        return [*lines, f"{self.element(self.argument())} += t[0{rest}] - t[1{rest}]"]

    @shape("replace", "replace_all", "replace_once", "call_site_mem_aware_replace")
    def instance(self):
        def body():
            x, y = (self.element(self.buffer(lambda b: b.extents) or self.buffer()) for _ in "xy")
            return self.one(
                [f"{x} = 1.0"],
                [f"{x} = {y}"],
                [f"{x} += {y}"],
                [f"{x} = -{x}"],
                [f"{x} = 0.0"],
                [f"{x} = 2.0 * {x}"],
                [f"if i < {self.one('n', '3', 'k')}:", f"    {x} = {y}"],
            )

        return self.loop(body, ZERO, self.one(TWO, TWO, FOUR, N), "i")

    @shape("inline", "call_eqv", "stage_mem", "extract_subproc")
    def calls(self):
        return (self.call() or []) + self.maybe(0.4) + (self.call() or [])

    @shape("inline_window", "stage_mem")
    def windows(self):
        return self.window_statement() + self.maybe(0.5) + self.window_statement() + self.any(1)

    @shape("inline_window", "stage_mem", "inline", "eliminate_dead_code")
    def overhang(self):
        source = self.buffer(lambda b: len(b.extents) == 1 and b.type == "f32")
        other = source and self.buffer(lambda b: b.type == "f32" and b.base != source.base)
        if not other:
            return []
        end, full = source.extents[0], self.window(other, [FOUR])
        tail = f"{source.name}[{end.shifted(-1)}:{end.shifted(3)}]"
        if full and self.chance(0.5):
            return [f"masked_copy(1, {', '.join(self.rng.sample([tail, full], 2))})"]
        self.declare(Buffer("x", "f32", (Bound(None, 1),), source.base, True))
        return [f"x = {tail}", *self.write(self.names["x"]), *self.maybe(0.5)]

    @shape("stage_mem", "inline_window", "extract_subproc", "inline")
    def overhang_of_a_window(self):
        """It leaves the window that it is taken from, but not their buffer."""
        source = self.buffer(lambda b: b.type == "f32" and b.base == b.name and b.extents)
        text = source and self.window(source, [FOUR])
        if not text:
            return []
        lines = [f"x = {text}", f"x = x[{self.one('1:3', '1:2')}]"]
        self.declare(Buffer("x", "f32", (Bound(None, 1),), source.base, True))
        if self.chance(0.4):
            return [*lines, self.one("fill(3, x[0:3])", "negate_even(2, x[-1:1])")]
        window = self.declare(Buffer("y", "f32", (FOUR,), source.base, True))
        return [*lines, "y = x[-1:3]", *self.write(window), *self.maybe()]

    @shape("stage_mem", "inline_window", "simplify", "rewrite_expr", "inline_assign", "divide_loop")
    def measured(self):
        """A window or a loop whose extent is read from a scalar, which may then change."""
        self.is_dynamic = True
        source = self.buffer(lambda b: len(b.extents) == 1 and b.extents[0].least >= 4)
        self.declare(Buffer("r", "i32", (), "local"))
        lines, change = ["r: i32", "r = 2"], self.one([], [f"r = {self.one(1, 3)}"])
        if source and source.name != "r" and self.chance(0.5):
            window = self.declare(Buffer("x", source.type, (TWO,), source.base, True))
            return [*lines, f"x = {source.name}[0:r]", *change, *self.write(window)]
        lo, hi = self.one(("r", "n"), ("0", "r"), ("min(r, 2)", "n"))
        with self.nested(Index("i", 0, N.shifted(1))):
            return [*lines, f"for i in seq({lo}, {hi}):", *indented(self.write(source) + change)]

    @shape("bind_config", "write_config", "delete_config", "call_eqv", "reorder_stmts")
    def configured(self):
        self.is_dynamic = True
        lines = self.config_write() + self.maybe(0.5)
        if self.chance(0.2) and (call := self.call("mark")):
            lines += ["Cfg.on = True", call[0].replace("mark", "when_on")]
        scalar = self.buffer(lambda b: not b.extents and b.type == "f32")
        lines += self.branch(self.write, "flag") if not scalar or self.chance(0.3) else []
        if scalar:
            lines.append(f"{self.element(self.argument())} += {scalar.name}")
        return lines + self.one(self.config_write, lambda: self.any(1))()

    @shape("simplify", "eliminate_dead_code", "rewrite_expr", "unroll_loop")
    def foldable(self):
        buffer = self.buffer()
        type, x = buffer.type, self.element(buffer)
        a, b, read = self.literal(type), self.literal(type), self.read(type)
        value = self.one(
            f"{read} * ({a} + {b})",
            f"{read} * 1 + 0",
            f"{a} / 2 - {b}",
            f"{read} - 0",
            self.literals(),
            f"{type}({self.literals()})",
        )
        cond = self.one("n > 0", "n < 0", "1 < 2", "n == 2", "n % 2 < 2", "(k + 4) / 8 == 0")
        return self.branch(lambda: [f"{x} += {value}", *self.maybe(0.5)], cond)

    @shape("recompute", "delete_unread", "inline_buffer")
    def pipeline(self):
        """A producer's nest, then a stencil over what it made."""
        stage, lines = self.allocate((FOUR, TWO), "t")
        self.names.pop("t", None)

        def produce(element):
            start = [f"{element} = {self.value(stage.type, 1)}"]
            other = self.one(element, element, "t[0, j]", "t[3 - i, j]")
            update = [f"{element} += {self.one(other, self.value(stage.type, 0))}"]
            return self.maybe(0.25) + start + (update if self.chance(0.3) else [])

        def consume():
            read = f"t[l, 0] + t[{self.one('l + 1', 'l + 1', '3 - l')}, 1]"
            return [*self.maybe(0.3), f"{self.element(self.argument())} += {read}", *self.maybe()]

        lines += self.sweep(stage, produce) + self.maybe(0.3)
        return lines + self.loop(consume, ZERO, Bound(None, 3), "l")

    @shape("delete_unread", "inline_buffer", "recompute")
    def overwritten(self):
        """A store that a later one hides, wholly or in part."""
        buffer, lines = self.allocate(self.one((), (TWO,), (N,)), "t")
        first, second = self.initialise(buffer), self.initialise(buffer)
        second = self.one(second, second, self.branch(lambda: second), self.write(buffer, "="))
        body = first + self.maybe() + second + self.consume(buffer)
        if self.chance(0.3):
            return lines + first + self.loop(lambda: self.consume(buffer) + second, name="l")
        return lines + self.one(body, body, self.loop(lambda: body, name="l"))

    @shape("if_to_select", "stage_expr")
    def choice(self):
        """Both sides write much the same places, and may change what the condition reads."""
        buffer = self.buffer()

        def side():
            lines = self.allocation(()) if self.chance(0.2) else []
            return lines + self.write(buffer) + self.one(list, self.write)()

        def branch():
            return self.branch(side, self.condition(on_data=self.chance(0.5)))

        return self.one(branch, lambda: self.loop(branch))()

    @shape("simplify_data", "make_cast_explicit", "unfold_reduce")
    def identities(self):
        buffer = self.buffer(lambda b: b.type != "f32") or self.buffer()
        type = self.one(buffer.type, buffer.type, self.buffer().type)
        forms = ["({} + -{})", "(-{} * -{})", "({0} - {0})", "({} * 0)", "({} * 1)", "({} + 0)"]
        forms += ["max({0}, {0})", "abs(-{})", "({} / 4)", "(-(-{}))", "select(n > 2, {}, {})"]
        forms += ["pow({}, 2)", "floor({})"] if is_float(type) else ["({0} ^ {0})", "({} << 0)"]
        reads = self.one(0, 0.5, 0.5)

        def value(depth):
            if depth == 0 or self.chance(0.2):
                return self.read(type) if self.chance(reads) else self.literal(type)
            return self.one(*forms).format(value(depth - 1), value(depth - 1))

        return [f"{self.element(buffer)} {self.one('=', '+=')} {value(self.one(1, 2, 3))}"]

    @shape("stage_expr", "bind_expr", "left_reassociate_expr", "delete_config", "simplify_data")
    def guarded_by_data(self):
        """An access that only a `select` keeps in bounds."""
        source = self.buffer(lambda b: len(b.extents) == 1)
        if not source:
            return []
        target, far = self.element(self.argument()), f"{source.name}[99]"
        test = self.one("f32(n) * (f32(n) * 0.1) > 0.4", "i32(n) + 0 > 2", "t > 0")
        start = ["Cfg.on = True", "t: i32", "t = 0"] if test == "t > 0" else []
        return [*start, f"{target} += select({test}, select({test}, 1, {far}), 2)"]
