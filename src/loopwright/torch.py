"""Use a proc as a PyTorch operator."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ._compiler.analysis.effects import written_params
from ._compiler.analysis.precision import resolve_precisions
from ._compiler.backend.library import needs_gpu
from ._compiler.ir.errors import ArgumentValueError, BuildError
from ._compiler.ir.history import ProcHandle, root_of
from ._compiler.ir.nodes import Param, Proc, ScalarType
from ._compiler.ir.printer import fingerprint
from ._compiler.ir.tracebacks import trim_tracebacks, trimmed
from ._compiler.ir.traverse import is_buffer
from ._compiler.runtime.arithmetic import dtype_of
from ._compiler.runtime.build import build
from ._compiler.runtime.evaluation import Env, compile_expr
from ._compiler.runtime.sizes import solve_sizes

__all__ = ["custom_op"]


def custom_op(
    p: ProcHandle,
    name: str | None = None,
    *,
    returns: str | Sequence[str] = (),
    target: str | None = None,
) -> Any:
    """Build a proc, and register it with `torch.library`, so that `torch.compile` can trace it.

    The operator takes the proc's arguments, without the sizes that follow from their shapes.
    It updates in place what the proc writes.

    Args:
        p: the proc.
        name: "namespace::name". The default is unique to the proc.
        returns: written arguments that the operator makes, filled with zeros, and returns.
        target: of `build`. The default is "cuda" for a GPU proc, and else "c".
    """
    proc = resolve_precisions(root_of(p, "custom_op"))
    signature = _Signature(proc, [returns] if isinstance(returns, str) else returns)
    name = name or f"loopwright::{re.sub(r'[^A-Za-z0-9]', '_', proc.name)}_{fingerprint(proc)[:8]}"
    if not isinstance(name, str) or not re.fullmatch(r"\w+::\w+", name, re.ASCII):
        raise ArgumentValueError(f'an operator is named like "mylib::gemm", not {name!r}')
    try:
        import torch
    except ImportError:
        raise BuildError("`custom_op` needs PyTorch", hint="pip install torch") from None
    target = target or ("cuda" if needs_gpu(proc) else "c")
    kernel = build(p, target)

    def outputs(env: Env, make: Any) -> Any:
        tensors = (value for value in env.values() if isinstance(value, torch.Tensor))
        device = next((t.device for t in tensors), "cuda" if target == "cuda" else "cpu")
        for out in signature.outputs:
            shape = [compile_expr(extent)(env) for extent in out.shape]
            env[out.name] = make(
                shape, dtype=getattr(torch, dtype_of(out.type).name), device=device
            )
        made = tuple(env[out.name] for out in signature.outputs)
        return made[0] if len(made) == 1 else made or None

    @trimmed
    def run(*args: Any) -> Any:
        env = signature.bind(args)
        result, options = outputs(env, torch.zeros), {}
        for param in proc.params:
            if isinstance(value := env[param.name], torch.Tensor):
                # PyTorch's operators take any strides, so an input is copied if it must be.
                is_input = param.name not in signature.written
                if is_input and (not param.is_window or proc.preds):
                    value = value.contiguous()
                env[param.name] = (value.resolve_neg() if is_input else value).detach()
                if value.is_cuda:
                    options["stream"] = torch.cuda.current_stream(value.device).cuda_stream
        kernel(*(env[param.name] for param in proc.params), **options)
        return result

    mutated = [param.name.name for param in signature.inputs if param.name in signature.written]
    op = torch.library.custom_op(name, run, mutates_args=mutated, schema=signature.schema())
    op.register_fake(lambda *args: outputs(signature.bind(args), torch.empty))
    return op


class _Signature:
    """A proc's parameters, as an operator takes and returns them."""

    def __init__(self, proc: Proc, returns: Iterable[str]) -> None:
        self.written = written_params(proc)
        writable = {p.name.name: p for p in proc.params if p.name in self.written}
        if unknown := [name for name in returns if name not in writable]:
            raise ArgumentValueError(
                f"`{proc.name}` writes no argument {unknown[0]!r}, so it cannot be returned",
                hint=f"it writes {', '.join(writable) or 'none'}",
            )
        self.outputs = [writable[name] for name in dict.fromkeys(returns)]
        given = tuple(p for p in proc.params if p not in self.outputs)
        self._solutions = solve_sizes(replace(proc, params=given))
        solved = {solution.size for solution in self._solutions}
        self.inputs = [p for p in given if p.name not in solved]

    def schema(self) -> str:
        inputs = ", ".join(f"{self._type(k, p)} {p.name}" for k, p in enumerate(self.inputs))
        return f"({inputs}) -> ({', '.join('Tensor' for _ in self.outputs)})"

    def _type(self, position: int, p: Param) -> str:
        if p.name in self.written:
            return f"Tensor(a{position}!)"
        if not is_buffer(p):
            return "bool" if p.type is ScalarType.Bool else "SymInt"
        return "Tensor" if p.shape else "float" if p.type.is_float() else "int"

    def bind(self, args: Sequence[Any]) -> Env:
        """The inputs and the sizes, which are symbolic while PyTorch traces."""
        env: Env = {p.name: value for p, value in zip(self.inputs, args, strict=True)}
        for p in self.inputs:
            if p.shape and env[p.name].ndim != len(p.shape):
                raise ArgumentValueError(
                    f"argument `{p.name}` must be {len(p.shape)}-dimensional, "
                    f"but has shape {tuple(env[p.name].shape)}",
                    at=p,
                )
        for solution in self._solutions:
            env[solution.size] = solution.value(env)
        return env


trim_tracebacks(globals())
