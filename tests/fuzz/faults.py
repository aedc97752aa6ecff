"""What the fuzzer finds, and the case that leads to it."""

import textwrap
from typing import NamedTuple


class Fault(Exception):
    """A broken promise. Faults of one `kind` are taken for the same while shrinking."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}\n{detail}".strip())
        self.kind, self.detail = kind, detail


class Case(NamedTuple):
    """A program's text, and steps: Python expressions that each make the next `p`."""

    program: str
    steps: tuple[str, ...] = ()

    def then(self, step):
        return Case(self.program, (*self.steps, step))

    def __str__(self):
        lines = ["from fuzz.library import *", "", f'p = program("""\n{self.program}\n""")']
        for step in self.steps:
            lines.append(f"p{', _' if step.startswith('extract_subproc') else ''} = {step}")
        return "\n".join(lines)


class Finding(NamedTuple):
    kind: str
    detail: str
    case: Case

    def __str__(self):
        return textwrap.indent(f"{self.kind}\n{self.detail}".strip(), "# ") + f"\n{self.case}"


def primitive_of(step):
    return step.removeprefix("p.").partition("(")[0]
