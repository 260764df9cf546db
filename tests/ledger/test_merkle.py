"""The tree, checkpoints and proofs, judged by two implementations that are not ours."""

import base64
import os
import random
import subprocess
from pathlib import Path

import pytest
from pymerkle import InmemoryTree

import upheld
from tools.reliability.proofs import proofs
from upheld.ledger.checkpoint import parse_checkpoint, parse_key
from upheld.ledger.merkle import Frontier, Tree
from upheld.replay.wording import to_json


def test_every_proof_checks_and_fails_after_a_bit_is_flipped(tmp_path):
    assert proofs(tmp_path, 70, seed=0, bits_a_hash=1)["proofs checked"] == 70 * 71


def test_roots_and_paths_are_those_of_pymerkle():
    entries = [random.Random(at).randbytes(32) for at in range(700)]
    ours, frontier, theirs = Tree(), Frontier(), InmemoryTree()
    for size, entry in enumerate(entries, 1):
        theirs.append_entry(entry)
        frontier.append(entry)
        ours.append(entry)
        assert ours.root(size) == frontier.root() == theirs.get_root()
        index = size * 5 // 7
        assert sorted(theirs.prove_inclusion(index + 1).path) == sorted(
            [theirs.get_leaf(index + 1), *ours.prove_inclusion(index, size)]
        )


def test_go_accepts_our_checkpoints_and_proofs(book, program):
    book.declare({"premises": {f"early-{at}": "holds" for at in range(70)}})
    earlier = book.checkpoint()
    book.declare({"premises": {f"late-{at}": "holds" for at in range(130)}})
    given = {
        "Key": book.key(),
        "Earlier": earlier,
        "Later": book.checkpoint(),
        "Consistency": book.prove(since=earlier).hashes,
        "Entries": [base64.b64encode(bytes.fromhex(each.hash)).decode() for each in book.log()],
        "Inclusions": [book.prove(event=each.position).hashes for each in book.log()],
    }

    def check(**changes):
        return subprocess.run(
            [program("go"), "run", Path(__file__).with_name("check_proofs.go")],
            input=to_json(given | changes),
            env=os.environ | {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "CGO_ENABLED": "0"},
            capture_output=True,
            text=True,
        )

    assert (result := check()).stdout == "201 events\n", result.stderr
    assert "inclusion" in check(Entries=given["Entries"][::-1]).stderr


def test_no_bit_of_a_checkpoint_can_change(book):
    key, note = parse_key(book.key()), book.checkpoint().encode()
    assert parse_checkpoint(note.decode()).is_signed_by(key)
    for bit in range(8 * len(note)):
        text = (int.from_bytes(note) ^ 1 << bit).to_bytes(len(note)).decode(errors="replace")
        with pytest.raises(upheld.Damaged):
            if not parse_checkpoint(text).is_signed_by(key):
                raise upheld.Damaged("not signed")


def test_a_witness_may_add_its_signature_to_a_checkpoint(book):
    body, _, ours = book.checkpoint().rpartition("\n\n")
    witness = f"— witness.example/w1 {base64.b64encode(bytes(76)).decode()}\n"
    assert book.verify(since=f"{body}\n\n{witness}{ours}").layers["continuity"].outcome == "ok"
