"""Schedules written on the public primitives. It re-exports `scheduling` and `inspection`."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
    from ._dense import *  # noqa: F403
    from ._vector import *  # noqa: F403
    from .inspection import *  # noqa: F403
    from .scheduling import *  # noqa: F403
else:
    # A schedule that needs only `stdlib.scheduling` should not wait for the rest to load.
    def __getattr__(name):
        from importlib import import_module, util

        if not name.startswith("__") and util.find_spec(f".{name}", __name__):
            return import_module(f".{name}", __name__)
        if name == "__all__" or not name.startswith("_"):
            homes = import_module("._api", __name__), import_module(".inspection", __name__)
            if name == "__all__":
                values = {
                    each: getattr(home, each) for home in homes[::-1] for each in home.__all__
                }
                globals().update(values)  # so that `import *` need not come back for each
                return sorted(values)
            for home in homes:
                if name in home.__all__:
                    return getattr(home, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
