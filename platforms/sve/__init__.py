"""Instructions for Arm's SVE: for a known length of vector, and one for any length."""

from loopwright import DRAM, instr

from ._table import SVE_VLS, svmla_n_f32_x_vla

__all__ = ["DRAM", "SVE_VLS", "instr", "svmla_n_f32_x_vla"]
