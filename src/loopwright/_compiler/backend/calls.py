"""The arguments of a call, and the text of a call to an instruction."""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.accesses import stride_uses
from ..analysis.context import Context
from ..analysis.effects import written_params
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import LimitError, MemGenError
from ..ir.gpu import traits_of
from ..ir.memory import overrides
from ..ir.operators import is_index
from ..ir.traverse import free_syms, is_buffer, subexprs
from . import code
from .code import Code
from .expressions import ExprPrinter, as_index
from .indices import Index, dense_pitches
from .ranges import INT64, INT64_MAX, Range
from .templates import Placeholder, pieces
from .unit import hook_text
from .views import BufferType, View, touched_origins


@cached_on_node
def _with_strides_seen(callee: ir.Proc) -> set[Sym]:
    ctx = Context.of(callee)
    return {p.name for p in callee.params if p.is_window and stride_uses(ctx, callee.body, p.name)}


class CallPrinter:
    def __init__(self, exprs: ExprPrinter, call: ir.Call) -> None:
        self._exprs, self._call, self._indices = exprs, call, exprs.indices
        self._pairs = list(zip(call.callee.params, call.args, strict=True))
        self._views = {p: exprs.view(arg) for p, arg in self._pairs if is_buffer(p)}
        for param in self._views:
            if param.mem.alignment > 1:
                self._check_alignment(param)
            if self._views[param].storage.layout:
                self._check_layout(param)
            elif self._views[param].storage.tiles:
                self._check_tiles(param)
        self._integers = {
            p: self._integer(p, arg) for p, arg in self._pairs if not p.shape and is_index(p.type)
        }

    def _integer(self, param: ir.Param, arg: ir.Expr) -> tuple[Code, Range]:
        index, callee = self._exprs.index(arg), self._call.callee
        if isinstance(arg, ir.Stride) and callee.instr and param.name not in free_syms(callee.body):
            # Only the template uses it, to address real memory.
            index = as_index(self._exprs.views[arg.name].stride(arg.dim))
        atom = self._indices.atom(index)
        within = atom.range
        if param.type is ir.ScalarType.Size:
            within = within.maximum(Range.between(1, 1))
        if not atom.is_wide:
            return atom.code, within
        if within.fits_int64():
            self._indices.require(within)
        elif self._exprs.facts.proves_between(arg, -INT64_MAX - 1, INT64_MAX):
            within = INT64
        else:
            raise LimitError(
                f"the argument for `{param.name}` of `{self._call.callee.name}` "
                "might not fit in 64 bits",
                at=arg,
                hint="guard the call with an `if` that bounds it, or clamp it with `min` and `max`",
            )
        return self._indices.narrow(index), within

    def ranges(self) -> dict[Sym, Range]:
        """Of the arguments that the callee may do arithmetic on."""
        return {
            p.name: within for p, (_, within) in self._integers.items() if p.type.is_indexable()
        }

    def arguments(self) -> list[str]:
        return [self._argument(param, arg).text for param, arg in self._pairs]

    def instruction(self) -> str:
        for param in self._views:
            # Each memory gets to refuse its window, whether or not the template asks for it.
            if param.is_window and overrides(self._views[param].storage.mem, "window"):
                self._origin(param)
        return "".join(
            piece if isinstance(piece, str) else self._field(piece)
            for piece in pieces(self._call.callee)
        )

    def _field(self, field: Placeholder) -> str:
        param, arg = self._pairs[field.position]
        if field.form == "_int":
            return self._views[param].storage.name
        if field.form == "_stride":
            return self._views[param].stride(int(field.subscripts[0])).times().at(code.ATOM)
        if field.subscripts:
            return self._element(self._views[param], field.subscripts)
        if field.form == "_data" and param.is_window:
            if self._views[param].storage.is_permuted:
                self._check_one_run(param)
            elif self._views[param].storage.tiles:
                self._check_one_tile(param)
            return self._origin(param)
        return f"({self._argument(param, arg)})"

    def _element(self, view: View, subscripts: Sequence[str]) -> str:
        """The lvalue of an element that exists, at subscripts in C that may be mere `int`s."""
        reach = sum(
            pitch.scale * (abs(start.const) + (extent.range.greatest if extent else 0))
            for start, extent, pitch in zip(
                view.origin, view.extents, view.storage.pitches, strict=True
            )
        )
        is_small = reach < 2**31 and not view.storage.tiles
        origin = list(view.origin)
        for axis, text in zip(view.axes, subscripts, strict=True):
            extent, step = view.extents[axis], code.foreign(text)
            assert extent
            step = step if is_small else code.cast("int64_t", step)
            within = Range(Range.between(0, 0).below, extent.range.above)
            origin[axis] += Index.literal(int(text)) if text.isdigit() else Index.of(step, within)
        view = view._replace(origin=tuple(origin))
        if overrides(view.storage.mem, "window"):
            return self._hook_window(view)
        return view.element(self._indices).text

    def _argument(self, param: ir.Param, arg: ir.Expr) -> Code:
        if param in self._integers:
            return self._integers[param][0]
        if not is_buffer(param):
            return self._exprs.value(arg).code
        view = self._views[param]
        if param.is_window:
            return self._window(param, view)
        if param.shape or view.storage.is_pointer:
            return Code(view.storage.name)
        return code.unary("&", view.element(self._indices))

    def _window(self, param: ir.Param, view: View) -> Code:
        struct = self._exprs.unit.param_type(param, param.name in written_params(self._call.callee))
        strides = ", ".join(view.stride(dim).times().text for dim in range(len(view.axes)))
        address = f"&{self._origin(param)}".removeprefix("&*")
        if address == f"&{view.storage.data}[0]" and not overrides(view.storage.mem, "window"):
            address = view.storage.data
        return Code(f"({struct}){{{address}, {{{strides}}}}}")

    def _origin(self, param: ir.Param) -> str:
        """The lvalue at a window's origin."""
        view = self._views[param]
        storage = view.storage
        if overrides(storage.mem, "window"):
            return self._hook_window(view)
        if storage.is_permuted or self._starts_inside(param):
            return view.element(self._indices).text
        # C does not let a pointer leave its array, even if nothing is accessed there.
        offset = self._indices.wrapping_offset(*view.address(self._indices))
        return code.call("LW_AT", storage.type.ctype(), storage.data, offset).text

    def _hook_window(self, view: View) -> str:
        storage = view.storage
        coordinates, pitches = view.address(self._indices)
        if not storage.tiles:
            pitches = [view.whole(storage).stride(dim) for dim in range(len(coordinates))]
        indices = [self._indices.narrow(index).text for index in coordinates]
        strides = [pitch.times().text for pitch in pitches]
        details = (BufferType(view), storage.name, indices, strides, self._call.span)
        return hook_text(storage.mem.window, *details)

    def _starts_inside(self, param: ir.Param) -> bool:
        """The cheap tests come first, since a kernel may pass thousands of windows."""
        if param.name in touched_origins(self._call.callee):
            return True
        view, arg = self._views[param], dict(self._pairs)[param]
        for axis, (start, extent) in enumerate(zip(view.origin, view.storage.shape, strict=True)):
            is_natural = start.range.least >= 0
            if not (start.value == 0 or (is_natural and start.is_below(extent))):
                if not self._exprs.facts.starts_inside(arg, axis, check_sign=not is_natural):
                    return False
        return True

    def _check_alignment(self, param: ir.Param) -> None:
        view, alignment = self._views[param], param.mem.alignment
        steps = (
            start.divisor * pitch.scale * param.type.bits // 8
            for start, pitch in zip(*view.address(self._indices), strict=True)
        )
        if view.storage.mem.alignment % alignment or any(step % alignment for step in steps):
            raise MemGenError(
                f"`{self._call.callee.name}` needs `{param.name}` aligned to {alignment} bytes, "
                "and this window might not be",
                at=self._call,
                hint="give each index, or the extents after it, a large enough literal factor",
            )

    def _check_layout(self, param: ir.Param) -> None:
        """The proofs took the buffer to be row-major, so the callee must not rely on that."""
        view, callee = self._views[param], self._call.callee
        storage = view.storage
        dense = dense_pitches(storage.shape, self._indices)
        if not param.is_window and (storage.is_permuted or storage.pitches != dense):
            raise MemGenError(
                f"`{callee.name}` needs a dense tensor for `{param.name}`, "
                f"but {storage.mem.name()} lays `{storage.name}` out otherwise",
                at=self._call,
                hint="make the parameter a window, or `inline` the call",
            )
        if storage.pitches != dense:
            self._check_strides_unseen(param)
        for e in subexprs(callee.preds):
            if isinstance(e, ir.Stride) and e.name is param.name:
                if (pitch := view.pitches[e.dim]) != dense[view.axes[e.dim]]:
                    raise MemGenError(
                        f"`{callee.name}` asserts something of `stride({param.name}, {e.dim})`, "
                        f"which {storage.mem.name()} changes to {pitch.scale}",
                        at=self._call,
                    )

    def _check_tiles(self, param: ir.Param) -> None:
        """As `_check_layout`. Only an instruction, or a callee with the same tiles, gets here."""
        view, callee = self._views[param], self._call.callee
        storage = view.storage
        if not param.is_window and param.mem.tiling != storage.mem.tiling:
            raise MemGenError(
                f"`{callee.name}` needs a dense tensor for `{param.name}`, "
                f"but `{storage.name}` is in {storage.mem.name()}",
                at=self._call,
                hint="make the parameter a window, or copy the buffer with `stage_mem`",
            )
        if param.is_window:
            self._check_strides_unseen(param)
        for e in subexprs(callee.preds if param.is_window else ()):
            if isinstance(e, ir.Stride) and e.name is param.name:
                if (pitch := view.stride(e.dim)) != view.pitches[e.dim]:
                    raise MemGenError(
                        f"`{callee.name}` asserts something of `stride({param.name}, {e.dim})`, "
                        f"which {storage.mem.name()} changes to {pitch.times()}",
                        at=self._call,
                        hint="copy the window with `stage_mem`",
                    )

    def _check_strides_unseen(self, param: ir.Param) -> None:
        callee, storage = self._call.callee, self._views[param].storage
        if param.name in _with_strides_seen(callee):
            raise MemGenError(
                f"`{callee.name}` looks at the strides of `{param.name}`, "
                f"which {storage.mem.name()} changes",
                at=self._call,
                hint="`inline` the call, or copy the window with `stage_mem`",
            )

    def _check_one_tile(self, param: ir.Param) -> None:
        """A template that has only the origin needs strides, unless it knows these tiles."""
        view = self._views[param]
        tiling = view.storage.mem.tiling
        if tiling and param.mem.tiling == tiling:
            corner = zip(view.origin[::-1], tiling.tiles[0][::-1], strict=False)
            if not any(start.divisor % extent for start, extent in corner):
                return
        for dim in range(len(view.axes)):
            view.stride(dim)

    def _check_one_run(self, param: ir.Param) -> None:
        """A template that has only the origin takes the other elements to follow it."""
        view = self._views[param]
        storage, layout = view.storage, view.storage.layout
        assert layout
        *rows, count = (extent.value for extent in view.extents if extent)
        if count and all(n == 1 for n in rows) and (count == 1 or view.pitches[-1].scale == 1):
            proved = traits_of(self._call.callee).alignment.get(param.name.name, 0)
            steps = (
                i.divisor * pitch for i, pitch in zip(view.origin, layout.pitches, strict=True)
            )
            if count * param.type.bits <= 8 * proved or (
                layout.run % count == 0 and not any(step % count for step in steps)
            ):
                return
        raise MemGenError(
            f"`{self._call.callee.name}` needs the elements of `{param.name}` in order, "
            f"but {storage.mem.name()} keeps only aligned runs of {layout.run} together",
            at=self._call,
            hint="use a memory that is plain or padded",
        )
