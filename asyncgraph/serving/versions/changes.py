"""What a changed configuration must have for a model, so that no request fails because of it."""

import os
from collections.abc import Collection

from asyncgraph.errors import FailedPreconditionError, NotFoundError
from asyncgraph.serving.versions import sources
from asyncgraph.serving.versions.sources import ModelPath


def require_folders(new: ModelPath, old: ModelPath | None, may_be_early: bool) -> None:
    """This is cheap, so it comes before any model is loaded, and a poll may repeat it."""
    if not os.path.exists(new.path):
        raise NotFoundError(f"there is nothing at {new.path}")
    if not sources.is_versioned(new):
        return
    if not (found := sources.list_versions(new)):
        raise NotFoundError(f"{new.path} has no numbered folder with a version")
    added = set(new.versions or ()) - set((old and old.versions) or ())
    if (absent := added - found.keys()) and not may_be_early:
        raise NotFoundError(f"{new.path} has no version {min(absent)}")


def require_labels(
    new: ModelPath, old: ModelPath | None, loaded: Collection[int], may_be_early: bool
) -> None:
    """A label that clients may be using never moves to a version that is not loaded."""
    earlier = old.labels if old else {}
    for label, number in new.labels.items():
        may_wait = earlier[label] == number if label in earlier else may_be_early
        if number not in loaded and not may_wait:
            raise FailedPreconditionError(
                f"the label {label!r} is for version {number}, which is not loaded"
            )
