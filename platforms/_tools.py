"""Find the programs that the emulators and models are built with."""

from __future__ import annotations

import os
import shlex
import shutil

from loopwright import BuildError


def words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read ${variable}: {error}") from None


def find_cxx(user: str) -> list[str]:
    hint = "install one (`apt install g++`), or set CXX to its path"
    command = words_of("CXX") or list(filter(shutil.which, ("c++", "g++", "clang++")))[:1]
    if not command:
        raise BuildError(f"{user} needs a C++ compiler, and found none", hint=hint)
    if not shutil.which(command[0]):
        raise BuildError(f"CXX is `{command[0]}`, which was not found", hint=hint)
    return command
