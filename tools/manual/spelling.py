"""A hook that lets one spelling of a page serve GitHub, the tests and MkDocs."""

import re


def _unescaped(row: re.Match[str]) -> str:
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])


def on_page_markdown(markdown: str, **_: object) -> str:
    # MkDocs finds no title behind the comment that asks for the slow tier.
    markdown = re.sub(r"\A<!--.*-->\n", "", markdown)
    # GitHub needs a `|` escaped within a cell's code, where MkDocs would show the backslash.
    return re.sub(r"^\|.*", _unescaped, markdown, flags=re.MULTILINE)
