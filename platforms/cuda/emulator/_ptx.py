"""Decode the PTX of an inline `asm` statement into calls of the emulator's runtime."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple


class Undecodable(Exception):
    """What is wrong with a statement. The translator knows where it is."""


class Operand(NamedTuple):
    constraint: str
    expression: str

    @property
    def kind(self) -> str:
        return self.constraint[-1]


_BITS = {"f16": 16, "bf16": 16, "tf32": 32, "f32": 32, "s8": 8, "u8": 8, "s32": 32}
# For the type of A: the types of the sums, and the oldest architecture for each m and k.
_PRODUCTS = {
    "f16": (("f32", "f16"), {(16, 8): 75, (16, 16): 80}),
    "bf16": (("f32",), {(16, 8): 80, (16, 16): 80}),
    "tf32": (("f32",), {(16, 4): 80, (16, 8): 80}),
    "s8": (("s32",), {(8, 16): 75, (16, 16): 80, (16, 32): 80}),
    "u8": (("s32",), {(8, 16): 75, (16, 16): 80, (16, 32): 80}),
}
_MMA = r"mma\.sync\.aligned\.m(\d+)n8k(\d+)\.row\.col(\.satfinite)?\.(\w+)\.(\w+)\.(\w+)\.(\w+)"
_LDMATRIX = r"ldmatrix\.sync\.aligned\.m8n8\.x([124])(\.trans)?\.shared(?:::cta)?\.b16"
_COPY = r"cp\.async\.(ca|cg)\.shared(?:::cta)?\.global(?:\.L2::(?:64|128|256)B)?"
_NUMBER = r"0[xX][0-9a-fA-F]+|0|[1-9]\d*"
_ARGUMENT = r"\{[^{}]*\}|\[[^\[\]]*\]|[^,\s]+"


def decode(
    ptx: str, outputs: Sequence[Operand], inputs: Sequence[Operand], line: int, capability: int
) -> str:
    """One C++ statement that does what the `asm` does."""
    operands = [*outputs, *inputs]
    code = ["using namespace lw_emulator;"]
    for number, operand in enumerate(operands):
        pattern = r"[=+]&?[hrfl]" if number < len(outputs) else r"[hrfln]"
        if not re.fullmatch(pattern, operand.constraint):
            raise Undecodable(f'the constraint "{operand.constraint}" is not supported there')
        value = f"read_operand<'{operand.kind}'>({operand.expression})"
        if operand.kind == "n":
            code.append(f"constexpr uint64_t lw_{number} = ({operand.expression});")
        else:
            code.append(f"uint64_t lw_{number} = {0 if '=' in operand.constraint else value};")
    decoder = _Decoder(operands, len(outputs), line, capability)
    for statement in ptx.split(";"):
        if words := statement.split(maxsplit=1):
            arguments = re.findall(_ARGUMENT, "".join(words[1:]))
            code.append(f"{{ {decoder.instruction(words[0], arguments)} }}")
    for number, operand in enumerate(outputs):
        code.append(f"write_operand<'{operand.kind}'>({operand.expression}, lw_{number});")
    return f"do {{ {' '.join(code)} }} while (0)"


class _Decoder:
    def __init__(self, operands: list[Operand], outputs: int, line: int, capability: int) -> None:
        self.operands = operands
        self.outputs = outputs
        self.line = line
        self.capability = capability

    def instruction(self, opcode: str, args: list[str]) -> str:
        if form := re.fullmatch(_MMA, opcode):
            return self._mma(form, *_counted(opcode, args, 4))
        if form := re.fullmatch(_LDMATRIX, opcode):
            results, address = _counted(opcode, args, 2)
            call = (
                f"ldmatrix({form[1]}, {int(bool(form[2]))}, {self._address(address)}, {self.line})"
            )
            return self._results(results, int(form[1]), call)
        if form := re.fullmatch(_COPY, opcode):
            self._needs(opcode, 80)
            return self._copy(form[1], *_counted(opcode, args, 3, 4))
        match opcode, args:
            case "cp.async.commit_group", []:
                code = "commit_copies();"
            case "cp.async.wait_group", [groups]:
                code = f"wait_for_copies({self._constant(groups)});"
            case "cp.async.wait_all", []:
                code = "commit_copies(); wait_for_copies(0);"
            case "cvt.rna.tf32.f32", [result, value]:
                code = f"{self._output(result)} = round_to_tf32({self._value(value)});"
            case _:
                raise Undecodable(f"`{opcode}` with {len(args)} operands is not known")
        self._needs(opcode, 80)
        return code

    def _needs(self, opcode: str, capability: int) -> None:
        if self.capability < capability:
            raise Undecodable(f"`{opcode}` needs sm_{capability}, not sm_{self.capability}")

    def _mma(self, form: re.Match[str], d: str, a: str, b: str, c: str) -> str:
        m, k, (sums, left, right, addend) = int(form[1]), int(form[2]), form.groups()[3:]
        allowed_sums, shapes = _PRODUCTS.get(left, ((), {}))
        is_paired = left == right or {left, right} == {"s8", "u8"}
        if (m, k) not in shapes or sums not in allowed_sums or addend != sums or not is_paired:
            raise Undecodable(f"there is no `{form[0]}`")
        self._needs(form[0], shapes[m, k])

        def registers(elements: int, type: str) -> int:
            return elements * _BITS[type] // (32 * 32)

        def packed(vector: str, count: int) -> str:
            return f"pack({', '.join(map(self._value, _elements(vector, count)))})"

        count = registers(m * 8, sums)
        types = ", ".join(f"Type::{type}" for type in (left, right, sums))
        parts = packed(a, registers(m * k, left)), packed(b, registers(k * 8, right)) + ".low"
        fields = f"{self.line}, {m}, {k}, {types}, {int(bool(form[3]))}"
        call = f"mma(&lw_form, {', '.join(parts)}, {packed(c, count)})"
        return f"static constexpr Mma lw_form{{{fields}}}; {self._results(d, count, call)}"

    def _copy(self, cache: str, to: str, source: str, size: str, source_size: str = "") -> str:
        bytes, sizes = self._constant(size), [16] if cache == "cg" else [4, 8, 16]
        test = " || ".join(f"{bytes} == {allowed}" for allowed in sizes)
        places = f"{self._address(to)}, {self._address(source)}"
        return (
            f'static_assert({test}, "cp.async.{cache} copies {sizes} bytes"); '
            f"copy_async({places}, {bytes}, {self._value(source_size or size)}, {self.line});"
        )

    def _results(self, vector: str, count: int, call: str) -> str:
        names = map(self._output, _elements(vector, count))
        moves = (f"{name} = unpack(lw_result, {i});" for i, name in enumerate(names))
        return f"const Registers lw_result = lw_emulator::{call}; {' '.join(moves)}"

    def _number(self, text: str) -> int:
        if not re.fullmatch(r"%\d+", text) or int(text[1:]) >= len(self.operands):
            raise Undecodable(f"`{text}` is not an operand of the statement")
        return int(text[1:])

    def _value(self, text: str) -> str:
        return text if re.fullmatch(_NUMBER, text) else f"lw_{self._number(text)}"

    def _output(self, text: str) -> str:
        if self._number(text) >= self.outputs:
            raise Undecodable(f"`{text}` is written, but is an input")
        return self._value(text)

    def _constant(self, text: str) -> str:
        if not re.fullmatch(_NUMBER, text) and self.operands[self._number(text)].kind != "n":
            raise Undecodable(f'`{text}` must be a number, or have the constraint "n"')
        return self._value(text)

    def _address(self, text: str) -> str:
        if text[0] + text[-1] != "[]":
            raise Undecodable(f"`{text}` is not an address")
        return " + ".join(self._value(term.strip()) for term in text[1:-1].split("+"))


def _counted(opcode: str, args: list[str], *counts: int) -> list[str]:
    if len(args) not in counts:
        raise Undecodable(f"`{opcode}` takes {counts[0]} operands, not {len(args)}")
    return args


def _elements(vector: str, count: int) -> list[str]:
    elements = [element.strip() for element in vector.strip("{}").split(",")]
    if len(elements) != count:
        raise Undecodable(f"`{vector}` must have {count} registers")
    return elements
