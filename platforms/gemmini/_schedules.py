"""Steps that schedules for Gemmini share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from loopwright import (
    ArgumentTypeError,
    ExoType,
    Memory,
    ParseFragmentError,
    Procedure,
    SchedulingError,
    ir,
)
from loopwright.cursors import (
    AssignConfigCursor,
    BlockCursor,
    CallCursor,
    Cursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    StmtCursor,
    WindowStmtCursor,
)
from loopwright.primitives import (
    autofission,
    autolift_alloc,
    call_eqv,
    delete_config,
    inline,
    inline_window,
    replace,
    set_memory,
    set_precision,
    simplify,
    write_config,
)

from ._instructions import instruction
from ._table import ROWS, Split


def hoist_configs(p: Procedure) -> Procedure:
    """Split each instruction that has a `_v2` in two, and lift the halves that configure.

    Those that would write what their fields already hold are deleted. An instruction stays whole
    if another relies on the same fields meanwhile.
    """
    _require_proc(p)
    for call in list(_calls(p.body())):
        name = call.subproc().name()
        if f"{name}_v2" in ROWS and call.subproc() == instruction(name):
            with contextlib.suppress(SchedulingError):
                p, name = call_eqv(p, call, instruction(f"{name}_v2")), f"{name}_v2"
        if isinstance(ROWS.get(name), Split):
            p = _split_and_lifted(p, call)
        elif _only_configures(call):
            p = _lifted(p, p.forward(call))
    return simplify(p)


def lift_config(p: Procedure, config_str: str | Cursor) -> Procedure:
    """Move a call that only writes configs out of every loop and `if` that it can leave.

    It is deleted if its fields hold those values already.
    """
    _require_proc(p)
    call = p.forward(config_str) if isinstance(config_str, Cursor) else p.find(config_str)
    if not isinstance(call, CallCursor) or not _only_configures(call):
        raise ArgumentTypeError(
            "expected a call that writes config fields and does nothing else",
            at=call,
            hint="split the instruction first: `call_eqv` its `_v2`, then `inline` that",
        )
    return _lifted(p, call)


def _require_proc(p: Procedure) -> None:
    if not isinstance(p, Procedure):
        raise ArgumentTypeError(f"the first argument must be a Procedure, not {p!r}")


def _calls(block: BlockCursor) -> Iterator[CallCursor]:
    for s in block:
        if isinstance(s, CallCursor):
            yield s
        if isinstance(s, ForCursor | IfCursor):
            yield from _calls(s.body())
        if isinstance(s, IfCursor) and isinstance(orelse := s.orelse(), BlockCursor):
            yield from _calls(orelse)


def _only_configures(call: CallCursor) -> bool:
    return all(isinstance(s, ir.WriteConfig) for s in call.subproc().node().body)


def _split_and_lifted(p: Procedure, call: CallCursor) -> Procedure:
    block = call.as_block()
    p = inline(p, call)
    windows = [s for s in p.forward(block) if isinstance(s, WindowStmtCursor)]
    # Steps cost less once no loop writes a config, so the windows wait.
    p = _lifted(p, next(_calls(p.forward(block))))
    for window in windows:
        p = inline_window(p, window)
    return p


def _lifted(p: Procedure, call: CallCursor) -> Procedure:
    """Write the fields further out, and then the call changes nothing and can go."""
    holders: list[StmtCursor] = [call]
    while isinstance(parent := holders[0].parent(), StmtCursor):
        holders.insert(0, parent)
    # Only an earlier write can make it redundant; a later one would be left to configure less.
    if any(_before(p, call)):
        with contextlib.suppress(SchedulingError):
            return delete_config(p, call)
    for holder in holders:
        for first in dict.fromkeys([holder.expand(None, 0)[0], holder]):
            if first != call:
                with contextlib.suppress(SchedulingError, ParseFragmentError):
                    return delete_config(_configured(p, first, call), call)
    return p


def _before(p: Procedure, call: CallCursor) -> Iterator[CallCursor]:
    for other in _calls(p.body()):
        if other == call:
            return
        if other.subproc() == call.subproc():
            yield other


def _configured(p: Procedure, at: StmtCursor, call: CallCursor) -> Procedure:
    """With a copy of the call before a statement."""
    callee = call.subproc()
    pairs = zip(callee.args(), call.args(), strict=True)
    given = {param.name(): _outside_windows(call.proc(), arg) for param, arg in pairs}
    for write in callee.body():
        assert isinstance(write, AssignConfigCursor)
        value = str(write.rhs())
        p = write_config(p, at.before(), write.config(), write.field(), given.get(value, value))
    return replace(p, p.forward(at).expand(len(callee.body()), 0), callee)


def _outside_windows(p: Procedure, value: ExprCursor) -> str:
    """Its text, with a window's stride as that of the buffer, which is in scope further out."""
    stride = value.node()
    if not isinstance(stride, ir.Stride):
        return str(value)
    windows = {s.name: s.window for s in ir.walk(p.node().body) if isinstance(s, ir.WindowStmt)}
    name, dim = stride.name, stride.dim
    while isinstance(window := windows.get(name), ir.Window):
        axes = [axis for axis, i in enumerate(window.idx) if isinstance(i, ir.Interval)]
        name, dim = window.name, axes[dim]
    return f"stride({name.name}, {dim})"


def set_prec_mem(
    p: Procedure, bufname: str | Cursor, precision: str | ExoType, memory: type[Memory]
) -> Procedure:
    """`set_precision`, then `set_memory`."""
    return set_memory(set_precision(p, bufname, precision), bufname, memory)


def old_fission_after(proc: Procedure, stmt_pattern: str, n_lifts: int = 1) -> Procedure:
    """`autofission` after each match of the pattern."""
    _require_proc(proc)
    for s in proc.find_all(stmt_pattern):
        if not isinstance(s, StmtCursor | BlockCursor):
            raise ArgumentTypeError(f"`{stmt_pattern}` must match statements", at=s)
        proc = autofission(proc, s.after(), n_lifts)
    return proc


def old_lift_alloc(
    proc: Procedure,
    stmt_pat: str,
    n_lifts: int = 1,
    mode: str = "row",
    size: int | None = None,
    keep_dims: bool = True,
) -> Procedure:
    """`autolift_alloc`, which here keeps the dimensions unless told not to."""
    return autolift_alloc(proc, stmt_pat, n_lifts, mode, size, keep_dims)
