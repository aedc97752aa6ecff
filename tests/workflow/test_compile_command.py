"""`loopwright compile`."""

import ctypes
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from loopwright.cli import main
from support.c_programs import compile_c

PRELUDE = "from __future__ import annotations\nfrom loopwright import instr, proc\n"


def kernel(name, value=1):
    return f"@proc\ndef {name}(x: f32):\n    x = {value}\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("sibling", None)


def exported(project, text):
    (project / "kernels.py").write_text(PRELUDE + text)
    assert main(["compile", "kernels.py", "-o", "out"]) == 0
    return re.findall(r"^int (\w+)\(", (project / "out/kernels.h").read_text(), re.MULTILINE)


def test_the_command_writes_c_that_runs(project):
    text = PRELUDE + kernel("seven", 7) + 'if __name__ == "__main__":\n    raise SystemExit(3)\n'
    (project / "my kernels.py").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    command = [sys.executable, "-m", "loopwright", "compile", "my kernels.py", "-o", "a/b"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    compile_c(project, "-shared", "-fPIC", "a/b/my kernels.c", "-o", "k.so")
    x = ctypes.c_float()
    assert ctypes.CDLL(str(project / "k.so")).seven(ctypes.byref(x)) == 0 and x.value == 7


def test_stem_and_exo_abi(project):
    (project / "k.py").write_text(PRELUDE + kernel("f"))
    assert main(["compile", "k.py", "--stem", "lib", "--exo-abi"]) == 0
    assert "void f(void *ctxt, " in (project / "lib.h").read_text()
    assert '#include "lib.h"' in (project / "lib.c").read_text()


def test_what_a_file_makes_is_exported_and_what_it_imports_is_not(project):
    factory = "def make():\n    @proc\n    def made(x: f32):\n        x = 2\n    return made\n"
    (project / "sibling.py").write_text(PRELUDE + kernel("theirs") + factory)
    text = "from sibling import make, theirs\nmade = make()\n" + kernel("ours") + kernel("_private")
    text += 'alias = ours\n@instr("")\ndef nop():\n    pass\n'
    assert exported(project, text) == ["made", "ours"]
    assert exported(project, text + '__all__ = ["theirs", "_private", "nop", "make"]') == [
        "theirs",
        "v_private",
    ]


def test_a_schedule_supersedes_its_earlier_steps(project):
    text = """
from loopwright.primitives import divide_loop, rename
@proc
def fill(x: f32[8]):
    for i in seq(0, 8):
        x[i] = 1.0
plain = rename(fill, "plain")
tiled = divide_loop(fill, "i", 4, ["io", "ii"], perfect=True)
"""
    assert exported(project, text) == ["plain", "fill"]
    assert "io++" in (project / "out/kernels.c").read_text()


@pytest.mark.parametrize(
    "text, message",
    [
        (None, "cannot read k.py: No such file"),
        ("", "exports no proc"),
        ("def (", "SyntaxError"),
        ("\0", "null bytes"),
        ("import no_such_module", "k.py:3: import no_such_module"),
        ("import json\njson.loads('')", "k.py:4"),
        ("raise SystemExit(0)", "called exit()"),
        ("__all__ = ['gone']", "`gone`"),
        ("__all__ = 3", "list of names"),
        ("@proc\ndef f(x: f32[2]):\n    x[2] = 0.0", "k.py:5"),
        ("@proc\ndef f(x: f32):\n    for i in par(0, 2): x = 0.0", "RaceError"),
        (kernel("f") + "g = f\n" + kernel("f"), "two exported procs"),
    ],
)
def test_a_failure_is_one_message_and_no_file(project, capsys, text, message):
    if text is not None:
        (project / "k.py").write_text(PRELUDE + text)
    assert main(["compile", "k.py", "-o", "out"]) == 1
    out, err = capsys.readouterr()
    assert message in err and not out
    assert "Traceback" not in err and "called at" not in err
    assert not (project / "out").exists()


def test_an_output_directory_that_is_a_file(project, capsys):
    (project / "k.py").write_text(PRELUDE + kernel("f"))
    assert main(["compile", "k.py", "-o", "k.py"]) == 1
    assert "is not a directory" in capsys.readouterr().err


@pytest.mark.parametrize(
    "argv, status",
    [(["--help"], 0), ([], 2), (["compile"], 2), (["compile", "k.py", "--stem", "a/b"], 2)],
)
def test_usage(argv, status):
    with pytest.raises(SystemExit) as stop:
        main(argv)
    assert stop.value.code == status


def test_evaluated_annotations_get_a_hint(tmp_path, capsys):
    (tmp_path / "k.py").write_text(
        "from loopwright import proc\n@proc\ndef p(n: size):\n    pass\n"
    )
    assert main(["compile", str(tmp_path / "k.py"), "-o", str(tmp_path)]) == 1
    assert "from __future__ import annotations" in capsys.readouterr().err


def test_several_files_make_a_library_each_or_one_together(project, capsys):
    for name, value in (("a", 1), ("b", 2)):
        (project / name).mkdir()
        (project / name / "sibling.py").write_text(f"VALUE = {value}")
        text = PRELUDE + "from sibling import VALUE\n" + kernel(f"f{name}", "VALUE")
        (project / name / f"{name}.py").write_text(text)
    assert main(["compile", "a/a.py", "b/b.py", "-o", "each"]) == 0
    assert "= 2.0" in (project / "each/b.c").read_text()
    assert sorted(os.listdir("each")) == ["a.c", "a.d", "a.h", "b.c", "b.d", "b.h"]
    assert main(["compile", "a/a.py", "-o", "one", "b/b.py", "-s", "lib", "--no-depfile"]) == 0
    assert sorted(os.listdir("one")) == ["lib.c", "lib.h"]
    assert re.findall(r"= (\d)\.0", (project / "one/lib.c").read_text()) == ["1", "2"]


def test_check_and_time_stamps(project, capsys):
    (project / "k.py").write_text(PRELUDE + kernel("f", 1))
    assert main(["compile", "k.py", "--check"]) == 1
    assert "k.c is missing" in capsys.readouterr().err and os.listdir() == ["k.py"]
    assert main(["compile", "k.py"]) == main(["compile", "k.py", "--check"]) == 0
    for name in ("k.c", "k.h"):
        os.utime(name, (1, 1))
    (project / "k.py").write_text(PRELUDE + kernel("f", 2))
    assert main(["compile", "k.py", "--check"]) == 1
    assert "loopwright: k.c is stale\n" in capsys.readouterr().err
    assert os.stat("k.c").st_mtime == 1
    assert main(["compile", "k.py", "--stamp", "done"]) == 0
    assert os.stat("k.h").st_mtime == 1 < os.stat("k.c").st_mtime <= os.stat("done").st_mtime
    assert (project / "k.d").read_text().startswith("done: ")


def test_the_depfile_lists_imports_and_data(project):
    (project / "my libs").mkdir()
    (project / "my libs/sibling.py").write_text("import pathlib")
    (project / "best.txt").write_text("3")
    text = "import sibling\nN = int(sibling.pathlib.Path('best.txt').read_text())\n"
    (project / "k.py").write_text(PRELUDE + text + kernel("f", "N"))
    assert main(["compile", "k.py", "-p", "my libs", "--depfile", "deps/k.d"]) == 0
    targets, _, inputs = (project / "deps/k.d").read_text().partition("\n\n")[0].partition(":")
    inputs = [name.strip() for name in inputs.split("\\\n")]
    ours = {name.removeprefix(f"{project}/") for name in inputs if name.startswith(str(project))}
    assert (targets, ours) == ("k.c k.h", {"k.py", "best.txt", "my\\ libs/sibling.py"})
    assert os.__file__ not in inputs


def test_a_machine_a_target_and_flags(project, capsys):
    text = """
from loopwright.platforms import native
from loopwright.targets import register_target
register_target("notes", print, files=lambda procs, stem: {f"{stem}.py": native().name})
"""
    (project / "k.py").write_text(PRELUDE + text + kernel("f"))
    command = [sys.executable, "-m", "loopwright", "compile", "k.py", "-t", "notes"]
    assert "would destroy" in subprocess.run(command, capture_output=True, text=True).stderr
    subprocess.run([*command, "-o", "out", "-m", "portable"], check=True)
    assert (project / "out/k.py").read_text() == "portable"
    (project / "k.py").write_text(
        PRELUDE + "@proc\ndef f(x: f32[2]):\n for i in par(0, 2): x[i] = 0"
    )
    assert main(["compile", "k.py", "--flags"]) == 0
    assert "-fopenmp" in (project / "k.flags").read_text().split()
    assert main(["compile", "k.py", "-m", "z80"]) == main(["compile", "k.py", "-t", "z80"]) == 1
    assert capsys.readouterr().err.count("'z80'") == 2


CLEAN = (
    PRELUDE
    + '''
@proc
def fill(n: size, x: f32[n]):
    """Set x, déjà vu."""
    for i in seq(0, n):
        x[i] = 1.0
'''
)
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "latin-1": ("# coding: latin-1\n" + CLEAN).encode("latin-1"),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "comments": CLEAN.replace(":\n", ":  # é\n# flush left\n\n").rstrip().encode(),
    "form feed": CLEAN.replace("\n@proc", "\f\n# \u2028\n@proc").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(project, way):
    folder = project / "mes kernels é"
    folder.mkdir()
    (folder / "k.py").write_bytes(SAVED[way])
    (project / "k.py").write_text(CLEAN, encoding="utf-8")
    assert main(["compile", str(folder / "k.py")]) == main(["compile", "k.py", "--check"]) == 0


def test_a_failure_or_ctrl_c_leaves_earlier_outputs_whole(project, capsys, monkeypatch):
    (project / "a.py").write_text(PRELUDE + kernel("f"))
    assert main(["compile", "a.py"]) == 0
    (project / "a.py").write_text(PRELUDE + kernel("g"))
    (project / "b.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    before = {path: path.read_bytes() for path in project.iterdir()}
    assert main(["compile", "a.py", "b.py"]) == 130
    assert capsys.readouterr().err == "loopwright: interrupted\n"
    assert main(["compile", "a.py", "--depfile", "b.py/a.d"]) == 1
    assert {path: path.read_bytes() for path in project.iterdir()} == before

    rename = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *a: (rename(*a), signal.raise_signal(signal.SIGINT))
    )
    assert main(["compile", "a.py"]) == 130
    assert "int g(" in (project / "a.c").read_text() and "int g(" in (project / "a.h").read_text()
