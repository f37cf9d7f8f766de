"""TensorFlow overflows and divides by zero in silence, so NumPy's warnings are off during a run.

NumPy keeps that setting in a context variable. A run's tasks and threads therefore inherit it,
and other tasks never see it. Setting the variable directly is ten times quicker than entering
`np.errstate`, which builds the same value anew each time.
"""

import contextvars

import numpy as np

_context = contextvars.Context()
_context.run(np.seterr, all="ignore")

((ERROR_STATE, QUIET),) = _context.items()
