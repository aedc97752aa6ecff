import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

USER_SCRIPT = """\
from __future__ import annotations
import numpy as np
import loopwright
from loopwright import build, proc
from loopwright.platforms import native
from loopwright.stdlib.scheduling import divide_loop

@proc
def axpy(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] += a * x[i]

fast = divide_loop(axpy, "i", native().lanes("f32"), ["io", "ii"], tail="cut")

if __name__ == "__main__":
    x, y = np.arange(21, dtype=np.float32), np.ones(21, np.float32)
    build(fast)(2.0, x, y)
    print(loopwright.__file__, y.sum())
"""


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_setup_cfg_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    homes = {"loopwright": "src/loopwright"} | {
        f"loopwright.{n}": n for n in ("stdlib", "platforms")
    }
    found = {
        ".".join((package, *path.parent.relative_to(ROOT / home).parts))
        for package, home in homes.items()
        for path in (ROOT / home).rglob("*.py")
    }
    assert set(config["options"]["packages"].split()) == found


def test_generated_nodes_are_fresh():
    generate = "import generate_ir; print(generate_ir.generate(), end='')"
    expected = run(sys.executable, "-c", generate, cwd=ROOT / "tools")
    assert (ROOT / "src/loopwright/_compiler/ir/nodes.py").read_text() == expected


def test_import_leaves_the_heavy_dependencies_alone():
    loaded = run(sys.executable, "-c", "import sys, loopwright; print(*sys.modules)").split()
    assert not {"numpy", "pysmt", "z3", "yapf", "ctypes"} & set(loaded)


def test_public_names(golden):
    """Each of these is a promise. Adding one is a decision; removing one breaks users."""
    modules = "cursors errors externs gpu ir memories primitives targets testing platforms".split()
    lines = []
    for name in ["loopwright", *(f"loopwright.{module}" for module in modules)]:
        module = __import__(name, fromlist=["*"])
        assert all(hasattr(module, item) for item in module.__all__)
        lines += [f"{name}.{item}" for item in sorted(module.__all__)]
    golden("\n".join(lines))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installs_and_works_outside_the_checkout(source, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", ROOT, clone)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv" / "bin"
    target = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
        (target,) = (tmp_path / "dist").glob("*.whl")
    run(scripts / "pip", "install", "--quiet", target)
    shutil.rmtree(clone)

    (tmp_path / "kernel.py").write_text(USER_SCRIPT)
    location, total = run(scripts / "python", "kernel.py", cwd=tmp_path).split()
    assert Path(location).is_relative_to(tmp_path / "venv")
    assert float(total) == 21 + 2 * sum(range(21))
    run(scripts / "loopwright", "compile", "kernel.py", "-o", "out", cwd=tmp_path)
    assert "int axpy(" in (tmp_path / "out" / "kernel.h").read_text()
