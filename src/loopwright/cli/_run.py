"""Build each proc that FILE exports, call it once, and show the arrays that it writes.
Sizes that are not given are small ones that satisfy its assertions; other inputs are random.

example:
  loopwright run axpy.py n=8 a=2.0 x=x.npy --save out.npz
  loopwright run gemm.py --check      # compare with the loops as they were written
"""

from __future__ import annotations

import argparse
import contextlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._failure import Failure
from ._options import add_proc_options, integer, natural, require_known

if TYPE_CHECKING:
    from .. import Procedure
    from ..ir import Param, Sym

_WORK = 2e4


def configure(parser: argparse.ArgumentParser) -> None:
    add_proc_options(parser, "a size, a scalar, a number to fill an array with, or a .npy file")
    add = parser.add_argument
    add("-t", "--target", default="c", help="a target of `build`, or interpreter (default: c)")
    add("--seed", type=natural, default=0, help="chooses the random inputs (default: 0)")
    add("--save", metavar="OUT.npz", type=Path, help="save every array after the call")
    add(
        "--check",
        action="store_true",
        help="also compare with the proc before it was scheduled, at many sizes",
    )


def run(args: argparse.Namespace) -> int:
    from ._sources import exported, loading

    # Read before FILE runs, since it may change directory.
    values = {name: _array(text) if text.endswith(".npy") else text for name, text in args.values}
    with loading(args.file, args) as module:
        procs = exported(module, args.file, args.proc)
        names = dict.fromkeys(arg.name() for p in procs for arg in p.args())
        require_known(args.values, names, "argument")
        if args.save and len(procs) > 1:
            raise Failure(f"{args.file} exports {len(procs)} procs\n  hint: choose one with --proc")
        results = [_run(p, values, args) for p in procs]
    if args.save:
        _save(args.save, results[0])
    return 0


def _run(p: Procedure, values: Mapping[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    import numpy as np

    from .. import build, interpret
    from ..targets import argument_checker
    from ..testing import assert_equivalent, fit_sizes, make_inputs
    from ._progress import Progress

    params = {param.name.name: param for param in p.node().params}
    given = {name: value for name, value in values.items() if name in params}
    fixed = _given_sizes(p, given)
    sizes = fit_sizes(p, fixed, work=_WORK)
    inputs = dict(zip(params, make_inputs(p, sizes, seed=args.seed), strict=True))
    for name in given.keys() - sizes.keys():
        inputs[name] = _filled(params[name], inputs[name], given[name])
    checked = argument_checker(p)(list(inputs.values()))
    with Progress(f"running {p.name()}"):
        if args.target == "interpreter":
            interpret(p, *inputs.values())
        else:
            build(p, args.target)(*inputs.values())
        if args.check:
            target = None if args.target == "c" else args.target
            assert_equivalent(p.as_written(), p, sizes=fixed, seed=args.seed, target=target)
    print(f"{p.name()}({', '.join(f'{name}={value}' for name, value in sizes.items())})")
    for argument in (a for a in checked if a.is_written):
        label = f"  {argument.param.name} = "
        print(label + np.array2string(argument.value, prefix=label, threshold=200))
    if args.check:
        print("  it agrees with the proc as written")
    return {name: value for name, value in inputs.items() if name not in sizes}


def _array(file: str) -> Any:
    import numpy as np

    try:
        return np.load(file, allow_pickle=False)
    except OSError as error:
        raise Failure(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, EOFError):
        raise Failure(f"{file} is not an array that `numpy.save` wrote") from None


def _given_sizes(p: Procedure, given: Mapping[str, Any]) -> dict[str, int]:
    """Those that were given, and those that follow from the shapes of the given arrays."""
    from dataclasses import replace

    from .._compiler.runtime.sizes import solve_sizes

    root = p.node()
    env: dict[Sym, Any] = {}
    for param in root.params:
        if (value := given.get(name := param.name.name)) is None:
            continue
        if param.type.is_control():
            env[param.name] = integer(name, str(value))
        elif getattr(value, "ndim", None) == len(param.shape):
            env[param.name] = value
    params = tuple(param for param in root.params if param.name in env or param.type.is_control())
    for solution in solve_sizes(replace(root, params=params)):
        with contextlib.suppress(KeyError):  # It needs an index that was not given.
            env.setdefault(solution.size, solution.value(env))
    return {name.name: value for name, value in env.items() if isinstance(value, int)}


def _filled(param: Param, array: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        array[...] = float(value) if param.type.is_float() else int(value)
    except (ValueError, OverflowError):
        raise Failure(f"`{param.name}` takes a .npy file or a number of {param.type}") from None
    return array


def _save(path: Path, arrays: Mapping[str, Any]) -> None:
    import numpy as np

    from .._compiler.runtime.files import write_together

    np.savez(data := io.BytesIO(), **arrays)
    write_together({path: data.getvalue()})
