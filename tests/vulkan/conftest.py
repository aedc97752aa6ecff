import pytest

from loopwright import BuildError, build


@pytest.fixture
def on_vulkan():
    """`on_vulkan(p)` builds it, or skips the test if wgpu or a driver is missing."""

    def built(p):
        try:
            return build(p, "vulkan")
        except BuildError as error:
            if "install" in (error.hint or ""):
                pytest.skip(error.message)
            raise

    return built
