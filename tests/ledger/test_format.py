"""Format 1 is frozen: these files were written once, and every later release must read them the same."""

import json
import shutil
from pathlib import Path

import pytest

import upheld
from tools.golden import answers, write_history
from upheld.auditing import METHOD_NAMES
from upheld.ledger import events, rules
from upheld.ledger.record import encode
from upheld.replay.bundle import BundleFile

GOLDEN = Path(__file__).resolve().parents[2] / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["golden.ledger", "golden.upheld", "without-ids.upheld"])
def test_the_golden_files_verify_and_answer_as_they_did(tmp_path, name):
    copy, expected = shutil.copytree(GOLDEN, tmp_path / "copy"), json.loads((GOLDEN / "answers.json").read_text())
    report = upheld.verify(copy / name, key=GOLDEN / "key.txt", since=GOLDEN / "checkpoint.txt")
    assert report.decisions == len(expected["decisions"]["event"]) + len(expected["cases"]["case"])
    with upheld.open(copy / name) as book:
        found = answers(book)
    for table in ("observations", "draws") if name.startswith("without") else ():
        assert found[table].pop("id")[0].startswith("#") and expected[table].pop("id")
    assert found == expected


def test_the_golden_ledger_can_be_continued(tmp_path):
    with upheld.open(shutil.copytree(GOLDEN / "golden.ledger", tmp_path / "copy")) as book:
        book.observe({"img-119": "bird"}, channel="label", premises="vendor-a")
        assert book.check("error", record=True).verdict == "ADMIT" and book.verify(since=GOLDEN / "checkpoint.txt")


def test_the_golden_history_holds_every_kind_and_encodes_to_the_same_bytes():
    stored = list(BundleFile(GOLDEN / "golden.upheld").events())
    bodies = [each.body() for each in stored]
    assert [encode(each) for each in bodies] == [each.stored_body for each in stored]
    assert set(map(type, bodies)) == set(events.KINDS)
    assert {each.method for each in bodies if isinstance(each, events.Audit)} == set(METHOD_NAMES.values())
    assert {rule.kind for each in bodies if isinstance(each, events.Gate) for rule in each.rules} == set(rules.KINDS)


def test_the_same_history_written_today_verifies(tmp_path):
    with write_history(tmp_path / "today") as book:
        assert book.verify().layers["decisions"].outcome == "ok"
