import os

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"


@pytest.fixture
def on_tpu():
    """`on_tpu(p, *args)` runs the emitted text in Pallas's interpreter, and lowers it to Mosaic."""
    pytest.importorskip("jax")
    from loopwright import build
    from loopwright.platforms import tpu

    def run(p, *args):
        assert "tpu_custom_call" in tpu.lower_to_mosaic(p, *args)
        kernel = build(p, "tpu-interpret")
        kernel(*args)
        return kernel.source

    return run
