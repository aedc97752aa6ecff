import pytest

from support.c_programs import STRICT
from support.installed import require

UBSAN = ["-fsanitize=undefined,float-cast-overflow"]


@pytest.fixture(
    params=[
        "default",
        pytest.param("clang", marks=pytest.mark.slow),
        pytest.param("ubsan", marks=pytest.mark.slow),
    ]
)
def strict(request, monkeypatch, capfd):
    """`build` allows no warning; the slow tier repeats the test with clang and under UBSan."""
    if request.param != "default":
        monkeypatch.setenv("CC", require("clang" if request.param == "clang" else "gcc"))
    flags = STRICT + UBSAN * (request.param == "ubsan")
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", " ".join(flags))
    yield request.param
    assert "runtime error" not in capfd.readouterr().err
