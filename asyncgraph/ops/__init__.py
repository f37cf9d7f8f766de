"""Functions that add nodes to the graph being built. `docs/reference/op-list.md` lists them.

There is a folder for each subject, and in it a module for each family of ops. Editors and type
checkers read the builders' signatures from `__init__.pyi`, which `make generate` writes. Modules
whose names start with an underscore are shared helpers.

To learn how an op is written, read `docs/internals/ops.md`, `_define`, `_rules` and `math.unary`.
"""

import importlib
import pkgutil

from asyncgraph.ops._define import BUILDERS as _BUILDERS

for _family in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_family.name)

globals().update(_BUILDERS)
__all__ = sorted(_BUILDERS)
