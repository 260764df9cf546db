"""Signed checkpoints: a C2SP tlog-checkpoint in a C2SP signed-note, with Ed25519.

upheld/5f0c…          the origin, which is also the key's name
42                    the number of events
qINS1GRF…=            the Merkle root

— upheld/5f0c… Az3g…= four bytes of key id, then the signature over the lines above the blank one
"""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256

from upheld.ledger.errors import Damaged, InputError

MAX_NOTE_BYTES = 1 << 16
_ED25519 = b"\x01"
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})")
_NOTE = re.compile(r"(([^\n]+)\n([1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*)\n((?:— \S+ \S+\n)+)")


def origin_of(ledger: bytes) -> str:
    return f"upheld/{ledger.hex()}"


def public_key(secret: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def sign(secret: bytes, message: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(secret).sign(message)


def is_signed(key: bytes, message: bytes, signature: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True


def rotation_message(head: bytes, key: bytes) -> bytes:
    return b"upheld/rotate/1\n" + head + key


@dataclass(frozen=True)
class VerifierKey:
    name: str
    key: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.key).decode()}"


def parse_key(text: str) -> VerifierKey:
    if match := _KEY.fullmatch(text.strip()):
        key = VerifierKey(match[1], b64decode(match[3])[1:])
        if str(key) == match[0]:
            return key
    raise InputError(
        "--key is neither a verifier key nor a file that holds one; give the whole line that `upheld key` prints"
    )


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    body: str
    signatures: str

    def __str__(self) -> str:
        return f"{self.body}\n{self.signatures}"

    def is_signed_by(self, signer: VerifierKey) -> bool:
        for line in self.signatures.split("\n")[:-1]:
            _, name, encoded = line.split(" ")
            if name == signer.name == self.origin and re.fullmatch(r"[A-Za-z0-9+/]{91}=", encoded):
                signature = b64decode(encoded)
                if b64encode(signature).decode() == encoded and signature[:4] == signer.id:
                    return is_signed(signer.key, self.body.encode(), signature[4:])
        return False


def checkpoint_body(origin: str, size: int, root: bytes) -> str:
    return f"{origin}\n{size}\n{b64encode(root).decode()}\n"


def sign_checkpoint(origin: str, size: int, root: bytes, secret: bytes) -> Checkpoint:
    body = checkpoint_body(origin, size, root)
    signature = VerifierKey(origin, public_key(secret)).id + sign(secret, body.encode())
    return Checkpoint(origin, size, root, body, f"— {origin} {b64encode(signature).decode()}\n")


def parse_checkpoint(text: str) -> Checkpoint:
    """Read a note without trusting it yet: `is_signed_by` does that."""
    match = _NOTE.fullmatch(text) if len(text) <= MAX_NOTE_BYTES and text.replace("\n", "").isprintable() else None
    if match is None:
        raise Damaged("the checkpoint is not a signed note of origin, size and root", "signer")
    return Checkpoint(match[2], int(match[3]), b64decode(match[4]), match[1], match[5])
