"""Every role: what it means, and its C in terms of the operations of portable.py."""

from __future__ import annotations

from collections.abc import Iterator

from .forms import Form, under
from .functions import ULPS
from .spelling import FLOATS, INTEGERS, bits_of

_NUMBERS = FLOATS + INTEGERS
_SIGNED = tuple(type for type in _NUMBERS if not type.startswith("u"))
# No instruction set here gathers or scatters anything narrower.
_WORDS = ("f32", "f64", "i32")

# For a type in memory, the wider types of register that can be converted from it and to it.
WIDER = {
    "i8": ("f32", "i32", "i16"),
    "ui8": ("f32", "i32", "i16", "ui16", "ui32"),
    "i16": ("f32", "i32"),
    "ui16": ("f32", "i32", "ui32"),
    "i32": ("f64", "i64"),
    "f32": ("f64",),
}
COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_FIRST, _ZERO = "i < n", "dst[i] = 0.0"

_Rows = Iterator[tuple[str, Form]]


def masked(form: Form, n: str = "n") -> Form:
    """The form, which sets the register that is its first operand, in the first `n` lanes only."""
    target, _, value = form.c.partition(" = ")
    return form._replace(
        operands=f"{n} {form.operands}",
        lane=under(f"i < {n.partition(':')[0]}", form.lane),
        c=f"{target} = $where($first(@{n.partition(':')[0]}), {value}, {target})",
    )


def _lanewise(operands: str, value: str, op: str, types: tuple[str, ...] = _NUMBERS) -> Form:
    """`value` is in terms of the operands' names, without their subscripts."""
    names = operands.split()
    arguments = ", ".join(f"@{name}" for name in names)
    meaning = value.format(*(f"{name}[i]" for name in names))
    return Form(f"dst {operands}", f"dst[i] = {meaning}", f"@dst = ${op}({arguments})", types)


# fmt: off
def _moves() -> _Rows:
    load, store = "dst[i] = mem[i]", "mem[i] = src[i]"
    yield "load", Form("dst mem", load, "@dst = $load(&@mem)")
    yield "store", Form("mem src", store, "$store(&@mem, @src)")
    yield "zero", Form("dst", "dst[i] = 0.0", "@dst = $zero")
    yield "broadcast", Form("dst one", "dst[i] = one[0]", "@dst = $all(@one)")
    yield "broadcast_scalar", Form("dst scalar", "dst[i] = scalar", "@dst = $all(*@scalar)")
    yield "broadcast_index", Form("dst n", "dst[i] = T(n)", "@dst = $all(($T)@n)")
    yield "iota", Form("dst n", "dst[i] = T(n + i)", "@dst = $count_from(@n)")
    yield "copy", Form("dst src", "dst[i] = src[i]", "@dst = @src")
    yield "copy_pinned", Form("dst src", "dst[i] = src[i]", "@dst = $pinned(@src)", FLOATS)

    yield "masked_load", Form("n dst mem", under(_FIRST, load),
                              "@dst = $where($first(@n), $load_first(@n, &@mem), @dst)")
    yield "masked_load_zero", Form("n dst mem", under(_FIRST, load, _ZERO),
                                   "@dst = $load_first(@n, &@mem)")
    yield "masked_load_fill", Form("n dst mem fill", under(_FIRST, load, "dst[i] = fill[i]"),
                                   "@dst = $where($first(@n), $load_first(@n, &@mem), @fill)",
                                   _WORDS)
    yield "masked_store", Form("n mem src", under(_FIRST, store), "$store_first(@n, &@mem, @src)")

    yield "load_reversed", Form("dst mem", "dst[i] = mem[L - 1 - i]",
                                "@dst = $reverse($load(&@mem))", _WORDS)
    yield "store_reversed", Form("mem src", "mem[L - 1 - i] = src[i]",
                                 "$store(&@mem, $reverse(@src))", _WORDS)
    yield "stream_store", Form("mem src", store, "$stream(&@mem, @src)", _WORDS)
    yield "fence", Form("", "pass", "$fence", _WORDS)
    yield "prefetch", Form("one", "pass", "__builtin_prefetch(&@one, 0, 3)")


def _scattered() -> _Rows:
    load, store = "dst[i] = strided[i]", "strided[i] = src[i]"
    place = "&@strided, @strided:0"
    yield "load_strided", Form("dst strided", load, f"@dst = $load_strided({place})", _WORDS)
    yield "load_even", Form("dst mem:[T][EVENS]", "dst[i] = mem[2 * i]", "@dst = $load_even(&@mem)",
                            _WORDS)
    yield "store_strided", Form("strided src", store, f"$store_apart($N, {place}, @src)", _WORDS)
    yield "masked_load_strided", Form("n dst strided", under(_FIRST, load, _ZERO),
                                      f"@dst = $load_apart(@n, {place})", _WORDS)
    yield "masked_store_strided", Form("n strided src", under(_FIRST, store),
                                       f"$store_apart(@n, {place}, @src)", _WORDS)
    yield "gather", Form("m dst table idx", under("0 <= idx[i] < m", "dst[i] = table[idx[i]]"),
                         "@dst = $gather(@m, &@table, @idx, @dst)", _WORDS)
    for kind, m, n in (("", "L", "L"), ("_tall", "L", "Q"), ("_small", "Q", "Q")):
        role = f"transpose{kind}"
        yield role, Form(f"columns:[T][{n},{m}] rows:[T][{m},{n}]",
                         f"for j in seq(0, {m}):\n    columns[i, j] = rows[j, i]",
                         f"${role}(&@columns, @columns:0, &@rows, @rows:0)", _WORDS, extent=n)


def _arithmetic() -> _Rows:
    for op, sign in _OPERATORS.items():
        yield op, _lanewise("x y", f"{{}} {sign} {{}}", op)
    for op, sign in {**_BITWISE, "shl": "<<", "shr": ">>"}.items():
        yield op, _lanewise("x y", f"{{}} {sign} {{}}", op, INTEGERS)
    for op in ("min", "max"):
        yield op, _lanewise("x y", f"{op}({{}}, {{}})", op)
    yield "neg", _lanewise("src", "-{}", "neg")
    yield "invert", _lanewise("src", "~{}", "invert", INTEGERS)
    for op in ("abs", "relu"):
        yield op, _lanewise("src", f"{op}({{}})", op, _SIGNED)
    yield "fused", _lanewise("x y z", "fma({}, {}, {})", "fma", _WORDS)
    yield "mul_add", _lanewise("x y z", "{} * {} + {}", "fma", _WORDS)
    yield "mul_sub", _lanewise("x y z", "{} * {} - {}", "fms", FLOATS)
    yield "neg_mul_add", _lanewise("x y z", "{2} - {0} * {1}", "fnma", FLOATS)
    for op in ("sqrt", "reciprocal", "floor", "ceil", "trunc", *ULPS, "fmaxf"):
        operands = "x y" if op in ("pow", "fmaxf") else "src"
        call = f"{op}({', '.join('{}' for _ in operands.split())})"
        yield op, _lanewise(operands, call, op, FLOATS)._replace(ulps=ULPS.get(op))


def _reductions() -> _Rows:
    for op, sign in {"add": "+", "mul": "*", "min": "", "max": "", **_BITWISE}.items():
        types = INTEGERS if op in _BITWISE else _NUMBERS
        lane = f"{{0}} {sign}= src[i]" if sign else f"{{0}} = {op}({{0}}, src[i])"
        wide = "accumulate" if op == "add" else f"accumulate_{op}"
        across, fold = "sum" if op == "add" else f"reduce_{op}", f"$fold_{op}"
        step = op if sign else f"any_{op}"
        form = Form("dst src", lane.format("dst[i]"), f"@dst = ${step}(@dst, @src)", types)
        yield wide, form
        yield f"masked_{wide}", masked(form)
        yield across, Form("one src", lane.format("one[0]"), f"@one = {fold}(@one, @src)", types)
        yield f"{across}_scalar", Form("scalar src", lane.format("scalar"),
                                       f"*@scalar = {fold}(*@scalar, @src)", types)

    fma = Form("dst x y", "dst[i] += x[i] * y[i]", "@dst = $fma(@x, @y, @dst)")
    by_one, to_memory = "dst[i] += x[i] * one[0]", "mem[i] += src[i]"
    yield "fma", fma
    yield "masked_fma", masked(fma)
    yield "fma_broadcast", Form("dst x one", by_one, "@dst = $fma(@x, $all(@one), @dst)", _WORDS)
    yield "fma_pinned", Form("dst x one", by_one, "@dst = $fma_pinned(@x, $all(@one), @dst)",
                             FLOATS)
    yield "add_to_memory", Form("mem src", to_memory, "$store(&@mem, $add($load(&@mem), @src))",
                                _WORDS)
    yield "masked_add_to_memory", Form("n mem src", under(_FIRST, to_memory),
                                       "$add_to_first(@n, &@mem, @src)", _WORDS)


def _conditions() -> _Rows:
    for op, sign in COMPARISONS.items():
        yield op, Form("mask x y", f"mask[i] = x[i] {sign} y[i]", f"@mask = ${op}(@x, @y)")
    yield "mask_and", Form("mask p q", "mask[i] = p[i] and q[i]", "@mask = $both(@p, @q)")
    yield "mask_or", Form("mask p q", "mask[i] = p[i] or q[i]", "@mask = $either(@p, @q)")
    yield "mask_not", Form("mask p", "mask[i] = not p[i]", "@mask = $not(@p)")
    yield "mask_first", Form("n mask", f"mask[i] = {_FIRST}", "@mask = $first(@n)")
    yield "load_mask", Form("mask flags", "mask[i] = flags[i]", "@mask = $load_mask(&@flags)")
    yield "store_mask", Form("flags mask", "flags[i] = mask[i]", "$store_mask(&@flags, @mask)")
    yield "select", _lanewise("mask x y", "select({}, {}, {})", "where")
    yield "select_less", Form("dst x y z w", "dst[i] = select(x[i], y[i], z[i], w[i])",
                              "@dst = $where($lt(@x, @y), @z, @w)", _WORDS)
    yield "load_where", Form("mask dst mem", under("mask[i]", "dst[i] = mem[i]", _ZERO),
                             "@dst = $load_where(@mask, &@mem)", _WORDS)
    yield "store_where", Form("mask mem src", under("mask[i]", "mem[i] = src[i]"),
                              "$store_where(@mask, &@mem, @src)", _WORDS)


def _conversions() -> _Rows:
    for other in _NUMBERS:
        types = tuple(t for t in _NUMBERS if t != other and bits_of(t) == bits_of(other))
        operands = f"dst src:[{other}][L]@Vectors"
        yield f"cast_{other}", Form(operands, "dst[i] = T(src[i])", f"@dst = $cast_{other}(@src)",
                                    types)
        yield f"bitcast_{other}", Form(operands, "dst[i] = bitcast(src[i], T)",
                                       f"@dst = $bitcast_{other}(@src)", types)
    for other, types in WIDER.items():
        mem, load, store = f"mem:[{other}][L]", "dst[i] = T(mem[i])", f"mem[i] = {other}(src[i])"
        yield f"load_{other}", Form(f"dst {mem}", load, f"@dst = $load_{other}(&@mem)", types)
        yield f"store_{other}", Form(f"{mem} src", store, f"$store_{other}(&@mem, @src)", types)
        yield f"masked_load_{other}", Form(f"n dst {mem}", under(_FIRST, load, _ZERO),
                                           f"@dst = $load_first_{other}(@n, &@mem)", types)
        yield f"masked_store_{other}", Form(f"n {mem} src", under(_FIRST, store),
                                            f"$store_first_{other}(@n, &@mem, @src)", types)
# fmt: on


FORMS = {
    role: form
    for group in (_moves, _scattered, _arithmetic, _reductions, _conditions, _conversions)
    for role, form in group()
}
