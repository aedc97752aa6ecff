"""Make a case smaller for as long as it shows a fault of the same kind."""

import ast
import re

from loopwright._compiler.ir.traverse import call_order

from . import native, trial
from .faults import Case, Fault, Finding
from .library import SCOPE

_MOST_TRIES = 600
_CURSOR = re.compile(r"(?<=stmt\(p, )\d+")


def fault_of(case, c_flags=None):
    try:
        state = trial.replay(case)
        if state and state.is_emittable and c_flags is not None:
            native.check([state], c_flags)
    except Fault as fault:
        return fault
    return None


def _fewer_steps(case):
    for count in range(len(case.steps) - 1, 0, -1):
        try:
            state = trial.replay(Case(case.program, case.steps[:count]))
        except Fault:
            continue
        if state:
            # Start from the text of a later proc.
            procs = [type(state.p)(proc) for proc in call_order([state.p.node()])]
            text = "\n\n".join(
                ast.unparse(ast.parse(str(p))) for p in procs if p.name() not in SCOPE
            )
            yield Case(text.replace(" @ DRAM,", ",").replace(" @ DRAM)", ")"), case.steps[count:])
    for k in range(len(case.steps)):
        yield Case(case.program, case.steps[:k] + case.steps[k + 1 :])


def _numbered(body):
    for s in body:
        if not isinstance(s, ast.Assert):
            yield s
            yield from _numbered(getattr(s, "body", []) + getattr(s, "orelse", []))


def _simpler(node):
    """What could stand in a node's place."""
    match node:
        case ast.For() | ast.If():
            return [[], node.body, node.orelse]
        case ast.FunctionDef() | ast.arg() | ast.stmt():
            return [[]]
        case ast.BinOp():
            return [node.left, node.right]
        case ast.BoolOp():
            return node.values
        case ast.Call():
            return node.args
        case ast.UnaryOp():
            return [node.operand]
        case ast.Subscript():
            return [ast.Constant(1)]
    return []


def _slots(tree):
    """Each node, outermost first, with where it is held."""
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            for node in value if isinstance(value, list) else [value]:
                if isinstance(node, ast.AST):
                    yield parent, field, node


def _smaller_programs(case):
    tree = ast.parse(case.program)
    old = list(_numbered(tree.body[-1].body))
    for parent, field, node in list(_slots(tree)):
        held = getattr(parent, field)
        for other in _simpler(node):
            if isinstance(held, list):
                at = held.index(node)
                other = held[:at] + (other if isinstance(other, list) else [other]) + held[at + 1 :]
            setattr(parent, field, other)
            if tree.body and isinstance(tree.body[-1], ast.FunctionDef):
                new = {s: k for k, s in enumerate(_numbered(tree.body[-1].body))}
                text = ast.unparse(tree)
                setattr(parent, field, held)
                for steps in dict.fromkeys([_renumbered(case.steps, old, new), case.steps]):
                    yield Case(text, steps)
            setattr(parent, field, held)


def _renumbered(steps, old, new):
    def number(found):
        k = int(found[0])
        return str(new.get(old[k], k) if k < len(old) else k - len(old) + len(new))

    return tuple(_CURSOR.sub(number, step) for step in steps)


def shrink(finding):
    """Only a fault of the C is sought in the C, where a try costs far more."""
    c_flags = native.SANITIZED if finding.kind.startswith("the C") else None
    tries, seen = _MOST_TRIES if c_flags is None else _MOST_TRIES // 10, {finding.case}
    while True:
        for case in (c for more in (_fewer_steps, _smaller_programs) for c in more(finding.case)):
            if case in seen:
                continue
            seen.add(case)
            if len(seen) > tries:
                return finding
            fault = fault_of(case, c_flags)
            if fault and fault.kind == finding.kind:
                finding = Finding(fault.kind, fault.detail, case)
                break
        else:
            return finding
