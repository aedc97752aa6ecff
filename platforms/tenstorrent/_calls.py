"""The text of the instructions, and of the calls that synchronise them."""

from __future__ import annotations

import re
import string
from collections import defaultdict
from typing import NamedTuple

from loopwright import DeviceError, ir
from loopwright.targets import Affine

from ._expressions import Expressions, Identifiers, grouped, row_major
from ._hazards import is_first_write
from ._memories import TILE, tile_bytes
from ._multicast import multicast
from ._operations import Buffer, Operation, Role, Tile, Use, Work
from ._queues import Plan
from ._sharing import Line, Sharing

_SETUP = re.compile(r"\s*\w+_init\b")
_READ_BARRIER, _WRITE_BARRIER = "noc_async_read_barrier();", "noc_async_write_barrier();"


class Text(NamedTuple):
    setup: tuple[str, ...]  # needed only when it differs from the last operation's
    lines: tuple[str, ...]


def is_product(operation: Operation) -> bool:
    return "matmul_init" in template_of(operation)


def template_of(operation: Operation) -> str:
    assert operation.call.callee.instr
    return operation.call.callee.instr.template


class Calls:
    """What one kernel runs at each statement, and before and after it.

    With `idle_in`, it is for a core that has no iteration, while others of that line do. It still
    takes their multicasts and drops them, so that its buffers stay in step with theirs.
    """

    def __init__(
        self,
        work: Work,
        plan: Plan,
        sharing: Sharing,
        role: Role,
        names: Identifiers,
        idle_in: Line | None = None,
    ) -> None:
        self._work, self._names = work, names
        self.operations = [op for op in work.operations.values() if op.role is role and not idle_in]
        self._queued = [tile for op in self.operations for tile in op.tiles if tile.is_queued]
        self.before: dict[ir.Stmt, list[str]] = defaultdict(list)
        self.after: dict[ir.Stmt, list[str]] = defaultdict(list)
        self.shared: dict[ir.Stmt, Line] = {
            use.operation.call: line
            for queue, line in sharing.queues.items()
            for use in work.uses[queue.alloc]
            if use.tile.is_written
        }
        for queue in plan.queues:
            line, name = sharing.queues.get(queue), self._name(queue.alloc)
            if idle_in and line is not idle_in:
                continue
            if queue.fill.role is role:
                self.before[queue.fill.first].append(f"cb_reserve_back({name}, {queue.tiles});")
                self.after[queue.fill.last] += [multicast(line, queue, name)] if line else []
                self.after[queue.fill.last].append(f"cb_push_back({name}, {queue.tiles});")
            if queue.drain.role is role:
                self.before[queue.drain.first].append(f"cb_wait_front({name}, {queue.tiles});")
                self.after[queue.drain.last].append(f"cb_pop_front({name}, {queue.tiles});")
        if role is not Role.Compute and not idle_in:
            for lines in self.after.values():
                lines.insert(0, _READ_BARRIER if role is Role.Reader else _WRITE_BARRIER)
        for session in plan.sessions if role is Role.Compute and not idle_in else ():
            self.before[session.fill.first].append("tile_regs_acquire();")
            self.after[session.fill.last].append("tile_regs_commit();")
            self.before[session.drain.first].append("tile_regs_wait();")
            self.after[session.drain.last].append("tile_regs_release();")
        self.texts: dict[ir.Stmt, Text] = {op.call: self._text(op) for op in self.operations}

    def _name(self, buffer: Buffer) -> str:
        return self._names[buffer.name]

    def startup(self) -> list[str]:
        """The compute kernel's first call, which sets the formats of one operation and one pack."""
        reading = [op for op in self.operations if _inputs(op)]
        outputs = [tile for tile in self._queued if tile.is_written]
        if not outputs:
            return []
        first = next(filter(is_product, reading), next(iter(reading), None))
        sources = self._sources(first) if first else [self._name(outputs[0].buffer)] * 2
        order = "<SrcOrder::Reverse>" if first and is_product(first) else ""
        operands = ", ".join([*sources, self._name(outputs[0].buffer)])
        return [f"compute_kernel_hw_startup{order}({operands});"]

    def _sources(self, operation: Operation) -> list[str]:
        inputs = _inputs(operation)
        return [self._name(inputs[0].buffer), self._name(inputs[-1].buffer)]

    def _has_two_formats(self, is_written: bool) -> bool:
        return len({t.buffer.type for t in self._queued if t.is_written == is_written}) > 1

    def _text(self, operation: Operation) -> Text:
        lines = self._filled(operation).splitlines()
        setup = [line for line in lines if _SETUP.match(line)]
        lines = [line for line in lines if not _SETUP.match(line)]
        if operation.role is Role.Compute and _inputs(operation) and self._has_two_formats(False):
            order = "<SrcOrder::Reverse>" if is_product(operation) else ""
            setup.insert(0, f"reconfig_data_format{order}({', '.join(self._sources(operation))});")
        for tile in operation.tiles:
            if not (tile.is_queued and tile.is_written):
                continue
            if operation.role is Role.Compute and self._has_two_formats(True):
                lines.insert(0, f"pack_reconfig_data_format({self._name(tile.buffer)});")
            # Two reads into one slot could arrive in either order.
            if operation.role is Role.Reader and not is_first_write(
                self._work, Use(operation, tile)
            ):
                lines.insert(0, _READ_BARRIER)
        return Text(tuple(setup), tuple(lines))

    def _filled(self, operation: Operation) -> str:
        call, exprs, fields = operation.call, Expressions(self._names, operation.facts), {}
        for tile in operation.tiles:
            fields[f"{tile.param.name}_data"] = self._place(tile, operation.role, exprs)
            if tile.is_queued or tile.is_in_dram:
                fields[f"{tile.param.name}_int"] = self._name(tile.buffer)
        controls = {
            param.name.name: arg
            for param, arg in zip(call.callee.params, call.args, strict=True)
            if not isinstance(arg, ir.Read | ir.Window)
        }
        for _, field, spec, _ in string.Formatter().parse(template_of(operation)):
            if field in controls:
                fields[field] = grouped(exprs.text(controls[field]))
            elif field is not None and (field not in fields or spec):
                raise DeviceError(
                    f"the template of `{call.callee.name}` has `{{{field}}}`, which means nothing "
                    "on Tenstorrent",
                    at=call,
                    hint="write `{x_data}` for a tile's place, and `{x_int}` for its buffer",
                )
        return template_of(operation).format(**fields)

    def _place(self, tile: Tile, role: Role, exprs: Expressions) -> str:
        """The tile's number in its buffer; or, for a data movement kernel's queue, its address."""
        *leading, rows, columns = tile.origin
        *outer, height, width = map(Affine.of, tile.buffer.shape)
        number = row_major(
            [*map(exprs.index, leading), *map(exprs.in_tiles, (rows, columns))],
            [*map(exprs.index, outer), *(exprs.in_tiles(n + (TILE - 1)) for n in (height, width))],
        )
        if role is Role.Compute or not tile.is_queued:
            return number
        start = f"get_{'write' if tile.is_written else 'read'}_ptr({self._name(tile.buffer)})"
        offset = f" + {grouped(number)} * {tile_bytes(tile.buffer.type)}"
        return start if number == "0" else start + offset


def _inputs(operation: Operation) -> list[Tile]:
    return [tile for tile in operation.tiles if tile.is_queued and not tile.is_written]
