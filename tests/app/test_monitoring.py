import json
from fractions import Fraction

import pytest
from click.testing import CliRunner

import upheld
from upheld.cli.monitors import monitor, switch
from upheld.ledger.errors import InputError


def plan(**changes):
    table = {"null": "rate == 0.5", "prior": {"0.3": 0.5, "0.7": 0.5}, "risk": 0.05, "premises": ["labels"]}
    return {"premises": {"labels": "Live labels are right"}, "monitors": {"live": table | changes}}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("UPHELD_KEYS", str(tmp_path / "keys"))
    return tmp_path / "ledger"


@pytest.fixture
def book(path):
    with upheld.create(path, risk="0.2") as book:
        book.declare(plan())
        yield book


def rows(prefix, ones, count):
    return {f"{prefix}{row}": int(row < ones) for row in range(count)}


@pytest.mark.parametrize(("options", "evidence"), [([], 139.24), (["--rebase"], 83.61)])
def test_the_commands_follow_a_paid_or_a_rebased_switch(book, path, options, evidence):
    def run(command, *arguments):
        result = CliRunner().invoke(command, ["live", *arguments, "--ledger", str(path), "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def feed(outcomes):
        table = path.parent / "log.csv"
        table.write_text("id;wrong\n" + "".join(f"{name};{['ok', 'YES'][value]}\n" for name, value in outcomes.items()))
        return run(monitor, str(table), "--id", "id", "--column", "wrong", "--map", "ok=0")

    first = {f"a{row}": int(row % 5 > 1) for row in range(40)}
    assert feed(first)["fired"] is False
    switched = run(switch, "--prior", "0.3=0.4, 0.7=0.6", *options)
    assert (switched["evidence"], switched["boundary"]) == ("1", "120")
    last = feed(first | {f"b{row}": int(row % 10 > 2) for row in range(60)})
    assert round(float(Fraction(last["evidence"])), 2) == evidence
    assert (last["fired"], last["added"], last["repeated"]) == (evidence > 120, 60, 40)
    assert last["position"] == book.position


@pytest.mark.parametrize("count", [10, 3000])
def test_a_growing_log_counts_each_id_once_across_openings(book, path, count):
    book.declare({"monitors": {"other": plan()["monitors"]["live"]}})
    log = {str(row): row % 3 % 2 for row in range(3 * count)}
    book.monitor("live", dict(list(log.items())[:count]))
    book.monitor("other", {name: 1 - value for name, value in log.items()})
    book.monitor("live", dict(list(log.items())[: 2 * count]))
    with upheld.open(path) as again:
        whole = again.monitor("live", log)
    assert (whole.rows, whole.ones, whole.added) == (3 * count, count, count)
    repeat = book.monitor("live", log)
    assert (repeat.position, repeat.evidence, repeat.added) == (whole.position, whole.evidence, 0)


def test_blanks_wait_and_repeats_within_a_table_count_once(book):
    table = {"day": [1, 1, 2, 1, 2], "n": ["a", "b", "a", "a", "c"], "y": ["1", "", "no", "true", "-"]}
    reading = book.monitor("live", table, id=["day", "n"], column="y", missing=("-",))
    assert (reading.rows, reading.ones, reading.repeated, reading.blank) == (2, 1, 1, 2)
    assert book.monitor("live", {"1|b": True}).ones == 2
    assert book.monitor("live", {}).rows == 3


@pytest.mark.parametrize(
    ("ids", "outcomes", "message"),
    [
        (["new", "a0"], [1, 0], "row 2, column y: id 'a0' was fed before with outcome 1"),
        (["x", "y", "x"], [1, 0, 0], "row 3, column y: id 'x' has the other outcome"),
        (["x", "y"], [1, 0.5], "row 2, column y: '0.5' is no level .*0/1"),
        (["x", ""], [1, 1], "the id is blank"),
    ],
)
def test_a_bad_row_refuses_the_whole_table(book, ids, outcomes, message):
    before = book.monitor("live", rows("a", 2, 4))
    with pytest.raises(InputError, match=message):
        book.monitor("live", {"id": ids, "y": outcomes}, id="id", column="y")
    assert book.position == before.position


@pytest.mark.parametrize("prior", ["", "0.7", "0.7=x", "0.5=1", "0.7=1,0.70=1", "1e999999=1", "1/0=1", {0.7: 0}, None])
def test_a_bad_prior_is_refused(book, prior):
    before = book.position
    with pytest.raises(InputError):
        book.switch("live", prior)
    assert book.position == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"null": "rate < 0.5"}, "rate <= 0.05"),
        ({"null": "rate <= five"}, "not a number"),
        ({"prior": {"0": {"7": 1}}}, "in quotes"),
        ({"null": "rate <= 0.5"}, "inside the null"),
    ],
)
def test_a_bad_plan_names_the_fix(book, change, message):
    with pytest.raises(InputError, match=message):
        book.declare({"monitors": {"next": plan(**change)["monitors"]["live"]}})


def test_the_same_monitor_spelled_otherwise_appends_nothing(book):
    before = book.position
    book.declare(plan(null="rate==1/2", prior={0.7: "1/2", "0.30": 0.5}))
    assert book.position == before


def test_the_text_says_where_it_fired_and_what_is_revoked(book):
    book.revoke("labels", reason="in doubt")
    text = str(book.monitor("live", rows("a", 5000, 5000)))
    assert "live FIRED at row 14: evidence 2.1835e+730, boundary 40" in text
    assert "revoked: labels" in text


def test_a_row_counts_once_whatever_the_order_and_type_of_its_ids(book):
    book.monitor("live", {"day": [1, 1], "shift": [1, 2], "y": [0, 1]}, id=["day", "shift"], column="y")
    again = {"day": ["1.0", "1.0"], "shift": ["1.0", "2.0"], "y": [0, 1]}
    assert book.monitor("live", again, id=["shift", "day"], column="y").repeated == 2


@pytest.mark.parametrize(
    ("first", "again", "repeated"),
    [
        ("2027-01-05T10:30:00Z", "2027-01-05 10:30", 1),
        ("2027-01-05 00:00:00.000", "2027-01-05", 1),
        ("2027-01-05T10:30:07.250000", "2027-01-05 10:30:07.25", 1),
        ("10:30:00", "10:30", 1),
        ("2027-01-05 10:30:00.5", "2027-01-05 10:30", 0),
        ("2027-01-05T10:30:00+01:00", "2027-01-05 10:30", 0),
        ("1.2.0", "1.2", 0),
    ],
)
def test_a_time_is_one_id_however_it_was_saved(book, first, again, repeated):
    book.monitor("live", {first: 1})
    assert book.monitor("live", {again: 1}).repeated == repeated


def test_the_limit_on_an_id_holds_for_its_columns_together(book):
    with pytest.raises(InputError, match="over 1,000 bytes"):
        book.monitor("live", {"a": ["x" * 600], "b": ["y" * 600], "y": [1]}, id=["a", "b"], column="y")
