"""The C that is compiled with each kernel, so that one caller can check and call them all.

A call is an array of 64-bit words: one for a control argument, and for a buffer its address,
then its strides in elements, then its extents.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..backend.code import identifiers
from ..backend.library import Entry, Library
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.spelling import BINARY, COMPARISONS
from ..ir.traverse import is_buffer, operands
from .arguments import BoundCall, Signature, address_of
from .sizes import Extent

ENTER = "lw_entry_enter"  # int (const int64_t *words): the kernel's status
ADMIT = "lw_entry_admit"  # int (int64_t *words, int infer): are the words a valid call?
_CONFIGS = "lw_thread_context"  # where the back end keeps config fields

_PRELUDE = """
#define LW_ENTRY_EXPORT __attribute__((visibility("default")))
#define LW_ENTRY_CHECKED(op, a, b) __extension__({ int64_t lw_entry_r; \\
    if (__builtin_##op##_overflow((int64_t)(a), (int64_t)(b), &lw_entry_r)) \\
        lw_entry_overflow = 1; \\
    lw_entry_r; })
#define LW_ENTRY_HELPER __attribute__((unused)) static inline int64_t
LW_ENTRY_HELPER lw_entry_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
LW_ENTRY_HELPER lw_entry_mod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }
LW_ENTRY_HELPER lw_entry_min(int64_t a, int64_t b) { return a < b ? a : b; }
LW_ENTRY_HELPER lw_entry_max(int64_t a, int64_t b) { return a > b ? a : b; }
"""

_FORMS: dict[object, str] = {
    UnaryOp.Neg: "LW_ENTRY_CHECKED(sub, 0, {})",
    UnaryOp.Not: "!{}",
    BinaryOp.Add: "LW_ENTRY_CHECKED(add, {}, {})",
    BinaryOp.Sub: "LW_ENTRY_CHECKED(sub, {}, {})",
    BinaryOp.Mul: "LW_ENTRY_CHECKED(mul, {}, {})",
    BinaryOp.Div: "lw_entry_div({}, {})",
    BinaryOp.Mod: "lw_entry_mod({}, {})",
    BinaryOp.And: "({} && {})",
    BinaryOp.Or: "({} || {})",
    Function.Min: "lw_entry_min({}, {})",
    Function.Max: "lw_entry_max({}, {})",
    Function.Select: "({} ? {} : {})",
    **{op: f"({{}} {BINARY[op]} {{}})" for op in COMPARISONS},
}


class _LeftToPython(Exception):
    """An expression that only the Python checker evaluates."""


def words_of(signature: Signature, call: BoundCall) -> list[int]:
    words = []
    for p in signature.proc.params:
        if array := call.arrays.get(p.name):
            words += [address_of(array.data), *array.strides, *array.shape]
        else:
            words.append(call.values[p.name])
    return words


def entry_source(library: Library, kernel_file: str, functions: Iterable[str]) -> str:
    # Each call starts with its configs at zero: the assertions were checked on that footing.
    is_configured = _CONFIGS in identifiers(library.source)
    reset = f"__builtin_memset(&{_CONFIGS}, 0, sizeof {_CONFIGS})" if is_configured else "(void)0"
    heading = [f'#include "{kernel_file}"', "#include <stdint.h>"]
    return "\n".join([*heading, f"#define LW_ENTRY_RESET {reset}", _PRELUDE, *functions])


def enter_function(proc: ir.Proc, entry: Entry, name: str = ENTER) -> list[str]:
    args = ", ".join(map(_EntryWriter(proc).argument, proc.params, entry.param_types))
    return [
        f"LW_ENTRY_EXPORT int {name}(const int64_t *lw_entry_w) {{",
        "    (void)lw_entry_w;",
        "    LW_ENTRY_RESET;",
        f"    return {entry.c_name}({args});",
        "}\n",
    ]


def admit_function(signature: Signature) -> list[str]:
    try:
        checks = list(_EntryWriter(signature.proc).admission(signature))
    except _LeftToPython:
        checks = ["return 0;"]
    return [
        f"LW_ENTRY_EXPORT int {ADMIT}(int64_t *lw_entry_w, int lw_entry_infer) {{",
        "    (void)lw_entry_w, (void)lw_entry_infer;",
        *(f"    {line}" for line in checks),
        "}\n",
    ]


class _EntryWriter:
    def __init__(self, proc: ir.Proc) -> None:
        self._first_word: dict[Sym, int] = {}
        self._rank = {p.name: len(p.shape) for p in proc.params}
        count = 0
        for p in proc.params:
            self._first_word[p.name] = count
            count += 1 + 2 * len(p.shape)

    def _word(self, name: Sym, offset: int = 0) -> str:
        return f"lw_entry_w[{self._first_word[name] + offset}]"

    def _stride(self, name: Sym, axis: int) -> str:
        return self._word(name, 1 + axis)

    def _extent(self, name: Sym, axis: int) -> str:
        return self._word(name, 1 + self._rank[name] + axis)

    def argument(self, p: ir.Param, c_type: str) -> str:
        if not is_buffer(p):
            return self._word(p.name)
        pointer = f"(void *)(intptr_t){self._word(p.name)}"
        if not p.is_window:
            return pointer
        strides = ", ".join(self._stride(p.name, axis) for axis in range(len(p.shape)))
        return f"({c_type}){{{pointer}, {{{strides}}}}}"

    def admission(self, signature: Signature) -> Iterator[str]:
        """The checks of `Signature.bind` that depend on the proc's expressions."""
        limit = signature.size_limit
        yield "int lw_entry_overflow = 0;"
        if signature.unsolved:
            yield "if (lw_entry_infer) return 0;"
        for size, terms, divisor in signature.solutions:
            total = "0"
            for factor, term in terms:
                value = self._extent(*term) if isinstance(term, Extent) else self._expr(term)
                product = _FORMS[BinaryOp.Mul].format(_literal(factor), value)
                total = _FORMS[BinaryOp.Add].format(total, product)
            quotient = _FORMS[BinaryOp.Div].format(total, _literal(divisor))
            yield f"if (lw_entry_infer) {self._word(size)} = {quotient};"
        for p in signature.proc.params:
            if not is_buffer(p) and not p.type.is_bool():
                least, value = 1 if p.type is ScalarType.Size else -limit, self._word(p.name)
                yield f"if ({value} < {_literal(least)} || {value} > {_literal(limit)}) return 0;"
            for axis, extent in enumerate(p.shape):
                yield f"if ({self._extent(p.name, axis)} != {self._expr(extent)}) return 0;"
        for stride, pinned in signature.pins:
            is_free = f"{self._extent(stride.name, stride.dim)} == 1"
            yield f"if ({is_free}) {self._expr(stride)} = {self._expr(pinned)};"
        for pred in signature.proc.preds:
            yield f"if (!{self._expr(pred)}) return 0;"
        yield "return !lw_entry_overflow;"

    def _expr(self, e: ir.Expr) -> str:
        match e:
            case ir.Var():
                return self._word(e.name)
            case ir.Stride():
                return self._stride(e.name, e.dim)
            case ir.Const() if e.type.is_control():
                return _literal(int(e.value))
            case ir.Unary(op) | ir.Binary(op) | ir.Intrinsic(op) if op in _FORMS:
                return _FORMS[op].format(*map(self._expr, operands(e)))
        raise _LeftToPython


def _literal(value: int) -> str:
    if abs(value) >= 2**63:
        raise _LeftToPython
    return f"({value}LL)"
