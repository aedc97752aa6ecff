"""What the tests of the CUDA emulator and of the CUDA target share."""

import shutil

import pytest


def needs(*programs):
    """Marks for slow tests that run these programs."""
    missing = [program for program in programs if not shutil.which(program)]
    reason = f"{' and '.join(missing)} not installed"
    return [pytest.mark.slow, pytest.mark.skipif(bool(missing), reason=reason)]
