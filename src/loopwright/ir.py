"""A read-only, typed view of the IR, for analyses of your own.

`p.node()` and `cursor.node()` give the nodes. They are frozen, compare by identity, and suit
`match`. Their fields are public; their constructors and `Proc.step` are not.
"""

from ._compiler.ir.base import Node, Span, Sym
from ._compiler.ir.nodes import (
    Alloc,
    Assign,
    Binary,
    BinaryOp,
    Bitcast,
    Call,
    Cast,
    Const,
    Expr,
    ExternCall,
    For,
    Function,
    If,
    Instr,
    Interval,
    Intrinsic,
    LoopKind,
    Param,
    Pass,
    Point,
    Proc,
    Read,
    ReadConfig,
    Reduce,
    ReduceOp,
    ScalarType,
    Stmt,
    Stride,
    Subscript,
    Unary,
    UnaryOp,
    Var,
    Window,
    WindowStmt,
    WriteConfig,
)
from ._compiler.ir.printer import describe as _describe
from ._compiler.ir.printer import print_proc as _print_proc
from ._compiler.ir.traverse import blocks, operands, subexprs, walk

__all__ = [
    "Alloc",
    "Assign",
    "Binary",
    "BinaryOp",
    "Bitcast",
    "Call",
    "Cast",
    "Const",
    "Expr",
    "ExternCall",
    "For",
    "Function",
    "If",
    "Instr",
    "Interval",
    "Intrinsic",
    "LoopKind",
    "Node",
    "Param",
    "Pass",
    "Point",
    "Proc",
    "Read",
    "ReadConfig",
    "Reduce",
    "ReduceOp",
    "ScalarType",
    "Span",
    "Stmt",
    "Stride",
    "Subscript",
    "Sym",
    "Unary",
    "UnaryOp",
    "Var",
    "Window",
    "WindowStmt",
    "WriteConfig",
    "blocks",
    "operands",
    "subexprs",
    "text_of",
    "walk",
]


def text_of(node: Node) -> str:
    """A proc as it prints; of a loop or an `if`, the first line; of anything else, all."""
    return _print_proc(node) if isinstance(node, Proc) else _describe(node)
