"""The log on disk. This is the only module that imports lmdb.

    data.mdb   key: the position, 8 bytes big-endian; value: event hash, header length (2 bytes), header, body
    head       the last known position, hash and file size. It may lag the data, and is never ahead of it
    backup     present in a read-only copy

LMDB does not checksum its pages, so every read checks each event against its own hash and its neighbour's.
"""

import fcntl
import os
import shutil
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import lmdb
from blake3 import blake3

from upheld.ledger.chain import BATCH_BYTES, BATCH_EVENTS, MAX_BODY_BYTES, START, Event, batches, event_at, follow
from upheld.ledger.errors import Damaged, InputError, Refused, StorageError
from upheld.ledger.files import sync_path

T = TypeVar("T")

WAY_FORWARD = "Keep this folder as it is, and continue from a backup or a bundle with `upheld adopt`"
_HEAD = struct.Struct(">Q32sQ")
_UNWRITTEN_PAGES = 16  # Pages that LMDB takes and frees within one transaction count as used, but are never written.
_open: WeakValueDictionary[tuple[int, int], "_Environment"] = WeakValueDictionary()
_opening = threading.Lock()


def _damaged(path: Path, what: str, event: int | None = None) -> Damaged:
    return Damaged(f"{what}, so {path} is damaged. {WAY_FORWARD}", event=event)


class _Environment:
    """One per process and data file, as LMDB demands. No transaction outlives `lock`, so the map can always grow."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_backup = (path / "backup").exists()
        self.writable = not self.is_backup and all(os.access(name, os.W_OK) for name in (path, path / "data.mdb"))
        self.lock, self.writer_lock = threading.RLock(), threading.RLock()
        self.files: tuple[lmdb.Environment, int, int | None] | None = None

    def connect(self) -> tuple[lmdb.Environment, int, int | None]:
        if self.files is None:
            size = (self.path / "data.mdb").stat().st_size
            environment = lmdb.open(
                str(self.path),
                map_size=max(1 << 28, 2 * size),
                readonly=not self.writable,
                lock=self.writable or (not self.is_backup and os.access(self.path / "lock.mdb", os.W_OK)),
                create=False,
                mode=0o700,
                max_readers=1024,
                max_spare_txns=0,
                lib_version=0,
            )
            head = None
            if self.writable or (self.path / "head").exists():
                head = os.open(self.path / "head", os.O_RDWR | os.O_CREAT if self.writable else os.O_RDONLY, 0o600)
            self.files = environment, os.open(self.path / "data.mdb", os.O_RDONLY), head
            if (environment.info()["last_pgno"] + 1 - _UNWRITTEN_PAGES) * environment.stat()["psize"] > (
                os.fstat(self.files[1]).st_size
            ):
                self.disconnect()
                raise _damaged(self.path, "data.mdb is shorter than its contents")
        return self.files

    def disconnect(self) -> None:
        files, self.files = self.files, None
        if files:
            files[0].close()
            for descriptor in files[1:]:
                if descriptor is not None:
                    os.close(descriptor)

    def __del__(self) -> None:
        self.disconnect()

    def transact(self, work: Callable[[Any], T], write: bool = False) -> T:
        with self.lock:
            while True:
                environment = self.connect()[0]
                try:
                    with environment.begin(write=write, buffers=True) as transaction:
                        return work(transaction)
                except (lmdb.MapResizedError, lmdb.MapFullError):
                    environment.set_mapsize(2 * environment.info()["map_size"])


def _after_fork() -> None:
    global _opening
    _opening = threading.Lock()
    for environment in _open.values():
        environment.lock, environment.writer_lock = threading.RLock(), threading.RLock()
        environment.disconnect()


os.register_at_fork(after_in_child=_after_fork)


class Store:
    """A ledger's folder. Any number of threads and processes may hold one."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.absolute()
        self._agreed = (0, START)
        try:
            status = (path / "data.mdb").stat()
        except OSError as error:
            if isinstance(error, PermissionError):
                raise InputError(f"cannot read {path}: {error.strerror}") from None
            if (path / "head").exists():
                raise _damaged(path, "data.mdb is gone") from None
            raise InputError(f"no ledger at {path}; run `upheld init`, or name one with --ledger") from None
        if status.st_size == 0:
            raise _damaged(path, "data.mdb is empty")
        with _opening:
            self._shared: _Environment | None = _open.setdefault((status.st_dev, status.st_ino), _Environment(path))
        self.writable = self._environment.writable
        self.size()

    @property
    def _environment(self) -> _Environment:
        if self._shared is None:
            raise InputError("this ledger is closed; open it again")
        return self._shared

    def close(self) -> None:
        with _opening:
            self._shared = None

    def _read(self, work: Callable[[Any], T]) -> T:
        try:
            return self._environment.transact(work)
        except (lmdb.Error, OverflowError, MemoryError) as error:
            raise _damaged(self.path, f"LMDB cannot read it ({error})") from None

    def size(self) -> int:
        """The number of events, once the data is known to reach the last known head."""
        known, known_hash = self._read(self._known_head)
        size: int = self._read(lambda transaction: transaction.stat()["entries"])
        if size < max(known, self._agreed[0], 1):
            raise _damaged(self.path, f"it holds {size} events, but once held {max(known, self._agreed[0], 1)}")
        if known and (known, known_hash) != self._agreed:
            if event_at(self, known).hash != known_hash:
                raise _damaged(self.path, "it differs from the last known head", known)
            self._agreed = known, known_hash
        return size

    def _known_head(self, _transaction: object) -> tuple[int, bytes]:
        _, data, head = self._environment.connect()
        stored = b"" if head is None else os.pread(head, _HEAD.size + 8, 0)
        if blake3(stored[: _HEAD.size]).digest(8) != stored[_HEAD.size :]:
            return 0, START
        known, known_hash, file_size = _HEAD.unpack_from(stored)
        if os.fstat(data).st_size < file_size:
            raise _damaged(self.path, "data.mdb has been cut short or replaced by an older copy")
        return known, known_hash

    def events(self, after: int, until: int) -> Iterator[Event]:
        previous = START if after == 0 else None
        while after < until:
            values = self._read(lambda transaction, first=after + 1: self._values(transaction, first, until))  # type: ignore[misc]
            stored = [(value[34 : (end := 34 + int.from_bytes(value[32:34]))], value[end:]) for value in values]
            try:
                for event, value in zip(follow(stored, after, previous), values):
                    if not value.startswith(event.hash):
                        raise Damaged("it does not match its hash", event=event.header.position)
                    yield event
            except Damaged as error:
                raise _damaged(self.path, str(error).partition(": ")[2], error.event) from None
            after, previous = after + len(values), event.hash

    def _values(self, transaction: Any, first: int, last: int) -> list[bytes]:
        cursor, values, size = transaction.cursor(), list[bytes](), 0
        if not cursor.set_key(first.to_bytes(8)):
            raise _damaged(self.path, "it cannot be found", first)
        for value in cursor.iternext(keys=False):
            size += len(value)
            if len(value) > MAX_BODY_BYTES + (1 << 17):
                raise _damaged(self.path, "its length is impossible", first + len(values))
            values.append(bytes(value))
            if len(values) > last - first or len(values) == BATCH_EVENTS or size > BATCH_BYTES:
                break
        return values

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Exclude every other writer. The system drops the lock of a process that dies."""
        shared = self._environment
        if not shared.writable:
            what = "a backup" if shared.is_backup else "on read-only storage"
            raise Refused(f"{self.path} is {what}; `upheld adopt` makes a writable ledger from it")
        with shared.writer_lock:
            with shared.lock:
                head = shared.connect()[2]
            assert head is not None
            try:
                fcntl.flock(head, fcntl.LOCK_EX)
                yield
            finally:
                fcntl.flock(head, fcntl.LOCK_UN)

    def append(self, events: Sequence[Event]) -> None:
        """Add a whole command, durably. The caller holds `locked`."""
        shared, last = self._environment, events[-1]
        try:
            if last.header.position % 64 < len(events):
                with shared.lock:
                    shared.connect()[0].reader_check()
            shared.transact(lambda transaction: _put(transaction, events, self.path), write=True)
        except (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.PanicError, lmdb.BadTxnError) as error:
            raise _damaged(self.path, f"LMDB cannot extend it ({error})") from None
        except lmdb.Error as error:
            raise StorageError(
                f"cannot write to {self.path} ({error}); nothing was recorded. Is the disk full?"
            ) from None
        _, data, head = shared.connect()
        assert head is not None
        self._agreed = last.header.position, last.hash
        with suppress(OSError):
            os.pwrite(head, _head(last, os.fstat(data).st_size), 0)


def _head(last: Event, file_size: int) -> bytes:
    stored = _HEAD.pack(last.header.position, last.hash, file_size)
    return stored + blake3(stored).digest(8)


def _put(transaction: Any, events: Sequence[Event], path: Path) -> None:
    for event in events:
        if event.stored_body is None:
            raise InputError("this bundle was exported without ids, so no ledger can be made from it")
        value = b"".join((event.hash, len(event.stored_header).to_bytes(2), event.stored_header, event.stored_body))
        if not transaction.put(event.header.position.to_bytes(8), value, append=True):
            raise _damaged(path, "its place is taken", event.header.position)


def create_store(path: Path, events: Iterable[Event], force: bool = False, backup: bool = False) -> None:
    """Build a ledger's folder beside its place, then move it there whole. A ledger that it replaces is set aside."""
    path = path.absolute()
    require_vacant(path, force)
    draft = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=path.parent, prefix=".draft-"))
        with lmdb.open(str(draft), map_size=1 << 28, mode=0o700, lock=False, sync=False, lib_version=0) as environment:
            for batch in batches(events):
                used = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
                if used + 2 * MAX_BODY_BYTES > environment.info()["map_size"]:
                    environment.set_mapsize(2 * used + 2 * MAX_BODY_BYTES)
                with environment.begin(write=True) as transaction:
                    _put(transaction, batch, path)
        files = {"head": _head(batch[-1], (draft / "data.mdb").stat().st_size)} | ({"backup": b""} if backup else {})
        for name, content in files.items():
            (draft / name).touch(0o600)
            (draft / name).write_bytes(content)
        for part in (*draft.iterdir(), draft):
            sync_path(part)
        if force and (path / "data.mdb").exists():
            path.rename(path.with_name(f"{path.name}.replaced-{time.time_ns()}"))
        draft.rename(path)
        sync_path(path.parent)
    except (OSError, lmdb.Error) as error:
        raise StorageError(f"cannot create {path} ({error}); check the folder and its free space") from None
    finally:
        if draft:
            shutil.rmtree(draft, ignore_errors=True)


def require_vacant(path: Path, force: bool) -> None:
    if (path / "data.mdb").exists():
        if not force:
            raise InputError(f"{path} already holds a ledger; choose another folder, or pass --force to set it aside")
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use for something else; name a new or empty folder")
