"""The scheduling primitives, each with its proof, and the basic combinators."""

from ._compiler.ir.tracebacks import trim_tracebacks
from ._compiler.rewrite.combinators import (
    infer_window,
    lift_if,
    loop_hack,
    repeat,
    replace_all,
    replace_once,
    sched_seq,
    surely,
)
from ._compiler.rewrite.new_exprs import FormattedExprStr
from ._compiler.rewrite.primitive import is_atomic_scheduling_op
from ._compiler.rewrite.primitives.allocations import (
    autolift_alloc,
    delete_buffer,
    lift_alloc,
    reuse_buffer,
    sink_alloc,
)
from ._compiler.rewrite.primitives.binding import bind_loop
from ._compiler.rewrite.primitives.branches import add_unsafe_guard, eliminate_dead_code, specialize
from ._compiler.rewrite.primitives.calls import call_eqv, inline, inline_window, insert_noop_call
from ._compiler.rewrite.primitives.closed_forms import simplify_data, sum_in_closed_form
from ._compiler.rewrite.primitives.configs import bind_config, delete_config, write_config
from ._compiler.rewrite.primitives.dimensions import (
    divide_dim,
    expand_dim,
    mult_dim,
    rearrange_dim,
    resize_dim,
    unroll_buffer,
)
from ._compiler.rewrite.primitives.dividing import divide_loop, divide_with_recompute, mult_loops
from ._compiler.rewrite.primitives.expressions import (
    commute_expr,
    left_reassociate_expr,
    rewrite_expr,
)
from ._compiler.rewrite.primitives.extracting import extract_subproc
from ._compiler.rewrite.primitives.fission import autofission, fission, fuse
from ._compiler.rewrite.primitives.fma import use_fma
from ._compiler.rewrite.primitives.nesting import lift_scope, reorder_loops
from ._compiler.rewrite.primitives.padding import extend_loop, remove_guard
from ._compiler.rewrite.primitives.precomputing import stage_expr
from ._compiler.rewrite.primitives.properties import (
    make_instr,
    rename,
    set_memory,
    set_precision,
    set_window,
)
from ._compiler.rewrite.primitives.ranges import (
    add_loop,
    cut_loop,
    join_loops,
    parallelize_loop,
    remove_loop,
    shift_loop,
    unroll_loop,
)
from ._compiler.rewrite.primitives.recomputing import delete_unread, recompute
from ._compiler.rewrite.primitives.replacing import call_site_mem_aware_replace, replace
from ._compiler.rewrite.primitives.selecting import if_to_select
from ._compiler.rewrite.primitives.simplify import simplify
from ._compiler.rewrite.primitives.spreading import spread_reduction
from ._compiler.rewrite.primitives.staging import stage_mem
from ._compiler.rewrite.primitives.statements import (
    delete_pass,
    fold_into_reduce,
    insert_pass,
    make_cast_explicit,
    merge_writes,
    reorder_stmts,
    split_write,
    unfold_reduce,
)
from ._compiler.rewrite.primitives.substituting import inline_buffer
from ._compiler.rewrite.primitives.values import bind_expr, inline_assign, lift_reduce_constant

__all__ = [
    "FormattedExprStr",
    "add_loop",
    "add_unsafe_guard",
    "autofission",
    "autolift_alloc",
    "bind_config",
    "bind_expr",
    "bind_loop",
    "call_eqv",
    "call_site_mem_aware_replace",
    "commute_expr",
    "cut_loop",
    "delete_buffer",
    "delete_config",
    "delete_pass",
    "delete_unread",
    "divide_dim",
    "divide_loop",
    "divide_with_recompute",
    "eliminate_dead_code",
    "expand_dim",
    "extend_loop",
    "extract_subproc",
    "fission",
    "fold_into_reduce",
    "fuse",
    "if_to_select",
    "infer_window",
    "inline",
    "inline_assign",
    "inline_buffer",
    "inline_window",
    "insert_noop_call",
    "insert_pass",
    "is_atomic_scheduling_op",
    "join_loops",
    "left_reassociate_expr",
    "lift_alloc",
    "lift_if",
    "lift_reduce_constant",
    "lift_scope",
    "loop_hack",
    "make_cast_explicit",
    "make_instr",
    "merge_writes",
    "mult_dim",
    "mult_loops",
    "parallelize_loop",
    "rearrange_dim",
    "recompute",
    "remove_guard",
    "remove_loop",
    "rename",
    "reorder_loops",
    "reorder_stmts",
    "repeat",
    "replace",
    "replace_all",
    "replace_once",
    "resize_dim",
    "reuse_buffer",
    "rewrite_expr",
    "sched_seq",
    "set_memory",
    "set_precision",
    "set_window",
    "shift_loop",
    "simplify",
    "simplify_data",
    "sink_alloc",
    "specialize",
    "split_write",
    "spread_reduction",
    "stage_expr",
    "stage_mem",
    "sum_in_closed_form",
    "surely",
    "unfold_reduce",
    "unroll_buffer",
    "unroll_loop",
    "use_fma",
    "write_config",
]

trim_tracebacks(globals())
