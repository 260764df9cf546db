"""Files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from upheld.ledger.errors import InputError, StorageError


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_free(path: Path, force: bool) -> None:
    if os.path.exists(path) and not path.is_file():
        raise InputError(f"{path} is a {'folder' if path.is_dir() else 'device or pipe'}; name a file")
    if os.path.exists(path.parent / "data.mdb"):
        raise InputError(f"{path} is inside a ledger's folder; write it elsewhere")
    if os.path.exists(path) and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")


@contextmanager
def new_file(path: Path, force: bool, durable: bool = True) -> Iterator[BinaryIO]:
    """Write beside the path, readable by its owner alone, and move into place only on success."""
    require_free(path, force)
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
        with open(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        os.replace(draft, path)
        if durable:
            sync_path(path.parent)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; check the folder and its free space") from None
    finally:
        if draft:
            Path(draft).unlink(missing_ok=True)
