"""These tests need `tensorflow-cpu`. `make test` leaves them out, and `make oracle` runs them."""

import os
import warnings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with warnings.catch_warnings():  # Warnings are errors here, and its import gives some.
    warnings.simplefilter("ignore")
    import tensorflow  # noqa: F401
