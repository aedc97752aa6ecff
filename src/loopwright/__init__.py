"""Write a kernel as a plain loop nest, make it fast with proved rewrites, and get C."""

import typing as _typing

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
    from ._api import __all__ as __all__
else:
    # The command line and the pytest plugin live in this package, and must start at once.
    def __getattr__(name):
        import importlib

        if name == "__all__" or not name.startswith("_"):
            api = importlib.import_module("._api", __name__)
            globals().update({key: getattr(api, key) for key in ["__all__", *api.__all__]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        __getattr__("__all__")
        return list(globals())
