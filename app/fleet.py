"""`verify` and `impact` on bundles: one here, or many across all cores or a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

from msgspec import Struct

from upheld.arguments import Location
from upheld.credentials import Given, read_checkpoint, read_keys, several
from upheld.ledger.checkpoint import Checkpoint, VerifierKey
from upheld.ledger.errors import Damaged, InputError, UpheldError
from upheld.replay.progress import progress
from upheld.replay.verify import Verification, VerificationFailed, verify_bundle, verify_log

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from upheld.replay.comparison import Change

T = TypeVar("T")


class BundleImpact(Struct, frozen=True):
    """`error` says why the bundle could not be read."""

    source: str
    changes: "list[Change]"
    error: str | None = None


def _verify_one(keys: list[VerifierKey], since: list[Checkpoint], source: str) -> Verification:
    if not os.path.isdir(source):
        return verify_bundle(Path(source), keys, since)
    from upheld.ledger.store import Store

    try:
        store = Store(Path(source))
    except Damaged as error:
        return Verification(source, False, 0, 0, {}, error=str(error), event=error.event)
    with closing(store):
        return verify_log(source, store, store.size(), keys, since)


def _unverified(source: str, error: str) -> Verification:
    return Verification(source, False, 0, 0, {}, error=error)


@overload
def verify(  # type: ignore[overload-overlap]
    bundles: Location, *, key: Given = None, since: Given = None, scheduler: str | None = None
) -> Verification: ...
@overload
def verify(
    bundles: Iterable[Location], *, key: Given = None, since: Given = None, scheduler: str | None = None
) -> list[Verification]: ...
def verify(
    bundles: Location | Iterable[Location], *, key: Given = None, since: Given = None, scheduler: str | None = None
) -> Verification | list[Verification]:
    """Replay a bundle or a ledger, and check every hash, rule, audit and recorded decision.

    One that fails raises `VerificationFailed`, so that it cannot pass unnoticed. A list gives a result for each, with
    `ok`. With several keys or checkpoints, each bundle is held to those of its own ledger.
    """
    sources = [os.fspath(each) for each in several(bundles)]
    work = partial(_verify_one, read_keys(key), [read_checkpoint(each) for each in several(since)])
    if not isinstance(bundles, str | os.PathLike):
        return list(spread(work, _unverified, sources, scheduler))
    report = next(spread(work, _unverified, sources, scheduler)) if scheduler else work(sources[0])
    if not report.ok:
        raise VerificationFailed(report)
    return report


def _impact_one(source: str) -> BundleImpact:
    from upheld.book import open as open_ledger

    with open_ledger(source, readonly=True) as book:
        return BundleImpact(source, list(book.impact()))


def _unread(source: str, error: str) -> BundleImpact:
    return BundleImpact(source, [], error)


def impact(bundles: Iterable[Location], *, scheduler: str | None = None) -> list[BundleImpact]:
    """For each bundle, the recorded decisions that its latest premises and provenance no longer support."""
    return list(spread(_impact_one, _unread, [os.fspath(each) for each in several(bundles)], scheduler))


def _guarded(work: Callable[[str], T], failed: Callable[[str, str], T], source: str) -> T:
    try:
        return work(source)
    except UpheldError as error:
        return failed(source, str(error))


def spread(
    work: Callable[[str], T], failed: Callable[[str, str], T], sources: list[str], scheduler: str | None
) -> Iterator[T]:
    """A result for each source, in order. Whatever goes wrong with one becomes its result, and the others go on."""
    task = partial(_guarded, work, failed)
    if scheduler is None and len(sources) < 2:
        yield from map(task, sources)
        return
    with _executor(scheduler, len(sources)) as executor:
        futures = [executor.submit(task, os.path.abspath(source) if scheduler else source) for source in sources]
        for source, future in progress(zip(sources, futures), len(sources), "checking", "bundles"):
            error = future.exception()
            yield future.result() if error is None else failed(source, f"its worker failed: {error!r}")


@contextmanager
def _executor(scheduler: str | None, tasks: int) -> "Iterator[Executor]":
    if scheduler is None:
        from loky import ProcessPoolExecutor, cpu_count  # Unlike the standard pool, safe in any script or notebook.

        with ProcessPoolExecutor(min(tasks, cpu_count())) as pool:
            yield pool
        return
    try:
        from distributed import Client

        client = Client(scheduler, set_as_default=False, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs Dask; install upheld with its `fleet` extra") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
