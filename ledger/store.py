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
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

import lmdb
from blake3 import blake3

from upheld.ledger.chain import (
    BATCH_BYTES,
    BATCH_EVENTS,
    MAX_BODY_BYTES,
    MAX_HEADER_BYTES,
    START,
    Event,
    batches,
    event_at,
    follow,
)
from upheld.ledger.errors import Damaged, InputError, Refused, StorageError
from upheld.ledger.files import sync_path
from upheld.ledger.pages import BadPage, Pages, checked_page_bytes

T = TypeVar("T")

WAY_FORWARD = "Keep this folder as it is, and continue from a backup or a bundle with `upheld adopt`"
_HEAD = struct.Struct(">Q32sQ")
_LOCK_BYTES = 1 << 16  # Room for a thousand processes that read at the same instant.
_DAMAGE = (BadPage, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, lmdb.VersionMismatchError)


def _damaged(path: Path, what: str, event: int | None = None) -> Damaged:
    return Damaged(f"{what}, so {path} is damaged. {WAY_FORWARD}", event=event)


class _Files:
    """A ledger's open files. They belong to one process: a child closes its copies and opens its own."""

    def __init__(self, path: Path, writable: bool) -> None:
        self.appended = False
        self.is_registered = writable or os.access(path / "lock.mdb", os.W_OK)
        with ExitStack() as opened:
            self.data = opened.enter_context((path / "data.mdb").open("rb", buffering=0))
            self.page_bytes, self.head = checked_page_bytes(self.data.fileno()), None
            if writable or (path / "head").exists():
                head = os.open(path / "head", os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY, 0o600)
                self.head = opened.enter_context(open(head, "rb", buffering=0))
            if self.is_registered:  # LMDB would leave holes in this file, and die of SIGBUS in one on a full disk.
                with open(path / "lock.mdb", "ab", opener=partial(os.open, mode=0o600)) as lock:
                    lock.write(bytes(max(0, _LOCK_BYTES - lock.tell())))
            self.lmdb = opened.enter_context(
                lmdb.open(
                    str(path),
                    map_size=max(1 << 28, 2 * os.fstat(self.data.fileno()).st_size),
                    readonly=not writable,
                    lock=self.is_registered,
                    create=False,
                    max_spare_txns=0,
                    lib_version=0,
                )
            )
            self.close = opened.pop_all().close

    @contextmanager
    def holding(self, kind: int) -> Iterator[None]:
        """The system drops the lock of a process that dies."""
        try:
            fcntl.flock(self.data, kind)
            yield
        finally:
            if not self.data.closed:
                fcntl.flock(self.data, fcntl.LOCK_UN)

    def pages(self, commit: int) -> Pages:
        return Pages(self.data.fileno(), self.page_bytes, commit)


class _Environment:
    """One per process and data file, as LMDB demands. No transaction outlives `lock`, so the map can always grow."""

    files: _Files | None = None

    def __init__(self, path: Path) -> None:
        self.is_backup = (path / "backup").exists()
        self.writable = not self.is_backup and all(os.access(name, os.W_OK) for name in (path, path / "data.mdb"))
        self.lock, self.writer_lock = threading.RLock(), threading.RLock()
        self.stores: WeakSet[Store] = WeakSet()

    def connect(self, path: Path) -> _Files:
        with self.lock:
            self.files = self.files or _Files(path, self.writable)
            return self.files

    def disconnect(self) -> None:
        with self.lock:
            files, self.files = self.files, None
            if files:
                files.close()

    def __del__(self) -> None:
        if self.files:
            self.disconnect()


_open: WeakValueDictionary[tuple[int, int], _Environment] = WeakValueDictionary()
_opening = threading.RLock()
_paused: list[_Environment] = []


def _before_fork() -> None:
    """Wait for every transaction to end, so that the child inherits none."""
    _opening.acquire()
    for environment in list(_open.values()):
        environment.lock.acquire()
        _paused.append(environment)


def _after_fork(in_child: bool) -> None:
    while _paused:
        environment = _paused.pop()
        environment.lock.release()
        if in_child:
            environment.writer_lock = threading.RLock()
            environment.disconnect()
    _opening.release()


os.register_at_fork(
    before=_before_fork, after_in_parent=partial(_after_fork, False), after_in_child=partial(_after_fork, True)
)


class Store:
    """A ledger's folder. Any number of threads and processes may hold one."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.absolute()
        self._data, self._agreed = str(path / "data.mdb"), (0, START)
        try:
            status = os.stat(self._data)
        except OSError as error:
            if isinstance(error, PermissionError):
                raise InputError(f"cannot read {path}: {error.strerror}") from None
            if _is_ledger(path):
                raise _damaged(path, "data.mdb is gone") from None
            raise InputError(f"no ledger at {path}; run `upheld init`, or name one with --ledger") from None
        if status.st_size == 0:
            raise _damaged(path, "data.mdb is empty")
        self._identity = status.st_dev, status.st_ino
        with _opening:
            self._shared: _Environment | None = _open.setdefault(self._identity, _Environment(path))
            self._shared.stores.add(self)
        self.writable = self._environment.writable
        try:
            self.size()
        except BaseException:
            self.close()
            raise

    @property
    def _environment(self) -> _Environment:
        if self._shared is None:
            raise InputError("this ledger is closed; open it again")
        return self._shared

    def close(self) -> None:
        with _opening:
            shared, self._shared = self._shared, None
            if shared:
                shared.stores.discard(self)
                if not shared.stores:  # Left to the finalizer, an interrupt that landed here would be swallowed.
                    shared.disconnect()

    def _file_bytes(self) -> int:
        with suppress(FileNotFoundError):
            status = os.stat(self._data)
            if (status.st_dev, status.st_ino) == self._identity:
                return status.st_size
        raise InputError(f"{self.path} was moved or replaced while it was open; open it again")

    def _transact(self, work: Callable[[_Files, Any], T], write: bool = False) -> T:
        shared = self._environment
        try:
            with shared.lock:
                size, files = self._file_bytes(), shared.connect(self.path)
                if size < 2 * files.page_bytes:
                    raise BadPage("data.mdb has been cut short")
                if files.is_registered:
                    return _run(work, files, write)
                with files.holding(fcntl.LOCK_SH):  # A writer elsewhere cannot see this reader, so must wait for it.
                    return _run(work, files, write)
        except _DAMAGE as error:
            raise _damaged(self.path, str(error)) from None
        except (lmdb.Error, OSError) as error:
            raise StorageError(
                f"cannot {'write to' if write else 'read'} {self.path} ({error}); nothing was recorded. "
                "Check the folder's permissions and its disk's free space"
            ) from None

    def size(self, write: bool = False) -> int:
        """The number of events, once the data is known to reach the last known head and to end a command."""
        agreed = self._agreed
        # A writer moves the data and then the head, so they are read in the other order.
        head, size = self._transact(self._extent, write)
        if size != agreed[0] or head != agreed:
            size = self._transact(self._extent)[1]
            for position, known in (head, agreed):
                if size < max(position, 1):
                    raise _damaged(self.path, f"it holds {size} events, but once held {max(position, 1)}")
                if position and event_at(self, position).hash != known:
                    raise _damaged(self.path, "it differs from the last known head", position)
            last = event_at(self, size)
            if not last.header.ends_command:
                raise _damaged(self.path, "the history stops here, in the middle of a command", size)
            self._agreed = size, last.hash
        return size

    def _extent(self, files: _Files, transaction: Any) -> tuple[tuple[int, bytes], int]:
        """The last known head, and the number of events when the transaction began."""
        stored, size = os.pread(files.head.fileno(), 64, 0) if files.head else b"", transaction.stat()["entries"]
        if blake3(stored[: _HEAD.size]).digest(8) != stored[_HEAD.size : _HEAD.size + 8]:
            return (0, START), size
        known, known_hash, file_bytes = _HEAD.unpack_from(stored)
        if os.fstat(files.data.fileno()).st_size < file_bytes:
            raise BadPage("data.mdb has been cut short or replaced by an older copy")
        return (known, known_hash), size

    def events(self, after: int, until: int) -> Iterator[Event]:
        previous = START if after == 0 else None
        while after < until:
            values = self._transact(partial(self._values, after + 1, until))
            stored = [(value[34 : (end := 34 + int.from_bytes(value[32:34]))], value[end:]) for value in values]
            try:
                for event, value in zip(follow(stored, after, previous), values):
                    if not value.startswith(event.hash):
                        raise Damaged("it does not match its hash", event=event.header.position)
                    yield event
            except Damaged as error:
                raise _damaged(self.path, str(error).partition(": ")[2], error.event) from None
            after, previous = after + len(values), event.hash

    def _values(self, first: int, last: int, files: _Files, transaction: Any) -> list[bytes]:
        values, size, most = list[bytes](), 0, min(last - first + 1, BATCH_EVENTS)
        try:
            for value in files.pages(transaction.id()).values(first.to_bytes(8), MAX_BODY_BYTES + 2 * MAX_HEADER_BYTES):
                values.append(value)
                if len(values) == most or (size := size + len(value)) > BATCH_BYTES:
                    return values
        except BadPage as error:
            raise _damaged(self.path, str(error), first + len(values)) from None
        raise _damaged(self.path, "it cannot be found", first + len(values))

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Exclude every other writer, and give the number of events.

        A writer that was killed just after its commit may not have told readers. Only a write transaction finds that.
        """
        shared = self._environment
        if not shared.writable:
            what = "a backup" if shared.is_backup else "on read-only storage"
            raise Refused(f"{self.path} is {what}; `upheld adopt` makes a writable ledger from it")
        files = shared.files or self._transact(lambda files, _: files)
        with shared.writer_lock, files.holding(fcntl.LOCK_EX):
            yield self.size(write=True)

    def append(self, events: Sequence[Event]) -> None:
        """Add a whole command, durably. The caller holds `locked`."""
        last = events[-1]

        def put(files: _Files, transaction: Any) -> _Files:
            if transaction.stat()["entries"] != events[0].header.position - 1:
                raise Refused("another command was recorded from inside this one; run this one again")
            if not files.appended:
                files.pages(transaction.id() - 1).check_for_append()
            if not files.appended or last.header.position % 64 < len(events):
                files.lmdb.reader_check()  # A killed reader would keep every later page from being reused.
            _put(transaction, events, self.path)
            files.appended = True
            return files

        files = self._transact(put, write=True)
        self._agreed = last.header.position, last.hash
        assert files.head
        with suppress(OSError):
            os.pwrite(files.head.fileno(), _head(last, os.fstat(files.data.fileno()).st_size), 0)


def _run(work: Callable[[_Files, Any], T], files: _Files, write: bool) -> T:
    while True:
        try:
            with files.lmdb.begin(write=write) as transaction:
                return work(files, transaction)
        except (lmdb.MapResizedError, lmdb.MapFullError):
            files.lmdb.set_mapsize(2 * files.lmdb.info()["map_size"])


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
    path = path.resolve()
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
        files = {"head": _head(batch[-1], (draft / "data.mdb").stat().st_size)}
        files |= {"backup": b""} if backup else {"lock.mdb": bytes(_LOCK_BYTES)}
        for name, content in files.items():
            (draft / name).touch(0o600)
            (draft / name).write_bytes(content)
        for part in (*draft.iterdir(), draft):
            sync_path(part)
        if force and _is_ledger(path):
            path.rename(path.with_name(f"{path.name}.replaced-{time.time_ns()}"))
        draft.rename(path)
        sync_path(path.parent)
    except (OSError, lmdb.Error) as error:
        raise StorageError(f"cannot create {path} ({error}); check the folder and its free space") from None
    finally:
        if draft:
            shutil.rmtree(draft, ignore_errors=True)


def _is_ledger(path: Path) -> bool:
    """A damaged one counts."""
    has = partial(os.path.join, path)
    return os.path.exists(has("data.mdb")) or (
        os.path.isfile(has("head")) and any(os.path.isfile(has(name)) for name in ("lock.mdb", "backup"))
    )


def require_vacant(path: Path, force: bool) -> None:
    if _is_ledger(path):
        if not force:
            raise InputError(f"{path} already holds a ledger; choose another folder, or pass --force to set it aside")
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use for something else; name a new or empty folder")
