"""Short seeded runs, and proof that the fuzzer notices a missing side condition."""

import subprocess
import sys
from pathlib import Path

import pytest

from fuzz import native, trial
from fuzz.campaign import Round, run_round
from fuzz.faults import Case, Fault
from fuzz.moves import MOVES
from fuzz.shrink import fault_of, shrink
from loopwright import primitives
from loopwright._compiler.analysis import races
from loopwright._compiler.rewrite import edit
from loopwright._compiler.rewrite import primitives as families


def assert_clean(tally):
    assert not tally.findings, "\n\n".join(str(shrink(finding)) for finding in tally.findings[:2])


def test_every_primitive_has_a_move():
    atomic = {
        name for name, op in vars(primitives).items() if primitives.is_atomic_scheduling_op(op)
    }
    assert atomic <= MOVES.keys()


def test_a_short_run_in_the_interpreter_and_in_c():
    tally = run_round("short", 300, ["-O0"])
    assert_clean(tally)
    assert tally.other["procs run as C"] > 250 and len(tally.accepted) > 50


@pytest.mark.slow
def test_a_round_depends_on_its_seed_alone():
    first, second = Round(7), Round(7)
    assert first.run(20, None) == second.run(20, None)
    assert [state.case for state in first.states] == [state.case for state in second.states]


def nothing(*args, **kwargs):
    return None


@pytest.mark.parametrize(
    "primitive, owner, check",
    [
        ("reorder_stmts", families.statements, "find_conflict"),
        ("fission", families.fission, "find_conflict"),
        ("reorder_loops", families.nesting, "find_conflict"),
        ("remove_loop", families.ranges, "require_idempotent"),
        ("cut_loop", families.ranges, "require"),
        ("inline_assign", families.values, "refuse_conflict"),
        ("resize_dim", families.dimensions, "_require_foldable"),
        ("delete_config", families.configs, "refuse_conflict"),
        ("remove_guard", families.padding, "_require_extra_writes_dead"),
        ("parallelize_loop", races, "find_conflict"),
        ("resize_dim", edit.Edit, "_recheck"),
        ("stage_expr", families.precomputing, "_require_unchanged"),
        ("recompute", families.recomputing, "_require_undisturbed"),
        ("delete_unread", families.recomputing, "refuse_conflict"),
        ("inline_buffer", families.substituting, "refuse_conflict"),
        ("sum_in_closed_form", families.closed_forms, "require_stable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_removed_side_condition_is_caught_and_shrunk(monkeypatch, primitive, owner, check):
    monkeypatch.setattr(owner, check, nothing)
    rounds = (run_round(seed, 5, only=[primitive]) for seed in range(300))
    findings = (found for tally in rounds for found in tally.findings)
    finding = shrink(next(found for found in findings if primitive in found.case.steps[-1]))
    assert len(finding.case.steps) == 1 and primitive in finding.case.steps[0], finding
    assert len(finding.case.program.split("\n")) <= 10, finding
    exec(str(finding), {})
    monkeypatch.undo()
    assert fault_of(finding.case) is None


def wrong_c(monkeypatch, right, wrong, flags):
    state = trial.replay(Case("def p(c: f32[8]):\n    for i in seq(0, 8):\n        c[i] += 1.0"))
    native.check([state], flags)
    sources = native._sources([state])
    sources["kernels.c"] = sources["kernels.c"].replace(right, wrong)
    monkeypatch.setattr(native, "_sources", lambda states: sources)
    with pytest.raises(Fault) as caught:
        native.check([state], flags)
    return caught.value


def test_wrong_c_is_caught(monkeypatch):
    assert wrong_c(monkeypatch, "i < 8", "i < 7", []).kind == "the C differs"


@pytest.fixture
def sanitizers(tmp_path):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    command = [*native.compiler(), *native.SANITIZED, "empty.c"]
    if subprocess.run(command, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("the C compiler has no sanitizer runtime")


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong, report",
    [("i < 9", "heap-buffer-overflow"), ("i < 8 && i << (i + 60) != 7", "runtime error")],
)
def test_the_sanitizers_are_live(monkeypatch, sanitizers, wrong, report):
    assert report in wrong_c(monkeypatch, "i < 8", wrong, native.SANITIZED).detail


@pytest.mark.slow
@pytest.mark.parametrize("build", ["sanitized", "optimised"])
def test_the_command(sanitizers, build):
    options = ["--seed", "1", "--target", "1000", "--jobs", "2", "--c", build]
    result = subprocess.run(
        [sys.executable, "-m", "tests.fuzz", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and "faults: 0" in result.stdout, result.stdout + result.stderr
