"""Rewrite the three things in CUDA that macros cannot make C++: `<<<>>>`, `__shared__` and `asm`.

Everything else, and the number of every line, stays as it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from loopwright import BuildError

from ._ptx import Operand, Undecodable, decode

_STRING = r'"(?:\\.|[^"\\\n])*"'
_NOT_CODE = re.compile(rf"//[^\n]*|/\*.*?\*/|{_STRING}|(?<!\w)'(?:\\.|[^'\\\n])*'", re.DOTALL)
_SPECIAL = re.compile(
    r"(?P<kernel>\b[\w:]+(?:\s*<[^<>;]*>)?)\s*<<<"
    r"|\b(?P<asm>asm|__asm__)\b(?:\s*(?:volatile|__volatile__))?\s*\("
    r"|(?:\b(?:extern|static|volatile)\s+|\b(?:__align__|alignas)\s*\(\w+\)\s*)*\b__shared__\b"
)
_DECLARED = re.compile(r"(\w+)\s*(?:\[[^\]]*\]\s*)*$")


def translate(source: str, filename: str, capability: int) -> str:
    # `code` is `source` with its comments and the insides of its literals blanked.
    code = _NOT_CODE.sub(_blanked, source)
    pieces, done = [], 0
    while found := _SPECIAL.search(code, done):
        start = found.start()
        line = source.count("\n", 0, start) + 1
        try:
            if found["kernel"]:
                end = _find(code, ">>>", found.end())
                kernel, settings = found["kernel"], code[found.end() : end - 3]
                text = f'lw_emulator::launcher({kernel}, "{kernel}", {line}, {settings})'
            elif found["asm"]:
                end = _closing(code, found.end())
                text = _assembly(source, code, found.end(), end - 1, line, capability)
            else:
                end = _find(code, ";", found.end())
                text = _shared(code[start : end - 1], start, line)
        except Undecodable as why:
            raise BuildError(
                f"the emulator cannot run line {line} of {filename}: {why}\n"
                f"    {source.splitlines()[line - 1].strip()}"
            ) from None
        newlines = "\n" * source.count("\n", start, end)
        pieces += [source[done:start], text.replace("\n", " "), newlines]
        done = end
    return "".join([*pieces, source[done:]])


def _blanked(found: re.Match[str]) -> str:
    blank = re.sub(r"[^\n]", " ", found[0])
    return f'"{blank[2:]}"' if found[0][0] == '"' else blank


def _find(code: str, text: str, start: int) -> int:
    """The position just after `text`."""
    if (position := code.find(text, start)) < 0:
        raise Undecodable(f"`{text}` is missing")
    return position + len(text)


def _outermost(code: str, start: int, end: int) -> Iterator[int]:
    """The positions that are inside no bracket that opens after `start`."""
    depth = 0
    for position in range(start, end):
        if not depth:
            yield position
        depth += (code[position] in "([{") - (code[position] in ")]}")


def _closing(code: str, start: int) -> int:
    for position in _outermost(code, start, len(code)):
        if code[position] == ")":
            return position + 1
    raise Undecodable("`)` is missing")


def _split(code: str, start: int, end: int, separator: str) -> list[tuple[int, int]]:
    cuts = [p for p in _outermost(code, start, end) if code[p] == separator]
    return list(zip([start, *(cut + 1 for cut in cuts)], [*cuts, end], strict=True))


def _assembly(source: str, code: str, start: int, end: int, line: int, capability: int) -> str:
    def strings(start: int, end: int) -> str:
        if re.sub(_STRING, "", code[start:end]).strip():
            raise Undecodable("the text and the constraints of an `asm` must be string literals")
        literals = re.compile(_STRING).finditer(code, start, end)
        return re.sub(
            r"\\[nt]", " ", "".join(source[s.start() + 1 : s.end() - 1] for s in literals)
        )

    def operands(start: int, end: int) -> Iterator[Operand]:
        for first, last in _split(code, start, end, ",") if code[start:end].strip() else ():
            opening = _find(code[:last], "(", first) - 1
            yield Operand(strings(first, opening), source[opening : _closing(code, opening + 1)])

    text, outputs, inputs, *_ = [*_split(code, start, end, ":"), (0, 0), (0, 0)]
    return decode(strings(*text), [*operands(*outputs)], [*operands(*inputs)], line, capability)


def _shared(declaration: str, unique: int, line: int) -> str:
    """References, by the declared names, to storage that the runtime hands out."""
    is_dynamic = re.search(r"\bextern\b", declaration)
    members = re.sub(r"\b(?:extern|static|__shared__)\b", "", declaration)
    references = []
    for number, (start, end) in enumerate(_split(members, 0, len(members), ",")):
        if not (declared := _DECLARED.search(members[start:end])):
            raise Undecodable("this declaration of shared memory is not of a plain variable")
        name, holder = declared[1], f"lw_shared_{unique}"
        type, tag = f"decltype({holder}::{name})", f"{holder}_{number}"
        if is_dynamic:
            references.append(f"static auto &{name} = *({type} *)lw_emulator::dynamic_shared();")
            continue
        place = f"lw_emulator::static_shared(&{tag}, sizeof({type}), alignof({holder}), {line})"
        references.append(f"static char {tag}; auto &{name} = *({type} *){place};")
    if is_dynamic:
        # A member must have a size, which is given as the most that any GPU could have.
        members = re.sub(r"\[\s*\]", "[1 << 18]", members)
    return f"struct lw_shared_{unique} {{ {members}; }}; {' '.join(references)}"
