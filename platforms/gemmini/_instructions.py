"""Make a row of the table into a proc, when it is first asked for."""

from __future__ import annotations

import functools
import threading

from loopwright import Procedure, ir, parse_proc
from loopwright.externs import relu
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.primitives import (
    bind_config,
    delete_config,
    make_instr,
    rename,
    replace,
    write_config,
)

from ._configs import CONFIGS
from ._macros import PRELUDE
from ._meanings import Meaning
from ._table import ROWS, Split

_SCOPE = {
    **{named.name(): named for named in CONFIGS},
    "GEMM_SCRATCH": GEMM_SCRATCH,
    "GEMM_ACCUM": GEMM_ACCUM,
    "relu": relu,
}
# `replace` knows a callee by its identity, so two threads must not each make one.
_MAKING = threading.RLock()


def instruction(name: str) -> Procedure:
    with _MAKING:
        return _made(name)


def is_queued(proc: ir.Proc) -> bool:
    """Is this an instruction, ours or a user's, that Gemmini runs?"""
    return proc.instr is not None and "gemmini_" in proc.instr.template


@functools.cache
def _made(name: str) -> Procedure:
    row = ROWS[name]
    p = _split(row) if isinstance(row, Split) else _parsed(row.meaning, *row.needs)
    p = rename(p, name)
    if row.template is None:
        return p
    return make_instr(p, row.template, PRELUDE if "gemmini_" in row.template else "")


@functools.cache
def _parsed(meaning: Meaning, *needs: str) -> Procedure:
    """Instructions of one meaning share this ancestor, so `call_eqv` can swap them."""
    callees = {name: _made(name) for name in ("acc_scale", "clamp") if f"{name}(" in meaning.body}
    return parse_proc(meaning.text("gemmini", *needs), _SCOPE | callees)


@functools.cache
def _split(row: Split) -> Procedure:
    p, configure = _parsed(row.meaning), _made(row.configure)
    work, params = p.body()[0], [arg.name() for arg in p.args()]
    for write, value in zip(configure.node().body, row.values, strict=True):
        assert isinstance(write, ir.WriteConfig)
        p = write_config(p, work.before(), write.config, write.field, value)
        if value in params:
            p = bind_config(p, p.forward(work).find(value), write.config, write.field)
            p = delete_config(p, p.forward(work).find(f"{write.config.name()}.{write.field} = _"))
    p = replace(p, work, _made(row.act))
    return replace(p, p.body(), configure)
