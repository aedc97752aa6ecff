from __future__ import annotations

import pytest

from loopwright import BuildError, proc
from loopwright._compiler.runtime import lowering
from loopwright.primitives import add_unsafe_guard, unroll_loop
from loopwright.targets import emit, register_lowering


@proc
def clear(x: f32[2]):
    for i in seq(0, 2):
        x[i] = 0.0


@pytest.fixture(autouse=True)
def own_lowerings(monkeypatch):
    monkeypatch.setattr(lowering, "_lowerings", [])


def test_the_lowered_proc_is_emitted_under_the_given_ones_entry():
    register_lowering(lambda p: unroll_loop(p, "i"))
    library = emit([clear], "clear.h")
    assert "x[1] = " in library.source and list(library.entries) == [clear.node()]


def test_a_lowering_may_take_checked_steps_only():
    register_lowering(lambda p: add_unsafe_guard(p, "x = _", "i == 0"))
    with pytest.raises(BuildError, match="does not derive"):
        clear.c_code_str()
