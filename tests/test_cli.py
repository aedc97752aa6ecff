"""`loopwright compile`."""

import ctypes
import re
import subprocess
import sys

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
