"""Run every example of the manual.

| On a page | Meaning |
|---|---|
| ```python | Runs after the page's earlier blocks. A ```text block straight after is its output. |
| ```sh | Runs in the slow tier, in a copy of examples/. |
| ```LANGUAGE title="NAME" | Is also written to the file NAME, for the page's commands. |
| <!-- not run: REASON --> | The block on the next line is left out. |
| <!-- slow -->, as the first line | Its Python runs in the slow tier. |
| <!-- slow: needs NAME --> | The same, and is skipped without that module or program. |
"""

import __future__

import importlib.util
import inspect
import linecache
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import pytest

from loopwright import Procedure
from support.installed import require
from tools.manual.reference import module_page, public_modules

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^(?P<left_out><!-- not run: .+ -->\n)?"
    r'```(?P<language>\w*)(?: title="(?P<title>.+)")?\n(?P<code>(?s:.*?))^```\n'
    r"(?:\n?```text\n(?P<shown>(?s:.*?))^```$)?",
    re.MULTILINE,
)
FILENAME = "example.py"


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return [block for block in BLOCK.finditer(text_of(page)) if not block["left_out"]]


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def pages_with(language):
    return [page for page in PAGES if any(b["language"] == language for b in blocks(page))]


def in_its_tier(page):
    marks = []
    if slow := re.match(r"<!-- slow(?:: needs (\S+))? -->", text_of(page)):
        marks.append(pytest.mark.slow)
        if (need := slow[1]) and not (shutil.which(need) or importlib.util.find_spec(need)):
            marks.append(pytest.mark.skip(reason=f"{need} is not installed"))
    return pytest.param(page, marks=marks, id=page_id(page))


@pytest.mark.parametrize("page", [in_its_tier(page) for page in pages_with("python")])
def test_examples_run_and_print_what_they_show(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in (block for block in blocks(page) if block["language"] == "python"):
        code = block["code"]
        entry = len(code), None, code.splitlines(keepends=True), FILENAME
        monkeypatch.setitem(linecache.cache, FILENAME, entry)
        # As at a prompt, `from __future__ import annotations` holds once it has been run.
        flags = __future__.annotations.compiler_flag * ("annotations" in namespace)
        exec(compile(code, FILENAME, "exec", flags), namespace)
        printed = capsys.readouterr().out
        if block["shown"] is not None:
            assert printed.strip("\n") == block["shown"].strip("\n"), code


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("sh"), ids=page_id)
def test_commands_succeed(page, tmp_path):
    script = "".join(block["code"] for block in blocks(page) if block["language"] == "sh")
    for program in set(re.findall(r"^(?:cmake|make)\b", script, re.MULTILINE)):
        require(program)
    ignored = shutil.ignore_patterns("build", "out")
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=ignored)
    files = defaultdict(str)
    for block in filter(lambda block: block["title"], blocks(page)):
        files[block["title"]] += block["code"]
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "LOOPWRIGHT_TUNING_STORE": str(tmp_path / "tuning.db")}
    for command in script.splitlines():
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)
        assert done.returncode == 0, (command, done.stdout, done.stderr)


@pytest.mark.slow
def test_the_notebook_runs(monkeypatch, tmp_path):
    nbclient, nbformat, _ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbformat.validate(notebook)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    assert "int correlate(" in (tmp_path / "generated/correlate.h").read_text()


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_no_example_escapes_by_its_fence(page):
    assert "```" not in BLOCK.sub("", text_of(page))
    unknown = [b for b in blocks(page) if b["language"] not in ("python", "sh", "text", "toml")]
    assert [block["code"] for block in unknown if not block["title"]] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text_of(page)))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_manual_mentions_every_public_name():
    """Instructions are described by family, and the generated reference prints each one."""
    words = {word for page in PAGES for word in re.findall(r"\w+", text_of(page))}
    missing = [
        f"{module.__name__}.{name}"
        for module in public_modules()
        for name in module.__all__
        if name not in words and not isinstance(getattr(module, name), Procedure)
    ]
    assert missing == []


def undocumented(name, value):
    if inspect.isfunction(value) and not value.__doc__:
        yield name
    if not isinstance(value, type) or not value.__module__.startswith("loopwright"):
        return
    if not value.__doc__ or value.__doc__.startswith(f"{value.__name__}("):  # which is made up
        yield name
    for key, member in inspect.getmembers(value):
        is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
        if is_code and not key.startswith("_") and not inspect.getdoc(member):
            yield f"{name}.{key}"


def test_every_public_function_class_and_method_has_a_docstring():
    exports = ((name, getattr(m, name)) for m in public_modules() for name in m.__all__)
    assert {missing for export in exports for missing in undocumented(*export)} == set()


@pytest.mark.slow
def test_the_reference_has_every_public_name():
    for module in public_modules():
        listed = re.findall(r"(?:^## |\[)`(\w+)`", module_page(module), re.MULTILINE)
        assert set(module.__all__) <= set(listed), module.__name__
