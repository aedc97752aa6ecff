"""What a GPU platform declares, and the proofs that GPU code must pass."""

from ._compiler.ir.gpu import WARP_SIZE, Group, Space, Traits

__all__ = ["WARP_SIZE", "Group", "Space", "Traits"]
