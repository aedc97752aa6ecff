"""A file of each version, as it was written then. None of them may ever be edited."""

from pathlib import Path

import numpy as np
import pytest

from loopwright import interpret, load
from support.stored_procs import SCOPE, every_form


@pytest.mark.parametrize("version", [1])
def test_it_still_loads_and_means_the_same(version):
    p = load(Path(__file__).with_name("versions") / f"{version}.json", SCOPE)
    assert p.fingerprint() == every_form.fingerprint()
    x = np.linspace(-1, 2, 24, dtype=np.float32).reshape(3, 8)
    y, bits, top = np.zeros((3, 8), np.float32), np.zeros(2, np.uint8), np.zeros(1)
    interpret(p, True, 1.5, x, np.int32([1, 9, 3]), y, bits, top)
    np.testing.assert_allclose(y[2, :4], [2.086957, 1.217391, -3.652164, 3.203145], 1e-6)
    assert bits.tolist() == [126, 248] and top[0] == y[2, 3]
