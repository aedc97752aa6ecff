"""Which loads are multicast, and where the cores stand. None of this needs a compiler."""

from __future__ import annotations

import pytest

from loopwright import ArgumentValueError
from loopwright.platforms.tenstorrent import emit
from support import tensix_procs
from support.tensix_procs import by_hand

PLANE = "n: size, x: f32[n, 32, 32] @ TileDRAM, y: f32[n, n, n, 32, 32] @ TileDRAM"
COPY = "t: f32[32, 32] @ CB\n    {}\n    write(y[i, j, k], t)"

SHARED_ALONG = {
    "neither": ("0, n", "read(t, x[k])", [0, 1]),
    "an index": ("0, n", "read(t, x[i])", [1]),
    "a window's start": ("0, n", "w = x[j]\n    read(t, w)", [0]),
    "a trip count": ("0, j", "read(t, x[k])", [0]),
    "a first iteration": ("i, n", "read(t, x[0])", [1]),
    "a branch": ("0, n", "if j == 0:\n     read(t, x[0])\n    else:\n     read(t, x[k])", [0]),
    "a second load": ("0, n", "read(t, x[i])\n    read(t, x[j])", None),
    "an index and a trip count": ("0, j", "read(t, x[i])", None),
}


@pytest.mark.parametrize("uses_a_grid_loop", SHARED_ALONG)
def test_a_load_is_shared_only_along_loops_that_it_ignores(uses_a_grid_loop):
    bounds, load, loops = SHARED_ALONG[uses_a_grid_loop]
    nest = f"for i in par(0, n):\n  for j in par(0, n):\n   for k in seq({bounds}):\n    "
    program = emit(by_hand(f" {nest}{COPY.format(load)}", PLANE))
    expected = {"row": {"loops": loops, "circular_buffers": [0]}} if loops else {}
    assert program.description["multicast"] == expected
    assert ("multicast" in program.reader) == bool(program.description["semaphores"]) == bool(loops)


def test_teams_tile_the_chip_and_share_the_items():
    program = emit(tensix_procs.ragged_sums())
    assert program.description["multicast"] == {
        "row": {"loops": [2], "circular_buffers": [1, 3]},
        "column": {"loops": [1], "circular_buffers": [2]},
    }
    cores = program.place([5, 3, 7], (9, 7), team=(4, 3), noc=lambda x, y: (x + 1, 2 * y))
    assert set(cores) == {(x, y) for x in range(8) for y in range(6)}
    assert cores[5, 4] == {
        "first item": 7,
        "item count": 3,
        "team width": 4,
        "team height": 3,
        "x in team": 1,
        "y in team": 1,
        "noc x": 6,
        "noc y": 8,
        "first noc x": 5,
        "first noc y": 6,
        "last noc x": 8,
        "last noc y": 10,
    }
    assert len(program.place([1, 9, 2])) == 2 * (5 * 2)
    assert program.place([3, 0, 2]) == {}


@pytest.mark.parametrize(
    "message, grid, options",
    [
        ("values of", [1, 2], {}),
        ("values of", [-1], {}),
        ("32 bits", [2**31], {}),
        ("positive width and height", [4], {"chip": 8}),
        ("positive width and height", [4], {"team": (0, 1)}),
        ("does not fit", [4], {"team": (9, 1)}),
        ("same along a column", [4], {"team": (2, 2)}),
    ],
)
def test_a_wrong_placement_is_refused(message, grid, options):
    with pytest.raises(ArgumentValueError, match=message):
        emit(tensix_procs.repeat()).place(grid, **options)
