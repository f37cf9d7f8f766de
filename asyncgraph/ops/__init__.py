"""Functions that add nodes to the graph being built. `docs/reference/op-list.md` lists them.

There is a folder for each subject, and in it a module for each family of ops, which names its
builders in `__all__`. Editors and type checkers read their signatures from `__init__.pyi`, which
`make generate` writes. Modules whose names start with an underscore are shared helpers.

To learn how an op is written, read `docs/internals/ops.md`, `_define`, `_rules` and `math.unary`.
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
