import pytest

from loopwright.stdlib import _limits


@pytest.mark.parametrize("stall", [0, 0.004, 0.05])
@pytest.mark.parametrize("stalls_from", [1, 4])
def test_a_team_that_is_slow_to_wake_is_not_taken_for_a_slow_machine(
    stall, stalls_from, monkeypatch
):
    monkeypatch.setattr(_limits.timeit, "timeit", lambda call, number: call())
    rate = _limits._steps_per_second(lambda steps: 1e-8 * steps + stall * (steps >= stalls_from))
    assert 0.5e8 <= rate <= 1.01e8
