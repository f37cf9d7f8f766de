"""What the command serves: a path, or an object in a Python module."""

import importlib
import logging
import operator
import os
import re
import sys

from asyncgraph.cli.serve.flags import Flags
from asyncgraph.errors import (
    GraphError,
    InvalidArgumentError,
    NotFoundError,
    UnknownError,
    prefixed,
)
from asyncgraph.serving import App, create_app
from asyncgraph.serving.pipelines import Pipeline
from asyncgraph.serving.versions.sources import ModelPath, Sources, named_sources

_OBJECT = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")

_log = logging.getLogger("asyncgraph.serving")


def path_sources(flags: Flags) -> Sources | None:
    """None if the flags name a config file or a Python object instead."""
    if flags.model is not None:
        if flags.base_path is not None or flags.config is not None:
            raise _no_single_target()
        if _OBJECT.fullmatch(flags.model) and not os.path.exists(flags.model):
            return None
        return named_sources(ModelPath(flags.model), flags.name)
    if flags.config is not None:  # TensorFlow Serving's images pass a base path beside it.
        return None
    name, root = os.environ.get("MODEL_NAME"), os.environ.get("MODEL_BASE_PATH")
    if flags.base_path is not None:
        return named_sources(ModelPath(flags.base_path), flags.name or name or "default")
    if not (name or root):
        raise _no_single_target()
    name = name or flags.name or "model"  # These two defaults are those of its images.
    return named_sources(ModelPath(f"{root or '/models'}/{name}"), flags.name or name)


def imported_app(target: str, model_name: str | None) -> App:
    """`target` is `package.module:name`. A lone model is called by that name."""
    module_name, _, name = target.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except GraphError:
        raise
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name is not None
        if is_absent and f"{module_name}.".startswith(f"{getattr(error, 'name', '')}."):
            raise NotFoundError(
                f"{target} is no file, and there is no module {module_name!r}"
            ) from None
        _log.exception("importing %r failed", module_name)
        raise UnknownError(f"importing {module_name!r} raised {type(error).__name__}") from error
    try:
        found = operator.attrgetter(name)(module)
    except AttributeError:
        raise NotFoundError(f"the module {module_name!r} has no {name!r}") from None
    if isinstance(found, App):
        return found
    model_name = model_name or name.rpartition(".")[2]
    with prefixed(f"{target}: "):
        if callable(found):
            return create_app(Pipeline(found, model_name))
        return create_app(named_sources(found, model_name))


def _no_single_target() -> GraphError:
    return InvalidArgumentError(
        "give one of MODEL, --model_base_path and --model_config_file, "
        "or set MODEL_NAME and MODEL_BASE_PATH"
    )
