"""Run every ```python block of the manual. A ```text block straight after one is its output."""

import __future__

import linecache
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
FILENAME = "example.py"


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def tier(page):
    is_slow = page.read_text().startswith("<!-- slow -->")
    return pytest.param(page, marks=[pytest.mark.slow] * is_slow, id=page_id(page))


@pytest.mark.parametrize("page", [tier(p) for p in PAGES if EXAMPLE.search(p.read_text())])
def test_examples_run_and_print_what_they_show(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in EXAMPLE.finditer(page.read_text()):
        code, shown = example.groups()
        entry = len(code), None, code.splitlines(keepends=True), FILENAME
        monkeypatch.setitem(linecache.cache, FILENAME, entry)
        exec(compile(code, FILENAME, "exec", __future__.annotations.compiler_flag), namespace)
        printed = capsys.readouterr().out
        if shown is not None:
            assert printed.strip("\n") == shown.strip("\n"), code


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
