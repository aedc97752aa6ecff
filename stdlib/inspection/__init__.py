"""Queries on procs and cursors, and range analysis.

`import *` also brings the top-level names, the cursors, the memories, `x86` and `neon`.
"""

from typing import Any as _Any

import loopwright as _loopwright
from loopwright import *  # noqa: F403
from loopwright import cursors as _cursors
from loopwright import memories as _memories
from loopwright.cursors import *  # noqa: F403
from loopwright.errors import trim_tracebacks as _trim_tracebacks
from loopwright.memories import *  # noqa: F403
from loopwright.platforms import neon as _neon
from loopwright.platforms import x86 as _x86
from loopwright.primitives import infer_window

from ._bounds import bounds_inference, constant_bound, index_range_analysis, infer_range
from ._expressions import are_exprs_equal, expr_to_string
from ._index_range import IndexRange
from ._navigation import (
    get_bounding_block,
    get_declaration,
    get_depth,
    get_distance,
    get_enclosing_if,
    get_enclosing_loop,
    get_enclosing_loop_by_name,
    get_enclosing_scope,
    get_enclosing_stmt,
    get_index_in_body,
    get_inner_loop,
    get_lca,
    get_my_stmt,
    get_nth_inner_loop,
    get_observed_stmts,
    get_parent,
    get_parents,
    get_top_level_stmt,
    loop_body_len,
    match_parent,
)
from ._predicates import (
    check_call_mem_types,
    check_is_loop,
    is_access,
    is_add,
    is_assign,
    is_binop,
    is_builtin,
    is_copy,
    is_div,
    is_end_of_body,
    is_if,
    is_literal,
    is_loop,
    is_loop_bounds_const,
    is_mod,
    is_mul,
    is_read,
    is_reduce,
    is_relu,
    is_select,
    is_sin,
    is_single_stmt_loop,
    is_start_of_body,
    is_stmt,
    is_sub,
    is_unary_minus,
    is_write,
)
from ._traversal import (
    get_children,
    get_symbols,
    get_unique_names,
    lrn,
    lrn_stmts,
    nlr,
    nlr_stmts,
    nrl,
    rln,
)

__all__ = [
    "IndexRange",
    "are_exprs_equal",
    "bounds_inference",
    "check_call_mem_types",
    "check_is_loop",
    "constant_bound",
    "expr_to_string",
    "get_bounding_block",
    "get_children",
    "get_declaration",
    "get_depth",
    "get_distance",
    "get_enclosing_if",
    "get_enclosing_loop",
    "get_enclosing_loop_by_name",
    "get_enclosing_scope",
    "get_enclosing_stmt",
    "get_index_in_body",
    "get_inner_loop",
    "get_lca",
    "get_my_stmt",
    "get_nth_inner_loop",
    "get_observed_stmts",
    "get_parent",
    "get_parents",
    "get_symbols",
    "get_top_level_stmt",
    "get_unique_names",
    "index_range_analysis",
    "infer_range",
    "infer_window",
    "is_access",
    "is_add",
    "is_assign",
    "is_binop",
    "is_builtin",
    "is_copy",
    "is_div",
    "is_end_of_body",
    "is_if",
    "is_literal",
    "is_loop",
    "is_loop_bounds_const",
    "is_mod",
    "is_mul",
    "is_read",
    "is_reduce",
    "is_relu",
    "is_select",
    "is_sin",
    "is_single_stmt_loop",
    "is_start_of_body",
    "is_stmt",
    "is_sub",
    "is_unary_minus",
    "is_write",
    "loop_body_len",
    "lrn",
    "lrn_stmts",
    "match_parent",
    "nlr",
    "nlr_stmts",
    "nrl",
    "rln",
]
__all__ += sorted(
    {*_loopwright.__all__, *_cursors.__all__, *_memories.__all__, *_x86.__all__, *_neon.__all__}
)


def __getattr__(name: str) -> _Any:
    for platform in (_x86, _neon):
        if name in platform.__all__:
            return getattr(platform, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_trim_tracebacks(globals())
