import ast

import pytest

from loopwright import parse_proc
from loopwright._compiler.ir.linebreaks import wrap
from support.long_lines import KINDS, in_context, long_lines, yapf_layout

SAMPLE = 40


def tree(line, depth):
    return ast.dump(ast.parse(in_context(line, depth)))


@pytest.mark.parametrize("kind", KINDS)
def test_breaks_agree_with_yapf(kind):
    lines = long_lines(kind, SAMPLE)
    others = [text for text, depth in lines if wrap(text, 4 * depth) != yapf_layout(text, depth)]
    assert len(others) <= (0 if kind in ("signature", "call") else SAMPLE // 20), others


@pytest.mark.parametrize("kind", KINDS)
def test_a_broken_line_means_the_same(kind):
    for number, (text, depth) in enumerate(long_lines(kind, 60, seed=1)):
        depth += number % 3 * 6
        assert tree(wrap(text, 4 * depth), depth) == tree("    " * depth + text, depth)


@pytest.mark.parametrize(
    "text",
    [
        "x[i] = max(1e-05 * x[i], -1.5e+20, Config.scale, f32(-inf), größe[i] - -2.0)",
        "x[i] |= (~a[i] << 3 ^ b[i] >> 2) & bitcast(c[i], ui32) | select(not a[i] != 0, 1, 2)",
        "if not (a[i] >= 0.0 and (b[i] <= 1.0 or not flag)):",
        "nothing_to_pass_to_this_very_long_name()",
        "total = first * second + third",
    ],
)
def test_no_token_is_split_at_any_depth(text):
    for depth in range(1, 24):
        assert tree(wrap(text, 4 * depth), depth) == tree("    " * depth + text, depth)


def test_a_line_of_79_columns_is_left_alone():
    text = f"f({'a' * 69}, b)"
    assert wrap(text, 4) == "    " + text and len(wrap(text, 4)) == 79
    assert "\n" in wrap(text, 5)


@pytest.mark.slow
def test_a_huge_line_is_broken_too():
    text = f"f({', '.join(f'x{k}[i + {k}, 0:8]' for k in range(200))})"
    assert max(map(len, wrap(text, 4).splitlines())) <= 79
    assert tree(wrap(text, 4), 1) == tree("    " + text, 1)


def test_a_printed_proc_is_laid_out_as_yapf_does_and_reads_back():
    p = parse_proc("""
def blur(height: size, width: size, image: f32[height + 2, width + 2], out: [f32][height, width]):
    for row in seq(0, height):
        for col in seq(0, width):
            out[row, col] = (image[row, col] + image[row + 1, col + 1] + image[row + 2, col]) / 3.0
""")
    assert str(p) == p.format()
    assert len(str(p).splitlines()) == 6
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()
