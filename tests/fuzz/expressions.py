"""Random expressions, as text. Ranges are tracked so that nearly every access is in bounds."""

from typing import NamedTuple


class Bound(NamedTuple):
    """A size plus a constant, or a constant alone."""

    size: str | None
    const: int

    def __str__(self):
        return plus(self.size, self.const) if self.size else str(self.const)

    def shifted(self, by):
        return Bound(self.size, self.const + by)

    @property
    def least(self):
        return self.const + bool(self.size)

    def room_under(self, other):
        """How much can be added to this without ever passing `other`; None if nothing can."""
        if self.size is None:
            return other.least - self.const
        return other.const - self.const if self.size == other.size else None


class Index(NamedTuple):
    name: str
    least: int
    most: Bound


class Buffer(NamedTuple):
    name: str
    type: str
    extents: tuple[Bound, ...]
    base: str
    is_window: bool = False


def plus(text, const):
    return f"{text} {'+' if const > 0 else '-'} {abs(const)}" if const else text


def is_float(type):
    return type in ("f32", "f64", "R")


class Expressions:
    """`names` maps what is in scope to an `Index` or a `Buffer`."""

    def __init__(self, rng, names, is_dynamic):
        self.rng, self.names = rng, names
        # Whether data and configs may steer control, which makes every proof slower.
        self.is_dynamic = is_dynamic
        self.recent = None

    def chance(self, probability):
        return self.rng.random() < probability

    def one(self, *choices):
        return self.rng.choice(choices)

    def variable(self):
        """Mostly the innermost one."""
        found = [v for v in self.names.values() if isinstance(v, Index)]
        return found and (found[-1] if self.chance(0.6) else self.rng.choice(found))

    def buffers(self, wanted=lambda buffer: True):
        return [b for b in self.names.values() if isinstance(b, Buffer) and wanted(b)]

    def buffer(self, wanted=lambda buffer: True):
        found = self.buffers(wanted)
        # Coming back to one buffer makes the dependences that a rewrite must respect.
        if self.recent not in found or self.chance(0.7):
            self.recent = self.rng.choice(found + found[-1:]) if found else None
        return self.recent

    def integer_read(self):
        buffer = self.buffer(lambda b: not is_float(b.type))
        return buffer and self.element(buffer, simple=True)

    def unbounded(self):
        """An index that comes from data or from a config."""
        return (self.chance(0.7) and self.integer_read()) or "Cfg.count"

    def index(self, extent, simple=False):
        last, v = extent.shifted(-1), self.variable()
        if self.is_dynamic and not simple and self.chance(0.15):
            value = self.unbounded()
            return self.one(f"min(max({value}, 0), {last})", f"{value} % {extent.least}")
        if not v or self.chance(0.12):
            return str(last) if self.chance(0.1) else str(self.rng.randint(0, min(last.least, 2)))
        room = v.most.room_under(last)
        if room is not None and room >= -v.least and self.chance(0.88):
            return self._affine(v, last, room)
        return self.one(
            f"({plus(v.name, self.one(-1, 1, 2))}) % {extent.least}",
            f"{v.name} % {min(extent.least, 2)}",
            f"min({v.name if v.least >= 0 else f'max({v.name}, 0)'}, {last})",
        )

    def _affine(self, v, last, room):
        offset = -v.least if v.least < 0 else min(0, room)
        if self.chance(0.7):
            return plus(v.name, offset if self.chance(0.7) else min(offset + 1, room))
        text, other = plus(v.name, offset), self.variable()
        choices = [
            f"{last} - ({text})",
            f"({text}) / 2",
            f"-{v.name} + {plus(str(last), -offset)}",
            plus(v.name, -v.least),
        ]
        if not other.most.size and other.least >= 0 and other.most.const + offset <= room:
            choices += [f"{text} + {other.name}"] * 2
        if not v.most.size and 2 * (v.most.const + offset) <= last.least:
            choices.append(f"2 * ({text})")
        return self.rng.choice(choices)

    def element(self, buffer, simple=False):
        indices = ", ".join(self.index(extent, simple) for extent in buffer.extents)
        return f"{buffer.name}[{indices}]" if indices else buffer.name

    def literal(self, type):
        if is_float(type):
            return self.one("0.0", "1.0", "1.0", "2.0", "3.0", "-1.0", "0.5", "2", "0.1")
        return self.one("0", "1", "2", "3", "100")

    def literals(self):
        """Arithmetic on literals alone, which takes its precision from where it is stored."""
        a, b, c = (self.one("1", "2", "7", "-3", "100", "300", "300.0", "0.5") for _ in "abc")
        return self.one(a, f"{a} + {b}", f"{a} / {b}", f"{a} * ({b} / {c})", f"{a} + ({b} + {c})")

    def read(self, type):
        """A read of any buffer, converted if need be."""
        buffer = (self.chance(0.85) and self.buffer(lambda b: b.type == type)) or self.buffer()
        text = self.element(buffer)
        return text if buffer.type == type else f"{type}({text})"

    def value(self, type, depth=2):
        if depth == 0 or self.chance(0.35):
            return self._leaf(type)
        a, b = self.value(type, depth - 1), self.value(type, depth - 1)
        if self.chance(0.72):
            return f"({a} {self.one('+', '+', '+', '*', '*', '-')} {b})"
        read = self.read(type)
        choices = [f"max({a}, {read})", f"min({read}, {b})", f"(-{read})", f"({a} / 2)"]
        choices.append(f"select({self.condition(on_data=True)}, {read}, {b})")
        if is_float(type):
            return self.one(*choices, f"relu({read})", f"fma({read}, 2.0, {b})", f"abs({read})")
        return self.one(*choices, f"({read} & {b})", f"({read} >> 1)", f"({read} % 3)")

    def _leaf(self, type):
        if self.chance(0.7):
            return self.read(type)
        if self.chance(0.25) and (v := self.variable()):
            return f"{type}({v.name})"
        if self.is_dynamic and type == "f32" and self.chance(0.4):
            return "Cfg.gain"
        return self.literal(type) if self.chance(0.9) else f"{type}({self.literals()})"

    def condition(self, on_data=False):
        if self.chance(0.12):
            a, b = self.condition(on_data), self.condition(on_data)
            return self.one(f"({a} and {b})", f"({a} or {b})", f"(not {a})")
        if (on_data or self.is_dynamic) and self.chance(0.45):
            return f"{self.element(self.buffer())} {self.one('>', '<', '==', '!=')} 2"
        if self.is_dynamic and self.chance(0.15):
            return f"{self.index(Bound('n', 3), simple=True)} < {self.unbounded()}"
        if self.is_dynamic and self.chance(0.4):
            return self.one("Cfg.on", "Cfg.count == 1", "Cfg.count > 0", "Cfg.gain > 1.0")
        if self.chance(0.15) and (buffer := self.buffer(lambda b: b.extents)):
            dim = self.rng.randrange(len(buffer.extents))
            return f"stride({buffer.name}, {dim}) == {self.one(1, 1, 4)}"
        if (v := self.variable()) and self.chance(0.65):
            test = self.one("< 2", "> 0", "== 0", "== 1", "% 2 == 0", "< n", "+ 1 < n", "< 9")
            return f"{v.name} {test}"
        return self.one("n > 2", "n == 2", "n % 2 == 0", "n > 0", "n < 0", "flag", "flag", "k < 0")

    def span(self, extent, length):
        """A slice of this length within the extent, which must have room for it."""
        room, v = length.room_under(extent), self.variable()
        if v and not v.most.size and v.least >= 0 and v.most.const <= room and self.chance(0.5):
            return f"{v.name}:{v.name} + {length}"
        start = self.rng.randint(0, min(room, 2))
        return f"{start}:{length.shifted(start)}"

    def window(self, buffer, lengths):
        """A window of `buffer` with these extents; None if it has none."""
        if len(lengths) > len(buffer.extents):
            return None
        axes = sorted(self.rng.sample(range(len(buffer.extents)), len(lengths)))
        subscripts = [self.index(extent) for extent in buffer.extents]
        for axis, length in zip(axes, lengths, strict=True):
            room = length.room_under(buffer.extents[axis])
            if room is None or room < 0:
                return None
            subscripts[axis] = self.span(buffer.extents[axis], length)
        return f"{buffer.name}[{', '.join(subscripts)}]"
