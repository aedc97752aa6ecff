"""`@proc`, display and tracebacks in scripts, terminals and notebooks."""

import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import loopwright
from loopwright import (
    LoopwrightError,
    build,
    builder,
    gpu,
    ir,
    parse_proc,
    primitives,
    stdlib,
    syntax,
    targets,
)
from loopwright.platforms import cuda, vulkan
from loopwright.stdlib.gpu import to_global

PRELUDE = "from __future__ import annotations\nfrom loopwright import *\n"
# A prompt's history keeps neither the repeated line nor the empty one.
KERNEL = '''\
@proc
def twice(n: size,
          x: f32[n]):
    """Add 2.

    In two steps."""
    for i in seq(0, n):
        x[i] += 1.0
        x[i] += 1.0
'''
COLOUR = re.compile(r"\x1b\[[\d;]*m")
FILL = parse_proc("def fill(x: f32[8]):\n  for i in seq(0, 8):\n    x[i] = 1.0")


def test_python_dash_c():
    script = f"{PRELUDE}{KERNEL}print(twice)\ntwice.find_loop('j')"
    done = subprocess.run([sys.executable, "-c", script, "more"], capture_output=True, text=True)
    assert done.stdout.count("x[i] += 1.0") == 2
    assert re.findall(r'File "(.*)", line (\d+)', done.stderr) == [("<string>", "13")]
    assert "\nloopwright.errors.SchedulingError: " in done.stderr


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: primitives.divide_loop(FILL, "i", 3, ["a", "b"], perfect=True),
        lambda: primitives.repeat(primitives.unroll_loop, 2)(FILL, "i"),
        lambda: stdlib.vectorize(FILL, "j"),
        lambda: stdlib.get_enclosing_loop(FILL, FILL.body()[0]),
        lambda: FILL.find("y = _"),
        lambda: FILL.body()[3],
        lambda: loopwright.instr("{y}")(len),
        lambda: parse_proc("def f(x: f32[2]): x[2] = 0.0"),
        lambda: build(FILL)(np.zeros(8)),
        lambda: builder.Builder("f").buffer("x", "f32", 4)[0, 0],
        lambda: builder.Builder("f").size("n") + "one",
        lambda: builder.Builder("f").else_().__enter__(),
        lambda: gpu.check(None),
        lambda: to_global(None),
        lambda: targets.emit_files([FILL], "abacus", "fill"),
        lambda: cuda.emit([FILL], "fill.h", "sm_9"),
        lambda: vulkan.shaders(FILL),
    ],
)
def test_a_traceback_ends_at_the_users_line(mistake, monkeypatch):
    def files():
        with pytest.raises(LoopwrightError) as caught:
            mistake()
        return {frame.filename for frame in traceback.extract_tb(caught.tb)}

    assert files() == {__file__}
    monkeypatch.setenv("LOOPWRIGHT_TRACEBACK", "1")
    assert files() > {__file__}


def test_a_notebook_gets_escaped_html_with_the_cursors_place():
    html = FILL.find("1.0")._repr_html_()
    assert re.search(r"background[^>]*> +x\[i\] = .*# &lt;-- 1.0", html) and "<--" not in html
    assert re.search(r'<span style="color[^>]*>for</span>', FILL._repr_html_())


def test_every_word_can_be_imported_and_changes_nothing():
    words = {name.lower() for kind in (ir.Function, ir.LoopKind) for name in kind.__members__}
    words |= {str(t) for t in ir.ScalarType if t is not ir.ScalarType.Int}
    assert words - set(syntax.__all__) == {"bool", "min", "max", "abs", "pow"}
    text = """
def f(n: size, k: index, x: [f32][n], bits: i32):
    assert stride(x, 0) == 1
    with python:
        with exo:
            bits = bitcast(f32(k), i32)
    for i in par(0, n):
        x[i] = select(x[i] < inf, fma(sqrt(x[i]), exp(x[i]), sin(x[i])), nan)
"""
    imported = {**vars(syntax), "n": syntax.size}
    assert str(parse_proc(text, imported)) == str(parse_proc(text, {}))


def terminal(tmp_path, python, *arguments):
    pexpect = pytest.importorskip("pexpect")
    # The compiler is pure Python, so another version of Python can import this copy of it.
    path = str(Path(loopwright.__file__).parents[1])
    env = {"HOME": str(tmp_path), "TERM": "xterm", "PYTHONPATH": path, "PATH": os.defpath}
    env |= {"PYTHONPYCACHEPREFIX": str(tmp_path.parent / "bytecode"), "PROMPT_TOOLKIT_NO_CPR": "1"}
    size = (100, 120)
    return pexpect.spawn(python, list(arguments), env=env, encoding="utf-8", dimensions=size)


def python_of(version):
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    root = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    found = sorted(root.glob(f"versions/{version}.*/bin/python"))
    return str(found[-1]) if found else pytest.skip(f"pyenv has no Python {version}")


def said(prompt, lines):
    """What comes out, up to a marker that the echo of the input does not have."""
    for line in [*lines, "print('the', 'end')"]:
        prompt.send(line + "\r")
    prompt.expect("the end", timeout=120)
    return prompt.before.replace("\r", "")


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "IPython"])
def test_a_real_terminal(version, tmp_path):
    if version == "IPython":
        pytest.importorskip("IPython")
        prompt = terminal(tmp_path, sys.executable, "-m", "IPython", "--no-banner")
    else:
        prompt = terminal(tmp_path, python_of(version), "-q")
    with prompt:
        prompt.expect([">>> ", r"In \["], timeout=120)
        for text in [*PRELUDE.splitlines(), KERNEL.replace("+= 1.0", "= 7.0"), KERNEL]:
            # Where the prompt indents by itself, people paste.
            said(prompt, [pasted(text), ""] if version in ("3.13", "IPython") else text.split("\n"))
        shown = said(prompt, ["twice.find_loop('i')"])
        assert "\x1b[35mdef\x1b[0m" in shown and "for i in seq(0, n):  # <-- NODE" in shown
        assert COLOUR.sub("", shown).count("x[i] += 1.0") == 2
        refusal = COLOUR.sub("", said(prompt, ["twice.find_loop('j')"]))
        assert "failed to find matches" in refusal and not re.search(r"_compiler/\w+", refusal)


@pytest.mark.slow
def test_a_real_jupyter_kernel(tmp_path, monkeypatch):
    nbclient, nbformat, _ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    timed = "%%time\n" + KERNEL.replace("twice", "timed")
    texts = [PRELUDE, KERNEL + "twice", timed, "timed.find('x[_] += _ #1')", "twice.find('y')"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, texts)))
    nbclient.NotebookClient(notebook, allow_errors=True, timeout=120).execute()
    _, (shown,), _, (cursor,), (error,) = (cell.outputs for cell in notebook.cells)
    assert shown.data["text/plain"].startswith("def twice(") and "<span" in shown.data["text/html"]
    assert cursor.data["text/plain"].endswith("x[i] += 1.0  # <-- NODE")
    assert error.ename == "SchedulingError" and "_compiler/" not in "".join(error.traceback)
