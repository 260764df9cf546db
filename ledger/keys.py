"""Signing keys, kept outside every ledger: in UPHELD_KEYS, else in the user's data folder."""

import os
from pathlib import Path

from upheld.ledger.checkpoint import VerifierKey, public_key
from upheld.ledger.errors import InputError, StorageError
from upheld.ledger.files import new_file


def key_path(key: VerifierKey) -> Path:
    from platformdirs import user_data_path

    folder = Path(os.environ.get("UPHELD_KEYS") or user_data_path("upheld") / "keys")
    return folder / f"{key.name.removeprefix('upheld/')}-{key.id.hex()}.key"


def create_key(origin: str) -> bytes:
    """Store a new secret, and return its public key."""
    secret = os.urandom(32)
    key = VerifierKey(origin, public_key(secret))
    path = key_path(key)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"cannot keep a key in {path.parent}: {error.strerror}; set UPHELD_KEYS to a folder"
        ) from None
    with new_file(path, force=False) as file:
        file.write(secret.hex().encode() + b"\n")
    return key.key


def load_secret(key: VerifierKey) -> bytes:
    path = key_path(key)
    try:
        secret = bytes.fromhex(path.read_text())
        if public_key(secret) == key.key:
            return secret
    except (OSError, ValueError):
        pass
    raise InputError(
        f"the signing key is not at {path}; put it there or set UPHELD_KEYS to its folder. "
        "If it is lost, `upheld backup` and `upheld adopt` continue the ledger under a new key"
    )
