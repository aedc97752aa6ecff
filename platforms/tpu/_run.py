"""Run the emitted text: on a TPU, or in Pallas's interpreter."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import linecache
import zlib
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from loopwright import ArgumentTypeError, BuildError, DeviceError, Procedure, ir
from loopwright.targets import Argument, Kernel, argument_checker, checked

from .._index_width import check_indices
from ._memories import DEFAULT_GENERATION, HBM, SMEM, VMEM
from ._pallas import emit, function_name

_INSTALL = 'pip install "loopwright[tpu]"'
_DEVICE_KINDS = {2: "v2", 3: "v3", 4: "v4", 5: "v5p", 6: "v6e", 7: "7x"}


def _jax() -> ModuleType:
    try:
        return importlib.import_module("jax")
    except ImportError:
        raise BuildError("the TPU's targets need the package jax", hint=_INSTALL) from None


class _Program:
    """A proc's module, loaded."""

    def __init__(self, p: Procedure, generation: int) -> None:
        self.source, self._proc = emit(p, generation), checked(p)
        self._check = argument_checker(p, packed=False)
        self._jax = _jax()
        # JAX's messages quote the lines of a kernel.
        path = f"<pallas {p.name()} {zlib.crc32(self.source.encode()):08x}>"
        linecache.cache[path] = (len(self.source), None, self.source.splitlines(True), path)
        module: dict[str, Any] = {}
        exec(compile(self.source, path, "exec"), module)
        self._function = module[function_name(p)]
        self._controls = [k for k, q in enumerate(self._proc.params) if _is_control(q)]

    def jitted(self, interpret: object) -> Callable[..., Any]:
        function = functools.partial(self._function, interpret=interpret)
        jitted: Callable[..., Any] = self._jax.jit(function, static_argnums=self._controls)
        return jitted

    @contextlib.contextmanager
    def within_limits(self, values: Sequence[Any]) -> Iterator[None]:
        """It stands outside JAX's tracing, so that a refusal names the user's call."""
        given = {self._proc.params[k].name: (values[k], values[k]) for k in self._controls}
        check_indices(self._proc, given, "a TPU")
        try:
            yield
        except MemoryError as error:
            if len(error.args) != 2:
                raise
            message, name = error.args
            raise DeviceError(
                message,
                at=[buffer for buffer in _buffers(self._proc) if buffer.name.name == name][:1],
                hint="`divide_loop` further, and `stage_mem` smaller blocks in the grid's loops",
            ) from None

    def arguments(self, args: Sequence[object]) -> tuple[list[Argument], list[Any]]:
        """The checked arguments, and what the function takes for each."""
        bound = self._check(args)
        return bound, [
            a.value if _is_control(a.param) or a.param.shape else a.value.reshape(1) for a in bound
        ]

    def kernel(self, device: object, interpret: object) -> Kernel:
        import numpy as np

        function = self.jitted(interpret)

        def call(*args: object, **keywords: object) -> None:
            if keywords:
                raise ArgumentTypeError(f"`{self._proc.name}` takes positional arguments only")
            bound, values = self.arguments(args)
            with self.within_limits(values), self._jax.default_device(device):
                results = list(map(np.asarray, function(*values)))
            for argument, result in zip((a for a in bound if a.is_written), results, strict=True):
                argument.value[...] = result.reshape(argument.value.shape)

        return Kernel(call, name=self._proc.name, source=self.source)


def _buffers(proc: ir.Proc) -> list[ir.Param | ir.Alloc]:
    return [*proc.params, *(s for s in ir.walk(proc.body) if isinstance(s, ir.Alloc))]


def _is_control(param: ir.Param) -> bool:
    return not param.shape and param.type.is_control()


def build_interpreted(p: Procedure) -> Kernel:
    """What `build(p, "tpu-interpret")` calls."""
    program = _Program(p, DEFAULT_GENERATION)
    pltpu = importlib.import_module("jax.experimental.pallas.tpu")
    return program.kernel(_jax().devices("cpu")[0], pltpu.InterpretParams())


def _tpu() -> tuple[object, int]:
    """The first TPU, and its generation."""
    try:
        device = _jax().devices("tpu")[0]
    except RuntimeError:
        raise BuildError(
            "JAX finds no TPU",
            hint='on a TPU\'s host, pip install "jax[tpu]"; elsewhere use `target="tpu-interpret"`',
        ) from None
    digits = [int(char) for char in device.device_kind if char.isdigit()]
    return device, min(digits[0], max(_DEVICE_KINDS)) if digits else DEFAULT_GENERATION


def build(p: Procedure) -> Kernel:
    """What `build(p, "tpu")` calls."""
    device, generation = _tpu()
    return _Program(p, generation).kernel(device, False)


def can_run(p: Procedure) -> bool:
    """Is there a TPU, and does `p` state a TPU's memories and translate?"""
    if not importlib.util.find_spec("libtpu"):
        return False
    try:
        is_stated = any(issubclass(b.mem, (HBM, SMEM, VMEM)) for b in _buffers(checked(p)))
        return is_stated and bool(emit(p, _tpu()[1]))
    except (BuildError, DeviceError):
        return False


def lower_to_mosaic(p: Procedure, *args: object, generation: int = DEFAULT_GENERATION) -> str:
    """The MLIR that JAX would hand a TPU's compiler for a call with these arguments.

    It needs no TPU, and reads only the arrays' shapes. Each kernel is a `tpu_custom_call`.
    """
    program, jax = _Program(p, generation), _jax()
    _, values = program.arguments(args)
    specs = [jax.ShapeDtypeStruct(v.shape, v.dtype) if hasattr(v, "shape") else v for v in values]
    kind = f"TPU{' ' * (generation < 7)}{_DEVICE_KINDS[generation]}"
    device = jax.sharding.AbstractDevice(device_kind=kind, num_cores=1, platform="tpu")
    mesh = jax.sharding.AbstractMesh((1,), ("x",), abstract_device=device)
    with program.within_limits(values), jax.sharding.use_abstract_mesh(mesh):
        text: str = jax.export.export(program.jitted(False), platforms=["tpu"])(
            *specs
        ).mlir_module()
    return text
