"""Operations through the vector operators of gcc and clang, which choose the instructions.

They serve where a register is a vector of fixed size to the compiler, and a mask is a register
whose lanes are all ones or all zeros. `$G` is the register as a vector of its element type.
"""

from __future__ import annotations

from collections.abc import Iterable

from .roles import COMPARISONS
from .spelling import Vector

_ANY_TYPE = {
    "G": "typedef $T $self __attribute__((vector_size($N * sizeof($T))));",
    "load": "$V $self(const $T *p) { $V x; memcpy(&x, p, sizeof x); return x; }",
    "store": "void $self($T *p, $V x) { memcpy(p, &x, sizeof x); }",
    "both": "($0 & $1)",
    "either": "($0 | $1)",
    "not": "(~$0)",
    "where": "$V $self($M mask, $V x, $V y) { return ($V)((mask & ($M)x) | (~mask & ($M)y)); }",
    **{op: f"(($M)(($G)$0 {sign} ($G)$1))" for op, sign in COMPARISONS.items()},
}
_WRAPPING = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_INTEGERS = {
    **{op: f"(($V)(($u.G)$0 {sign} ($u.G)$1))" for op, sign in _WRAPPING.items()},
    "neg": "(($V)-($u.G)$0)",
    "shift_left": "(($V)(($u.G)$0 << ($u.G)$1))",
    "shift_right": "(($V)(($G)$0 >> ($G)$1))",
    "shl_by": "(($V)(($u.G)$0 << ($1)))",
    "shr_by": "(($V)(($G)$0 >> ($1)))",
}
_FLOATS = {
    "neg": "(-$0)",
    "abs": "(($V)(($u.G)$0 & (($u.T)-1 >> 1)))",
}


def _vector(elements: Iterable[str]) -> str:
    return f"($V)($G){{{', '.join(elements)}}}"


def _permutation(sources: Iterable[int]) -> str:
    """Compilers recognise a shuffle in this, and have no common builtin for one."""
    result = _vector(f"x[{lane}]" for lane in sources)
    return f"$V $self($V from) {{\n    const $G x = ($G)from;\n    return {result};\n}}"


def _transpose(v: Vector) -> dict[str, str]:
    """Interleaving each row with the one half way down, log2(lanes) times over, transposes."""
    half, table = v.lanes // 2, {}
    for name, start in (("zip_low", 0), ("zip_high", half)):
        pairs = _vector(f"{row}[{start + k}]" for k in range(half) for row in "xy")
        table[name] = f"$V $self($G x, $G y) {{\n    return {pairs};\n}}"
    rounds = half.bit_length()
    lines = [f"const $G r0_{k} = ($G)$load(from + {k} * stride);" for k in range(v.lanes)]
    for turn in range(rounds):
        for k in range(v.lanes):
            rows = f"r{turn}_{k // 2}, r{turn}_{k // 2 + half}"
            lines.append(f"const $G r{turn + 1}_{k} = ($G)$zip_{('low', 'high')[k % 2]}({rows});")
    lines += [f"$store(to + {k} * to_stride, ($V)r{rounds}_{k});" for k in range(v.lanes)]
    head = "void $self($T *to, int64_t to_stride, const $T *from, int64_t stride) {"
    return {**table, "transpose": "\n    ".join([head, *lines]) + "\n}"}


def gnu(v: Vector) -> dict[str, str]:
    lanes = range(v.lanes)
    table = {**_ANY_TYPE, **(_FLOATS if v.is_float else _INTEGERS), **_transpose(v)}
    table["all"] = f"$V $self($T x) {{ return {_vector('x' for _ in lanes)}; }}"
    table["numbers"] = f"$V $self(void) {{ return {_vector(map(str, lanes))}; }}"
    table["reverse"] = _permutation(reversed(lanes))
    # The second load ends with the last element, and so starts one early.
    evens = _vector(
        f"x[{k}]" if k < v.lanes else f"y[{k - v.lanes + 1}]" for k in range(0, 2 * v.lanes, 2)
    )
    table["load_even"] = f"""
        $V $self(const $T *p) {{
            const $G x = ($G)$load(p), y = ($G)$load(p + $N - 1);
            return {evens};
        }}"""
    spread = _vector(f"p[{lane} * stride]" for lane in lanes)
    table["load_strided"] = f"$V $self(const $T *p, int64_t stride) {{\n    return {spread};\n}}"
    distances = [v.lanes >> k for k in range(1, v.lanes.bit_length())]
    table |= {f"swap{d}": _permutation(lane ^ d for lane in lanes) for d in distances}
    for op in ("add", "mul", "min", "max", "and", "or", "xor"):
        steps = "".join(f"    x = ${op}(x, $swap{d}(x));\n" for d in distances)
        table[f"reduce_{op}"] = f"$T $self($V x) {{\n{steps}    return (($G)x)[0];\n}}"
    for other in v.same_width():
        table[f"bitcast_{other.type}"] = "(($V)$0)"
        if v.is_float:
            table[f"cast_{other.type}"] = f"(($V)__builtin_convertvector((${other.type}.G)$0, $G))"
    return table
