"""Random innermost loops over one signature. Their data stays whole, so any order is exact."""

import textwrap

import numpy as np

from loopwright import parse_proc
from loopwright.externs import relu

# Type and shape. Those from `y` to `counts`, and `t`, may be written.
ARRAYS = {
    "x": ("f32", "n"),
    "long": ("f32", "2 * n + 9"),
    "grid": ("f32", "n, 3"),
    "table": ("f32", "256"),
    "wide": ("f64", "n"),
    "ints": ("i32", "n"),
    "bytes": ("ui8", "n"),
    "flags": ("bool", "n"),
    "y": ("f32", "n"),
    "z": ("f32", "n + 20"),
    "d": ("f64", "n"),
    "k": ("i32", "n"),
    "h": ("i16", "n"),
    "columns": ("f32", "n, 2"),
    "bins": ("i32", "256"),
    "sums": ("f32", "4"),
    "counts": ("i32", "6"),
    "a": ("f32", ""),
    "t": ("f64", ""),
}
PARAMS = ", ".join(
    ["n: size", "m: index", "w: [f32][n]"]
    + [f"{name}: {type}[{shape}]".replace("[]", "") for name, (type, shape) in ARRAYS.items()]
)
ARGS = ", ".join(["n", "m", "w", *ARRAYS])
DTYPES = {"f32": "f4", "f64": "f8", "i32": "i4", "i16": "i2", "ui8": "u1", "bool": "?"}

INPUTS = {
    "f32": "x[i] x[i] x[i] w[i] long[i+3] long[2*i] long[3+n-i] long[i/2] grid[i,1] "
    "table[bytes[i]] a x[0] 2.0 f32(i%4) f32(i) f32(ints[i]) f32(bytes[i]) f32(wide[i]) "
    "long[min(i+1,n)] x[max(i-1,0)]",
    "f64": "wide[i] wide[i] f64(x[i]) f64(ints[i]) f64(a) 3.0 wide[n-1-i]",
    "i32": "ints[i] ints[i] i32(bytes[i]) i32(x[i]) i32(i) 3 ints[0] i32(flags[i])",
}
OUTPUTS = {"f32": ["y[i]", "z[i + 10]", "columns[i, 1]"], "f64": ["d[i]"], "i32": ["k[i]", "h[i]"]}
REDUCTIONS = {
    "f32": ["sums[0] += {}", "sums[1] = max(sums[1], {})", "sums[2] = min(sums[2], {})"]
    + ["sums[3] *= select(({}) > x[i], 1.0, -1.0)", "sums[0] = {} + sums[0]", "t += {}"]
    + ["sums[0] = sums[0] - ({})"],
    "f64": ["t += {}"],
    "i32": [f"counts[{k}] {op}= {{}}" for k, op in enumerate("+*|&^")]
    + ["counts[5] = max(counts[5], {})", "bins[bytes[i]] += {}"],
}


class RandomLoop:
    """`may_depend` says whether iterations may touch each other's elements."""

    def __init__(self, rng, name):
        self._rng, self._locals, self.may_depend = rng, [], rng.random() < 0.15
        self._types = self._one(["f32"], ["f32"], ["f32", "i32"], ["i32"], ["f64"], list(INPUTS))
        lo, hi = self._one(*[("0", "n")] * 4, ("1", "n"), ("n / 2", "n"), ("0", "min(n, 5)"))
        body = textwrap.indent(self._block(2, self._one(1, 1, 2, 3)), " " * 8)
        self.text = f"def {name}({PARAMS}):\n    for i in seq({lo}, {hi}):\n{body}"
        self.proc = parse_proc(self.text, {"relu": relu})

    def _one(self, *choices):
        return self._rng.choice(choices)

    def _block(self, depth, length):
        known = len(self._locals)
        text = "\n".join(self._statement(depth) for _ in range(length))
        del self._locals[known:]
        return text

    def _statement(self, depth):
        type, kind = self._one(*self._types), self._one(*"wwwurrl", *"ig" * bool(depth))
        if kind == "g":
            test, read = self._one(
                ("i >= 2", "x[i - 2]"),
                ("i + 1 < n", "x[i + 1]"),
                ("0 <= ints[i] < n", "x[ints[i]]"),
            )
            return f"if {test}:\n    y[i] += {read}"
        if kind == "i":
            test = self._condition(1)
            sides = [textwrap.indent(self._block(depth - 1, self._one(1, 2)), "    ") for _ in "ab"]
            return f"if {test}:\n{sides[0]}" + self._one("", f"\nelse:\n{sides[1]}")
        value = self._value(type, 2)
        if kind == "l":
            self._locals.append((name := f"q{len(self._locals)}", type))
            return f"{name}: {type}\n{name} = {value}"
        if kind == "r":
            return self._one(*REDUCTIONS[type]).format(value)
        target = self._one(*OUTPUTS[type], *(name for name, t in self._locals if t == type))
        if self.may_depend and type == "f32":
            target = f"z[i + {self._one(9, 10, 11, 19)}]"
        return f"{target} {'=' if kind == 'w' else '+='} {value}"

    def _leaf(self, type):
        written = [*OUTPUTS[type][:1], *(name for name, t in self._locals if t == type)]
        if self.may_depend and type == "f32":
            written = ["z[i]", "z[i + 9]", "z[i + 10]", "z[i + 11]", "sums[0]"]
            return f"min(max({self._one(*written, 'x[i]')}, -9.0), 9.0)"
        return self._one(self._input(type), self._input(type), self._one(*written))

    def _input(self, type):
        return self._one(*INPUTS[type].split())

    def _value(self, type, depth):
        if not depth or self._rng.random() < 0.2:
            return self._leaf(type)
        forms = ["({a} + {b})", "({a} - {b})", "{a} * {x}", "({a} + {b} * {x})", "(-{a})"]
        forms += ["min({a}, {b})", "max({a}, {b})", "abs({a})", "select({c}, {a}, {b})"]
        integers = ["({a} & {b})", "({a} >> 1)", "{a} / 3"]
        forms += integers if type == "i32" else ["relu({a} + {y})", "({a} % 3.0)"]
        a, b = (self._value(type, depth - 1) for _ in "ab")
        x = {"f32": "x[i]", "f64": "wide[i]", "i32": "ints[i]"}[type]
        return self._one(*forms).format(a=a, b=b, x=x, y=x, c=self._condition(0))

    def _condition(self, depth):
        if depth and self._rng.random() < 0.3:
            a, b = self._condition(0), self._condition(0)
            return self._one(f"{a} and {b}", f"{a} or {b}", f"not {a}")
        type = self._one(*self._types)
        data = f"{type}({self._leaf(type)}) {self._one('<', '>=', '==', '!=')} {self._input(type)}"
        return self._one(
            data, data, data, "flags[i]", "i < m", "i > 2", "i != 0", "i % 3 == 0", "m > 4"
        )


def arguments(seed, n, allocate=np.empty):
    """`allocate(shape, dtype)` makes each array, in order."""
    rng = np.random.default_rng(seed)

    def filled(type, shape):
        array = allocate(shape, DTYPES[type])
        array[...] = rng.integers(0 if type in ("ui8", "bool") else -3, 4, shape)
        return array

    stride = int(rng.integers(1, 3))
    window = filled("f32", (stride * (n - 1) + 1,))[::stride]
    shapes = {
        name: eval(f"({text},)" if text else "()", {"n": n}) for name, (_, text) in ARRAYS.items()
    }
    arrays = [filled(ARRAYS[name][0], shape) for name, shape in shapes.items()]
    return [n, int(rng.integers(-2, n + 3)), window, *arrays]
