"""Forged histories, with every hash and signature in order, and histories that part from an earlier checkpoint."""

import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
import zstandard

import upheld
from tools.reliability.forgeries import KEY, Draft, drafts_of, forge, forgeries
from upheld.replay import bundle

GOLDEN = Path(__file__).resolve().parents[2] / "fixtures" / "format-1"
TRUTH = {f"row-{at + 1}": int(at % 10 == 0) for at in range(1000)}


@pytest.fixture
def drafts(book, tmp_path):
    book.declare(
        {
            "premises": {"labels": "hold"},
            "populations": {"all": {"file": {"site": [1] * 1000}}},
            "channels": {"loss": {"type": "binary"}, "other": {"type": "binary"}},
            "claims": {"error": {"that": "mean(loss) <= 0.3"}, "spare": {"that": "mean(other) <= 0.3"}},
        }
    )
    book.audit("error", name="q3", seed=1)
    book.observe({each: TRUTH[each] for each in book.draw("q3", 100)}, channel="loss", premises="labels")
    assert book.check("error", record=True).verdict == "ADMIT"
    book.export(tmp_path / "true")
    return drafts_of(tmp_path / "true")


def body(drafts, kind, skip=0):
    return [each.body for each in drafts if each.kind == kind][skip]


def failure(drafts, tmp_path):
    with pytest.raises(upheld.VerificationFailed) as failed:
        upheld.verify(forge(drafts, tmp_path / "forged"), key=KEY)
    report = failed.value.report
    assert report.layers["hashes"].outcome == "ok"
    return failed.value.layer, drafts[report.event - 1].kind, report.error


def narrowed_range(drafts):
    drafts[-1].body["high"] = str(Fraction(drafts[-1].body["high"]) - Fraction(1, 1000))


def negative_multiplier(drafts):
    drafts[-1].body["proof"]["bounds"][1][1].append([0, "0", "-1/1000"])


def forged_interval(drafts):
    """The certificate fits the narrower interval exactly, as in the paper's appendix B.5."""
    interval = drafts[-1].body["proof"]["intervals"][0]
    interval[4] = str(int(interval[4]) - 1)
    narrowed_range(drafts)


def unfunded_audit(drafts):
    drafts[:] = [each for each in drafts if each.kind not in ("audit", "seed", "draw")]


def revoked(name):
    return lambda drafts: drafts.insert(-1, Draft("revoke", {"name": name, "reason": "forged"}))


def other_statistic(drafts):
    drafts[-1].body["claim"] = "spare"


def no_witness(drafts):
    drafts[-1].body["proof"]["witness"] = []


def changed(kind, **fields):
    return lambda drafts: body(drafts, kind).update(fields)


def changed_statistic(**fields):
    return lambda drafts: body(drafts, "audit")["statistics"][0].update(fields)


@pytest.mark.parametrize(
    ("forgery", "layer", "kind", "said"),
    [
        (narrowed_range, "decisions", "decision", "narrower"),
        (negative_multiplier, "decisions", "decision", "negative"),
        (forged_interval, "decisions", "decision", "do not give the interval"),
        (unfunded_audit, "decisions", "decision", "funded, active"),
        (revoked("q3"), "decisions", "decision", "funded, active"),
        (revoked("labels"), "decisions", "decision", "do not give the interval"),
        (other_statistic, "decisions", "decision", "linked to the claim"),
        (no_witness, "decisions", "decision", "does not give ADMIT"),
        (changed("decision", verdict="REFUTE"), "decisions", "decision", "does not give REFUTE"),
        (changed("decision", premises=[]), "decisions", "decision", "premises"),
        (changed("seed", value="luckier"), "audits", "draw", "other subjects"),
        (changed("claim", text="mean(loss) <= 0.01"), "rules", "claim", "text"),
        (changed_statistic(risk="1/2"), "rules", "audit", "budget"),
        (changed_statistic(risk="1/10000000"), "decisions", "decision", "do not give the interval"),
        (changed_statistic(unit="1/2000"), "audits", "audit", "range"),
        (lambda drafts: drafts.insert(-1, drafts[-4]), "rules", "seed", "once"),
    ],
)
def test_a_forgery_fails_at_its_event(drafts, tmp_path, forgery, layer, kind, said):
    assert upheld.verify(forge(drafts, tmp_path / "unchanged"), key=KEY).decisions == 1
    forgery(drafts)
    found = failure(drafts, tmp_path)
    assert found[:2] == (layer, kind) and said in found[2]


@pytest.mark.parametrize(("field", "value"), [("rules", [-1] * 6), ("actions", [1] * 6), ("unmet", ["error"])])
def test_a_forged_response_fails(tmp_path, field, value):
    drafts = drafts_of(GOLDEN / "golden.upheld")
    body(drafts, "cases")[field] = value
    assert failure(drafts, tmp_path)[1] == "cases"


def test_an_outside_interval_passes_and_is_listed_as_trusted(tmp_path):
    drafts = drafts_of(GOLDEN / "golden.upheld")
    drafts = drafts[: [each.kind for each in drafts].index("attest") + 1]
    drafts[-1].body["high"] = "1/10"
    report = upheld.verify(forge(drafts, tmp_path / "forged"), key=KEY)
    assert ("external audit", "outside") in [(each.kind, each.name) for each in report.trusted]


def test_no_change_to_a_body_crashes_the_verifier(tmp_path):
    assert forgeries(tmp_path, 100, seed=1)["failed rules"] > 20


@pytest.mark.parametrize(
    "change", [changed("audit", method="betting/2"), lambda drafts: setattr(drafts[3], "version", 2)]
)
def test_an_unknown_version_is_newer_and_not_tampered(drafts, tmp_path, change):
    change(drafts)
    with pytest.raises(upheld.NewerRelease):
        upheld.verify(forge(drafts, tmp_path / "forged"), key=KEY)


def test_a_bundle_passes_only_under_its_own_key(drafts, book, run, tmp_path):
    forge(drafts, tmp_path / "forged")
    assert run(f"verify true --json --key {book.key()}").lines[0]["decisions"] == 1
    assert "--key" in run("verify true", 5).out
    assert run(f"verify forged --json --key {book.key()}", 5).lines[0]["layers"]["signer"]["outcome"] == "failed"


def test_an_earlier_checkpoint_exposes_a_shortened_or_rewritten_history(book, run, tmp_path):
    shutil.copytree(tmp_path / "assurance.ledger", tmp_path / "twin")
    run("export -o short")
    book.declare({"premises": {"awkward": "holds"}})
    (tmp_path / "kept").write_text(run("checkpoint").out, encoding="utf-8-sig", newline="\r\n")
    for ledger in ("twin", "assurance.ledger"):
        with upheld.open(tmp_path / ledger) as each:
            each.declare({"premises": {"later": "holds", "last": "holds"}})
            each.export(tmp_path / f"{ledger}.upheld")
    options = f"--key {book.key()} --since kept"
    run(f"verify assurance.ledger.upheld {options}")
    assert "shortened" in run(f"verify short {options}", 5).out
    told = run(f"verify twin.upheld {options}", 5).out
    assert "rewritten or forked" in told and told.count("\n— upheld/") == 2
    run("prove --since kept --ledger twin", 2)


def test_either_key_verifies_after_a_rotation_but_the_old_one_no_longer_signs(book, run, tmp_path):
    old = book.key()
    run("export -o before")
    new = run("rotate --reason yearly --json").lines[0]["key"]
    run("export -o after")
    for key in (old, new):
        run(f"verify after --key {key}")
    run(f"verify before --key {new}", 5)
    assert new != old and len(list((tmp_path / "keys").iterdir())) == 2


def test_a_bundle_without_ids_holds_none():
    def content(name):
        return b"".join(each.stored_body or b"" for each in bundle.BundleFile(GOLDEN / name).events())

    assert b"img-" in content("golden.upheld") and b"row-" in content("golden.upheld")
    assert b"img-" not in content("without-ids.upheld") and b"row-" not in content("without-ids.upheld")


def test_verifying_a_bundle_imports_no_database_and_no_solver():
    script = "import sys, upheld; upheld.verify(sys.argv[1], key=sys.argv[2]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, GOLDEN / "golden.upheld", GOLDEN / "key.txt"], text=True
    )
    assert not {"lmdb", "scipy", "highspy", "cvxpy", "polars", "upheld.projections.search"} & set(loaded.split())


def test_a_bundle_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    frame = zstandard.compress(bytes(bundle.MAX_FRAME_BYTES + 1))
    (tmp_path / "bomb").write_bytes(bundle.MAGIC + len(frame).to_bytes(4) + frame)
    assert "limit" in upheld.verify([tmp_path / "bomb"], key=KEY)[0].error
    monkeypatch.setattr(bundle, "MAX_UNPACKED_BYTES", 1000)
    assert "limit" in upheld.verify([GOLDEN / "golden.upheld"], key=KEY)[0].error
