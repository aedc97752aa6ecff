"""Skip a test that runs a program which is not installed."""

import shutil

import pytest


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


def needs(*programs):
    """Marks for slow tests that run these programs."""
    missing = [program for program in programs if not shutil.which(program)]
    reason = f"{' and '.join(missing)} not installed"
    return [pytest.mark.slow, pytest.mark.skipif(bool(missing), reason=reason)]
