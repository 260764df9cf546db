"""From a path to bytes, and from bytes to text. This module does not import polars."""

import gzip
import io
import os
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from upheld.ledger.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 1 << 20


class Stored(NamedTuple):
    name: str
    content: bytes


def decode_text(data: bytes) -> str:
    """Decode UTF-8, Windows-1252, or whatever a byte-order mark announces. The mark is dropped."""
    if not data:
        return ""
    from bs4 import UnicodeDammit  # slow to import, and most commands read no text

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_bytes(source: str | os.PathLike[str]) -> tuple[str, bytes]:
    """The name and the gunzipped content of a file, or of standard input for "-"."""
    name, stored = read_stored(source)
    return name, unpack(name, stored)


def read_stored(source: str | os.PathLike[str]) -> Stored:
    """The name and the bytes of a file as they are stored."""
    if os.fspath(source) == "-":
        return Stored("standard input", sys.stdin.buffer.read())
    path = Path(source)
    try:
        return Stored(path.name, path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}; check the path") from None


def unpack(name: str, stored: bytes) -> bytes:
    """Gunzip the bytes if they are gzip, up to MAX_UNPACKED_BYTES."""
    if not stored.startswith(b"\x1f\x8b"):
        return stored
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(stored)) as stream:
            while chunk := stream.read(1 << 22):
                content.write(chunk)
                if content.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes: unpack or split it first")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}): copy or pack it again") from None
    return content.getvalue()


def check_lines(name: str, text: str) -> None:
    """Refuse a line of more than MAX_LINE_CHARACTERS, with one search per that many characters."""
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1)
        if end < 0:
            line = text.count("\n", 0, start) + 1
            raise InputError(
                f"{name}, line {line}: over {MAX_LINE_CHARACTERS:,} characters; give each row its own line"
            )
        start = end + 1
