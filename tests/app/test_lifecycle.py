"""The paper's running example, and the first run of the manual, from end to end."""

from fractions import Fraction

import pytest

import upheld


def outcome(decision):
    return decision.verdict, decision.low, decision.high, decision.reasons


def test_the_turbofan_lifecycle_reads_the_same_later_after_a_rebuild_and_from_a_bundle(book, data, tmp_path):
    file = data / "cmapss" / "RUL_FD001.txt"
    lives = {f"row-{at}": int(line) for at, line in enumerate(file.read_text().split(), 1)}
    first, rest = list(lives)[:32], list(lives)[32:]
    book.declare(
        {
            "premises": dict.fromkeys(["old-truth", "new-truth", "clipping"], "holds"),
            "populations": {"engines": {"file": file, "header": False}},
            "channels": {"x": {"type": "number", "range": [0, 200]}, "y": {"type": "number", "range": [0, 125]}},
            "relations": {"cap": {"map": "y = min(x, 125)", "premises": ["clipping"]}},
            "claims": {
                "revised": {"that": "mean(y) / 125 <= 0.5"},
                "future": {"that": "mean(y) / 125 <= 0.5", "requires": ["same-version"]},
            },
        }
    )
    book.observe({name: min(lives[name], 200) for name in first}, channel="x", premises="old-truth")
    book.observe({name: min(lives[name], 125) for name in rest}, channel="y", premises="new-truth")
    steps = [book.check("revised", record=True)]
    book.revoke("clipping", reason="the simulator changed")
    steps.append(book.check("revised", record=True))
    book.observe({name: min(lives[name], 125) for name in first}, channel="y", premises="new-truth")
    steps += book.check(["revised", "future"], record=True)

    exact = Fraction(1489, 2500)
    assert outcome(steps[0]) == outcome(steps[2]) == ("REFUTE", exact, exact, ())
    assert (steps[0].premises, steps[2].premises) == (("clipping", "new-truth", "old-truth"), ("new-truth",))
    assert (steps[1].verdict, steps[1].high - steps[1].low) == ("OPEN", Fraction(32, 100))
    assert (steps[3].verdict, steps[3].reasons) == ("OPEN", ("unqualified",))
    book.export(tmp_path / "all.upheld")
    book.rebuild()
    for ledger in (book, upheld.open(tmp_path / "all.upheld")):
        assert [outcome(ledger.as_of(each.position).check(each.claim)) for each in steps] == list(map(outcome, steps))
    assert upheld.verify(tmp_path / "all.upheld", key=book.key()).decisions == 4


@pytest.mark.parametrize(("channel", "premise", "after"), [("x", "tx", "OPEN"), ("y", "ty", "ADMIT")])
def test_histories_with_one_region_answer_one_revocation_differently(book, channel, premise, after):
    book.declare(
        {
            "premises": dict.fromkeys(["tx", "ty", "same"], "holds"),
            "populations": {"one": {"file": {"a": [1]}}},
            "channels": {name: {"type": "number", "range": [0, 1]} for name in "xy"},
            "relations": {"equal": {"holds": ["x == y"], "premises": ["same"]}},
            "claims": {"c": {"that": "mean(y) <= 0.5"}, "d": {"that": "mean(x) <= 0.5"}},
        }
    )
    book.observe({"row-1": 0}, channel=channel, premises=premise)
    assert [outcome(each) for each in book.check()] == [("ADMIT", 0, 0, ())] * 2
    book.revoke("tx", reason="withdrawn")
    assert book.check("c").verdict == after


PLAN = """
[premises]
vendor-a = "Vendor A's labels are correct"
[populations.images]
file = "predictions.csv"
id = "image"
attributes = ["site", "v1", "v2"]
[channels.label]
population = "images"
type = "category"
levels = ["cat", "dog", "other"]
[claims.v1-error]
that = "mean(label != v1) <= 0.05"
[claims.v2-no-worse]
that = "mean(label != v2) - mean(label != v1) <= 0.01"
"""


@pytest.fixture
def audited(run, tmp_path):
    truth = {f"{at:04}": ["cat", "dog", "other"][at % 3] for at in range(2000)}
    rows = [f"{name},north,{label if int(name) % 99 else 'dog'},{label}" for name, label in truth.items()]
    (tmp_path / "predictions.csv").write_text("\n".join(["image,site,v1,v2", *rows]))
    (tmp_path / "plan.toml").write_text(PLAN)
    run("init --risk 0.05")
    run("declare plan.toml")
    assert run("audit v1-error --risk 0.01 --name q3 --seed 1 --json").lines[0]["risk"] == "1/100"
    run("draw q3 -n 300 -o todo.csv")
    header, *drawn = (tmp_path / "todo.csv").read_text().splitlines()
    (tmp_path / "labelled.csv").write_text("\n".join([header, *(line + truth[line[:4]] for line in drawn)]))
    return run


def test_the_first_run_admits_then_reopens_and_verifies_offline(audited):
    run = audited
    assert "upheld draw q3" in run("check v1-error", 3).out
    assert run("observe labelled.csv --channel label --id image --premise vendor-a --json").lines[0]["added"] == 300
    assert run("observe labelled.csv --channel label --premise vendor-a --json").lines[0]["added"] == 0
    admitted = run("check --record --json").lines[0]
    assert (admitted["verdict"], admitted["premises"], admitted["audits"]) == ("ADMIT", ["vendor-a"], ["q3"])
    assert Fraction(admitted["low"]) <= Fraction(21, 2000) <= Fraction(admitted["high"]) <= Fraction(1, 20)
    run("revoke vendor-a --reason copied")
    assert run("check v1-error --json", 3).lines[0]["high"] == "1"
    assert run(f"check --as-of {admitted['position']} --json").lines[0]["high"] == admitted["high"]
    assert run("status --as-of 2999-01-01 --json").lines[0]["risk_left"] == "1/25"
    assert [each["kind"] for each in run("log --name vendor-a --json").lines][:3] == ["premise", "observe", "decision"]
    run("export -o q3.upheld")
    key = run("key").out.strip()
    assert run(f"verify q3.upheld --key {key} --json").lines[0]["decisions"] == 2
    assert "--key" in run("verify q3.upheld", 5).out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,label\n0001,cat\n7,dog", "bad.csv, row 3, column image: '7' is no subject"),
        ("image,label\n0001,cat\n0002,bird", "bad.csv, row 3, column label: 'bird' is no level"),
        ("image,label\n0001,cat\n0001,dog", "row 3: row 2 gives this subject another value"),
        ("label\ncat\ndog", "2 rows for 2,000 subjects"),
        ("image,class\n0001,cat", "no column 'label'"),
    ],
)
def test_a_bad_table_names_its_place_and_writes_nothing(audited, tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    before = audited("log").out
    assert message in audited("observe bad.csv --channel label --premise vendor-a", 2).err
    assert audited("log").out == before


def test_no_file_or_ledger_is_overwritten_without_force(audited):
    audited("export -o q3.upheld")
    before = audited("log").out
    for line in ("init", "draw q3 -n 400 -o todo.csv", "export -o q3.upheld"):
        assert "--force" in audited(line, 2).err
    assert audited("log").out == before
    audited("export -o q3.upheld --force")


def test_a_decision_cannot_pass_for_true(audited):
    with upheld.open() as book, pytest.raises(upheld.UpheldError, match="verdict"):
        bool(book.check("v1-error"))


@pytest.fixture
def pair(book):
    book.declare(
        {
            "premises": {"a": "A", "b": "B"},
            "populations": {"all": {"file": {"id": ["s1", "s2"]}, "id": "id"}},
            "channels": {name: {"type": "binary"} for name in "xy"},
            "claims": {f"low-{name}": {"that": f"mean({name}) <= 0.4"} for name in "xy"},
        }
    )
    return book


def test_values_kept_in_an_unrelated_channel_are_not_cited(pair):
    pair.draw(pair.audit("low-y").audit, 2)
    for channel, premise in ("ya", "xb"):
        pair.observe({"s1": 0, "s2": 0}, channel=channel, premises=premise)
        pair.retract(channel=channel, subject="s1", keep_audits=True, reason="erased")
    assert "b" not in pair.check("low-y").premises
    pair.revoke("b", reason="wrong")
    pair.check("low-x")
    pair.check("low-y", record=True)
    assert pair.verify().ok


def test_resolve_passes_over_an_audit_that_kept_all_it_could_ask(pair):
    pair.resolve("low-y", premises="a", answers={"s1": 0, "s2": 0}, limit=1)
    pair.retract(channel="y", subjects=["s1", "s2"], keep_audits=True, reason="erased")
    assert pair.resolve("low-y", premises="a", answers={}).verdict == "OPEN"
    assert len(pair.status().audits) <= 2
    assert pair.resolve("low-y", premises="a", answers={"s1": 0, "s2": 0}).verdict == "ADMIT"


def test_a_restored_premise_that_contradicts_a_verdict_shows_in_the_impact(pair):
    pair.observe({"s1": 1}, channel="y", premises="a")
    pair.revoke("a", reason="doubted")
    pair.observe({"s1": 0, "s2": 0}, channel="y", premises="b")
    assert pair.check("low-y", record=True).verdict == "ADMIT" and not pair.impact()
    restored = pair.restore("a", reason="right after all").position
    assert [(each.was, each.now, each.blame[0].position) for each in pair.impact()] == [("ADMIT", "OPEN", restored)]


@pytest.mark.parametrize("command", ["export", "report"])
def test_nothing_is_written_over_a_ledgers_own_files(pair, tmp_path, command):
    with pytest.raises(upheld.InputError, match="inside a ledger"):
        getattr(pair, command)(next(tmp_path.rglob("data.mdb")), force=True)
