"""The options that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from pathlib import Path

from ._failure import Failure


def add_loading_options(parser: argparse.ArgumentParser) -> None:
    """Those that `_sources.loading` reads."""
    parser.add_argument(
        "-p",
        "--pythonpath",
        metavar="DIR",
        action="append",
        default=[],
        help="also import from DIR, after FILE's directory and before the current one",
    )
    parser.add_argument(
        "-m", "--machine", metavar="NAME", help="what `native()` gives, such as avx2 or neon"
    )


def add_proc_options(parser: argparse.ArgumentParser, values: str) -> None:
    """FILE, NAME=VALUE... and --proc, for a command that works on procs one at a time."""
    parser.add_argument("file", metavar="FILE", type=Path, help="a Python file")
    parser.add_argument(
        "values", metavar="NAME=VALUE", nargs="*", default=[], type=_assignment, help=values
    )
    parser.add_argument(
        "--proc",
        metavar="NAME",
        help="a proc in FILE, or a function that returns one (default: what FILE exports)",
    )
    add_loading_options(parser)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name.isidentifier() or not value:
        raise argparse.ArgumentTypeError(f"expected something like n=1024, not {text!r}")
    return name, value


def require_known(values: Collection[tuple[str, str]], names: Collection[str], what: str) -> None:
    for name, _ in values:
        if name not in names:
            known = f"\n  hint: there are {', '.join(names)}" if names else ""
            raise Failure(f"there is no {what} named `{name}`{known}")


def integer(name: str, text: str) -> int:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text)
    except ValueError:
        raise Failure(f"`{name}` takes an integer, not {text!r}") from None


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected 0, 1, 2..., not {text!r}")
    return int(text)
