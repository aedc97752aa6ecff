"""Whole random programs."""

import re

from .expressions import Bound, Buffer, Index
from .shapes import SHAPES, Shapes
from .statements import FOUR, TWO, N, indented

_LONG, _EIGHT = N.shifted(3), Bound(None, 8)


def _parameter(name, type, *extents, is_window=False):
    return Buffer(name, type, extents, name, is_window)


_COMMON = [
    _parameter("a", "f32", _LONG),
    _parameter("b", "f32", _LONG),
    _parameter("c", "f32", _EIGHT),
    _parameter("g", "f32", N.shifted(1), FOUR),
    _parameter("w", "f32", _LONG, is_window=True),
    _parameter("v", "f32", FOUR, Bound("m", 2), is_window=True),
    _parameter("s", "f32"),
]
_INTEGERS = [_parameter("ix", "i32", _LONG), _parameter("at", "i32"), _parameter("u", "ui8", FOUR)]
_OTHERS = [_parameter("d", "f64", _LONG), _parameter("e", "i8", _EIGHT), _parameter("z", "i64")]
_CONTROLS = {"n": "size", "m": "size", "k": "index", "flag": "bool"}


def _declaration(buffer):
    element = f"[{buffer.type}]" if buffer.is_window else buffer.type
    shape = f"[{', '.join(map(str, buffer.extents))}]" if buffer.extents else ""
    return f"{buffer.name}: {element}{shape}"


def _helper(rng, is_dynamic):
    """A callee with the signature that `HELPER_ARGUMENTS` describes."""
    buffers = [
        _parameter("w", "f32", N, is_window=True),
        _parameter("x", "f32", TWO, is_window=True),
    ]
    body = Shapes(rng, {b.name: b for b in buffers}, is_dynamic).block(1)
    heading = f"def helper(n: size, k: index, flag: bool, {', '.join(map(_declaration, buffers))}):"
    lines = [re.sub(r"\bm\b", "n", line) for line in body]
    return "\n".join([heading, *indented(["assert 0 <= k <= 3", *lines])])


def generate(rng):
    """The text of a program, which may yet be refused, and the primitives that it suits."""
    is_dynamic = rng.random() < 0.25
    buffers = rng.sample(_COMMON, rng.choice((2, 2, 3)))
    if is_dynamic or rng.random() < 0.15:
        buffers += [rng.choice(_INTEGERS)]
    if rng.random() < 0.25:
        buffers += [rng.choice(_OTHERS)]
    rng.shuffle(buffers)
    writer = Shapes(rng, {b.name: b for b in buffers}, is_dynamic)
    if rng.random() < 0.15:
        writer.declare(Index("k", -2, TWO))
    writer.has_helper = rng.random() < 0.15

    def seeded():
        return writer.maybe(0.15) + shape(writer) + writer.maybe(0.15)

    shape, suited = rng.choice(list(SHAPES.items())) if rng.random() < 0.8 else (None, ())
    if not shape:
        body = writer.block(2)
    else:
        body = rng.choice(
            [seeded] * 4 + [lambda: writer.loop(seeded), lambda: writer.branch(seeded)]
        )()

    def mentioned(lines):
        return set(re.findall(r"\w+", "\n".join(lines)))

    declarations = [_declaration(b) for b in buffers if b.name in mentioned(body)]
    used = mentioned(body + declarations) | {"n"}
    controls = [f"{name}: {type}" for name, type in _CONTROLS.items() if name in used]
    facts = ["assert -2 <= k <= 2"] * ("k" in used)
    if rng.random() < 0.15:
        facts.append(rng.choice(("assert n % 2 == 0", "assert n > 2", "assert n <= 4")))
    if any(d.startswith("w:") for d in declarations) and rng.random() < 0.3:
        facts.append("assert stride(w, 0) == 1")
    text = "\n".join([f"def p({', '.join(controls + declarations)}):", *indented(facts + body)])
    return (f"{_helper(rng, is_dynamic)}\n\n{text}" if "helper" in used else text), suited
