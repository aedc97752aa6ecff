"""The text that takes a core from the number of an item to the variables of the `par` loops."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ir
from loopwright.targets import Facts

from ._expressions import Expressions, Identifiers, grouped
from ._operations import Work
from ._sharing import Line, Sharing, extent_of

# For each line: the coordinate that varies along it, and the side of the team that it is.
_AXES = {Line.Row: ("x", "width"), Line.Column: ("y", "height")}


class Grid:
    """An item is one iteration for each core of a team. Items are numbered row-major."""

    def __init__(self, work: Work, sharing: Sharing, names: Identifiers) -> None:
        self._work, self._along, self._names = work, sharing.along, names
        self._exprs = Expressions(names, Facts.of(work.proc))

    def extents(self, loops: Sequence[ir.For]) -> list[str]:
        return [self._exprs.index(extent_of(loop)) for loop in loops]

    def constants(self) -> dict[str, str]:
        found = {}
        for line, loops in self._along.items():
            axis, side = _AXES[line]
            first, *rest = extents = self.extents(loops)
            found[f"lw_{side}"] = " * ".join(map(grouped, extents)) if rest else first
            found[f"lw_{axis}_steps"] = f"(lw_{side} + lw_team_{side} - 1) / lw_team_{side}"
        return found

    def variables(self) -> dict[str, str]:
        """Each may use those before it."""
        spread = [loop for loops in self._along.values() for loop in loops]
        outer = [loop for loop in self._work.grid if loop not in spread]
        lines = list(reversed(self._along))
        steps = [f"lw_{_AXES[line][0]}_steps" for line in lines]
        digits = _digits("lw_item", [*self.extents(outer), *steps])
        found, offsets = {}, dict(zip(outer, digits, strict=False))
        for line, step in zip(lines, digits[len(outer) :], strict=True):
            (axis, side), loops = _AXES[line], self._along[line]
            found[f"lw_{axis}"] = f"{step} * lw_team_{side} + lw_team_{axis}"
            offsets |= zip(loops, _digits(f"lw_{axis}", self.extents(loops)), strict=True)
        for loop in self._work.grid:
            lo = grouped(self._exprs.text(loop.lo))
            found[self._names[loop.name]] = offsets[loop] + (f" + {lo}" if lo != "0" else "")
        return found

    def is_inside(self, but_for: Line | None = None) -> str:
        """Has this core an iteration? At the grid's edge, a team overhangs."""
        axes = (_AXES[line] for line in self._along if line is not but_for)
        return " && ".join(f"lw_{axis} < lw_{side}" for axis, side in axes)


def _digits(number: str, extents: Sequence[str]) -> list[str]:
    divisors = [f" / {grouped(n)}" for n in extents]
    return [
        number + "".join(divisors[place + 1 :]) + (f" % {grouped(extent)}" if place else "")
        for place, extent in enumerate(extents)
    ]
