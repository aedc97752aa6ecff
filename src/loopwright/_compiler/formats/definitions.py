"""The top of a replay script: its imports, and the procs that were written and not derived."""

from __future__ import annotations

import builtins
import keyword
import sys
from collections import defaultdict
from collections.abc import Callable

from ..frontend.parser import parse_function
from ..frontend.source import parse_statements, source_of_text
from ..frontend.typecheck import typecheck
from ..ir import nodes as ir
from ..ir.errors import LoopwrightError
from ..ir.history import ProcHandle
from ..ir.memory import DRAM
from ..ir.printer import INDENT, print_proc
from ..ir.traverse import callees
from .cursor_text import quoted
from .documents import document
from .encoding import Encoder
from .entries import used_by
from .shipped import CORE_HOMES, Named, home_of, name_of, untiled, unwrapped

_WIDTH = 96


class Namespace:
    """The names of a script, and what it imports."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {*reserved, *keyword.kwlist, *vars(builtins)}
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)
        self._given: dict[Named, str] = {}

    def fresh(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def imported(self, module: str, name: str) -> str:
        if name not in self._imports[module]:
            self._imports[module][name] = self.fresh(name)
        return self._imports[module][name]

    def shipped(self, thing: Named) -> str | None:
        home, name = home_of(thing), name_of(thing)
        if home is None:
            return None
        module = f"loopwright.{home}" if home in CORE_HOMES else f"loopwright.platforms.{home}"
        if unwrapped(getattr(sys.modules.get(module), name, None)) is thing:
            return self.imported(module, name)
        return f"{self.imported('loopwright.platforms', 'named')}({quoted(home)}, {quoted(name)})"

    def importable(self, thing: Named) -> str | None:
        """A user's own, from the module that has it."""
        for module, contents in list(sys.modules.items()):
            if module != "__main__" and all(part.isidentifier() for part in module.split(".")):
                for name, value in list(getattr(contents, "__dict__", {}).items()):
                    if _is(value, thing) and name.isidentifier():
                        return self.imported(module, name)
        return None

    def external(self, thing: Named) -> str:
        """An expression for what the script cannot define."""
        if isinstance(thing, type) and thing.tiling and untiled(thing) is not thing:
            return (
                f"{self.external(untiled(thing))}.tiled({', '.join(map(str, thing.tiling.tiles))})"
            )
        if thing not in self._given:
            found = self.shipped(thing) or self.importable(thing)
            self._given[thing] = found or self.imported("", name_of(thing))
        return self._given[thing]

    def lines(self) -> list[str]:
        lines = []
        for module, names in sorted(self._imports.items()):
            items = [a if a == b else f"{a} as {b}" for a, b in sorted(names.items())]
            start = f"from {module} import " if module else "# Define these first: "
            line = start + ", ".join(items)
            lines.append(bracketed(start, items) if module and len(line) > _WIDTH else line)
        return lines


def bracketed(start: str, items: list[str]) -> str:
    """`start(items)` on one line if it fits, and else with an item on each."""
    line = f"{start}({', '.join(items)})"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"{INDENT}{item}," for item in items), ")"])


def _is(value: object, thing: Named) -> bool:
    if isinstance(thing, ir.Proc):
        # By its exact class, since a deferred proc would be made if it were asked for its root.
        return type(value).__base__ is ProcHandle and unwrapped(value) is thing
    return value is thing


def _used(root: ir.Proc) -> list[Named]:
    things = (untiled(x) if isinstance(x, type) else x for x in used_by(root) if x is not DRAM)
    return list(dict.fromkeys(things))


def _reads_back(root: ir.Proc) -> bool:
    """The printer renames a variable that hides another, and patterns go by the old name."""
    source = source_of_text(print_proc(root), "<text>")
    names = {name_of(x): ProcHandle(x) if isinstance(x, ir.Proc) else x for x in _used(root)}
    try:
        twin = typecheck(parse_function(parse_statements(source)[0], source, names))  # type: ignore[arg-type]
    except LoopwrightError:
        return False
    ours, theirs = (Encoder(lambda thing: str(id(thing))).proc(p) for p in (root, twin))
    return bool(ours == theirs)


def _block(text: str) -> str:
    """A string literal that keeps the lines apart."""
    escaped = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
    return f"'''\n{escaped.rstrip()}\n'''" if text.replace("\n", "").isprintable() else repr(text)


def can_define(root: ir.Proc, names: Namespace) -> bool:
    """A user's instruction is spelt out if it cannot be imported, and its text tells all."""
    instr = root.instr
    if instr is None or instr.features or instr.traits or instr.ulps is not None:
        return instr is None
    return not names.importable(root) and _reads_back(root)


def definition(root: ir.Proc, names: Namespace, refer: Callable[[Named], str]) -> str:
    """An expression that makes the proc anew."""
    used = _used(root)
    if _reads_back(root):
        given = ", ".join(f"{quoted(name_of(x))}: {refer(x)}" for x in used)
        text = _block(print_proc(root))
        made = f"{names.imported('loopwright', 'parse_proc')}({text}, {{{given}}})"
    else:
        text, given = document(root, by_name=callees(root)), ", ".join(map(refer, used))
        made = f"{names.imported('loopwright', 'loads')}({_block(text)}, [{given}])"
    if root.instr and root.instr.c_global:
        make_instr = names.imported("loopwright.primitives", "make_instr")
        return f"{make_instr}({made}, {quoted(root.instr.template)}, {quoted(root.instr.c_global)})"
    return made
