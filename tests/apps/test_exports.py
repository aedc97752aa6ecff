import importlib
import pkgutil

import pytest

import apps

NAMES = [module.name for module in pkgutil.iter_modules(apps.__path__) if module.name != "demo"]


@pytest.mark.parametrize("name", NAMES)
def test_the_command_line_gets_the_schedule_and_not_the_plain_loops(name):
    app = importlib.import_module(f"apps.{name}")
    assert "tuned" in app.__all__ and "algorithm" not in app.__all__
    assert app.tuned._make is app.schedule  # To use it would schedule every app.
