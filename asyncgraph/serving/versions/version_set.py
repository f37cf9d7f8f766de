"""The versions of one model: which are loaded, and how one takes over from another.

A version enters `_loaded` only when it is warm. A request takes its version from there and counts
itself in, with no wait in between, so one that has left can be closed once its count is 0.
"""

import asyncio
import contextlib
import functools
import logging
import os
import reprlib
from collections.abc import Iterable
from time import monotonic
from typing import NamedTuple

from asyncgraph import errors
from asyncgraph.errors import GraphError, prefixed, reworded
from asyncgraph.formats.serving.messages import ModelSpec, State, VersionStatus
from asyncgraph.formats.signatures import listed
from asyncgraph.serving.client_errors import load_failure, new_error_id
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.statuses import OK
from asyncgraph.serving.telemetry import Metrics
from asyncgraph.serving.versions import changes, sources
from asyncgraph.serving.versions.loading import (
    UnsharedStateError,
    Version,
    batching_for,
    open_version,
)
from asyncgraph.serving.versions.servable import Servable
from asyncgraph.serving.versions.sources import GraphModel, ModelPath, Snapshot

MAX_LOAD_SECONDS = 600.0

_log = logging.getLogger("asyncgraph.serving")


class _Loaded(NamedTuple):
    version: Version
    snapshot: Snapshot
    cleanup: contextlib.AsyncExitStack


class _Failure(NamedTuple):
    snapshot: Snapshot
    error: GraphError
    attempts: int  # with these very files
    retry_at: float


class VersionSet:
    def __init__(
        self,
        name: str,
        source: ModelPath | GraphModel,
        settings: Settings,
        metrics: Metrics,
        predecessor: "VersionSet | None" = None,
    ) -> None:
        """The `predecessor` serves the model until `take_over`, and lends what it has loaded."""
        self.name = name
        self.source = source
        self.newest = -1  # of those that are loaded
        self._predecessor = predecessor
        self._path = source if isinstance(source, ModelPath) else ModelPath("")
        self._settings = settings
        self._metrics = metrics
        self._is_versioned = False
        self._loaded: dict[int, _Loaded] = {}
        self._retiring: dict[asyncio.Task[None], _Loaded] = {}
        self._statuses: dict[int, VersionStatus] = {}  # of those that are not loaded
        self._failures: dict[int, _Failure] = {}
        self._last_seen: dict[int, Snapshot] = {}
        self._complaint = ""  # the last about the folder itself, which is logged only once

    @property
    def is_ready(self) -> bool:
        return bool(self._loaded)

    @property
    def numbers(self) -> list[int]:
        return sorted(self._loaded)

    @property
    def _earlier_path(self) -> ModelPath | None:
        return self._predecessor._path if self._predecessor else None

    def servable(self, spec: ModelSpec) -> Servable:
        version = spec.version if spec.label is None else self._version_in(spec)
        loaded = self._loaded.get(self.newest if version is None else version)
        if loaded is not None:
            return loaded.version.servable
        if version is None:
            raise errors.UnavailableError(f"the model {self.name!r} has no version loaded yet")
        raise self._no_such("version", version, self._loaded)

    def statuses(self, spec: ModelSpec) -> dict[int, VersionStatus]:
        """Of all its versions, newest first, or of the one that `spec` names."""
        known = dict(self._statuses)
        for number in self._loaded:  # with why its changed files are held back, if they are
            cause = known[number].error_message if number in known else ""
            known[number] = VersionStatus(State.AVAILABLE, error_message=cause)
        version = self._version_in(spec)
        if version is not None and version not in known:
            raise self._no_such("version", version, known)
        return {n: known[n] for n in sorted(known, reverse=True) if version in (None, n)}

    async def load(self) -> None:
        """The first time. It fails if nothing loads, unless a later look may find something."""
        settings = self._settings
        await self._load_now()
        is_polled = self._is_versioned and settings.poll_seconds is not None
        for _ in range(0 if is_polled else settings.load_retries or 0):
            if self._failures and not self._loaded:
                await asyncio.sleep(settings.load_retry_seconds)
                await self._load_now()
        if self._loaded:
            return
        error = self._why_none_is_loaded()
        if not is_polled or isinstance(error, UnsharedStateError):
            raise error
        _log.warning(
            "%s has no numbered folder with a version that loads; waiting for one", self._path.path
        )

    async def require_folders(self) -> None:
        old, may_be_early = self._earlier_path, self._settings.allows_early_labels
        with prefixed(f"the model {self.name!r}: "):
            await asyncio.to_thread(changes.require_folders, self._path, old, may_be_early)

    async def stage(self) -> None:
        """Load it for a new configuration. It fails unless it could answer all that it names."""
        with prefixed(f"the model {self.name!r}: "):
            await self._load_now()
            # A client may have named the path, so what is in its files stays in the log.
            if self._failures and (not self._loaded or self._path.versions is not None):
                number = max(self._failures)
                if not self._is_versioned:
                    _log.error("cannot load %r: %s", self.name, self._failures[number].error)
                raise errors.FailedPreconditionError(
                    f"version {number} cannot be loaded; the server's log has the cause"
                )
            if not self._loaded:
                raise self._why_none_is_loaded()
            may_be_early = self._settings.allows_early_labels
            changes.require_labels(self._path, self._earlier_path, self._loaded, may_be_early)

    def take_over(self) -> None:
        """From its predecessor, whose other versions are closed after their last requests."""
        predecessor, self._predecessor = self._predecessor, None
        if predecessor is None:
            return
        for number, loaded in predecessor._loaded.items():
            if self._loaded.get(number) is not loaded:
                self._unload(number, loaded)
        for task, loaded in predecessor._retiring.items():
            self._retiring[task] = loaded
            task.add_done_callback(self._retiring.pop)

    async def refresh(self) -> None:
        """Look at the folder again. Whatever is wrong with it, what is loaded goes on serving."""
        if not self._is_versioned:
            return
        try:
            await self._update(is_first=False)
            self._complaint = ""
        except GraphError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                _log.error("cannot look for versions of %r: %s", self.name, error)

    async def close(self) -> None:
        """At once: the requests that are left fail."""
        lent = self._predecessor._loaded if self._predecessor else {}
        for number, loaded in list(self._loaded.items()):
            if lent.get(number) is not loaded:
                self._retire(number)
        retiring = dict(self._retiring)
        for task in retiring:
            task.cancel()
        await asyncio.gather(*retiring, return_exceptions=True)
        await asyncio.gather(*(each.cleanup.aclose() for each in retiring.values()))
        self._statuses.clear()
        self._failures.clear()

    async def _load_now(self) -> None:
        self._is_versioned = await asyncio.to_thread(sources.is_versioned, self.source)
        if self._is_versioned:
            await self._update(is_first=True)
        else:
            await self._try(*sources.only_version(self.source), None)

    def _why_none_is_loaded(self) -> GraphError:
        if self._failures:
            return self._failures[max(self._failures)].error
        return errors.NotFoundError(f"{self._path.path} has no numbered folder with a version")

    async def _update(self, *, is_first: bool) -> None:
        folders = await asyncio.to_thread(sources.list_versions, self._path)
        count = self._path.latest if self._path.versions is None else None
        kept: list[int] = []
        seen = {}
        for number, folder in folders.items():
            if len(kept) == count:
                break
            last, limits = self._last_seen.get(number), self._settings.limits
            snapshot = seen[number] = await asyncio.to_thread(
                sources.snapshot_of, folder, last, limits
            )
            # Files that differ from one look to the next are still being copied.
            if is_first or (snapshot == last and self._is_due(number, snapshot)):
                await self._try(number, snapshot, self._replaced_by(number))
            if number in self._loaded:
                kept.append(number)
            elif not (is_first or self._has_failed(number, snapshot)):
                kept.append(number)  # Its turn is next, so no older one is loaded in its place.
        self._last_seen = seen
        if kept and all(number in self._loaded for number in kept):
            for number in self._loaded.keys() - kept:
                self._retire(number)
        for records in (self._statuses, self._failures):
            for number in records.keys() - folders.keys():
                del records[number]

    def _has_failed(self, number: int, snapshot: Snapshot) -> bool:
        return number in self._failures and self._failures[number].snapshot == snapshot

    def _is_due(self, number: int, snapshot: Snapshot) -> bool:
        if self._has_failed(number, snapshot):
            failure, retries = self._failures[number], self._settings.load_retries
            return monotonic() >= failure.retry_at and (
                retries is None or failure.attempts <= retries
            )
        return number not in self._loaded or self._loaded[number].snapshot != snapshot

    def _replaced_by(self, number: int) -> Version | None:
        """The one that it must be no worse than. A rollback need not measure up to a later one."""
        loaded = self._on_loan() | self._loaded
        earlier = [each for each in loaded if each <= number]
        return loaded[max(earlier)].version if earlier else None

    def _on_loan(self) -> dict[int, _Loaded]:
        """The predecessor's versions, if they are this model's too and not just of its name."""
        other = self._predecessor
        is_same = other is not None and sources.are_one_model(other.source, self.source)
        return other._loaded if other is not None and is_same else {}

    async def _try(self, number: int, snapshot: Snapshot, serving: Version | None) -> None:
        if (lent := self._on_loan().get(number)) is not None:  # with its variables as they are
            self._loaded[number], self.newest = lent, max(self.newest, number)
            return
        self._statuses[number] = VersionStatus(State.LOADING)
        try:
            loaded = await self._open(number, snapshot, serving)
        except GraphError as error:
            count = self._failures[number].attempts if self._has_failed(number, snapshot) else 0
            retry_at = monotonic() + self._settings.load_retry_seconds
            copy = reworded(error, str(error))  # The traceback would keep all that was loaded.
            self._failures[number] = _Failure(snapshot, copy, count + 1, retry_at)
            id, cause = new_error_id(), load_failure(error, os.fspath(self._path.path))
            self._statuses[number] = VersionStatus(State.END, error.code, f"{cause} ({id})")
            self._metrics.count_load(self.name, error.code)
            if self._is_versioned or self._settings.load_retries:
                message = "cannot load version %d of %r (%s): %s"
                _log.error(message, number, self.name, id, str(error))
            return
        if number in self._loaded:
            self._retire(number)
        self._loaded[number], self.newest = loaded, max(self.newest, number)
        self._failures.pop(number, None)
        self._metrics.count_load(self.name, OK)
        _log.info("loaded version %d of %r", number, self.name)

    async def _open(self, number: int, snapshot: Snapshot, serving: Version | None) -> _Loaded:
        place, settings = snapshot.place, self._settings
        try:
            async with contextlib.AsyncExitStack() as cleanup, asyncio.timeout(MAX_LOAD_SECONDS):
                version = await open_version(
                    self.name, number, place, self.source, settings, serving, cleanup
                )
                is_current = functools.partial(sources.is_current, snapshot, settings.limits)
                if snapshot.files and not await asyncio.to_thread(is_current):
                    raise errors.AbortedError(f"{place} changed while it was being loaded")
                if batching := await asyncio.to_thread(batching_for, place, settings):
                    await version.servable.batch(batching, self._metrics.count_rows)
                session = version.servable.session  # only now, as warming up is no request
                cleanup.enter_context(self._metrics.absorbed_errors.counting(self.name, session))
                return _Loaded(version, snapshot, cleanup.pop_all())
        except GraphError:
            raise
        except TimeoutError:
            raise errors.DeadlineExceededError(f"not loaded in {MAX_LOAD_SECONDS:.0f} s") from None
        except Exception as error:
            _log.exception("loading version %d of %r failed", number, self.name)
            raise errors.UnknownError(f"{type(error).__name__}: {error}") from error

    def _retire(self, number: int) -> None:
        self._unload(number, self._loaded.pop(number))
        self.newest = max(self._loaded, default=-1)

    def _unload(self, number: int, loaded: _Loaded) -> None:
        async def unload() -> None:
            await loaded.version.servable.requests.until_empty()
            await loaded.cleanup.aclose()
            if self._statuses.get(number) is status:
                self._statuses[number] = VersionStatus(State.END)
            _log.info("unloaded version %d of %r", number, self.name)

        status = self._statuses[number] = VersionStatus(State.UNLOADING)
        task = asyncio.create_task(unload())
        self._retiring[task] = loaded
        task.add_done_callback(self._retiring.pop)

    def _version_in(self, spec: ModelSpec) -> int | None:
        if spec.label is None:
            return spec.version
        if spec.label not in self._path.labels:
            raise self._no_such("label", spec.label, self._path.labels)
        return self._path.labels[spec.label]

    def _no_such(self, kind: str, asked: object, known: Iterable[object]) -> GraphError:
        return errors.NotFoundError(
            f"the model {self.name!r} has no {kind} {reprlib.repr(asked)}; it has {listed(known)}"
        )
