"""Is each statement where the hardware can run it, and each buffer where it can be reached?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NoReturn

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.config import FieldSym
from ...ir.errors import DeviceError
from ...ir.gpu import GPU_LOOPS, WARP_SIZE, Group, Space, traits_of
from ...ir.nodes import LoopKind
from ...ir.operators import constant
from ...ir.scope import Decl, declarations
from ...ir.traverse import blocks, walk, with_blocks
from ..effects import expr_reads, touched
from .structure import Launch, group_size, host_statements, is_bound, is_launch

PRIVATE = (Space.Registers, Space.Fragment)
MAX_BATCHES = 63  # that a wait may leave in flight


def _refuse(s: object, message: str, hint: str) -> NoReturn:
    raise DeviceError(message, at=s, hint=hint)


def _own_places(s: ir.Stmt) -> list[Sym]:
    """What a statement touches without its blocks, oldest first."""
    heading = with_blocks(s, [() for _ in blocks(s)])
    return sorted(frozenset[Sym]().union(*touched(heading)), key=lambda name: name.age)


class Placement:
    def __init__(self, proc: ir.Proc) -> None:
        self._proc = proc
        self.decls: Mapping[Sym, Decl] = declarations(proc)
        self._on_host = set(host_statements(proc.body))

    def space(self, name: Sym) -> Space:
        """Ordinary memory that is allocated within a kernel is a thread's registers."""
        decl = self.decls[self.decls[name].base]
        is_local = isinstance(decl.node, ir.Alloc) and decl.node not in self._on_host
        return Space.Registers if is_local and decl.mem.space is Space.Host else decl.mem.space

    def is_replicated(self, s: ir.Stmt) -> bool:
        """Is this simple statement run by every thread of its group, not by the first alone?"""
        if isinstance(s, ir.Call) and traits_of(s.callee).group is not Group.Thread:
            return True
        return not any(self.space(name) not in PRIVATE for name in touched(s).written)

    def check(self) -> None:
        for param in self._proc.params:
            if param.mem.space not in (Space.Host, Space.Global):
                message = f"`{param.name}` is an argument, so it cannot be in {param.mem.name()}"
                _refuse(param, message, "put it in global memory, and `stage_mem` it in the kernel")
        for s in host_statements(self._proc.body):
            if isinstance(s, ir.For) and is_launch(s):
                self._kernel_block(Launch.of(s).body, None)
            else:
                self._host_stmt(s)

    def _host_stmt(self, s: ir.Stmt) -> None:
        into_kernel = 'bind a loop round it to the grid: `bind_loop(p, loop, "blocks")`'
        if isinstance(s, ir.For) and s.kind in GPU_LOOPS:
            _refuse(
                s, f"this loop over {s.kind.name.lower()} is in no loop over blocks", into_kernel
            )
        if isinstance(s, ir.For) and s.kind is LoopKind.Par and any(map(is_launch, walk(s.body))):
            _refuse(s, "kernels cannot be launched from a `par` loop", "make it `seq`")
        if isinstance(s, ir.Alloc) and s.mem.space not in (Space.Host, Space.Global):
            _refuse(
                s, f"{s.mem.name()} exists only within a kernel", "move it in with `sink_alloc`"
            )
        if isinstance(s, ir.Call) and s.callee.instr and s.callee.instr.traits:
            _refuse(s, f"`{s.callee.name}` runs on the GPU, but this is host code", into_kernel)
        for name in _own_places(s):
            if not isinstance(name, FieldSym) and self.space(name) is Space.Global:
                _refuse(
                    s, f"the host cannot touch `{name}`, which is in the GPU's memory", into_kernel
                )

    def _kernel_block(self, stmts: Sequence[ir.Stmt], within: ir.For | None) -> None:
        """`within` is the innermost loop over warps or threads."""
        for s in stmts:
            for name in _own_places(s):
                self._kernel_access(s, name)
            if isinstance(s, ir.For) and s.kind in (LoopKind.Blocks, LoopKind.Par):
                message = f"a `{s.kind.name.lower()}` loop cannot stand here, within a kernel"
                _refuse(
                    s, message, "loops over blocks nest directly: use `fission` or `sink_alloc`"
                )
            elif isinstance(s, ir.Alloc):
                self._kernel_alloc(s, within)
            elif isinstance(s, ir.Call):
                self._kernel_call(s, within)
            for block in blocks(s):
                self._kernel_block(block, s if isinstance(s, ir.For) and is_bound(s) else within)

    def _kernel_access(self, s: ir.Stmt, name: Sym) -> None:
        if isinstance(name, FieldSym):
            _refuse(s, f"a kernel cannot touch the config field `{name}`", "pass it as an argument")
        decl = self.decls[self.decls[name].base]
        if self.space(name) is Space.Fragment and not isinstance(s, ir.Call):
            message = f"`{name}` is a warp's fragment, which only instructions can touch"
            _refuse(s, message, "`replace` this code by an instruction")
        is_value = not decl.shape and (bool(blocks(s)) or name not in touched(s).written)
        if self.space(name) is Space.Host and not is_value:
            message = f"`{decl.base}` is in host memory, which a kernel cannot touch"
            _refuse(s, message, "put it in the GPU's global memory with `set_memory`")
        if name is not decl.base and self.decls[name].node in self._on_host:
            window = self.decls[name].node
            if isinstance(window, ir.WindowStmt) and expr_reads([window.window]):
                _refuse(
                    s, f"the window `{name}` depends on the host's data", "make it in the kernel"
                )

    def _kernel_alloc(self, s: ir.Alloc, within: ir.For | None) -> None:
        if s.mem.space is Space.Global:
            hint = "`set_memory` it to shared memory or registers, or `lift_alloc` it to the host"
            _refuse(s, f"a kernel cannot allocate `{s.name}` in global memory", hint)
        if any(constant(extent) is None for extent in s.shape):
            hint = "`simplify`, or give it a constant extent with `resize_dim`"
            _refuse(s, f"`{s.name}` is within a kernel, so its shape must be constant", hint)
        if s.mem.space is Space.Shared and within:
            message = f"`{s.name}` is shared by a block, so it cannot be local to `{within.name}`"
            _refuse(s, message, f"`expand_dim` it by `{within.name}`, and `lift_alloc` it")

    def _kernel_call(self, s: ir.Call, within: ir.For | None) -> None:
        traits, name = traits_of(s.callee), s.callee.name
        if traits.group is Group.Block and within:
            _refuse(
                (within, s),
                f"`{name}` is divergent: the whole block must reach it together, "
                f"but it is inside the loop over `{within.name}`",
                f"split `{within.name}` there with `fission`, and put it between the halves",
            )
        is_warp = within and within.kind is LoopKind.Warps and group_size(within) == WARP_SIZE
        if traits.group is Group.Warp and not is_warp:
            _refuse(
                (within, s) if within else s,
                f"`{name}` is divergent: exactly one warp must run it together",
                "put it directly in a loop over warps, outside any loop over threads",
            )
        for param, arg in zip(s.callee.params, s.args, strict=True):
            count = constant(arg) if param.name.name == traits.waits else 0
            if count is None or not 0 <= count <= MAX_BATCHES:
                message = f"the count for `{name}` must be a constant from 0 to {MAX_BATCHES}"
                _refuse(s, message, "`unroll_loop` the loop that it depends on")
        private = {self.space(written) in PRIVATE for written in touched(s).written}
        if (
            traits.group is Group.Thread
            and len(private) > 1
            and (not within or group_size(within) > 1)
        ):
            message = f"`{name}` writes both registers and memory, so one thread must run it"
            _refuse(s, message, "put it in a loop over threads")
