"""Users' names as text that can be shown, and the room that it takes."""

import math
import unicodedata

_MAX_COLUMNS = 26
_COLUMN_WIDTH = 6.7  # of a monospaced font at 11 pixels
_PADDING = 10


def printable(text: str) -> str:
    """With an escape for each character that is invisible, reorders text, or is invalid in XML."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shortened(text: str, columns: int = _MAX_COLUMNS) -> str:
    """Printable, and without its start if need be, since scopes come first and tell least."""
    text = printable(text[-2 * columns :])
    if _columns_of(text) <= columns:
        return text
    text = text[1 - columns :]
    while _columns_of(text) >= columns:
        text = text[1:]
    return f"…{text}"


def box_width(*lines: str) -> int:
    return 2 * (math.ceil(max(map(_columns_of, lines)) * _COLUMN_WIDTH / 2) + _PADDING)


def _columns_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
