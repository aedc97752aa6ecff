"""Compile emitted C as strictly as we promise, alone or with a hand-written `main`."""

import os
import subprocess

import numpy as np

from loopwright import build, compile_procs, interpret

STRICT = ["-Wall", "-Wextra", "-Werror"]
SANITIZED = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compile_c(directory, *args, compiler=None):
    command = [*(compiler or os.environ.get("CC", "cc")).split(), *STRICT, *args]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def run_main(directory, procs, main, *flags, exo_abi=False):
    """Link `main`, which may include "kernels.h", with the procs, and run it."""
    compile_procs(procs, directory, "kernels.c", "kernels.h", exo_abi=exo_abi)
    (directory / "main.c").write_text(f'#include <stdio.h>\n#include "kernels.h"\n{main}\n')
    sources = ["main.c", "kernels.c", "-lm"]
    compile_c(directory, "-std=c11", "-O1", "-ffp-contract=off", *sources, *flags, "-o", "main")
    return subprocess.run([directory / "main"], capture_output=True, text=True)


def run_both(p, *args, kernel=None):
    """The arguments after the compiled proc has run, and after the interpreter has."""
    results = []
    for call in (kernel or build(p), lambda *values: interpret(p, *values)):
        copies = [a.copy() if isinstance(a, np.ndarray) else a for a in args]
        call(*copies)
        results.append(copies)
    return results


def assert_agree(p, *args, kernel=None):
    compiled, interpreted = run_both(p, *args, kernel=kernel)
    for got, expected in zip(compiled, interpreted, strict=True):
        np.testing.assert_array_equal(got, expected)
    return compiled
