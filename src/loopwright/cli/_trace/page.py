"""Put the page's markup, style, scripts and data into one file."""

from __future__ import annotations

import html
import json
from collections.abc import Mapping
from pathlib import Path
from string import Template

from ..._compiler.ir.display import TOKENS

_SCRIPTS = ("diff.js", "code.js", "plot.js", "page.js")


def render(title: str, data: Mapping[str, object]) -> str:
    def asset(name: str) -> str:
        return Path(__file__).with_name(name).read_text(encoding="utf-8")

    tokens = {name: pattern.replace("(?P<", "(?<") for name, pattern in TOKENS.items()}
    # With no `<`, nothing that a user wrote can end the script element or open a comment.
    text = json.dumps({**data, "tokens": tokens}, separators=(",", ":")).replace("<", "\\u003c")
    return Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("page.css"),
        data=text,
        script="\n".join(map(asset, _SCRIPTS)),
    )
