"""The table of moves."""

from loopwright import ir

from ..picker import NoChoice

MOVES = {}
WEIGHTS = {}
SCOPES, WRITES = ir.For | ir.If, ir.Assign | ir.Reduce
_METHODS = ("partial_eval", "transpose", "add_assertion")


def move(weight=1.0):
    """Register a function that returns the text of a primitive's arguments after `p`."""

    def register(function):
        MOVES[function.__name__], WEIGHTS[function.__name__] = function, weight
        return function

    return register


def step_for(name, pick):
    """A call of this primitive; None if the proc gives it nothing to work on."""
    try:
        arguments = MOVES[name](pick)
    except NoChoice:
        return None
    except (AttributeError, IndexError):
        # A wild choice fell on a statement of another kind, from which no arguments follow.
        arguments = str(pick.one(*pick.spots))
    if name in _METHODS:
        return f"p.{name}({arguments})"
    return f"{name}(p, {arguments})" if arguments else f"{name}(p)"


def unsafe(pick, keyword):
    return f", {keyword}=True" if pick.chance(0.02) else ""
