"""A funded audit: its frozen design, and the seed, draws or outside interval that it has been given since."""

import zlib
from fractions import Fraction
from functools import cached_property

import numpy as np
from msgspec import Struct, field

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.events import Attest, Audit, Seed

EXTERNAL = "external/1"


def pack_frame(frame: Array) -> bytes:
    return zlib.compress(np.packbits(frame, bitorder="little").tobytes(), 1)


class AuditView(Struct, dict=True):
    definition: Audit
    position: int
    seed: Seed | None = None
    attested: Attest | None = None
    drawn: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    @property
    def risk(self) -> Fraction:
        return self.definition.risk

    @cached_property
    def bits(self) -> Array:
        """The frame, eight subjects a byte, and a last byte of zeros that stands for later subjects."""
        length = (self.definition.size + 7) // 8
        try:
            bits = zlib.decompressobj().decompress(self.definition.frame, length + 1)
        except zlib.error:
            bits = b""
        if len(bits) != length or (self.definition.size % 8 and bits[-1] >> self.definition.size % 8):
            raise Refused("its frame is no bitmap of its population")
        return np.frombuffer(bits + b"\0", dtype=np.uint8)

    @cached_property
    def frame_size(self) -> int:
        return int(np.bitwise_count(self.bits).sum())

    def frame(self, size: int) -> Array:
        """Which of the first `size` subjects the audit covers."""
        return np.unpackbits(self.bits, count=size, bitorder="little").view(bool)

    def covers(self, subjects: Array) -> Array:
        if len(subjects) > len(self.bits):
            return self.frame(self.definition.size + 1).take(subjects, mode="clip")
        covered: Array = (self.bits.take(subjects >> 3, mode="clip") >> (subjects & 7) & 1).astype(bool)
        return covered
