"""In the emitted folder, this file is a copy of the one that it imports."""

from loopwright.platforms.cuda.testing._cases import Buffer, Case

__all__ = ["Buffer", "Case"]
