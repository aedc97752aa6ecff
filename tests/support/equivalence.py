"""Check a rewritten proc against its original, and check a refusal."""

import itertools
import random

import numpy as np
import pytest

from loopwright import (
    ArgumentValueError,
    ExoType,
    InvalidCursorError,
    LoopwrightError,
    build,
    interpret,
    ir,
    parse_proc,
)
from loopwright.cursors import ForCursor, IfCursor
from loopwright.primitives import rename

CONTROL_VALUES = {
    ExoType.Size: [1, 2, 4, 5, 8, 11],
    ExoType.Index: [-3, 0, 1, 6],
    ExoType.Stride: [1, 4],
    ExoType.Bool: [False, True],
}
DTYPES = {"R": "float32", "f32": "float32", "f64": "float64", "i8": "int8", "i32": "int32"}
MOST_INPUTS = 8


def data(seed, *shape, dtype="float32"):
    """Distinct whole numbers from 2 up, so that sums are exact in any order."""
    values = np.random.default_rng(seed).permutation(int(np.prod(shape))) + 2 + seed
    return values.astype(dtype).reshape(shape)


def _arguments(p, control):
    args = []
    for seed, arg in enumerate(p.args()):
        if arg.name() in control:
            args.append(control[arg.name()])
            continue
        extents = arg.shape() if arg.is_tensor() else ()
        shape = [max(eval(str(e).replace("/", "//"), dict(control)), 0) for e in extents]
        args.append(data(seed, *shape, dtype=DTYPES[str(arg.type())]))
    return args


def interpreted(p, args):
    """Copies of the arguments, after the proc has run on them."""
    copies = [a.copy() if isinstance(a, np.ndarray) else a for a in args]
    interpret(p, *copies)
    return copies


def samples(p):
    """Pairs of arguments that meet the proc's assertions and what it makes of them."""
    pools = {a.name(): CONTROL_VALUES[a.type()] for a in p.args() if a.type() in CONTROL_VALUES}
    choices = list(itertools.product(*pools.values()))
    random.Random(0).shuffle(choices)
    found = []
    for values in choices:
        args = _arguments(p, dict(zip(pools, values, strict=True)))
        try:
            found.append((args, interpreted(p, args)))
        except ArgumentValueError:
            continue
        if len(found) == MOST_INPUTS:
            break
    assert found, f"no sample meets the assertions of {p.name()}"
    return found


def assert_results_equal(got, expected, label):
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=str(label))


def statements(block):
    for s in block:
        yield s
        if isinstance(s, ForCursor | IfCursor):
            yield from statements(s.body())
        if isinstance(s, IfCursor) and s.orelse():
            yield from statements(s.orelse())


def assert_cursors_forward(p, q):
    """Arguments and untouched statements are followed; the rest lands in `q` or is reported."""
    assert list(q.forward(p.args())) == list(q.args())
    kept, live = set(ir.walk(q.node().body)), list(statements(q.body()))
    for s in statements(p.body()):
        try:
            moved = q.forward(s)
        except InvalidCursorError:
            assert s.node() not in kept
            with pytest.raises(InvalidCursorError):
                q.forward(s.before())
            continue
        assert moved in live
        assert moved.node() is s.node() or s.node() not in kept
        assert (q.forward(s.before()), q.forward(s.after())) == (moved.before(), moved.after())
        assert any(each.is_ancestor_of(moved) for each in q.forward(s.as_block()))
        if s.node() in kept and hasattr(s, "rhs"):
            assert q.forward(s.rhs()) == moved.rhs()


class CompiledBatch:
    """Many procs, each with its arguments and right answer, run through one C compile."""

    def __init__(self):
        self.cases = []

    def add(self, label, q, args, expected):
        self.cases.append((label, rename(q, f"case{len(self.cases)}"), args, expected))

    def run(self):
        params, calls, arrays, checks, scope = [], [], [], [], {}
        for label, q, args, expected in self.cases:
            passed = []
            for cursor, arg, want in zip(q.args(), args, expected, strict=True):
                if not isinstance(arg, np.ndarray):
                    passed.append(str(arg))
                    continue
                passed.append(f"a{len(params)}")
                shape = list(arg.shape) or ""
                params.append(f"{passed[-1]}: {cursor.type()}{shape} @ {cursor.mem().name()}")
                scope[cursor.mem().name()] = cursor.mem()
                arrays.append(arg.copy())
                checks.append((want, f"{label}: `{cursor.name()}` in C\n{q}"))
            calls.append(f"    {q.name()}({', '.join(passed)})")
            scope[q.name()] = q
        if not calls:
            return
        text = "\n".join([f"def batch({', '.join(params)}):", *calls])
        build(parse_proc(text, scope))(*arrays)
        for got, (want, label) in zip(arrays, checks, strict=True):
            np.testing.assert_array_equal(got, want, err_msg=label)


def refused(kind, cause, op, *args, **kwargs):
    """`op(*args, **kwargs)` raises a `kind` that is ours and whose message holds `cause`."""
    with pytest.raises(kind) as caught:
        op(*args, **kwargs)
    assert isinstance(caught.value, LoopwrightError)
    assert cause in caught.value.message
    return caught.value


def body_lines(p):
    """The printed body, without its indentation."""
    return [line.strip() for line in str(p).partition("):\n")[2].splitlines()]
