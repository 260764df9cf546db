"""A bundle: a whole history and its signed checkpoint in one file.

upheld-bundle/1\\n
frames          4 bytes of length, then Zstandard of a MessagePack list of [header, body]; a withheld body is nil
4 zero bytes
checkpoint      a signed note
32 bytes        BLAKE3 of everything before, which tells damage from a newer format
"""

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard
from blake3 import blake3

from upheld.ledger.chain import MAX_BODY_BYTES, START, Event, Stored, batches, follow, newer
from upheld.ledger.checkpoint import MAX_NOTE_BYTES, Checkpoint, VerifierKey, origin_of, parse_checkpoint
from upheld.ledger.errors import Damaged, InputError
from upheld.ledger.events import Adopt, Init, Rotate
from upheld.ledger.merkle import Frontier

MAGIC = b"upheld-bundle/1\n"
MAX_FRAME_BYTES = MAX_BODY_BYTES + (1 << 23)
MAX_UNPACKED_BYTES = 1 << 36

_decode_frame = msgspec.msgpack.Decoder(list[tuple[bytes, bytes | None]]).decode


def write_bundle(file: BinaryIO, events: Iterable[Event], sign: Callable[[bytes], Checkpoint], with_ids: bool) -> None:
    digest, frontier, compress = blake3(), Frontier(), zstandard.ZstdCompressor(level=3).compress

    def write(content: bytes) -> None:
        digest.update(content)
        file.write(content)

    write(MAGIC)
    for batch in batches(events):
        for event in batch:
            frontier.append(event.hash)
        stored = [
            (each.stored_header, each.stored_body if with_ids or each.header.kind != "ids" else None) for each in batch
        ]
        frame = compress(msgspec.msgpack.encode(stored))
        write(len(frame).to_bytes(4) + frame)
    write(bytes(4) + str(sign(frontier.root())).encode())
    file.write(digest.digest())


class BundleFile:
    """The frames of a bundle, read one at a time. `checkpoint` is set, unchecked, once the last has been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint: Checkpoint | None = None

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}; check the path") from None

    def frames(self) -> Iterator[tuple[int, list[Stored]]]:
        """Each frame's offset and records."""
        with self._open() as file:
            magic, unpacked = file.read(len(MAGIC)), 0
            if magic != MAGIC:
                if re.match(rb"upheld-bundle/[0-9]+", magic) and _is_whole(file):
                    raise newer(str(self.path))
                raise Damaged(f"{self.path.name} is no bundle, or its first bytes are damaged")
            while frame := _read_frame(file, offset := file.tell()):
                if (unpacked := unpacked + len(frame)) > MAX_UNPACKED_BYTES:
                    raise Damaged(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, the limit for a bundle")
                yield offset, _records(frame)
            note = file.read(MAX_NOTE_BYTES + 33)[:-32]
            if not _is_whole(file):
                raise Damaged("its bytes do not match the checksum at its end, so it is damaged or cut short")
            self.checkpoint = parse_checkpoint(note.decode(errors="replace"))

    def frame_at(self, offset: int) -> list[Stored]:
        with self._open() as file:
            return _records(_read_frame(file, offset))

    def events(self) -> Iterator[Event]:
        return follow((record for _, records in self.frames() for record in records), 0, START)


def _is_whole(file: BinaryIO) -> bool:
    left, digest = file.seek(0, io.SEEK_END) - 32, blake3()
    file.seek(0)
    while left > 0 and (chunk := file.read(min(left, 1 << 22))):
        digest.update(chunk)
        left -= len(chunk)
    return digest.digest() == file.read()


def _read_frame(file: BinaryIO, offset: int) -> bytes:
    """Empty after the last frame."""
    file.seek(offset)
    length = int.from_bytes(file.read(4))
    try:
        if not length:
            return b""
        if (
            length <= MAX_FRAME_BYTES
            and 0 < zstandard.frame_content_size(packed := file.read(length)) <= MAX_FRAME_BYTES
        ):
            return zstandard.decompress(packed)
    except zstandard.ZstdError:
        pass
    raise Damaged(
        f"the file is cut short or damaged at byte {offset}, or its frame there passes the limit of "
        f"{MAX_FRAME_BYTES >> 20} MiB; copy it again"
    )


def _records(frame: bytes) -> list[Stored]:
    try:
        return _decode_frame(frame)
    except msgspec.DecodeError:
        raise Damaged("a frame holds no list of events") from None


def require_signed(
    checkpoint: Checkpoint | None, last: Event | None, root: Callable[[], bytes], signer: VerifierKey | None
) -> None:
    """Refuse a checkpoint that does not cover exactly these events under the ledger's own latest key."""
    if checkpoint is None or last is None or (checkpoint.size, checkpoint.root) != (last.header.position, root()):
        raise Damaged("its checkpoint does not match its events")
    if not last.header.ends_command:
        raise Damaged("its history stops in the middle of a command")
    if signer is not None and not checkpoint.is_signed_by(signer):
        raise Damaged("its checkpoint is not signed by the ledger's key", "signer")


class Bundle:
    """A bundle as a log. Opening checks its hashes and that it signs itself; only `verify` says whose it is."""

    def __init__(self, path: Path) -> None:
        self._file, self._starts, self._frames = BundleFile(path), [0], list[tuple[int, bytes, bytes]]()
        self._cached: tuple[int, list[Event]] = (-1, [])
        frontier, last, signer = Frontier(), None, VerifierKey("", b"")
        for offset, records in self._file.frames():
            previous = last.hash if last else START
            events = list(follow(records, self._starts[-1], previous))
            for last in events:
                frontier.append(last.hash)
                body = last.body() if last.header.kind in ("init", "rotate", "adopt") else None
                if isinstance(body, Init | Rotate | Adopt):
                    signer = VerifierKey(origin_of(body.ledger) if isinstance(body, Init) else signer.name, body.key)
            self._cached = len(self._frames), events
            self._frames.append((offset, previous, last.hash if last else START))
            self._starts.append(self._starts[-1] + len(events))
        require_signed(self._file.checkpoint, last, frontier.root, signer)
        self.checkpoint = self._file.checkpoint

    def size(self) -> int:
        return self._starts[-1]

    def events(self, after: int, until: int) -> Iterator[Event]:
        while after < until:
            index = bisect_right(self._starts, after) - 1
            start, (offset, previous, last), cached = self._starts[index], self._frames[index], self._cached
            if cached[0] != index:
                cached = index, list(follow(self._file.frame_at(offset), start, previous))
                if not cached[1] or cached[1][-1].hash != last:
                    raise Damaged(f"{self._file.path} changed while it was open")
                self._cached = cached
            yield from cached[1][after - start : until - start]
            after = self._starts[index + 1]

    def close(self) -> None:
        self._cached = (-1, [])
