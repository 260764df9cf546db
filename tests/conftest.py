"""Fixtures that all tests share."""

import json
import os
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest


def lacking(reason):
    """CI sets UPHELD_REQUIRE_ALL, so that nothing is skipped there."""
    (pytest.fail if os.environ.get("UPHELD_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("UPHELD_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    return folder if folder.is_dir() else lacking(f"no public data at {folder}: set UPHELD_DATA to its folder")


@pytest.fixture(scope="session")
def program():
    """Find a program that a test drives."""
    return lambda name: shutil.which(name) or lacking(f"{name} is not installed")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's keys, ledger or name."""
    monkeypatch.setenv("UPHELD_KEYS", str(tmp_path / "keys"))
    monkeypatch.setenv("UPHELD_ACTOR", "tester")
    monkeypatch.delenv("UPHELD_LEDGER", raising=False)


@pytest.fixture
def book(tmp_path):
    import upheld

    with upheld.create(tmp_path / "assurance.ledger") as ledger:
        yield ledger


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in the test's folder and check its status. Gives `out`, `err` and the JSON `lines`."""
    from upheld.cli import main

    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, out + err
        lines = [json.loads(each) for each in out.splitlines()] if "--json" in line else None
        return SimpleNamespace(out=out, err=err, lines=lines)

    return command
