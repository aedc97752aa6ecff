"""Call a program on numpy arrays, which are copied into tiles and back."""

from __future__ import annotations

import math

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure
from loopwright.targets import Kernel, argument_checker, checked

from ..._index_width import LARGEST, check_indices
from .._memories import TILING
from .._placement import Pair, check_team, sides
from .._program import Program, emit
from ._launch import Counts, Device

CORES = 64
_MOST_CORES = 200  # each takes three threads


class ModelKernel(Kernel):
    """What `build(p, "tenstorrent-model")` returns. Its `source` is all three kernels."""

    __slots__ = ("program", "_proc", "_check", "_device", "_counts")

    def __init__(self, p: Procedure, program: Program, chip: Pair, team: Pair | None) -> None:
        self.program, self._proc, self._counts = program, checked(p), Counts()
        self._check = argument_checker(p, size_limit=LARGEST, packed=False)
        self._device = Device(program, chip, team)
        source = "\n".join((program.reader, program.compute, program.writer))
        super().__init__(self._run, name=p.name(), source=source)

    def counts(self) -> Counts:
        """Of the last call that succeeded."""
        return self._counts

    def _run(self, *args: object, **keywords: object) -> None:
        if keywords:
            raise ArgumentTypeError(
                f"`{self.name}` takes positional arguments only, not `{next(iter(keywords))}=`",
                at=self._proc.span,
            )
        pairs = list(zip(self.program.description["arguments"], self._check(args), strict=True))
        controls = [a for described, a in pairs if described["kind"] not in ("tensor", "unused")]
        tensors = {described["name"]: a for described, a in pairs if described["kind"] == "tensor"}
        check_indices(
            self._proc, {a.param.name: (a.value, a.value) for a in controls}, "Tenstorrent"
        )
        packed = {name: TILING.pack(a.value) for name, a in tensors.items()}
        self._counts = self._device.run({a.param.name.name: int(a.value) for a in controls}, packed)
        for name, a in tensors.items():
            if a.is_written:
                a.value[...] = TILING.unpack(packed[name], a.value.shape)


def build(
    p: Procedure,
    *,
    cores: int | Pair = CORES,
    team: Pair | None = None,
    reader: str | None = None,
    compute: str | None = None,
    writer: str | None = None,
) -> ModelKernel:
    """What `loopwright.build(p, "tenstorrent-model")` calls.

    Args:
        p: the proc.
        cores: the chip's width and height; or its number of cores, in the squarest rectangle.
        team: the width and height of the cores that multicast to each other.
        reader, compute, writer: C++ to run in place of that kernel's emitted text.
    """
    chip = _chip(cores)
    if not all(isinstance(text, str | None) for text in (reader, compute, writer)):
        raise ArgumentTypeError("`reader`, `compute` and `writer` are each the text of a kernel")
    emitted = emit(p)
    if team is not None:
        check_team(emitted.description, chip, team)
    texts = [
        ours if theirs is None else theirs
        for ours, theirs in zip(emitted[:3], (reader, compute, writer), strict=True)
    ]
    return ModelKernel(p, Program(texts[0], texts[1], texts[2], emitted.description), chip, team)


def _chip(cores: int | Pair) -> Pair:
    count = cores if isinstance(cores, int) else math.prod(sides("cores", cores))
    if type(count) is not int or not 1 <= count <= _MOST_CORES:
        raise ArgumentValueError(f"the model has from 1 to {_MOST_CORES} `cores`, not {cores!r}")
    if not isinstance(cores, int):
        return sides("cores", cores)
    height = max(n for n in range(1, math.isqrt(cores) + 1) if cores % n == 0)
    return cores // height, height
