"""Parsing a large JSON text a part at a time.

In one call, 30 MB of numbers would keep the interpreter's lock for a second, and take twenty times
their size as Python objects. So a large list is only cut at its commas here, and each part is
parsed when its reader comes to it.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.serving.conversion import take_turns
from asyncgraph.shapes import MAX_RANK

PART_BYTES = 1 << 17

_MAX_DEPTH = MAX_RANK + 4  # with the objects and lists that a request has around a tensor
_MAX_KEYS = 100_000
_BLANK = b" \t\r\n"

_DEPTH_CHANGES = np.zeros(256, np.int8)
_DEPTH_CHANGES[list(b"[{")], _DEPTH_CHANGES[list(b"]}")] = 1, -1


def parse_json(text: bytes) -> Any:
    """A large list in it is a `LargeList`."""
    if len(text) <= PART_BYTES:
        return _parse_whole(text)
    start = len(b"\xef\xbb\xbf") if text.startswith(b"\xef\xbb\xbf") else 0
    return _parse(text, start, len(text), 0)


class LargeList:
    def __init__(self, text: bytes, start: int, stop: int, depth: int) -> None:
        self._place = text, start, stop, depth

    def __repr__(self) -> str:
        return "[...]"

    def parts(self) -> Iterator[list[Any]]:
        """Its items, some at a time. One that is large itself is alone in its part."""
        text, start, stop, depth = self._place
        for first, last, is_large in _cut(text, start, stop):
            if is_large:
                yield [_parse(text, first, last, depth + 1)]
            else:
                yield _members(b"[", text[first:last], b"]", is_all=(first, last) == (start, stop))


def parts_of(items: list[Any] | LargeList) -> Iterator[list[Any]]:
    return items.parts() if isinstance(items, LargeList) else iter([items])


def _parse(text: bytes, start: int, stop: int, depth: int) -> Any:
    start, stop = _without_blanks(text, start, stop)
    brackets = text[start : start + 1] + text[stop - 1 : stop]
    if stop - start <= PART_BYTES or brackets[:1] not in b"[{":
        return _parse_whole(text[start:stop])
    if brackets not in (b"[]", b"{}"):
        raise _malformed(f"the bracket at byte {start:,} is not closed")
    if depth > _MAX_DEPTH:
        raise InvalidArgumentError("the JSON is nested too deeply")
    start, stop = _without_blanks(text, start + 1, stop - 1)
    if start == stop:
        return _parse_whole(brackets)
    if brackets == b"[]":
        return LargeList(text, start, stop, depth)
    members: dict[str, Any] = {}
    for first, last, is_large in _cut(text, start, stop):
        if not is_large:
            members |= _members(b"{", text[first:last], b"}", is_all=False)
        elif (colon := next(_separators(text, first, last, ord(":")), None)) is None:
            raise _malformed(f"the member at byte {first:,} has no key")
        else:
            (key,) = _parse_whole(b"{%s:0}" % text[first : colon[0]])
            members[key] = _parse(text, colon[0] + 1, last, depth + 1)
        if len(members) > _MAX_KEYS:
            raise InvalidArgumentError(f"a JSON object has over {_MAX_KEYS:,} keys")
    return members


def _members(opening: bytes, text: bytes, closing: bytes, *, is_all: bool) -> Any:
    members = _parse_whole(b"".join([opening, text, closing]))
    if not (members or is_all):
        raise _malformed("a comma has no value beside it")
    return members


def _cut(text: bytes, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
    """The bounds of runs of members, and whether each is one member that is large."""
    for commas in _separators(text, start, stop, ord(",")):
        for comma in dict.fromkeys([int(commas[0]), int(commas[-1])]):
            yield start, comma, comma - start > PART_BYTES
            start = comma + 1
    yield start, stop, stop - start > PART_BYTES


def _separators(text: bytes, start: int, stop: int, mark: int) -> Iterator[np.ndarray]:
    """For each stretch that has any, where `mark` stands outside all strings and brackets."""
    depth = quotes = 0
    while start < stop:
        take_turns()
        stretch = text[start : min(start + PART_BYTES, stop)]
        if b"\\" in stretch:  # Escapes are blanked, and one that is cut in two is left for later.
            stretch = stretch.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            stretch = stretch.removesuffix(b"\\") or stretch
        codes = np.frombuffer(stretch, np.uint8)
        if quotes or b'"' in stretch:
            in_string = np.bitwise_xor.accumulate(codes == ord('"')) ^ bool(quotes)
            codes, quotes = np.where(in_string, 0, codes), int(in_string[-1])
        depths = depth + np.cumsum(_DEPTH_CHANGES.take(codes), dtype=np.int32)
        if len(found := np.flatnonzero((codes == mark) & (depths == 0))):
            yield start + found
        start, depth = start + len(stretch), int(depths[-1])


def _without_blanks(text: bytes, start: int, stop: int) -> tuple[int, int]:
    while start < stop and text[start] in _BLANK:
        stretch = text[start : min(start + PART_BYTES, stop)]
        start += len(stretch) - len(stretch.lstrip(_BLANK))
    while start < stop and text[stop - 1] in _BLANK:
        stretch = text[max(stop - PART_BYTES, start) : stop]
        stop -= len(stretch) - len(stretch.rstrip(_BLANK))
    return start, stop


def _parse_whole(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass  # It is several times quicker, but refuses NaN and Infinity.
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidArgumentError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise _malformed(str(error)) from None


def _malformed(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the body is not JSON: {cause}")
