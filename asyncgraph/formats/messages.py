"""Protobuf messages. In a file they are binary or text, told apart by their content."""

import re
from pathlib import Path
from typing import TypeVar

from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError, Message

from asyncgraph import errors
from asyncgraph.formats.binary import read_varint
from asyncgraph.formats.files import decode_text, require_real_content, write_atomically

M = TypeVar("M", bound=Message)

_TEXT_SUFFIXES = (".pbtxt", ".textproto", ".txt")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")  # every binary node has 0x12
_LINE_END = re.compile(r"\r\n?")  # The parser would end no comment at a lone CR.
_SAMPLE_BYTES = 1 << 16
_MAX_FIELDS = 20_000  # at the top level of a request
_FIXED_BYTES, _LENGTH_DELIMITED = {1: 8, 5: 4}, 2  # wire types


def parse_message(data: bytes, proto: M, *, skip_unknown: bool = False) -> M:
    """Fill in `proto` from either form. Only the text form has to be told to skip a field."""
    require_real_content(data)
    kind = proto.DESCRIPTOR.name
    try:
        if is_text(data):
            text = _LINE_END.sub("\n", decode_text(data))
            text_format.Parse(text, proto, allow_unknown_field=skip_unknown)
        else:
            proto.ParseFromString(data)
    except DecodeError as error:
        raise errors.DataLossError(f"truncated or corrupt, or not a {kind}") from error
    except (text_format.ParseError, ValueError, RecursionError) as error:
        # A string with bytes that `decode_text` could not decode cannot be encoded again.
        if isinstance(error.__context__, UnicodeEncodeError):
            raise errors.DataLossError(
                f"the file is not UTF-8, at {str(error).split()[0]}; save it as that"
            ) from error
        raise errors.DataLossError(
            f"truncated or corrupt, or not a text {kind}: {_brief(error)}"
        ) from error
    return proto


def parse_request(kind: type[M], data: bytes) -> M:
    try:
        if len(data) > 2 * _MAX_FIELDS:
            _require_few_fields(data)
        return kind.FromString(data)
    except (DecodeError, UnicodeError, errors.DataLossError):
        raise errors.InvalidArgumentError(
            "the request is not a message of the right type"
        ) from None


def _require_few_fields(data: bytes) -> None:
    """Each input, output or task may take two bytes here, but a hundred once it is parsed."""
    position = 0
    for _ in range(_MAX_FIELDS):
        tag, position = read_varint(data, position)
        if (wire_type := tag & 7) in _FIXED_BYTES:
            position += _FIXED_BYTES[wire_type]
        else:
            number, position = read_varint(data, position)
            position += number if wire_type == _LENGTH_DELIMITED else 0
        if position >= len(data):
            return
    raise errors.InvalidArgumentError(f"the request has over {_MAX_FIELDS:,} fields")


def write_message(proto: Message, path: Path) -> None:
    """As text if the name of the file asks for that."""
    if path.suffix.lower() in _TEXT_SUFFIXES:
        data = text_format.MessageToString(proto).encode()
    else:
        try:
            data = proto.SerializeToString(deterministic=True)
        except (EncodeError, ValueError) as error:
            raise errors.ResourceExhaustedError(
                f"cannot write {path}: a binary {proto.DESCRIPTOR.name} holds at most 2 GiB"
            ) from error
    write_atomically(path, data)


def is_text(data: bytes) -> bool:
    return not _CONTROL.search(decode_text(data[:_SAMPLE_BYTES], "replace"))


def _brief(error: Exception) -> str:
    """The parser quotes the whole line, which can hold megabytes of weights."""
    text = str(error)
    return text if len(text) <= 240 else f"{text[:100]} ... {text[-120:]}"
