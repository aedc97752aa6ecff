"""From a scheduled proc to a TT-Metalium program."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from loopwright import ArgumentValueError, MemGenError, Procedure, ir
from loopwright.targets import Facts, checked

from ._expressions import Expressions, Identifiers
from ._grid import Grid
from ._hazards import check_hazards
from ._kernels import KernelPrinter, KernelSource, identifiers
from ._memories import FORMATS, tile_bytes
from ._multicast import semaphores
from ._operations import Role, Work, refuse_scalar_code
from ._placement import CHIP, Pair, place
from ._queues import Plan
from ._sharing import Sharing, find_sharing

API = "TT-Metalium 0.81"


class Program(NamedTuple):
    """The C++ of the three kernels that each core runs, and what a host needs to launch them."""

    reader: str
    compute: str
    writer: str
    description: dict[str, Any]

    def files(self) -> dict[str, str]:
        """The text of each kernel, and the description as JSON, by file name."""
        kernels = self.description["kernels"]
        files = {kernel["file"]: getattr(self, role) for role, kernel in kernels.items()}
        text = json.dumps(self.description, indent=2) + "\n"
        return {**files, f"{self.description['name']}.json": text}

    def place(
        self,
        grid: Sequence[int],
        chip: Pair = CHIP,
        *,
        team: Pair | None = None,
        noc: Callable[[int, int], Pair] = lambda x, y: (x, y),
    ) -> dict[Pair, dict[str, int]]:
        """For each core `(x, y)` that has work, the runtime arguments that are not the proc's.

        Args:
            grid: the values, in this call, of the description's `grid`.
            chip: the width and height of the cores to use.
            team: of the cores that multicast to each other. The default loads the least.
            noc: the NoC coordinates of a core.
        """
        return place(self.description, grid, chip, team, noc)


def emit(p: Procedure) -> Program:
    """Check a proc, and translate it. It needs no device and no compiler."""
    try:
        work = Work(checked(p))
    except MemGenError:
        refuse_scalar_code(p.node())
        raise
    plan = Plan(work)
    check_hazards(work, plan)
    names, sharing = identifiers(work), find_sharing(work, plan)
    kernels = {role: KernelPrinter(work, plan, sharing, role, names).print() for role in Role}
    reader, compute, writer = (kernel.text for kernel in kernels.values())
    return Program(reader, compute, writer, _describe(work, plan, sharing, names, kernels))


def files(procs: Sequence[Procedure], stem: str) -> dict[str, str]:
    """Each proc is a program of its own, so its files are named after it and not `stem`."""
    found: dict[str, str] = {}
    for p in dict.fromkeys(procs):
        made = emit(p).files()
        if made.keys() & found.keys():
            raise ArgumentValueError(
                f"two procs are named `{p.name()}`",
                hint='give one another with `rename(p, "name")`',
            )
        found |= made
    return found


def _describe(
    work: Work, plan: Plan, sharing: Sharing, names: Identifiers, kernels: dict[Role, KernelSource]
) -> dict[str, Any]:
    proc, exprs = work.proc, Expressions(names, Facts.of(work.proc))
    described: dict[str, dict[str, Any]] = {
        role.value: {
            "file": f"{proc.name}_{role.value}.cpp",
            "runtime_args": kernel.runtime_args,
            "tensor_accessor_args": kernel.accessors,
        }
        for role, kernel in kernels.items()
    }
    is_wide = any(session.alloc.type is ir.ScalarType.F32 for session in plan.sessions)
    described["compute"] |= {"fp32_dest_acc_en": is_wide, "math_fidelity": "HiFi4"}
    described["reader"]["noc"] = 0  # on the other, a multicast's corners are swapped
    on_sizes = [
        pred
        for pred in proc.preds
        if not any(isinstance(e, ir.Stride | ir.ReadConfig) for e in ir.subexprs([pred]))
    ]
    return {
        "name": proc.name,
        "api": API,
        "arguments": [_argument(work, param, names, exprs) for param in proc.params],
        "requires": list(map(exprs.text, on_sizes)),
        "grid": Grid(work, sharing, names).extents(work.grid),
        "multicast": {
            line.value: {
                "loops": [work.grid.index(loop) for loop in loops],
                "circular_buffers": [
                    plan.ids[queue.alloc] for queue, its in sharing.queues.items() if its is line
                ],
            }
            for line, loops in sharing.along.items()
        },
        "semaphores": [
            {"index": index, "name": f"{line.value} {purpose}", "initial_value": 0}
            for line, pair in semaphores(sharing).items()
            for purpose, index in pair.items()
        ],
        "circular_buffers": [
            {
                "index": plan.ids[queue.alloc],
                "name": queue.alloc.name.name,
                "data_format": FORMATS[queue.alloc.type],
                "page_size": tile_bytes(queue.alloc.type),
                "pages": queue.capacity,
                "pages_per_push": queue.tiles,
                "producer": queue.fill.role.value,
                "consumer": queue.drain.role.value,
            }
            for queue in plan.queues
        ],
        "kernels": described,
    }


def _argument(
    work: Work, param: ir.Param, names: Identifiers, exprs: Expressions
) -> dict[str, Any]:
    argument: dict[str, Any] = {"name": param.name.name}
    if names[param.name] != param.name.name:
        argument["identifier"] = names[param.name]
    if param not in work.uses:
        is_control = param.type.is_control() and not param.shape
        return argument | {"kind": str(param.type) if is_control else "unused"}
    return argument | {
        "kind": "tensor",
        "shape": list(map(exprs.text, param.shape)),
        "data_format": FORMATS[param.type],
        "page_size": tile_bytes(param.type),
        "is_written": any(use.tile.is_written for use in work.uses[param]),
    }
