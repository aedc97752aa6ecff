from __future__ import annotations

import pytest

from loopwright.platforms import gemmini
from loopwright.platforms.gemmini.testing import check_instr
from loopwright.primitives import make_instr
from loopwright.testing import InstrMismatchError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["ld_i8_block_id1_v2", "ld_i8_vector", "ld_acc_i8", "st_acc_i8", "matmul_acc_i8"]
)
def test_shipped_instructions_pass_on_extreme_values(name):
    check_instr(getattr(gemmini, name))


def test_a_load_of_too_many_columns_fails():
    right = gemmini.ld_i8.node().instr
    wrong = make_instr(
        gemmini.ld_i8, right.template.replace("{m}", "{m} + ({m} < 16)"), right.c_global
    )
    with pytest.raises(InstrMismatchError, match="gives 77 at .* of `dst`"):
        check_instr(wrong)
