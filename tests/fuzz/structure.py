"""Checks on a rewrite that need no run: identity, forwarding and printing."""

import re

from loopwright import InvalidCursorError, LoopwrightError, ir, parse_proc
from loopwright._compiler.ir.operators import operation

from .faults import Fault, primitive_of
from .library import expr, scope_of, statements

# These may remove statements anywhere.
_SWEEPING = {"simplify", "simplify_data", "delete_pass", "replace_all", "replace_once"}
_SWEEPING |= {"inline_buffer"}
# These may remove the statements that they are given, with all that those hold.
_CONSUMING = {
    *("unroll_loop", "specialize", "eliminate_dead_code", "join_loops", "merge_writes"),
    *("inline", "replace", "call_site_mem_aware_replace", "extract_subproc"),
    *("delete_buffer", "delete_config", "inline_assign", "inline_window", "unroll_buffer"),
    *("reuse_buffer", "delete_unread", "if_to_select"),
}
# These may remove loops or guards, but never the simple statements in them.
_UNLOOPING = {"remove_loop", "sum_in_closed_form", "mult_loops", "autofission", "remove_guard"}
_UNLOOPING |= {"recompute"}
# These turn a reduction into an assignment, or the reverse.
_RESPELLING = {"fold_into_reduce", "unfold_reduce", "use_fma"}
# These send the cursors to two statements to one.
_MERGING = {"fuse", "join_loops", "merge_writes"}


def check_unique(q):
    stmts = list(ir.walk(q.node().body))
    if len({s.id for s in stmts}) != len(stmts):
        raise Fault("two statements have one id")
    binders = [s for s in stmts if isinstance(s, ir.For | ir.Alloc | ir.WindowStmt)]
    names = [node.name for node in (*q.node().params, *binders)]
    if len(set(names)) != len(names):
        raise Fault("a symbol is declared twice")


def check_types(resolved):
    """A later step takes an expression's type on trust, as for the buffer that it binds it to."""
    for e in ir.subexprs(e for s in ir.walk(resolved.body) for e in ir.operands(s)):
        if operation(e) and e.type.is_numeric() and e.type is not ir.operands(e)[-1].type:
            raise Fault("an operation has another type than its operands", repr(e))


def _forwarded(q, cursor):
    try:
        new = q.forward(cursor)
    except InvalidCursorError:
        return None
    if new.proc() != q:
        raise Fault("a cursor was forwarded into another proc", repr(cursor))
    return new


def _expendable(step, stmts):
    name = primitive_of(step)
    if name in _SWEEPING or "p.body()" in step:
        return {c.node() for c in stmts}
    if name in _UNLOOPING:
        return {
            c.node()
            for c in stmts
            if isinstance(c.node(), ir.If if name == "remove_guard" else ir.For)
        }
    given = re.findall(r"stmt\(p, (\d+)\)(?:\.expand\(0, (\w+)\))?", step) * (name in _CONSUMING)
    blocks = (stmts[int(k)].expand(0, None if n == "None" else int(n or 0)) for k, n in given)
    return set(ir.walk(c.node() for block in blocks for c in block))


def check_forwarding(p, q, step, sample):
    """All statements are followed, and the gaps, blocks and expressions of a `sample` of them."""
    name, stmts = primitive_of(step), statements(p)
    expendable, landed = _expendable(step, stmts), {}
    for old in stmts:
        new = landed[old] = _forwarded(q, old)
        if not new:
            if old.node() not in expendable:
                raise Fault("a cursor to an untouched statement died", repr(old))
        elif name not in _MERGING:
            same_kind = type(new) is type(old) or name in _RESPELLING
            if not same_kind or new.node().span != old.node().span:
                raise Fault("a cursor went to another statement", f"{old!r} to {new!r}")
    alive = [new for new in landed.values() if new]
    if len(set(alive)) < len(alive) - (name in _MERGING):
        raise Fault("cursors to different statements met")
    for old in sample(stmts):
        _check_gap_and_block(q, old, landed)
        _check_expressions(q, old, landed[old], sample)
    for arg in sample(list(p.args())):
        new = _forwarded(q, arg)
        if new.name() != arg.name() if new else name != "partial_eval":
            raise Fault("a cursor to an argument went astray", repr(arg))
        if new and arg.is_tensor():
            _forwarded(q, arg.shape())


def _check_gap_and_block(q, old, landed):
    new = landed[old]
    if _forwarded(q, old.after()) != (new and new.after()):
        raise Fault("a gap left its anchor", repr(old))
    block = _forwarded(q, old.expand(0, 1))
    held = set(ir.walk(c.node() for c in block or ()))
    if any(landed[c] and landed[c].node() not in held for c in old.expand(0, 1)):
        raise Fault("a block lost a statement that survives", repr(old))


def _check_expressions(q, old, new, sample):
    paths = [((k,), e) for k, e in enumerate(ir.operands(old.node()))]
    for path, e in paths:
        paths += [((*path, k), part) for k, part in enumerate(ir.operands(e))]
    for path, e in sample(paths):
        found = _forwarded(q, expr(old, *path))
        if new and new.node() is old.node() and not (found and found.node() is e):
            raise Fault("a cursor into an untouched statement went astray", f"{old!r} {path}")
        if found and not (new and new.is_ancestor_of(found)):
            raise Fault("a cursor to an expression left its statement", f"{old!r} {path}")


def reparsed(q, text):
    """Parsing proves the text well formed from scratch, so this checks what a step rechecked."""
    try:
        twin = parse_proc(text, scope_of(q))
    except LoopwrightError as error:
        raise Fault(f"the text is refused: {type(error).__name__}", error.message) from None
    if twin.fingerprint() != q.fingerprint():
        raise Fault("the text reads back as another proc", str(twin))
    return twin
