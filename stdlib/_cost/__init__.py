"""What a proc costs: its operations, its bytes and its time. See docs/cost.md."""

from .count import Count
from .timing import predict_time
from .work import Cost, cost, footprint

__all__ = ["Cost", "Count", "cost", "footprint", "predict_time"]
