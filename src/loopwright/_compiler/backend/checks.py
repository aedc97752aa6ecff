"""The gate before emission: what a schedule may leave undecided until its last step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..analysis.races import check_races
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.config import Config
from ..ir.errors import ArgumentValueError, ConfigError, MemGenError, TypeCheckError
from ..ir.gpu import Space
from ..ir.memory import DRAM, Memory, StaticMemory
from ..ir.traverse import is_buffer, operands, subexprs, walk


def check_exports(procs: Sequence[ir.Proc]) -> None:
    seen: dict[str, ir.Proc] = {}
    for proc in procs:
        if proc.instr:
            raise ArgumentValueError(
                f"`{proc.name}` is an instruction, which has no function of its own",
                at=proc.span,
                hint="compile a proc that calls it",
            )
        if seen.setdefault(proc.name, proc) is not proc:
            raise TypeCheckError(
                f"two exported procs are named `{proc.name}`",
                at=[p.span for p in (seen[proc.name], proc) if p.span],
                hint='give one another name with `rename(p, "name")`',
            )


def check_config_names(configs: Sequence[Config]) -> None:
    seen: dict[str, Config] = {}
    for config in configs:
        if seen.setdefault(config.name(), config) is not config:
            raise TypeCheckError(f"two configs are named `{config.name()}`")


@cached_on_node
def _memories(proc: ir.Proc) -> dict[Sym, type[Memory]]:
    found = {param.name: param.mem for param in proc.params}
    for s in walk(proc.body):
        if isinstance(s, ir.Alloc):
            found[s.name] = s.mem
        elif isinstance(s, ir.WindowStmt) and isinstance(s.window, ir.Window | ir.Read):
            found[s.name] = found[s.window.name]
    return found


def _buffer_arguments(proc: ir.Proc) -> Iterator[tuple[ir.Call, ir.Param, ir.Expr]]:
    for s in walk(proc.body):
        if isinstance(s, ir.Call):
            for param, arg in zip(s.callee.params, s.args, strict=True):
                if is_buffer(param):
                    yield s, param, arg


def check_argument_memories(proc: ir.Proc) -> None:
    for call, param, arg in _buffer_arguments(proc):
        mem = _memories(proc)[arg.name] if isinstance(arg, ir.Read | ir.Window) else DRAM
        # Within a kernel, ordinary memory is registers. Elsewhere, the proofs refuse the call.
        is_register = mem is DRAM and param.mem.space is Space.Registers
        if not (issubclass(mem, param.mem) or is_register):
            raise TypeCheckError(
                f"`{call.callee.name}` needs `{param.name}` in {param.mem.name()}, "
                f"but is given a buffer in {mem.name()}",
                at=call,
                hint="move the buffer with `set_memory`, or copy it with `stage_mem`",
            )


def check_tensor_arguments(proc: ir.Proc) -> None:
    windows = {param.name for param in proc.params if param.is_window}
    windows |= {s.name for s in walk(proc.body) if isinstance(s, ir.WindowStmt)}
    for call, param, arg in _buffer_arguments(proc):
        is_whole = isinstance(arg, ir.Read) and not arg.idx and arg.name not in windows
        if param.shape and not param.is_window and not is_whole:
            raise TypeCheckError(
                f"`{call.callee.name}` needs a dense tensor for `{param.name}`, "
                "but is given a window",
                at=call,
                hint=f"make `{param.name}` a window, as in `[f32][n]`, or with `set_window`",
            )


def check_parameter_memories(proc: ir.Proc) -> None:
    for param in proc.params:
        if is_buffer(param) and not param.mem.addressable:
            raise MemGenError(
                f"only an instruction can have a parameter in {param.mem.name()}, "
                f"and `{proc.name}` is not one",
                at=param,
                hint=f"`inline` the calls to `{proc.name}`",
            )


def check_tiled_parameters(proc: ir.Proc) -> None:
    for param in proc.params:
        if param.is_window and param.mem.tiling:
            raise MemGenError(
                f"`{param.name}` is in tiles, so it cannot be a window, which has strides",
                at=param,
                hint=f'make it a tensor, with `set_window(p, "{param.name}", False)`',
            )


def check_reads(proc: ir.Proc) -> None:
    """Writes are left to `Memory.write` and `Memory.reduce`, which refuse by raising."""
    memories = _memories(proc)
    by_reference = {arg for _, _, arg in _buffer_arguments(proc)}
    for s in walk(proc.body):
        for e in subexprs(operands(s)):
            is_passed = e in by_reference or (isinstance(s, ir.WindowStmt) and e is s.window)
            if isinstance(e, ir.Read) and not is_passed and not memories[e.name].can_read():
                raise MemGenError(
                    f"only instructions can read `{e.name}`, which is in {memories[e.name].name()}",
                    at=s,
                    hint="`replace` this code by an instruction",
                )


def check_config_access(proc: ir.Proc) -> None:
    for s in walk(proc.body):
        for node in (s, *subexprs(operands(s))):
            if isinstance(node, ir.ReadConfig | ir.WriteConfig) and not node.config.is_allow_rw():
                raise ConfigError(
                    f"only instructions can touch `{node.config.name()}`, "
                    "which is `readwrite=False`",
                    at=s,
                )


def check_static_memory(proc: ir.Proc) -> None:
    stmts = list(walk(proc.body))
    static = [s for s in stmts if isinstance(s, ir.Alloc) and issubclass(s.mem, StaticMemory)]
    calls = [s for s in stmts if isinstance(s, ir.Call) and not s.callee.instr]
    if static and calls:
        raise MemGenError(
            f"`{proc.name}` allocates in {static[0].mem.name()}, so it can call only instructions",
            at=(static[0], calls[0]),
            hint=f"`inline` the call to `{calls[0].callee.name}`",
        )


@cached_on_node
def check_proc(proc: ir.Proc) -> None:
    check_parameter_memories(proc)
    check_tiled_parameters(proc)
    check_argument_memories(proc)
    check_tensor_arguments(proc)
    check_reads(proc)
    check_config_access(proc)
    check_static_memory(proc)
    check_races(proc)
