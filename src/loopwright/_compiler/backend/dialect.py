"""What differs between the members of the C family. A dialect overrides these spellings."""

from __future__ import annotations

from ..ir.nodes import For, LoopKind


class Dialect:
    """C11, with OpenMP for `par` loops."""

    restrict = "restrict"
    helper_qualifiers = "static inline"
    callee_qualifiers = "static"
    thread_local = "_Thread_local"
    includes: tuple[str, ...] = ("math.h", "stdlib.h", "string.h")

    def aligned(self, alignment: int) -> str:
        return f"_Alignas({alignment})"

    def loop_prologue(self, loop: For, failure_flag: str | None) -> list[str]:
        """The lines before a loop. An iteration that fails sets `failure_flag` to 1."""
        if loop.kind is LoopKind.Seq:
            return []
        clause = f" reduction(|: {failure_flag})" if failure_flag else ""
        return ["#ifdef _OPENMP", f"#pragma omp parallel for{clause}", "#endif"]
