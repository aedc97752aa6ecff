"""`Procedure`: the handle that users hold."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .backend.templates import check_template
from .formats.documents import pickled
from .frontend.patterns import split_number
from .ir import nodes as ir
from .ir.callers import user_call_site
from .ir.config import Config
from .ir.display import Displayed, Listing
from .ir.errors import ArgumentTypeError, ArgumentValueError, CursorKindError
from .ir.history import (
    ProcHandle,
    Trust,
    ancestry,
    assume_equivalent,
    derives_from,
    relation,
    root_of,
    unsafe_steps,
)
from .ir.printer import fingerprint, print_proc
from .ir.tracebacks import trim_methods
from .ir.traverse import call_order
from .rewrite import signature
from .rewrite.cursors.arguments import ArgCursor, ArgListCursor
from .rewrite.cursors.base import Cursor, InvalidCursor
from .rewrite.cursors.statements import BlockCursor
from .rewrite.forwarding import forward
from .rewrite.kinds import LOOP_SHORTHAND
from .rewrite.places import Place
from .rewrite.primitive import commit, refusing_as
from .rewrite.search import expand_shorthand, find
from .rewrite.steps import History, history_of
from .runtime.export import compile_procs, compile_procs_to_strings, source_suffix

C = TypeVar("C", bound=Cursor)


@trim_methods
class Procedure(ProcHandle, Displayed):
    """An immutable kernel. A rewrite returns a new one, which remembers where it came from."""

    __slots__ = ()

    @staticmethod
    def deferred(make: Callable[[], Procedure]) -> Procedure:
        """Stands for `make()`, which is called on first use, so that a library imports quickly."""
        if not callable(make):
            raise ArgumentTypeError("`deferred` takes a function that returns a proc")
        return _Deferred(make)

    def _derived(self, root: ir.Proc) -> Procedure:
        if root.instr:
            check_template(root)
        return Procedure(root)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Procedure) and self._root is other._root

    def __hash__(self) -> int:
        return hash(self._root)

    def __copy__(self) -> Procedure:
        return self

    def __deepcopy__(self, memo: object) -> Procedure:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled(self._root)

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentTypeError(
            f"`{self.name()}` is a proc, which Python cannot call",
            hint=f"run it with `build({self.name()})(...)` or `interpret({self.name()}, ...)`",
        )

    # Text

    def __str__(self) -> str:
        return print_proc(self._root)

    def __repr__(self) -> str:
        return f"<Procedure {self.name()}>"

    def _listing(self) -> Listing:
        return Listing.of(str(self))

    def _repr_markdown_(self) -> str:
        return f"```python\n{self}\n```"

    def format(self, style: str | dict[str, Any] = "pep8") -> str:
        """The text, laid out by yapf in one of its styles."""
        from yapf.yapflib.errors import YapfError
        from yapf.yapflib.yapf_api import FormatCode

        try:
            text: str = FormatCode(str(self), style_config=style)[0]
        except YapfError as problem:
            raise ArgumentValueError(f"yapf: {problem}") from None
        return text.rstrip("\n")

    def fingerprint(self) -> str:
        """A digest of the proc and its callees. Procs that print alike have the same one."""
        return fingerprint(self._root)

    # Parts

    def name(self) -> str:
        """Its name, which is that of its C function."""
        return self._root.name

    def is_instr(self) -> bool:
        """Was it defined with `@instr`?"""
        return self._root.instr is not None

    def get_instr(self) -> str:
        """An instruction's C template."""
        if self._root.instr is None:
            raise CursorKindError(f"`{self.name()}` is not an instruction")
        return self._root.instr.template

    def node(self) -> ir.Proc:
        """The read-only IR: see `loopwright.ir`."""
        return self._root

    def args(self) -> ArgListCursor:
        """Cursors to its parameters."""
        return ArgListCursor(self, [ArgCursor(self, p) for p in self._root.params], InvalidCursor())

    def body(self) -> BlockCursor:
        """A cursor to its statements, without the assertions."""
        return BlockCursor(self, Place(self._root.body, 0, None), len(self._root.body))

    def _find(self, pattern: str, many: bool, within: Cursor) -> Any:
        return find(self, pattern, many, within)

    def find(self, pattern: str, many: bool = False) -> Any:
        """A cursor to the first match, or with `many` a list of all. No match is an error."""
        return find(self, pattern, many)

    def find_all(self, pattern: str) -> list[Any]:
        """A cursor for each match, in order: `find(pattern, many=True)`."""
        return list(find(self, pattern, many=True))

    def find_loop(self, pattern: str, many: bool = False) -> Any:
        """As `find`; `"i"` and `"i #1"` stand for loops over `i`."""
        return find(self, expand_shorthand(pattern, LOOP_SHORTHAND), many)

    def find_alloc_or_arg(self, pattern: str) -> Any:
        """As `find`; `"x"` stands for the argument `x`, or else an allocation of it."""
        expanded = expand_shorthand(pattern, "{}: _")
        name, number = split_number(pattern)
        for arg in self.args() if number is None else ():
            if arg.name() == name.partition(":")[0].strip():
                return arg
        return find(self, expanded, many=False)

    def forward(self, cur: C) -> C:
        """The same place in this proc, for a cursor into a proc that it was scheduled from."""
        forwarded: C = forward(cur, self)
        return forwarded

    # Signature

    def partial_eval(self, *args: int, **kwargs: int) -> Procedure:
        """Fix the leading control arguments, or the named ones, and drop them."""
        with refusing_as("partial_eval"):
            values = signature.named_values(self._root, args, kwargs)
            return commit(self, signature.partial_eval(self._root, values), "partial_eval", values)

    def transpose(self, arg_cursor: ArgCursor | str) -> Procedure:
        """Swap the axes of a two-dimensional argument."""
        return signature.transpose(self, arg_cursor)

    def add_assertion(self, assertion: str, configs: Iterable[Config] | None = None) -> Procedure:
        """Add a precondition. `configs` are those that it mentions and the proc does not."""
        with refusing_as("add_assertion"):
            edit = signature.add_assertion(self, assertion, configs or ())
            return commit(self, edit, "add_assertion", {"assertion": assertion, "configs": configs})

    # Lineage

    @property
    def history(self) -> History:
        """The steps from the proc as it was written to this one."""
        return history_of(self._root, Procedure)

    def schedule_source(self) -> str:
        """Python that replays the history: `algorithm`, `schedule()`, and its result `p`."""
        from .formats.replay import schedule_source

        return schedule_source(self._root)

    def as_written(self) -> Procedure:
        """The earliest proc in its history that takes the same arguments."""
        roots = ancestry(self._root)
        return Procedure(
            next(p for p in roots if not p.step or p.step.trust is Trust.NEW_SIGNATURE)
        )

    def derives_from(self, ancestor: Procedure) -> bool:
        """Do checked steps alone lead from `ancestor` to this proc?"""
        return derives_from(self._root, root_of(ancestor, "derives_from"))

    def unsafe_steps(self) -> list[str]:
        """The unchecked steps that this proc or its callees rest on, each with its place."""
        return unsafe_steps(self._root)

    def approximations(self) -> dict[str, float]:
        """The instructions in use that only approximate their bodies, with their errors in ulps."""
        used = call_order([self._root])
        return {p.name: p.instr.ulps for p in used if p.instr and p.instr.ulps is not None}

    def is_eq(self, proc: Procedure) -> bool:
        """May `call_eqv` swap the two, with no config left different?"""
        link = relation(self._root, root_of(proc, "is_eq"))
        return link is not None and not link.changed_configs

    def unsafe_assert_eq(self, other_proc: Procedure) -> Procedure:
        """Let `call_eqv` swap the two on your word. Its result then reports an unsafe step."""
        assume_equivalent(self._root, root_of(other_proc, "unsafe_assert_eq"), user_call_site())
        return self

    # C

    def c_code_str(self) -> str:
        """The header and the source, as one string."""
        header_name = f"{self.name()}.h"
        source, header = compile_procs_to_strings([self], header_name)
        source = source.replace(f'#include "{header_name}"\n', "", 1)
        return Listing.of(f"{header}\n{source}", "c")

    def assembly(self, arch: str | None = None) -> str:
        """What the compiler makes of it with the flags of `build`: for a GPU, PTX for `arch`."""
        from .runtime.assembly import assembly

        return Listing.of(assembly(self, arch), "assembly")

    def compile_c(self, directory: str | os.PathLike[str], filename: str) -> None:
        """Write `filename.c`, or `filename.cu` for a GPU proc, and `filename.h`."""
        compile_procs([self], directory, f"{filename}{source_suffix([self])}", f"{filename}.h")


class _Deferred(Procedure):
    __slots__ = ("_make", "_made")

    def __init__(self, make: Callable[[], Procedure]) -> None:
        self._make = make
        self._made: list[ir.Proc] = []

    @property
    def _root(self) -> ir.Proc:  # type: ignore[override]
        if not self._made:
            self._made.append(root_of(self._make(), "Procedure.deferred"))
        return self._made[0]  # The first, if two threads made one each.
