"""Events as a hash chain: `seal` makes the next link, and `follow` checks stored ones."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeAlias

import msgspec
from blake3 import blake3

from upheld.ledger.errors import Damaged, InputError, NewerRelease
from upheld.ledger.events import KINDS, Body
from upheld.ledger.record import Record, decode_rational, encode

START = bytes(32)
MAX_HEADER_BYTES, MAX_BODY_BYTES = 1 << 12, 1 << 27
BATCH_EVENTS, BATCH_BYTES = 2048, 1 << 22
LAST_TIME_US = 253_402_300_799_999_999
_HEADER_DOMAIN = b"upheld/header/1\n"
_BODY_DOMAIN = b"upheld/body/1\n"

Stored: TypeAlias = tuple[bytes, bytes | None]
"""A header's bytes, and its body's unless a bundle withholds them."""


class Header(Record, frozen=True, array_like=True, gc=False):
    """`position` counts from 1, so the state at position n is the state after event n."""

    position: int
    time_us: int
    actor: str
    kind: str
    version: int
    ends_command: bool
    previous: bytes
    digest: bytes


class Event(msgspec.Struct, frozen=True, gc=False):
    header: Header
    hash: bytes
    stored_header: bytes
    stored_body: bytes | None

    def body(self) -> Body:
        header = self.header
        decoder = _BODY_DECODERS.get((header.kind, header.version))
        if decoder is None:
            raise newer(f"event {header.position} ({header.kind!r}, version {header.version})")
        if self.stored_body is None:
            raise InputError("this bundle was exported without ids; ask for one exported with them")
        try:
            body: Body = decoder(self.stored_body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Damaged(f"its body is no {header.kind} event ({error})", "rules", header.position) from None
        return body


class Log(Protocol):
    """Checked events by position: an LMDB store, or a bundle."""

    def size(self) -> int: ...

    def events(self, after: int, until: int) -> Iterator[Event]: ...

    def close(self) -> None: ...


_decode_header = msgspec.msgpack.Decoder(Header).decode
_BODY_DECODERS = {kind: msgspec.msgpack.Decoder(body, dec_hook=decode_rational).decode for body, kind in KINDS.items()}


def newer(what: str) -> NewerRelease:
    return NewerRelease(f"{what} was made by a newer release of upheld; upgrade to read it")


def seal(body: Body, position: int, time_us: int, actor: str, previous: bytes, ends_command: bool) -> Event:
    kind = KINDS[type(body)]
    try:
        stored_body = encode(body)
        if len(stored_body) > MAX_BODY_BYTES:
            raise InputError(f"one event would take more than {MAX_BODY_BYTES >> 20} MiB; send the data in parts")
        digest = blake3(_BODY_DOMAIN).update(stored_body).digest()
        event = _sealed(Header(position, time_us, actor, *kind, ends_command, previous, digest), stored_body)
        # Encoding checks no types, and one event that cannot be read back would stop every later replay.
        _BODY_DECODERS[kind](stored_body)
        _decode_header(event.stored_header)
    except (ValueError, OverflowError, NotImplementedError, msgspec.DecodeError) as error:
        raise InputError(f"this {kind[0]} event holds a value that cannot be stored ({error}); correct it") from None
    return event


def ending_command(event: Event) -> Event:
    return _sealed(msgspec.structs.replace(event.header, ends_command=True), event.stored_body)


def _sealed(header: Header, stored_body: bytes | None) -> Event:
    stored_header = encode(header)
    return Event(header, blake3(_HEADER_DOMAIN + stored_header).digest(), stored_header, stored_body)


def follow(records: Iterable[Stored], after: int, previous: bytes | None) -> Iterator[Event]:
    """Check each event's place, link and body digest. Only a later link or a checkpoint vouches for the last header."""
    for position, (stored_header, stored_body) in enumerate(records, after + 1):
        try:
            header = _decode_header(stored_header)
        except (msgspec.DecodeError, UnicodeError):
            raise Damaged("its header cannot be read", event=position) from None
        if header.position != position:
            raise Damaged(f"it is missing: event {header.position} stands in its place", event=position)
        if header.previous != previous and previous is not None:
            raise Damaged(f"its hash is not the one that event {position} follows", event=max(1, position - 1))
        if stored_body is None:
            if header.kind != "ids":
                raise Damaged("its body is withheld, which only ids may be", event=position)
        elif blake3(_BODY_DOMAIN).update(stored_body).digest() != header.digest:
            raise Damaged("its body does not match its digest", event=position)
        previous = blake3(_HEADER_DOMAIN + stored_header).digest()
        yield Event(header, previous, stored_header, stored_body)


def event_at(log: Log, position: int) -> Event:
    return next(log.events(position - 1, position))


def batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Runs of events of a size that suits one transaction or one compressed frame."""
    batch: list[Event] = []
    size = 0
    for event in events:
        if size > BATCH_BYTES or len(batch) == BATCH_EVENTS:
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += len(event.stored_header) + len(event.stored_body or b"")
    yield batch
