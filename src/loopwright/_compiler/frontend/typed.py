"""Find the text of a function that is in no file: typed at a prompt, or given to `python -c`.

A prompt's history is only a lead, since it holds old definitions and drops repeated lines. So a
text counts only if it compiles to what the function does.
"""

from __future__ import annotations
import __future__

import dis
import inspect
import os
import re
import sys
import tokenize
from collections.abc import Iterator
from types import CodeType

_OPERATIONS = ("LOAD_", "STORE_", "BINARY_OP", "COMPARE_OP", "UNARY_", "FOR_ITER")


def typed_lines(code: CodeType) -> list[str] | None:
    """The lines of the `def`, from the latest text that has it."""
    start = re.compile(rf"\s*def\s+{re.escape(code.co_name)}\s*\(")
    for text in _texts():
        lines = [f"{line}\n" for line in re.split(r"\r\n|\r|\n", text)]
        for first in reversed([k for k, line in enumerate(lines) if start.match(line)]):
            try:
                block = _with_repeats(inspect.getblock(lines[first:]), code)
            except (tokenize.TokenError, SyntaxError):
                continue
            if block:
                return block
    return None


def _texts() -> Iterator[str]:
    if ipython := sys.modules.get("IPython") and sys.modules["IPython"].get_ipython():
        yield from reversed(ipython.history_manager.input_hist_raw)
    if readline := sys.modules.get("readline"):
        count = readline.get_current_history_length()
        yield "\n".join(readline.get_history_item(k + 1) or "" for k in range(count))
    for argument in sys.orig_argv:
        yield re.sub(r"^-[A-Za-z]*?c", "", argument)


def _with_repeats(lines: list[str], code: CodeType) -> list[str] | None:
    """`lines`, with those repeated that make them compile to `code`; None if none do."""
    wanted = _operations(code)

    def agreement(candidate: list[str]) -> int:
        got = _operations(_compiled(candidate))
        if got == wanted:
            return len(wanted) + 1
        return len(os.path.commonprefix([got, wanted])) if len(got) < len(wanted) else -1

    reached = agreement(lines)
    while 0 <= reached <= len(wanted):
        lines = max((lines[: k + 1] + lines[k:] for k in range(len(lines))), key=agreement)
        before, reached = reached, agreement(lines)
        if reached <= before:
            return None
    return lines if reached >= 0 else None


def _compiled(lines: list[str]) -> CodeType | None:
    text = "if 1:\n" * lines[0][0].isspace() + "".join(lines)
    try:
        module = compile(text, "<typed>", "exec", __future__.annotations.compiler_flag)
    except (SyntaxError, ValueError):
        return None
    return next(const for const in module.co_consts if isinstance(const, CodeType))


def _operations(code: CodeType | None) -> list[str]:
    """What the code names and does, whatever its lines and the scopes of its names."""
    if code is None:
        return [""]
    return [
        *code.co_varnames[: code.co_argcount],
        *(
            repr(step.argval) if step.opname != "FOR_ITER" else "for"
            for step in dis.get_instructions(code)
            if step.opname.startswith(_OPERATIONS) and step.opname != "LOAD_CLOSURE"
            if step.opname != "LOAD_CONST" or not isinstance(step.argval, CodeType | None)
        ),
    ]
