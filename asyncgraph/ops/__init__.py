"""Functions that add nodes to the graph being built. `docs/reference/op-list.md` lists them.

Each module of this package defines a family of ops and names its builders in `__all__`. Editors
and type checkers read their signatures from `__init__.pyi`, which `make generate` writes.
"""

import importlib
import pkgutil

__all__: list[str] = []


def _load_families() -> None:
    for family in pkgutil.walk_packages(__path__, f"{__name__}."):
        module = importlib.import_module(family.name)
        for name in getattr(module, "__all__", ()):
            globals()[name] = getattr(module, name)
            __all__.append(name)


_load_families()
