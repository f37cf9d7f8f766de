"""The text of a file that a person or a spreadsheet saved."""

import webencodings  # type: ignore[import-untyped]

from asyncgraph.errors import DataLossError


def decode_text(data: bytes, errors: str = "surrogateescape") -> str:
    """As its byte-order mark says, or else as UTF-8.

    By default other bytes become lone surrogates. Those do no harm in a comment or a title, and no
    string of a graph takes them.
    """
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors)[0]
    except UnicodeError as error:
        raise DataLossError(f"truncated or corrupt text: {error}") from None
    return text
