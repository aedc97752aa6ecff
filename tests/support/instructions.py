"""Look at the instructions of a platform module."""

import re

from loopwright import Procedure


def exported(module):
    values = (getattr(module, name) for name in module.__all__)
    return [value for value in values if isinstance(value, Procedure)]


def operands(p):
    """Each parameter's name, and its declaration."""
    head = " ".join(str(p).partition("):")[0].partition("(")[2].split())
    return dict(param.split(": ") for param in re.split(r", (?=\w+: )", head) if param)


def assert_signatures(names, signatures):
    """`signatures` has words like `name(dst,src)`, with the operands in their order."""
    for entry in signatures.split():
        name, _, params = entry.rstrip(")").partition("(")
        assert names[name].name() == name
        assert list(operands(names[name])) == params.split(",")
