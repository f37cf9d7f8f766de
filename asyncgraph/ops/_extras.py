"""Libraries that only some ops need, and that are imported when one of those first runs."""

import functools
import importlib
from typing import Any

from asyncgraph.errors import UnimplementedError, missing_extra


@functools.cache
def from_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnimplementedError(missing_extra(module.partition(".")[0], extra)) from error
