"""One `pallas_call`: its kernel, its grid, the blocks of its operands, and its scratch."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from loopwright import DeviceError, ir
from loopwright.targets import Affine, Facts

from .._source import Lines, Names
from ._blocks import Block, Grid
from ._body import Access, Body, Copy, is_edge
from ._inference import home
from ._layouts import infer_layout
from ._memories import DEFAULT_GENERATION, SMEM, VMEM, capacity
from ._statements import tuple_text
from ._values import Expressions, dtype
from ._views import Buffer, Scope, is_external

_SMALLER = "`divide_loop` further, and `stage_mem` smaller blocks in the loops of the grid"


class _Input(NamedTuple):
    ref: str
    block: Block
    squeezed: tuple[int, ...] = ()  # the dimensions that its ref lacks


class _Footprint(NamedTuple):
    buffer: Buffer
    shape: Sequence[Affine]
    copies: int


class KernelPrinter:
    def __init__(
        self,
        stmts: Sequence[ir.Stmt],
        facts: Facts,
        scope: Scope,
        names: Names,
        static: Expressions,
        generation: int,
    ) -> None:
        self._facts, self._scope, self._generation = facts, scope, generation
        self._names, self._static = names.inner(), static
        self._grid = Grid.of(stmts, facts, scope)
        self._inputs: dict[object, _Input] = {}
        self._outputs: dict[Buffer, Block] = {}

        survey = Body(scope, self._names, self._grid, self._block_of)
        survey.print(stmts, facts)
        for buffer in dict.fromkeys(a.view.buffer for a in survey.accesses if a.is_written):
            if is_external(buffer):
                self._add_output([a for a in survey.accesses if a.view.buffer is buffer])
        self._staged = {
            alloc: copy
            for alloc, copy in survey.copies.items()
            if self._is_whole_block(alloc, copy, survey.accesses)
        }
        for alloc, copy in self._staged.items():
            fixed = tuple(dim for dim, n in enumerate(copy.source.view.extents) if n is None)
            self._inputs[alloc] = _Input(
                self._names[alloc.name], self._block_of(copy.source), fixed
            )
        self._body = Body(
            scope, self._names, self._grid, self._block_of, self._ref_of, self._staged
        )
        self._body.print(stmts, facts)
        used = {access.view.buffer for access in self._body.accesses}
        self._scratch = [
            s for s in ir.walk(stmts) if isinstance(s, ir.Alloc) and s in used - set(self._staged)
        ]

    def _add_output(self, accesses: Sequence[Access]) -> None:
        block = functools.reduce(Block.joined, map(self._block_of, accesses))
        write = next(access for access in accesses if access.is_written)
        block.check_shape(write.at)
        block.check_visits(self._grid, write.at)
        self._outputs[block.buffer] = block

    def _block_of(self, access: Access) -> Block:
        """What is only read may be seen through several blocks at once."""
        found = self._outputs.get(access.view.buffer)
        return found or Block.around(access.view, access.facts, self._grid)

    def _ref_of(self, block: Block) -> str:
        ref = self._names.of(block, f"{block.buffer.name.name}_ref")
        if block.buffer not in self._outputs and block not in self._inputs:
            block.check_shape(self._body.accesses[-1].at)
            self._inputs[block] = _Input(ref, block)
        return ref

    def _is_whole_block(self, alloc: ir.Alloc, copy: Copy, accesses: Sequence[Access]) -> bool:
        """Is a staged buffer just the block that Pallas fetches, so that it needs no copy?"""
        statement, source = copy.statement, copy.source
        assert isinstance(statement.write.rhs, ir.Read)
        target = self._scope.element(statement.write.name, statement.write.idx)
        element, block = self._scope.view_of(statement.write.rhs), self._block_of(source)
        orders = [found and found.axes for found in map(statement.slice, (target, element))]
        is_block = (
            element.buffer not in self._outputs
            and home(alloc) is VMEM
            and sum(a.is_written and a.view.buffer is alloc for a in accesses) == 1
            and block.is_covered_by(source.view)
            and orders[0] == orders[1]
            and all(isinstance(m, Affine) and is_edge(block, element, m) for m in statement.masks)
        )
        if is_block:
            block.check_shape(source.at)
        return is_block

    def _is_overwritten(self, block: Block) -> bool:
        """If not, the output is an input too, since its blocks would otherwise start empty."""
        first = next(a for a in self._body.accesses if a.view.buffer is block.buffer)
        is_filled = first.is_written and first.is_certain and block.is_covered_by(first.view)
        return is_filled and block.tiles_its_buffer(self._grid)

    def _text(self, indices: Sequence[Affine]) -> str:
        return tuple_text([self._static.index(index).text for index in indices])

    def _spec(self, block: Block, squeezed: Sequence[int] = ()) -> str:
        if home(block.buffer) is SMEM:
            return "pl.BlockSpec(memory_space=pltpu.SMEM)"
        steps = self._body.expressions
        shape = [
            "None" if dim in squeezed else steps.index(n).text for dim, n in enumerate(block.shape)
        ]
        numbers = tuple_text([steps.index(number).text for number in block.numbers])
        params = ", ".join(self._names[name] for name in self._grid.names)
        return f"pl.BlockSpec({tuple_text(shape)}, {f'lambda {params}'.strip()}: {numbers})"

    def _semantics(self) -> list[str]:
        """Cores share nothing, so only the grid's leading loops can be split among them."""
        found, is_parallel = [], True
        for loop in self._grid.loops:
            is_parallel &= loop.kind is ir.LoopKind.Par and loop not in self._body.flanked
            is_parallel &= all(loop.name in block.names for block in self._outputs.values())
            found.append('"parallel"' if is_parallel else '"arbitrary"')
        return found

    def print(self, out: Lines) -> None:
        if not self._outputs:
            return
        olds = [
            _Input(self._names.fresh(f"{block.buffer.name.name}_old"), block)
            for block in self._outputs.values()
            if not self._is_overwritten(block)
        ]
        inputs, outputs = [*self._inputs.values(), *olds], list(self._outputs.values())
        self._check_capacity(out, inputs)
        refs = [each.ref for each in inputs] + [self._ref_of(block) for block in outputs]
        out.add(f"def kernel({', '.join([*refs, *(self._names[s.name] for s in self._scratch)])}):")
        with out.indented():
            for axis, name in enumerate(self._grid.names):
                out.add(f"{self._names[name]} = pl.program_id({axis})")
            for old in olds:
                self._load(out, old)
            out.add(*self._body.lines, "")
        trips = [Affine.of(loop.hi) for loop in self._grid.loops]
        doubts = [n - 1 for n in trips if not self._facts.is_natural(n - 1)]
        if doubts:
            out.add(f"if {' and '.join(self._static.is_natural(n).text for n in doubts)}:")
        out.depth += bool(doubts)
        self._call(out, trips, inputs, outputs)
        out.depth -= bool(doubts)

    def _load(self, out: Lines, old: _Input) -> None:
        ref, depth = self._ref_of(old.block), out.depth
        if idle := [loop for loop in self._grid.loops if loop.name not in old.block.names]:
            out.add(f"@pl.when({self._body.at_end(idle, False)})", "def _():")
            out.depth += 1
        index = "..."
        if home(old.block.buffer) is SMEM:
            counters = [f"lw_{dim}" for dim in range(len(old.block.shape))]
            for counter, n in zip(counters, old.block.shape, strict=True):
                out.add(f"@pl.loop(0, {self._static.index(n).text})", f"def _({counter}):")
                out.depth += 1
            index = ", ".join(counters) or "0"
        out.add(f"{ref}[{index}] = {old.ref}[{index}]")
        out.depth = depth

    def _call(
        self,
        out: Lines,
        trips: Sequence[Affine],
        inputs: Sequence[_Input],
        outputs: Sequence[Block],
    ) -> None:
        results = [self._names[block.buffer.name] for block in outputs]
        # An output shares its input's memory to keep the blocks that the grid never comes to.
        kept = [block for block in outputs if not block.tiles_its_buffer(self._grid)]
        aliases = {k: outputs.index(x.block) for k, x in enumerate(inputs) if x.block in kept}
        # Pallas's interpreter fails on such an output unless it is whole blocks.
        ragged = {self._names[b.buffer.name]: b for b in kept if b.is_ragged(self._facts)}
        for name, block in ragged.items():
            out.add(f"{name} = lw_pad({name}, {tuple(n or 1 for n in block.sizes)})")
        lists = {
            "in_specs": [self._spec(i.block, i.squeezed) for i in inputs],
            "out_specs": list(map(self._spec, outputs)),
            "out_shape": [f"jax.ShapeDtypeStruct({x}.shape, {x}.dtype)" for x in results],
            "scratch_shapes": [
                f"pltpu.{home(s).name()}({self._text(self._shape(s))}, {dtype(s.type, s)})"
                for s in self._scratch
            ],
        }
        options = [f"dimension_semantics={tuple_text(self._semantics())}"] if trips else []
        if self._generation > DEFAULT_GENERATION:
            options.append(f"vmem_limit_bytes={capacity(self._generation).vmem}")
        out.add(f"{tuple_text(results)} = pl.pallas_call(")
        with out.indented():
            out.add("kernel,", f"grid={self._text(trips)},")
            for keyword, items in lists.items():
                if len(items) == 1:
                    out.add(f"{keyword}=[{items[0]}],")
                elif items:
                    out.add(f"{keyword}=[", *(f"    {item}," for item in items), "],")
            if aliases:
                out.add(f"input_output_aliases={aliases},")
            out.add(f"compiler_params=pltpu.CompilerParams({', '.join(options)}),")
            out.add("interpret=interpret,")
        out.add(f")({', '.join(self._names[each.block.buffer.name] for each in inputs)})")
        for name, block in ragged.items():
            ends = (self._static.index(Affine.of(e)).text for e in block.buffer.shape)
            out.add(f"{name} = {name}[{', '.join(f':{end}' for end in ends)}]")

    def _shape(self, alloc: ir.Alloc) -> list[Affine]:
        shape = list(map(Affine.of, alloc.shape or [1]))
        if not all(map(self._scope.is_static, shape)):
            raise DeviceError(
                f"the shape of `{alloc.name}` changes as the kernel runs",
                at=alloc,
                hint="give it its largest shape, with `resize_dim`",
            )
        return shape

    def _check_capacity(self, out: Lines, inputs: Sequence[_Input]) -> None:
        """Now for the buffers of literal shape, and when JAX traces the kernel for the others."""
        blocks = [*(each.block for each in inputs), *self._outputs.values()]
        # A block that moves has a second buffer, which fills while the first is in use.
        buffers = [_Footprint(b.buffer, b.shape, 2 if b.names else 1) for b in blocks]
        buffers += [_Footprint(s, self._shape(s), 1) for s in self._scratch]
        for memory, limit in zip((VMEM, SMEM), capacity(self._generation), strict=True):
            used, terms = 0, list[tuple[Buffer, str]]()
            for buffer, shape, copies in buffers:
                if (home(buffer) is SMEM) != (memory is SMEM):
                    continue
                extents, bits = [n.value for n in shape if n.value is not None], buffer.type.bits
                if len(extents) < len(shape):
                    size = f"lw_bytes({self._text(shape)}, {bits})"
                    size = f"4 * math.prod({self._text(shape)})" if memory is SMEM else size
                    terms.append((buffer, size if copies == 1 else f"{copies} * {size}"))
                elif memory is SMEM:
                    used += 4 * math.prod(extents)
                else:
                    used += copies * infer_layout(extents, bits, self._generation).bytes
                if used > limit:
                    raise DeviceError(
                        f"with `{buffer.name}`, this kernel needs {used} bytes of {memory.name()}, "
                        f"but its capacity in generation {self._generation} is {limit}",
                        at=buffer,
                        hint=_SMALLER,
                    )
            if terms:
                total = " + ".join([*(size for _, size in terms), *([str(used)] if used else [])])
                blamed = terms[0][0].name
                out.add(f'lw_require("{blamed}", "{memory.name()}", {total}, {limit})', "")
