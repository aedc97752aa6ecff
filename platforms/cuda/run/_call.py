"""One call of a launcher from Python: check, copy in, launch, wait, copy out and free."""

from __future__ import annotations

import contextlib
import operator
import struct
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loopwright import ArgumentTypeError, ArgumentValueError, LoopwrightError
from loopwright.gpu import Space
from loopwright.ir import Param, ScalarType
from loopwright.targets import Argument, argument_checker, view_at

from ._device_arrays import LEGACY_STREAM, Borrowed, Unusable, address_of, borrow
from ._library import Library, packed
from ._program import Launcher

_ALLOCATION_ALIGNMENT = 256


class Placed(NamedTuple):
    """An argument, and the address of its first element as the launcher gets it."""

    argument: Argument
    address: int = 0

    def encoded(self) -> bytes:
        """As lw_bridge.h reads it."""
        param, value, strides, _ = self.argument
        if not isinstance(value, np.ndarray):
            return struct.pack("qq", 0, value)
        if not param.shape and param.mem.space is Space.Host:
            return struct.pack("Q", self.address) + value.tobytes().ljust(8, b"\0")
        return struct.pack(f"QQ{len(strides)}q", self.address, self.address, *strides)


def byte_span(array: NDArray[Any]) -> tuple[int, int]:
    """How far before its first element an array's memory starts, and its length."""
    reaches = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    return before, sum(map(abs, reaches)) + array.itemsize


class Caller:
    def __init__(self, library: Library, launcher: Launcher) -> None:
        self.library = library
        self.name = launcher.proc.name()
        self.enter = library.functions[launcher.symbol]
        self._params = launcher.proc.node().params
        self._alignments = launcher.alignments
        self._check = argument_checker(launcher.proc, size_limit=launcher.size_limit)

    def __call__(self, *args: object, stream: object = None, **keywords: object) -> None:
        if keywords:
            raise ArgumentTypeError(
                f"`{self.name}` takes positional arguments and `stream=`, "
                f"not `{next(iter(keywords))}=`"
            )
        try:
            return self._call(args, _stream_handle(stream))
        except LoopwrightError as error:
            # A debugger that printed the frames' views of device memory would crash.
            raise error.with_traceback(None) from error.__cause__

    def launch(self, placed: Sequence[Placed], arguments: Any, stream: int) -> None:
        self.library.check(self.enter(arguments), f"to launch `{self.name}`")
        self.library.synchronize(stream, f"while running `{self.name}`")

    def _call(self, args: Sequence[object], stream: int) -> None:
        borrowed = self._borrow(args, stream)
        given = self._named(args)
        checked = self._check(
            [borrowed[name].view if name in borrowed else arg for name, arg in given.items()]
            if borrowed
            else args
        )
        for argument in checked:
            if array := borrowed.get(str(argument.param.name)):
                self._admit(argument, array, stream)
        self.run(checked, stream, on_device=borrowed)

    def run(
        self,
        checked: Sequence[Argument],
        stream: int = LEGACY_STREAM,
        on_device: Container[str] = (),
    ) -> None:
        with contextlib.ExitStack() as cleanup:
            placed, copies = [], []
            for argument in checked:
                value = argument.value
                if not isinstance(value, np.ndarray):
                    placed.append(Placed(argument))
                elif (
                    str(argument.param.name) in on_device or argument.param.mem.space is Space.Host
                ):
                    placed.append(Placed(argument, address_of(value)))
                else:
                    copies.append(self._copy_in(argument, stream, cleanup))
                    placed.append(copies[-1])
            words = [*(p.encoded() for p in placed), struct.pack("Q", stream)]
            self.launch(placed, packed(words), stream)
            for copy in copies:
                if copy.argument.is_written and copy.argument.value.size:
                    self._copy_out(copy, stream)

    def _subject(self, param: Param) -> str:
        return f"argument `{param.name}` of `{self.name}`"

    def _named(self, args: Sequence[object]) -> dict[str, object]:
        """Empty if their number is wrong, which the checker reports."""
        params = self._params
        if len(args) != len(params):
            params = tuple(p for p in params if p.type is not ScalarType.Size)
        names = [str(p.name) for p in params]
        return dict(zip(names, args, strict=True)) if len(args) == len(names) else {}

    def _borrow(self, args: Sequence[object], stream: int) -> dict[str, Borrowed]:
        given, borrowed = self._named(args), {}
        for param in self._params:
            try:
                array = borrow(given.get(str(param.name)), stream)
            except Unusable as why:
                message = f"{self._subject(param)} {why}"
                raise ArgumentValueError(message, at=param) from why.__cause__
            if array and param.mem.space is Space.Host:
                raise ArgumentTypeError(
                    f"{self._subject(param)} is on the host, but was given a device array",
                    at=param,
                    hint="pass a number or a numpy array",
                )
            if array:
                borrowed[str(param.name)] = array
        return borrowed

    def _admit(self, argument: Argument, array: Borrowed, stream: int) -> None:
        param, view = argument.param, array.view
        subject, address = self._subject(param), address_of(view)
        if not view.size:
            return
        before, length = byte_span(view)
        for end in (address - before, address - before + length - 1):
            owner, current = self.library.locate(end, subject)
            if owner < 0:
                raise ArgumentValueError(f"{subject} does not lie in device memory", at=param)
            if owner != current:
                message = f"{subject} is on device {owner}, but the current device is {current}"
                raise ArgumentValueError(message, at=param)
        if address % (alignment := self._alignments.get(str(param.name), 1)):
            raise ArgumentValueError(
                f"{subject} must be aligned to {alignment} bytes, but starts at {address:#x}",
                at=param,
                hint="pass a whole allocation, or a slice that starts at such a multiple",
            )
        if array.stream not in (None, stream):
            self.library.synchronize(array.stream or 0, f"to wait for the stream of {subject}")

    def _copy_in(self, argument: Argument, stream: int, cleanup: contextlib.ExitStack) -> Placed:
        """The copy has the array's strides, since the assertions were checked on those."""
        array, subject = argument.value, self._subject(argument.param)
        if not array.size:
            return Placed(argument)
        before, length = byte_span(array)
        padding = -before % _ALLOCATION_ALIGNMENT
        start = self.library.allocate(padding + length, subject)
        cleanup.callback(self.library.free, start)
        self.library.copy(start + padding, address_of(array) - before, length, stream, subject)
        return Placed(argument, start + padding + before)

    def _copy_out(self, copy: Placed, stream: int) -> None:
        array, subject = copy.argument.value, self._subject(copy.argument.param)
        before, length = byte_span(array)
        if array.flags.forc:
            return self.library.copy(address_of(array), copy.address, length, stream, subject)
        # What lies between the elements is not ours to write.
        landing = np.empty(length, np.uint8)
        self.library.copy(address_of(landing), copy.address - before, length, stream, subject)
        array[...] = view_at(address_of(landing) + before, array.dtype, array.shape, array.strides)


def _stream_handle(stream: Any) -> int:
    if stream is None:
        return LEGACY_STREAM
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    # PyTorch's name for the handle, and CuPy's.
    stream = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    with contextlib.suppress(TypeError):
        if not isinstance(stream, bool) and 0 <= (handle := operator.index(stream)) < 2**64:
            return handle or LEGACY_STREAM
    raise ArgumentTypeError(f"`stream` must be a CUDA stream or its handle, not {stream!r}")
