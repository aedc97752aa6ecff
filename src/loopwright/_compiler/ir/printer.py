"""Print the IR in the language that it was parsed from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from . import nodes as ir
from .base import Node, Sym, cached_on_node
from .linebreaks import wrap
from .nodes import BinaryOp
from .spelling import BINARY, COMPARISONS, REDUCERS, UNARY
from .traverse import blocks, call_order, operands, subexprs

INDENT = "    "
INSTR_MARK = "# @instr "
INSTR_CONTINUATION = "#".ljust(len(INSTR_MARK))

# Python's, loosest first.
_LEVELS = ["or", "and", "not", "< <= == != > >=", "|", "^", "&", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_TIGHTEST = len(_LEVELS)

# Words that a variable would hide from the parser if it were printed under their name.
_LITERAL_WORDS = frozenset({"inf", "nan"})


class Line(NamedTuple):
    depth: int
    text: str
    stmt: ir.Stmt | None = None
    is_code: bool = True


class Printer:
    """Names each symbol as it is declared: a name that is already in scope gets a number."""

    def __init__(self, reserved: frozenset[str] = frozenset()) -> None:
        self._names: dict[Sym, str] = {}
        self._in_scope = set(reserved)

    def declare(self, sym: Sym) -> str:
        name, number = sym.name, 0
        while name in self._in_scope:
            number += 1
            name = f"{sym.name}_{number}"
        self._in_scope.add(name)
        self._names[sym] = name
        return name

    def name(self, sym: Sym) -> str:
        return self._names.get(sym, sym.name)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = set(self._in_scope)
        yield
        self._in_scope = outer

    def expr(self, e: ir.Expr, within: int = 0) -> str:
        match e:
            case ir.Var():
                return self.name(e.name)
            case ir.Read():
                return self._element(e.name, e.idx)
            case ir.Const():
                return repr(e.value)
            case ir.Unary() if (value := _negated_literal(e)) is not None:
                return repr(value)
            case ir.Unary():
                level = _PRECEDENCE["not"] if e.op is ir.UnaryOp.Not else _TIGHTEST
                return _grouped(UNARY[e.op] + self.expr(e.arg, level), level < within)
            case ir.Binary():
                return self._binary(e, within)
            case ir.Cast():
                if e.type.is_indexable() and isinstance(e.arg, ir.Read | ir.ReadConfig):
                    return self.expr(e.arg)
                return f"{e.type}({self._operand(e.arg, alone=True)})"
            case ir.Bitcast():
                return f"bitcast({self.expr(e.arg)}, {e.type})"
            case ir.Intrinsic():
                return f"{e.function.name.lower()}({self._list(e.args)})"
            case ir.ExternCall():
                return f"{e.extern.name()}({self._list(e.args)})"
            case ir.Window():
                return f"{self.name(e.name)}[{', '.join(map(self.subscript, e.idx))}]"
            case ir.Stride():
                return f"stride({self.name(e.name)}, {e.dim})"
            case ir.ReadConfig():
                return f"{e.config.name()}.{e.field}"

    def _binary(self, e: ir.Binary, within: int) -> str:
        op = BINARY[e.op]
        level = _PRECEDENCE[op]
        if e.op in COMPARISONS:
            alone = not _has_control(e.lhs, e.rhs)
            lhs, rhs = (self._operand(side, alone, level + 1) for side in (e.lhs, e.rhs))
        else:
            lhs, rhs = self.expr(e.lhs, level), self.expr(e.rhs, level + 1)
        return _grouped(f"{lhs} {op} {rhs}", level < within)

    def _operand(self, e: ir.Expr, alone: bool, within: int = 0) -> str:
        """Print where data and index arithmetic are both allowed, so that it reads back."""
        is_data_index = any(isinstance(part, ir.Cast) for part in _index_leaves(e))
        if alone and is_data_index and not _has_control(e):
            if not isinstance(e, ir.Cast) or isinstance(e.arg, ir.Read | ir.ReadConfig):
                return _ExplicitCasts(self).expr(e, within)
        return self.expr(e, within)

    def _list(self, exprs: Sequence[ir.Expr]) -> str:
        return ", ".join(self.expr(e) for e in exprs)

    def _element(self, name: Sym, idx: Sequence[ir.Expr]) -> str:
        return f"{self.name(name)}[{self._list(idx)}]" if idx else self.name(name)

    def subscript(self, i: ir.Subscript) -> str:
        if isinstance(i, ir.Point):
            return self.expr(i.at)
        return f"{self.expr(i.lo)}:{self.expr(i.hi)}"

    def declaration(self, d: ir.Param | ir.Alloc) -> str:
        element = f"[{d.type}]" if isinstance(d, ir.Param) and d.is_window else str(d.type)
        shape = f"[{self._list(d.shape)}]" if d.shape else ""
        place = "" if d.type.is_indexable() else f" @ {d.mem.name()}"
        return f"{self.declare(d.name)}: {element}{shape}{place}"

    def heading(self, s: ir.Stmt) -> str:
        """A simple statement, or the first line of a compound one."""
        match s:
            case ir.Assign():
                return f"{self._element(s.name, s.idx)} = {self.expr(s.rhs)}"
            case ir.Reduce():
                target, combine = self._element(s.name, s.idx), REDUCERS[s.op]
                if isinstance(combine, BinaryOp):
                    return f"{target} {BINARY[combine]}= {self.expr(s.rhs)}"
                return f"{target} = {combine.name.lower()}({target}, {self.expr(s.rhs)})"
            case ir.WriteConfig():
                return f"{s.config.name()}.{s.field} = {self.expr(s.rhs)}"
            case ir.Pass():
                return "pass"
            case ir.If():
                return f"if {self.expr(s.cond)}:"
            case ir.For():
                bounds = self._list((s.lo, s.hi)) + (f", threads={s.threads}" if s.threads else "")
                return f"for {self.declare(s.name)} in {s.kind.name.lower()}({bounds}):"
            case ir.Alloc():
                return self.declaration(s)
            case ir.Call():
                return f"{s.callee.name}({self._list(s.args)})"
            case ir.WindowStmt():
                window = self.expr(s.window)
                return f"{self.declare(s.name)} = {window}"

    def block(self, stmts: Sequence[ir.Stmt], depth: int) -> Iterator[Line]:
        with self._scope():
            for s in stmts:
                if isinstance(s, ir.For):
                    with self._scope():
                        yield Line(depth, self.heading(s), s)
                        yield from self.block(s.body, depth + 1)
                    continue
                yield Line(depth, self.heading(s), s)
                if isinstance(s, ir.If):
                    yield from self.block(s.body, depth + 1)
                    if s.orelse:
                        yield Line(depth, "else:")
                        yield from self.block(s.orelse, depth + 1)

    def signature(self, proc: ir.Proc) -> str:
        return f"def {proc.name}({', '.join(map(self.declaration, proc.params))}):"


class _ExplicitCasts(Printer):
    """Spells out `index(...)` where the parser would otherwise see arithmetic on data."""

    def __init__(self, plain: Printer) -> None:
        self._plain = plain

    def expr(self, e: ir.Expr, within: int = 0) -> str:
        if isinstance(e, ir.Cast):
            return f"index({self._plain.expr(e.arg)})"
        if isinstance(e, ir.Unary | ir.Binary | ir.Intrinsic) and e.type.is_indexable():
            return super().expr(e, within)
        return self._plain.expr(e, within)


def _index_leaves(e: ir.Expr) -> Iterator[ir.Expr]:
    """The operands of index arithmetic that are not themselves arithmetic."""
    if not e.type.is_indexable():
        return
    match e:
        case ir.Unary():
            yield from _index_leaves(e.arg)
        case ir.Binary():
            yield from _index_leaves(e.lhs)
            yield from _index_leaves(e.rhs)
        case ir.Intrinsic():
            for arg in e.args:
                yield from _index_leaves(arg)
        case _:
            yield e


def _has_control(*exprs: ir.Expr) -> bool:
    leaves = (leaf for e in exprs for leaf in _index_leaves(e))
    return any(isinstance(leaf, ir.Var | ir.ReadConfig) for leaf in leaves)


def _negated_literal(e: ir.Expr) -> int | float | None:
    """Substitution can leave a minus on a literal, which reads back as one literal."""
    if not isinstance(e, ir.Unary) or e.op is not ir.UnaryOp.Neg:
        return None
    value = e.arg.value if isinstance(e.arg, ir.Const) else _negated_literal(e.arg)
    return None if value is None else -value


def _grouped(text: str, needed: bool) -> str:
    return f"({text})" if needed else text


def _docstring(doc: str) -> list[str]:
    is_plain = doc.replace("\n", "").isprintable() and not {'"', "\\"} & set(doc)
    if not is_plain:
        return [repr(doc)]
    return (f'"""{doc}\n"""' if "\n" in doc else f'"""{doc}"""').split("\n")


@cached_on_node
def _reserved(node: ir.Proc | ir.Stmt) -> frozenset[str]:
    exprs = () if isinstance(node, ir.Proc) else subexprs(operands(node))
    own = _LITERAL_WORDS & {repr(e.value).lstrip("-") for e in exprs if isinstance(e, ir.Const)}
    return own.union(*(_reserved(s) for block in blocks(node) for s in block))


def proc_lines(
    proc: ir.Proc, with_asserts: bool = True, kind: type[Printer] = Printer
) -> list[Line]:
    printer = kind(_reserved(proc))
    lines = [Line(0, printer.signature(proc))]
    if proc.instr:
        for number, text in enumerate(proc.instr.template.split("\n")):
            mark = INSTR_CONTINUATION if number else INSTR_MARK
            lines.append(Line(1, mark + text, is_code=False))
    if proc.doc:
        lines += [Line(1, text, is_code=False) for text in _docstring(proc.doc)]
    if with_asserts:
        lines += [Line(1, f"assert {printer.expr(pred)}") for pred in proc.preds]
    return [*lines, *printer.block(proc.body, 1)]


def join_lines(lines: Sequence[Line]) -> str:
    return "\n".join((INDENT * line.depth + line.text).rstrip() for line in lines)


def print_proc(proc: ir.Proc) -> str:
    """The proc's text, with long lines broken inside their brackets."""
    return "\n".join(
        wrap(line.text, len(INDENT) * line.depth) if line.is_code else join_lines([line])
        for line in proc_lines(proc)
    )


def describe(node: Node) -> str:
    """One line that shows a node in a message."""
    printer = Printer()
    if isinstance(node, ir.Expr):
        return printer.expr(node)
    if isinstance(node, ir.Stmt):
        return printer.heading(node)
    if isinstance(node, ir.Param):
        return printer.declaration(node)
    if isinstance(node, ir.Subscript):
        return printer.subscript(node)
    return f"def {node.name}" if isinstance(node, ir.Proc) else type(node).__name__


@cached_on_node
def fingerprint(proc: ir.Proc) -> str:
    """A digest of the text of a proc and of all that it calls."""
    import hashlib

    text = "\n".join(join_lines(proc_lines(p)) for p in call_order([proc]))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
