"""Opening the model at a path, which may be a folder of numbered versions."""

import asyncio
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from asyncgraph.errors import DeadlineExceededError, GraphError, NotFoundError, reworded
from asyncgraph.formats.files import explained_os_errors
from asyncgraph.formats.stored_model import StoredModel
from asyncgraph.graph.file_access import Places
from asyncgraph.limits import Limits
from asyncgraph.models.readers import holds_model, read_model, suggest_model_in
from asyncgraph.models.readiness import require_servable

_VERSION = re.compile(r"[0-9]{1,18}")  # which fits in an int64


def open_model(
    path: Path,
    limits: Limits,
    tags: Iterable[str] | None,
    *,
    readable: Places,
    timeout: float | None = None,
    tell: Callable[[str], None],
) -> StoredModel:
    """The model at `path`, or the highest of its versions that a server would accept.

    If none would be accepted, it is the highest that can be read, so that its faults can be shown.
    `tell` hears which was chosen, and why each higher one was not. Versions are tried on an event
    loop of their own, so do not call this on one.
    """
    if not has_versions(path):
        return read_model(path, limits, tags)
    versions = list_versions(path)
    if not versions:
        raise NotFoundError(
            f"{path} has no saved_model.pb and no numbered folder{suggest_model_in(path)}"
        )
    failures: dict[int, GraphError] = {}
    highest_read: tuple[int, StoredModel] | None = None
    for number, folder in versions.items():
        try:
            model = read_model(folder, limits, tags)
            highest_read = highest_read or (number, model)
            if len(versions) > 1:  # With no choice to make, loading it twice would gain nothing.
                asyncio.run(require_servable(model, readable, timeout))
            break
        except DeadlineExceededError as error:  # A server would wait, and might accept it.
            raise reworded(error, f"{folder}: {error}") from None
        except GraphError as error:
            failures[number] = error
    else:
        if highest_read is None:
            # An empty folder says less than the others may, as of a tag that none has.
            telling = [each for each in failures if holds_model(versions[each])]
            raise failures[max(telling or failures)]
        number, model = highest_read
    for higher, failure in failures.items():
        if higher > number:
            tell(f"skipped version {higher}: {failure}")
    caveat = ", though no version can be served" if number in failures else ""
    tell(f"using version {number}{caveat}")
    return model


def has_versions(path: Path) -> bool:
    """Whether it is a folder in which versions may come and go: any that is not a model's own."""
    with explained_os_errors("read", path):
        return path.is_dir() and not holds_model(path)


def list_versions(base: Path) -> dict[int, Path]:
    """The folders by their numbers, highest first."""
    with explained_os_errors("read", base):
        numbered = ((version_number(each), each) for each in sorted(base.iterdir()))
        found = {number: each for number, each in numbered if number is not None and each.is_dir()}
    return dict(sorted(found.items(), reverse=True))


def version_number(folder: Path) -> int | None:
    return int(folder.name) if _VERSION.fullmatch(folder.name) else None
