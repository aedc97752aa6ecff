import ast
import configparser
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest

from support.installed import require
from tools.manual.reference import public_modules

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
    lines = []
    for module in public_modules():
        assert len(set(module.__all__)) == len(module.__all__), module.__name__
        assert all(hasattr(module, name) for name in module.__all__), module.__name__
        lines += [f"{module.__name__}.{name}" for name in sorted(module.__all__)]
    golden("\n".join(lines))


def test_no_module_loads_an_optional_dependency_as_it_is_imported():
    script = (
        "import sys; from tools.manual.reference import public_modules;"
        "list(public_modules()); print(*sys.modules)"
    )
    loaded = run(sys.executable, "-c", script, cwd=ROOT).split()
    assert not {"torch", "jax", "wgpu", "IPython"} & set(loaded)


def imports(path, package):
    """The full name of each thing that a file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", ["stdlib", "platforms", "apps", "benchmarks", "examples"])
def test_imports_no_private_name_but_its_own(folder):
    parents = ["loopwright"] if folder in ("stdlib", "platforms") else []
    files = sorted((ROOT / folder).rglob("*.py"))
    private = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in files
        for name in imports(path, ".".join([*parents, *path.parent.relative_to(ROOT).parts]))
        if re.match(rf"loopwright(?!\.{folder}\.).*\._[^_]", name)
    ]
    assert files and private == []


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installs_and_works_outside_the_checkout(source, tmp_path):
    require("git")
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", ROOT, clone)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv" / "bin"
    target = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
        (target,) = (tmp_path / "dist").glob("*.whl")
        tracked = run("git", "ls-files", "src", "stdlib", "platforms", cwd=clone).split()
        files = (f.removeprefix("src/loopwright/") for f in tracked if (clone / f).is_file())
        assert {f"loopwright/{f}" for f in files} <= set(zipfile.ZipFile(target).namelist())
    run(scripts / "pip", "install", "--quiet", target)
    shutil.rmtree(clone)

    (tmp_path / "kernel.py").write_text(USER_SCRIPT)
    location, total = run(scripts / "python", "kernel.py", cwd=tmp_path).split()
    assert Path(location).is_relative_to(tmp_path / "venv")
    assert float(total) == 21 + 2 * sum(range(21))
    run(scripts / "loopwright", "compile", "kernel.py", "-o", "out", cwd=tmp_path)
    assert "int axpy(" in (tmp_path / "out" / "kernel.h").read_text()
