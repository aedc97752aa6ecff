"""Run kernels for any machine: natively if the host can, else under an emulator."""

import contextlib

import pytest

from loopwright import BuildError, build
from loopwright.platforms import MACHINES
from loopwright.targets import missing_features

VECTOR_MACHINES = [name for name, machine in MACHINES.items() if machine.instructions]


def machines(*names):
    """Parameters for a test. Emulating a machine takes more tools, and so is slow."""
    chosen = [MACHINES[name] for name in names or VECTOR_MACHINES]
    return [
        pytest.param(m, id=m.name, marks=[pytest.mark.slow] * bool(missing_features(m.features)))
        for m in chosen
    ]


@contextlib.contextmanager
def skipped_without_an_emulator():
    try:
        yield
    except BuildError as error:
        if "which this CPU lacks" not in error.message:
            raise
        pytest.skip(f"{error.message}; {error.hint}")


def build_for(machine, p):
    with skipped_without_an_emulator():
        return build(p, "c-emulator" if missing_features(machine.features) else "c")
