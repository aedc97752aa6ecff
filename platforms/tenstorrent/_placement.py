"""Share a call's work items among the cores of a chip, as the runtime arguments of each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from loopwright import ArgumentValueError

from .._index_width import LARGEST

Pair = tuple[int, int]

# The labels of runtime arguments, which no argument of a proc can have.
FIRST_ITEM, ITEM_COUNT = "first item", "item count"
TEAM_WIDTH, TEAM_HEIGHT = "team width", "team height"
TEAM_X, TEAM_Y = "x in team", "y in team"
OWN_X, OWN_Y = "noc x", "noc y"
FIRST_X, FIRST_Y = "first noc x", "first noc y"
LAST_X, LAST_Y = "last noc x", "last noc y"

CHIP = (8, 8)


def sides(name: str, given: object) -> Pair:
    match given:
        case [int(width), int(height)] if min(width, height) > 0:
            return width, height
    raise ArgumentValueError(f"`{name}` is a positive width and height, as (8, 8), not {given!r}")


def check_team(description: Mapping[str, Any], chip: Pair, team: object) -> Pair:
    width, height = sides("team", team)
    if width > chip[0] or height > chip[1]:
        raise ArgumentValueError(f"a team of {team} does not fit on a chip of {chip}")
    for line, cores in (("row", width), ("column", height)):
        if cores > 1 and line not in description["multicast"]:
            raise ArgumentValueError(
                f"`{description['name']}` has no load that is the same along a {line} of cores",
                hint=f"give the team's {line}s one core, or leave `team` out",
            )
    return width, height


def place(
    description: Mapping[str, Any],
    grid: Sequence[int],
    chip: Pair,
    team: Pair | None,
    noc: Callable[[int, int], Pair],
) -> dict[Pair, dict[str, int]]:
    chip = sides("chip", chip)
    _check_grid(description, grid, max(chip))
    if 0 in grid:
        return {}
    lines = description["multicast"]
    across, down = (
        math.prod(grid[loop] for loop in lines[line]["loops"]) if line in lines else 1
        for line in ("row", "column")
    )
    if team is None:
        team = _even_side(across, chip[0]), _even_side(down, chip[1])
    width, height = check_team(description, chip, team)
    items = math.prod(grid) // (across * down) * -(-across // width) * -(-down // height)
    tops, lefts = range(0, chip[1] - height + 1, height), range(0, chip[0] - width + 1, width)
    corners = list(itertools.product(tops, lefts))[:items]
    cores = {}
    for number, (top, left) in enumerate(corners):
        first, end = (items * n // len(corners) for n in (number, number + 1))
        common = {FIRST_ITEM: first, ITEM_COUNT: end - first}
        common |= {TEAM_WIDTH: width, TEAM_HEIGHT: height}
        common[FIRST_X], common[FIRST_Y] = noc(left, top)
        common[LAST_X], common[LAST_Y] = noc(left + width - 1, top + height - 1)
        for y, x in itertools.product(range(height), range(width)):
            own = cores[left + x, top + y] = common | {TEAM_X: x, TEAM_Y: y}
            own[OWN_X], own[OWN_Y] = noc(left + x, top + y)
    return cores


def _even_side(extent: int, cores: int) -> int:
    """The fewest cores that take as few rounds as all would, and so load as little."""
    rounds = -(-extent // cores)
    return -(-extent // rounds)


def _check_grid(description: Mapping[str, Any], grid: Sequence[int], overhang: int) -> None:
    is_natural = isinstance(grid, Sequence) and all(type(n) is int and n >= 0 for n in grid)
    if not is_natural or len(grid) != len(description["grid"]):
        raise ArgumentValueError(f"`grid` is the values of {description['grid']}, not {grid!r}")
    if math.prod(grid) + overhang > LARGEST:
        raise ArgumentValueError(
            "this call has more work items than 32 bits can number",
            hint="split the problem over several calls",
        )
