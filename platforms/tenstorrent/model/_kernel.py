"""Call a program on numpy arrays, which are copied into tiles and back."""

from __future__ import annotations

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure
from loopwright.targets import Kernel, argument_checker, checked

from ..._index_width import LARGEST, check_indices
from .._memories import TILING
from .._program import Program, emit
from ._launch import Counts, Device

CORES = 64


class ModelKernel(Kernel):
    """What `build(p, "tenstorrent-model")` returns. Its `source` is all three kernels."""

    __slots__ = ("program", "_proc", "_check", "_device", "_counts")

    def __init__(self, p: Procedure, program: Program, cores: int) -> None:
        self.program, self._proc, self._counts = program, checked(p), Counts()
        self._check = argument_checker(p, size_limit=LARGEST, packed=False)
        self._device = Device(program, cores)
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
    cores: int = CORES,
    reader: str | None = None,
    compute: str | None = None,
    writer: str | None = None,
) -> ModelKernel:
    """What `loopwright.build(p, "tenstorrent-model")` calls.

    Args:
        p: the proc.
        cores: how many cores share its work items.
        reader, compute, writer: C++ to run in place of that kernel's emitted text.
    """
    if type(cores) is not int or cores < 1:
        raise ArgumentValueError(f"`cores` is a positive integer, not {cores!r}")
    if not all(isinstance(text, str | None) for text in (reader, compute, writer)):
        raise ArgumentTypeError("`reader`, `compute` and `writer` are each the text of a kernel")
    emitted = emit(p)
    texts = [
        ours if theirs is None else theirs
        for ours, theirs in zip(emitted[:3], (reader, compute, writer), strict=True)
    ]
    return ModelKernel(p, Program(texts[0], texts[1], texts[2], emitted.description), cores)
