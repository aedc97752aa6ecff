"""The functions on data that loopwright ships as externs, and the base class for writing others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ._compiler.ir.errors import Extern_Typecheck_Error
from ._compiler.ir.extern import Extern
from ._compiler.ir.nodes import Expr, Function, ScalarType

__all__ = [
    "Extern",
    "Extern_Typecheck_Error",
    "expf",
    "fmaxf",
    "relu",
    "select",
    "sigmoid",
    "sin",
    "sqrt",
]

_EErr = Extern_Typecheck_Error


class _Formula(Extern):
    """A function that is one C expression, in which `{f}` is the suffix of libm's float forms."""

    def __init__(
        self,
        name: str,
        params: str,
        c_expression: str,
        meaning: Callable[..., Any],
        floats_only: bool = True,
        intrinsic: Function | None = None,
    ) -> None:
        super().__init__(name)
        self._params = params.split()
        self._c_expression, self._meaning = c_expression, meaning
        self._floats_only, self._intrinsic = floats_only, intrinsic

    def typecheck(self, args: Sequence[Expr]) -> ScalarType:
        if len(args) != len(self._params):
            count = len(self._params)
            raise Extern_Typecheck_Error(
                f"expected {count} argument{'s' * (count > 1)}, got {len(args)}"
            )
        for position, arg in enumerate(args, 1):
            if not (arg.type.is_float() if self._floats_only else arg.type.is_real_scalar()):
                wanted = "a float" if self._floats_only else "numeric data"
                raise Extern_Typecheck_Error(
                    f"argument {position} must be {wanted}, not {arg.type}"
                )
        return next((arg.type for arg in args if arg.type is not ScalarType.R), ScalarType.R)

    def _function(self, prim_type: str) -> tuple[str, str]:
        """The C function for this type, and the type that it computes in."""
        ctype = "float" if prim_type == "_Float16" else prim_type
        return f"lw_{self.name()}_{ctype.removesuffix('_t')}", ctype

    def globl(self, prim_type: str) -> str:
        name, ctype = self._function(prim_type)
        params = ", ".join(f"{ctype} {param}" for param in self._params)
        result = self._c_expression.format(f="f" * (ctype == "float"))
        return (
            f"__attribute__((unused)) static inline {ctype} {name}({params}) {{\n"
            f"    return {result};\n}}"
        )

    def compile(self, args: Sequence[str], prim_type: str) -> str:
        return f"{self._function(prim_type)[0]}({', '.join(args)})"

    def interpret(self, args: Sequence[Any]) -> Any:
        import numpy as np

        # numpy's half types would round each step; the C rounds once.
        kind = type(args[0])
        is_half = args[0].itemsize == 2 and not isinstance(args[0], np.integer)
        return kind(self._meaning(np, *(map(np.float32, args) if is_half else args)))


def _exp(np: Any, x: Any) -> Any:
    return type(x)(np.exp(np.float64(x)))


sin: Extern = _Formula("sin", "x", "sin{f}(x)", lambda np, x: np.sin(x), intrinsic=Function.Sin)
sqrt: Extern = _Formula(
    "sqrt", "x", "sqrt{f}(x)", lambda np, x: np.sqrt(x), intrinsic=Function.Sqrt
)
expf: Extern = _Formula("expf", "x", "exp{f}(x)", _exp)
sigmoid: Extern = _Formula(
    "sigmoid", "x", "1 / (1 + exp{f}(-x))", lambda np, x: 1 / (1 + _exp(np, -x))
)
fmaxf: Extern = _Formula(
    "fmaxf", "x y", "x > y || y != y ? x : y", lambda np, x, y: x if x > y or y != y else y
)
relu: Extern = _Formula(
    "relu", "x", "x > 0 ? x : 0", lambda np, x: x if x > 0 else 0, floats_only=False
)
select: Extern = _Formula(
    "select",
    "x v y z",
    "x < v ? y : z",
    lambda np, x, v, y, z: y if x < v else z,
    floats_only=False,
)
