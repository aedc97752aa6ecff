"""Print a proc with a cursor's place marked."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import nodes as ir
from ...ir.printer import Line, join_lines, proc_lines
from ...ir.traverse import walk


def _extent(proc: ir.Proc, stmts: Sequence[ir.Stmt]) -> tuple[list[Line], int, int]:
    """The proc's lines, and the range of those that show `stmts`."""
    lines = proc_lines(proc, with_asserts=False)
    held = set(walk(stmts))
    numbers = [number for number, line in enumerate(lines) if line.stmt in held]
    return lines, numbers[0], numbers[-1] + 1


def marked_part(proc: ir.Proc, holder: ir.Stmt | ir.Param, label: str) -> str:
    lines = proc_lines(proc, with_asserts=False)
    start = next((number for number, line in enumerate(lines) if line.stmt is holder), 0)
    lines[start] = lines[start]._replace(text=f"{lines[start].text}  # <-- {label}")
    return join_lines(lines)


def marked_stmt(proc: ir.Proc, stmt: ir.Stmt) -> str:
    return marked_part(proc, stmt, "NODE")


def marked_block(proc: ir.Proc, stmts: Sequence[ir.Stmt]) -> str:
    lines, start, stop = _extent(proc, stmts)
    depth = lines[start].depth
    lines[start:stop] = [
        Line(depth, "# BLOCK START"),
        *lines[start:stop],
        Line(depth, "# BLOCK END"),
    ]
    return join_lines(lines)


def marked_gap(proc: ir.Proc, anchor: ir.Stmt, side: str) -> str:
    lines, start, stop = _extent(proc, [anchor])
    lines.insert(start if side == "Before" else stop, Line(lines[start].depth, f"[GAP - {side}]"))
    return join_lines(lines)
