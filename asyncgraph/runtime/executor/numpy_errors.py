"""TensorFlow overflows and divides by zero in silence, so NumPy's warnings are off during a run.

`np.errstate` holds for one context. A run's tasks and threads therefore inherit it, and other
tasks never see it. NumPy keeps the setting in a private context variable, and setting that is ten
times quicker than entering `np.errstate`, which builds the same value anew each time. So we use
the variable where we can find it and see it work.
"""

import contextlib
import contextvars
from typing import Any

import numpy as np


class _PublicErrorState:
    """`np.errstate`, with the methods of a context variable."""

    def set(self, settings: dict[str, Any]) -> np.errstate:
        state = np.errstate(**settings)
        state.__enter__()
        return state

    def reset(self, state: np.errstate) -> None:
        state.__exit__(None, None, None)


def _silences(variable: contextvars.ContextVar[Any], value: Any) -> bool:
    with np.errstate(all="warn"):
        token = variable.set(value)
        inside = set(np.geterr().values())
        variable.reset(token)
        return inside == {"ignore"} and set(np.geterr().values()) == {"warn"}


def _find_error_state() -> tuple[Any, Any]:
    """Call this in an empty context."""
    with np.errstate(all="ignore"):
        candidates = contextvars.copy_context()
    for variable, value in candidates.items():
        with contextlib.suppress(Exception):  # NumPy promises nothing about such a use.
            if _silences(variable, value):
                return variable, value
    return _PublicErrorState(), {"all": "ignore"}


ERROR_STATE, IGNORE_ALL = contextvars.Context().run(_find_error_state)
