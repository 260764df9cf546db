"""The base of every stored struct, and the one encoding of it: MessagePack, with rationals as text."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import Any

import msgspec

MAX_STORED_DIGITS = 4000
_TOO_LONG = 10**MAX_STORED_DIGITS
_RATIONAL = re.compile(rf"-?[0-9]{{1,{MAX_STORED_DIGITS}}}(/[1-9][0-9]{{0,{MAX_STORED_DIGITS - 1}}})?")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Stored as a map that holds every field, so a changed default can never change what old bytes mean."""


def encode_rational(value: object) -> str:
    if isinstance(value, Fraction):
        if max(abs(value.numerator), value.denominator) >= _TOO_LONG:
            raise OverflowError(f"a number has more than {MAX_STORED_DIGITS:,} digits")
        return str(value)
    raise NotImplementedError(f"cannot store a {type(value).__name__}")


def decode_rational(_kind: type, text: Any) -> Fraction:
    if not isinstance(text, str) or not _RATIONAL.fullmatch(text):
        raise ValueError("expected a rational such as 3/64")
    return _rational(text)


_rational = lru_cache(maxsize=1024)(Fraction)
encode = msgspec.msgpack.Encoder(enc_hook=encode_rational).encode
