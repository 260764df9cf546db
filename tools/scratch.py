"""Where studies and benchmarks find their data, and keep their throwaway ledgers and keys."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from unittest.mock import patch

import click
from loky import get_reusable_executor

import upheld

T = TypeVar("T")
R = TypeVar("R")


def data_folder() -> Path:
    folder = Path(os.environ.get("UPHELD_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        raise click.UsageError(f"no public data at {folder}; set UPHELD_DATA to its folder (see docs/validation.md)")
    return folder


@contextmanager
def scratch_keys() -> Iterator[None]:
    """Keep the signing keys of throwaway ledgers out of the user's own folder."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, UPHELD_KEYS=folder):
        yield


@contextmanager
def scratch_ledger(plan: Mapping[str, Any], risk: str = "0.05") -> Iterator[upheld.Ledger]:
    """A ledger under TMPDIR that holds this plan, and is removed afterwards."""
    with TemporaryDirectory() as folder, upheld.create(Path(folder) / "ledger", risk, actor="study") as book:
        book.declare(plan)
        yield book


def on_all_cores(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` of each item, in order. LOKY_MAX_CPU_COUNT limits the processes."""
    return list(get_reusable_executor().map(work, items))
