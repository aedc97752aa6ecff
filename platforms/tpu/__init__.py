"""Google's TPUs: tiled layouts, instructions, and emission as Pallas. See docs/tpu.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from . import _on_cpu  # noqa: F401  (it registers a lowering)
from ._inference import BufferLayout, LayoutReport, infer_layouts, layout_report
from ._instructions import elementwise, instructions, matmul, reduce_rows, zero
from ._layouts import TiledLayout, infer_layout, pack, unpack
from ._memories import HBM, SMEM, VMEM
from ._pallas import emit
from ._run import lower_to_mosaic

__all__ = [
    "HBM",
    "SMEM",
    "VMEM",
    "BufferLayout",
    "LayoutReport",
    "TiledLayout",
    "elementwise",
    "emit",
    "infer_layout",
    "infer_layouts",
    "instructions",
    "layout_report",
    "lower_to_mosaic",
    "matmul",
    "pack",
    "reduce_rows",
    "unpack",
    "zero",
]


_trim_tracebacks(globals())
