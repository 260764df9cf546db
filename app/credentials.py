"""Public keys and checkpoints, as an auditor gives them: as text, or in files."""

import os
import re
from collections.abc import Iterable

from upheld.arguments import Location
from upheld.ledger.checkpoint import Checkpoint, VerifierKey, parse_checkpoint, parse_key
from upheld.ledger.errors import Damaged, InputError
from upheld.tables.text import decode_text, read_bytes

Given = Location | Iterable[Location] | None


def _text(source: Location) -> str:
    return decode_text(read_bytes(source)[1])


def several(given: Given) -> list[Location]:
    return [] if given is None else [given] if isinstance(given, str | os.PathLike) else list(given)


def read_keys(given: Given) -> list[VerifierKey]:
    """Each is a key's text, or a file with a key a line."""
    texts = [_text(each) if os.path.isfile(each) else os.fspath(each) for each in several(given)]
    return [parse_key(line) for text in texts for line in text.split() or [""]]


def read_checkpoint(source: Location) -> Checkpoint:
    """A checkpoint's text, or a file that holds it. Line ends and blank edges, which mail alters, are mended."""
    text = source if isinstance(source, str) and "\n" in source else _text(source)
    try:
        return parse_checkpoint(re.sub(r"[ \t]*(\r*\n|\r)", "\n", text).strip() + "\n")
    except Damaged:
        raise InputError("--since is not a checkpoint; give the file that `upheld checkpoint` printed") from None
