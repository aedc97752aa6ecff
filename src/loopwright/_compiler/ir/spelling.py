"""How the language spells types, operators and functions. The parser and printer share it."""

from __future__ import annotations

import inspect
import keyword
import unicodedata

from .nodes import BinaryOp, Function, ReduceOp, ScalarType, UnaryOp

TYPES = {str(t): t for t in ScalarType if t is not ScalarType.Int}
FUNCTIONS = {f.name.lower(): f for f in Function}

UNARY = {UnaryOp.Neg: "-", UnaryOp.Not: "not ", UnaryOp.Invert: "~"}

BINARY = {
    BinaryOp.Or: "or",
    BinaryOp.And: "and",
    BinaryOp.Lt: "<",
    BinaryOp.Le: "<=",
    BinaryOp.Eq: "==",
    BinaryOp.Ne: "!=",
    BinaryOp.Gt: ">",
    BinaryOp.Ge: ">=",
    BinaryOp.BitOr: "|",
    BinaryOp.BitXor: "^",
    BinaryOp.BitAnd: "&",
    BinaryOp.Shl: "<<",
    BinaryOp.Shr: ">>",
    BinaryOp.Add: "+",
    BinaryOp.Sub: "-",
    BinaryOp.Mul: "*",
    BinaryOp.Div: "/",
    BinaryOp.Mod: "%",
}

COMPARISONS = frozenset(
    {BinaryOp.Lt, BinaryOp.Le, BinaryOp.Eq, BinaryOp.Ne, BinaryOp.Gt, BinaryOp.Ge}
)
CONNECTIVES = frozenset({BinaryOp.And, BinaryOp.Or})
BITWISE = frozenset({BinaryOp.BitAnd, BinaryOp.BitOr, BinaryOp.BitXor, BinaryOp.Shl, BinaryOp.Shr})

# The operation with which each reduction combines the old value and the new.
REDUCERS: dict[ReduceOp, BinaryOp | Function] = {
    ReduceOp.Add: BinaryOp.Add,
    ReduceOp.Mul: BinaryOp.Mul,
    ReduceOp.BitAnd: BinaryOp.BitAnd,
    ReduceOp.BitOr: BinaryOp.BitOr,
    ReduceOp.BitXor: BinaryOp.BitXor,
    ReduceOp.Max: Function.Max,
    ReduceOp.Min: Function.Min,
}
REDUCTIONS = {combine: op for op, combine in REDUCERS.items()}


def tidy_doc(doc: str) -> str | None:
    """A docstring as a proc keeps it, which is how it reads back after it is printed."""
    return "\n".join(line.rstrip() for line in inspect.cleandoc(doc).strip().split("\n")) or None


def is_name(text: object) -> bool:
    """Can `text` name a variable or a proc, and be read back as the same name?"""
    return (
        isinstance(text, str)
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and unicodedata.normalize("NFKC", text) == text
    )
