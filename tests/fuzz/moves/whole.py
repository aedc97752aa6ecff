"""Moves on the proc as a whole."""

from loopwright._compiler.ir.traverse import is_buffer

from .buffers import declaration
from .registry import move


@move(0.2)
def rename(pick):
    return repr(pick.one("q", "kernel", "main", "exp", "not a name"))


@move(0.2)
def make_instr(pick):
    return repr(pick.one("work();", "work();", "work({n});", "work({nothing});"))


@move(0.25)
def partial_eval(pick):
    param = pick.one(*(param for param in pick.p.node().params if not is_buffer(param)))
    return (
        f"{param.name}={pick.chance(0.5) if param.type.is_bool() else pick.one(1, 2, 2, 3, 4, -1)}"
    )


@move(0.3)
def transpose(pick):
    return declaration(pick, lambda param: len(param.shape) == 2)


@move(0.25)
def add_assertion(pick):
    windows = [param.name for param in pick.p.node().params if param.is_window]
    strides = [f"stride({name}, 0) == 1" for name in windows]
    sizes = [f"{v} {test}" for v in pick.variables(pick.spots[0]) for test in ("> 1", "% 2 == 0")]
    return repr(pick.one(pick.condition(pick.spots[0]), "Cfg.on", *sizes, *strides)) + ", [Cfg]"
