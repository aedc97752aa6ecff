"""The `golden` fixture. pytest loads this in every project, so it imports nothing more."""

from __future__ import annotations

import difflib
import re
import sys
from pathlib import Path

import pytest

__all__ = ["Golden", "golden"]

_UPDATED = pytest.StashKey[dict[Path, str]]()


@pytest.hookimpl(trylast=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> None:
    # After the project's conftest.py, which may have an option of this name already.
    if not hasattr(parser.parse_known_args([]), "update_golden"):
        parser.getgroup("loopwright").addoption(
            "--update-golden", action="store_true", help="rewrite the golden files"
        )
    # pytest would rewrite the asserts of all of a plugin's package, which takes seconds.
    for hook in sys.meta_path:
        marked: set[str] = getattr(hook, "_must_rewrite", set())
        marked -= {name for name in marked if name.partition(".")[0] == "loopwright"}


class Golden:
    """A test's expected text. Call it with the actual text, or compare the two with `==`."""

    def __init__(self, stem: Path, update: bool) -> None:
        self._stem, self._update = stem, update
        self._updated: dict[Path, str] = {}

    def __call__(self, value: object, suffix: str = ".txt") -> None:
        """Fail, with a diff, unless `str(value)` is the file's text. `suffix` picks the file."""
        __tracebackhide__ = True
        path, text = Path(f"{self._stem}{suffix}"), str(value).rstrip("\n") + "\n"
        if self._update and self._updated.setdefault(path, text) != text:
            raise AssertionError(
                f"two texts are for {path}: give each call its own suffix, as in "
                '`golden(text, ".2.txt")`, and each parameter an id of letters and digits'
            )
        expected = path.read_text(encoding="utf-8-sig") if path.exists() else None
        if text == expected:
            return
        if self._update:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif expected is None:
            raise AssertionError(f"{path} is missing: run pytest --update-golden")
        else:
            sides = (side.splitlines(keepends=True) for side in (expected, text))
            changes = "".join(difflib.unified_diff(next(sides), next(sides), str(path), "now"))
            raise AssertionError(f"if this change is right, run pytest --update-golden\n{changes}")

    def __eq__(self, value: object) -> bool:
        __tracebackhide__ = True
        self(value)
        return True


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> Golden:
    """`golden(text)` compares with this test's file under `golden/`, beside the test module."""
    name = f"{request.cls.__name__}.{request.node.name}" if request.cls else request.node.name
    folder = request.path.parent / "golden" / request.path.stem
    update = request.config.getoption("update_golden", False)
    fixture = Golden(folder / re.sub(r"[^\w.-]+", "_", name).strip("_"), update)
    fixture._updated = request.config.stash.setdefault(_UPDATED, {})  # Two ids may share a file.
    return fixture
