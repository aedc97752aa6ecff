"""Run a proc's shaders: copy the arrays in, dispatch each kernel, and copy the outputs back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    DeviceError,
    KernelError,
    Procedure,
    ir,
)
from loopwright.gpu import Space
from loopwright.targets import Argument, Dispatch, Kernel, argument_checker, dispatches

from .._index_width import LARGEST, check_indices
from .._source import is_index
from ._arithmetic import stored
from ._device import Device, device
from ._wgsl import Limits, Shader, shaders, translate

_CHECKED_CALLS = 256  # how many sets of sizes are remembered to have passed the check of indices


def _dtype(kind: ir.ScalarType) -> np.dtype[Any]:
    name = stored(kind)
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def _padded(data: bytes, multiple: int) -> bytes:
    return data.ljust(-(-len(data) // multiple) * multiple, b"\0")


class _Pipeline:
    def __init__(self, gpu: Device, shader: Shader, at: object) -> None:
        if missing := shader.features - gpu.features:
            raise DeviceError(
                f"this kernel needs {', '.join(sorted(missing))}, which {gpu.name} lacks",
                at=at,
                hint="use types of 32 bits, with `set_precision`",
            )
        self.shader = shader
        kinds = [
            "storage" if p.name in shader.written else "read-only-storage" for p in shader.buffers
        ]
        entries = [
            {
                "binding": binding,
                "visibility": gpu.wgpu.ShaderStage.COMPUTE,
                "buffer": {"type": kind},
            }
            for binding, kind in enumerate(
                ["uniform", *kinds, *["storage"] * gpu.limits.caps_loops]
            )
        ]
        self.layout = gpu.handle.create_bind_group_layout(entries=entries)
        try:
            module = gpu.handle.create_shader_module(code=shader.source)
            self.handle = gpu.handle.create_compute_pipeline(
                layout=gpu.handle.create_pipeline_layout(bind_group_layouts=[self.layout]),
                compute={"module": module, "entry_point": shader.entry_point},
            )
        except gpu.wgpu.GPUError as error:
            raise BuildError(f"wgpu refused `{shader.entry_point}`: {error}", at=at) from None
        fields = [(f"field{k}", _dtype(p.type)) for k, p in enumerate(shader.uniforms)]
        self._struct = np.dtype([("first", "i4", 3), ("two", "i4"), *fields], align=True)

    def uniforms(self, first: Sequence[int], values: Mapping[ir.Sym, Any]) -> bytes:
        fields = (values[p.name] for p in self.shader.uniforms)
        return _padded(np.array((first, 2, *fields), self._struct).tobytes(), 16)


class _Caller:
    def __init__(self, p: Procedure) -> None:
        self._program, found = translate(p, _limits_or_refusal(p))
        self._gpu, self._name = device(), p.name()
        self._check = argument_checker(p, size_limit=LARGEST, packed=False)
        self._pipelines = {k: _Pipeline(self._gpu, shader, k.span) for k, shader in found.items()}
        self._fitting: set[object] = set()
        self.source = "\n".join(shader.source for shader in found.values())

    def __call__(self, *args: object, **keywords: object) -> None:
        if keywords:
            raise ArgumentTypeError(f"`{self._name}` takes positional arguments only")
        # The host's own outputs wait in copies, so that a refused call changes nothing.
        given = self._check(args)
        arguments = [a._replace(value=a.value.copy()) if _is_host_output(a) else a for a in given]
        launches = [d for d in dispatches(self._program, arguments) if min(d.grid) > 0]
        for dispatch in launches:
            self._check_sizes(dispatch)
        try:
            with self._gpu.lock:
                results = self._run(launches, {a.param.name: a.value for a in arguments})
        except self._gpu.wgpu.GPUError as error:
            raise KernelError(f"`{self._name}` failed on {self._gpu.name}: {error}") from None
        for ours, theirs in zip(arguments, given, strict=True):
            if ours.param.name in results:
                theirs.value[...] = results[ours.param.name].reshape(theirs.value.shape)
            elif _is_host_output(ours):
                theirs.value[...] = ours.value

    def _check_sizes(self, dispatch: Dispatch) -> None:
        kernel, shader = dispatch.kernel, self._pipelines[dispatch.kernel.proc].shader
        for p in shader.buffers:
            size = math.prod(dispatch.shapes[p.name]) * _dtype(p.type).itemsize
            limit = min(self._gpu.buffer_bytes, LARGEST * _dtype(p.type).itemsize)
            if size > limit:
                raise ArgumentValueError(
                    f"`{p.name}` needs {size} bytes, but {self._gpu.name} binds at most {limit}",
                    at=p,
                    hint="split the problem over several calls",
                )
        ranges = {
            p.name: (dispatch.values[p.name],) * 2 for p in shader.uniforms if is_index(p.type)
        }
        counts = zip(
            (*kernel.block_indices, kernel.thread_index),
            (*dispatch.grid, kernel.threads),
            strict=True,
        )
        ranges |= {name: (0, count - 1) for name, count in counts}
        if (key := (kernel.proc, *ranges.values())) not in self._fitting:
            check_indices(kernel.proc, ranges, "Vulkan")
            if len(self._fitting) >= _CHECKED_CALLS:
                self._fitting.clear()
            self._fitting.add(key)

    def _run(
        self, launches: Sequence[Dispatch], values: Mapping[ir.Sym, Any]
    ) -> dict[ir.Sym, NDArray[Any]]:
        """The new contents of the arguments that the kernels write."""
        gpu, handle = self._gpu, self._gpu.handle
        usage = gpu.wgpu.BufferUsage
        storage = usage.STORAGE | usage.COPY_SRC | usage.COPY_DST
        buffers: dict[tuple[ir.Sym, tuple[int, ...]], Any] = {}
        outputs: dict[ir.Sym, tuple[Any, np.dtype[Any]]] = {}
        status = [handle.create_buffer(size=4, usage=storage)] * gpu.limits.caps_loops

        def buffer_for(p: ir.Param, shape: tuple[int, ...]) -> Any:
            if (p.name, shape) not in buffers:
                dtype = _dtype(p.type)
                size = -(-math.prod(shape) * dtype.itemsize // 4) * 4
                made = buffers[p.name, shape] = handle.create_buffer(size=size, usage=storage)
                if p.name in values:
                    data = np.ascontiguousarray(values[p.name], dtype).reshape(-1)
                    whole = data if data.nbytes == size else _padded(data.tobytes(), 4)
                    handle.queue.write_buffer(made, 0, whole)
            return buffers[p.name, shape]

        encoder = handle.create_command_encoder()
        commands = encoder.begin_compute_pass()
        for dispatch in launches:
            pipeline = self._pipelines[dispatch.kernel.proc]
            bound = {p: buffer_for(p, dispatch.shapes[p.name]) for p in pipeline.shader.buffers}
            for p, buffer in bound.items():
                if p.name in pipeline.shader.written and p.name in values:
                    outputs[p.name] = buffer, _dtype(p.type)
            commands.set_pipeline(pipeline.handle)
            grid = (*dispatch.grid, 1, 1)[:3]
            for first in itertools.product(*(range(0, n, gpu.grid) for n in grid)):
                data = pipeline.uniforms(first, dispatch.values)
                uniforms = handle.create_buffer_with_data(data=data, usage=usage.UNIFORM)
                entries = [
                    {"binding": binding, "resource": {"buffer": buffer}}
                    for binding, buffer in enumerate([uniforms, *bound.values(), *status])
                ]
                group = handle.create_bind_group(layout=pipeline.layout, entries=entries)
                commands.set_bind_group(0, group)
                commands.dispatch_workgroups(
                    *(min(n - at, gpu.grid) for n, at in zip(grid, first, strict=True))
                )
        commands.end()
        handle.queue.submit([encoder.finish()])
        if status and any(handle.queue.read_buffer(status[0])):
            raise KernelError(
                f"{gpu.name} cut the loops of `{self._name}` short: it allows a thread 65,535 "
                "iterations in all. The arrays are unchanged",
                at=self._program.host.span,
                hint='give each thread less work, or use `target="c"`',
            )
        return {
            name: np.frombuffer(handle.queue.read_buffer(buffer), dtype, values[name].size)
            for name, (buffer, dtype) in outputs.items()
        }


def _is_host_output(argument: Argument) -> bool:
    return argument.is_written and argument.param.mem.space is Space.Host


def _limits_or_refusal(p: Procedure) -> Limits:
    """What is wrong with a proc matters more than a missing driver."""
    try:
        return device().limits
    except BuildError:
        shaders(p)
        raise


def build(p: Procedure) -> Kernel:
    """What `build(p, "vulkan")` calls."""
    caller = _Caller(p)
    return Kernel(caller, name=p.name(), source=caller.source)


def _has_kernel(proc: ir.Proc) -> bool:
    return any(
        _has_kernel(s.callee) if isinstance(s, ir.Call) else s.kind is ir.LoopKind.Blocks
        for s in ir.walk(proc.body)
        if isinstance(s, ir.Call | ir.For)
    )


def can_run(p: Procedure) -> bool:
    """Is `p` a GPU proc that translates, and is there a GPU with what it needs?

    A software driver does not count: the CPU runs its own code far faster.
    """
    if not _has_kernel(p.node()):
        return False
    try:
        if (gpu := device()).is_software:
            return False
        _, found = translate(p, gpu.limits)
    except (BuildError, DeviceError):
        return False
    return all(shader.features <= gpu.features for shader in found.values())
