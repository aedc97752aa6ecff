"""What the functions of one source file share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import cached_on_node
from ..ir.config import Config
from ..ir.errors import MemGenError
from ..ir.memory import Memory
from ..ir.traverse import callees, is_buffer, operands, subexprs, walk
from .code import identifiers
from .dialect import Dialect
from .names import Names
from .templates import GLOBAL_BREAK, called_names, file_scope_names, template_text

CONTEXT = "ctxt"
_FUNCTION_DEFINITION = re.compile(
    r"(?m)^(?=(__attribute__\(\(.*?\)\) )?\w[\w *]*\([^(){};]*\)\s*\{)"
)


class WindowStruct(NamedTuple):
    name: str
    element: str
    rank: int


class CParam(NamedTuple):
    type: str
    name: str
    is_restrict: bool = True  # if it is a pointer

    def declaration(self, restrict: str) -> str:
        gap = f"{restrict} " * self.is_restrict if self.type.endswith("*") else " "
        return f"{self.type}{gap}{self.name}"


@cached_on_node
def expressions_of(proc: ir.Proc) -> list[ir.Expr]:
    return list(subexprs(e for s in walk(proc.body) for e in operands(s)))


def memories_of(proc: ir.Proc) -> Iterator[type[Memory]]:
    yield from (param.mem for param in proc.params if is_buffer(param))
    yield from (s.mem for s in walk(proc.body) if isinstance(s, ir.Alloc))


def configs_of(proc: ir.Proc) -> Iterator[Config]:
    yield from (e.config for e in expressions_of(proc) if isinstance(e, ir.ReadConfig))
    yield from (s.config for s in walk(proc.body) if isinstance(s, ir.WriteConfig))


def extern_type(kind: ir.ScalarType) -> ir.ScalarType:
    """C has no arithmetic on bf16, so an extern is given floats instead."""
    return ir.ScalarType.F32 if kind is ir.ScalarType.BF16 else kind


def externs_of(proc: ir.Proc) -> Iterator[ir.ExternCall]:
    return (e for e in expressions_of(proc) if isinstance(e, ir.ExternCall))


def hook_text(hook: Callable[..., object], *args: object) -> str:
    """The C that a memory's or an extern's method returns."""
    text = hook(*args)
    if not isinstance(text, str):
        raise MemGenError(f"`{hook.__qualname__}` must return C as a string, not {text!r}")
    return text


class Unit:
    def __init__(
        self,
        exported: Sequence[ir.Proc],
        reached: Sequence[ir.Proc],
        dialect: Dialect,
        exo_abi: bool,
    ) -> None:
        """`reached` is every proc and instruction that is exported or called by emitted code."""
        self.dialect, self.exo_abi = dialect, exo_abi
        self.plain = [proc for proc in reached if not proc.instr]
        instrs = [proc for proc in reached if proc.instr]
        self.memories = list(dict.fromkeys(m for p in self.plain for m in memories_of(p)))
        self.configs = list(dict.fromkeys(c for p in reached for c in configs_of(p)))
        self.features = frozenset(
            [feature for mem in self.memories for feature in mem.features]
            + [feature for proc in instrs if proc.instr for feature in proc.instr.features]
        )
        self.globals = self._globals(instrs)
        self._global_names = {name for text in self.globals for name in file_scope_names(text)}
        self._global_names |= dialect.reserved

        called = {name for p in self.plain for t in self._texts(p) for name in called_names(t)}
        names = Names(self._global_names | called, is_global=True)
        self.names = dict(zip(exported, names.declare_all(p.name for p in exported), strict=True))
        self.names |= {p: names.declare(p.name) for p in self.plain if p not in self.names}

        stored = [config for config in self.configs if config.is_allow_rw() and config.fields()]
        self.config_names = dict(
            zip(stored, Names().declare_all(config.name() for config in stored), strict=True)
        )
        self.window_structs: dict[str, WindowStruct] = {}
        # Compiler warnings that the kernels, though proved right, may set off.
        self.false_alarms: set[str] = set()
        self.uses_openmp = False

    def _globals(self, instrs: Sequence[ir.Proc]) -> list[str]:
        texts = [hook_text(mem.global_) for mem in self.memories]
        texts += [t for p in instrs if p.instr for t in p.instr.c_global.split(GLOBAL_BREAK)]
        uses = ((e.extern, extern_type(e.type).ctype()) for p in self.plain for e in externs_of(p))
        texts += [
            _FUNCTION_DEFINITION.sub(self.dialect.extern_qualifiers, hook_text(extern.globl, ctype))
            for extern, ctype in dict.fromkeys(uses)
        ]
        return list(dict.fromkeys(text.strip() for text in texts if text.strip()))

    def _texts(self, proc: ir.Proc) -> Iterator[str]:
        """The C of others that will stand among the statements of `proc`."""
        yield from (template_text(callee) for callee in callees(proc) if callee.instr)
        uses = ((e.extern, len(e.args), extern_type(e.type).ctype()) for e in externs_of(proc))
        for extern, arity, ctype in dict.fromkeys(uses):
            yield hook_text(extern.compile, ["0"] * arity, ctype)

    def local_names(self, proc: ir.Proc) -> Names:
        used = {name for text in self._texts(proc) for name in identifiers(text)}
        called = {self.names[callee] for callee in callees(proc) if not callee.instr}
        return Names(self._global_names | used | called)

    def field_names(self, config: Config) -> dict[str, str]:
        fields = [field for field, _ in config.fields()]
        return dict(zip(fields, Names().declare_all(fields), strict=True))

    def field(self, config: Config, field: str) -> str:
        return f"{CONTEXT}->{self.config_names[config]}.{self.field_names(config)[field]}"

    def param_type(self, param: ir.Param, is_written: bool) -> str:
        if not is_buffer(param):
            return param.type.ctype()
        element = ("" if is_written else "const ") + param.type.ctype()
        if not param.is_window:
            return f"{element} *"
        prefix, rank = "exo" if self.exo_abi else "lw", len(param.shape)
        name = f"{prefix}_win_{rank}{param.type}{'' if is_written else 'c'}"
        self.window_structs[name] = WindowStruct(name, element, rank)
        return f"struct {name}"
