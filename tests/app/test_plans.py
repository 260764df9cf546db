"""Plans: what their expressions mean, what declaring again does, and how mistakes are named."""

from fractions import Fraction

import pytest

import upheld

TABLE = """id,site,day,weight,v1,note
007,North,2027-01-01,1.5,cat,
7,south,2027-01-15T18:00:00,2,dog,3
8,north,2027-02-01,0.25,cat,4
9,south,2027-03-01,1,cat,
"""
PLAN = """
[premises]
p = "Labels are right"
[populations.all]
file = "table.csv"
id = "id"
attributes = ["site", "day", "weight", "v1", "note"]
[channels.label]
type = "category"
levels = ["cat", "dog", "other"]
[channels.grade]
type = "category"
levels = [0, 1, 3]
[channels.x]
type = "number"
range = [-10, 10]
decimals = 2
"""


@pytest.fixture
def book(book, tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    (tmp_path / "plan.toml").write_text(PLAN)
    book.declare(tmp_path / "plan.toml")
    for channel, values in (
        ("label", ["cat", "cat", "dog", "cat"]),
        ("grade", [3, "3", 1.0, 0]),
        ("x", [0.1, 0.2, -3, 4]),
    ):
        book.observe(dict(zip(["007", "7", "8", "9"], values)), channel=channel, premises="p")
    return book


@pytest.mark.parametrize(
    ("left", "value"),
    [
        ("mean(label != v1)", "1/2"),
        ("sum(x, where=site == 'north')", "-2.9"),
        ("sum(weight * x)", "3.8"),
        ("mean(grade) / 3 + 0.1", "41/60"),
        ("sum(label in ('dog', 'other')) - sum(grade >= 1)", "-2"),
        ("mean(v1 == 'cat', where=label == 'cat')", "2/3"),
        ("sum(weight * (label == v1)) / sum(weight)", "10/19"),
        ("mean(x)**2", "0.105625"),
        ("sum(x, where=day <= '2027-01-15')", "0.3"),
        ("sum(x, where=not (site == 'south' or weight < 1))", "0.1"),
        ("sum(note * x, where=note is not None)", "-11.4"),
        ("sum(x, where=note is None or note > 3)", "1.1"),
    ],
)
def test_an_expression_has_its_exact_value_and_a_bound_equal_to_the_threshold_admits(book, left, value):
    book.declare({"claims": {"c": {"that": f"{left} <= {value}"}}})
    decision = book.check("c")
    assert (decision.verdict, decision.low, decision.high) == ("ADMIT", Fraction(value), Fraction(value))


@pytest.mark.parametrize("where", ["site == 'east'", "label == 'other'"])
def test_a_mean_over_nobody_is_open(book, where):
    book.declare({"claims": {"c": {"that": f"mean(x, where={where}) <= 100"}}})
    assert (book.check("c").verdict, book.check("c").reasons) == ("OPEN", ("empty",))


@pytest.mark.parametrize(
    ("that", "message"),
    [
        ("mean(lable != v1) <= 0.05", "did you mean 'label'"),
        ("mean(label == 'bird') <= 0.05", "no level of 'label'"),
        ("mean(label == site) <= 0.05", "attribute 'site' is no level"),
        ("mean(label != v1) < 0.05", "<= or >="),
        ("mean(label != v1) <= 5%", "write 5% as 0.05"),
        ("mean(x * x) <= 1", "linear"),
        ("mean(x > 2) <= 1", "declare a channel"),
        ("mean(label) <= 1", "no numbers"),
        ("mean(x, where=note > 3) <= 1", "is blank .* '007'"),
        ("mean(x) / 0 <= 1", "divides by zero"),
        ("mean(__import__('os').system('true')) <= 1", "cannot hold"),
        ("mean(x) <= 1e999999", "digits"),
    ],
)
def test_a_bad_claim_is_named_and_nothing_of_its_plan_lands(book, that, message):
    before = book.position
    with pytest.raises(upheld.InputError, match=f"claims.bad: .*{message}"):
        book.declare({"premises": {"new": "holds"}, "claims": {"bad": {"that": that}}})
    assert book.position == before and book.declare({"premises": {"new": "other"}}).events == 1


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"claim": {}}, "did you mean 'claims'"),
        ({"claims": {"c": {"that": "mean(x) <= 1", "require": []}}}, "unknown key `require`"),
        ({"premises": {"p": "Something else"}}, "new name"),
        ({"channels": {"x": {"type": "number", "range": [0, 1]}}}, "new name"),
        ({"channels": {"y": {"type": "number"}}}, "needs the key `range`"),
        ({"channels": {"y": {"type": "category", "levels": [3, "3.0"]}}}, "levels are the same"),
        ({"relations": {"r": {"holds": ["x <= grade"]}}}, "rests on premises"),
        (
            {"populations": {"all": {"file": {"id": ["7"], "site": ["west"]}, "id": "id", "attributes": ["site"]}}},
            "never",
        ),
        ({"populations": {"two": {"file": {"id": ["a", "a"]}, "id": "id"}}}, "also on row"),
    ],
)
def test_a_bad_plan_is_refused_with_its_fix(book, plan, message):
    with pytest.raises(upheld.InputError, match=message):
        book.declare(plan)


def test_declaring_again_adds_only_what_is_new(book, tmp_path):
    book.declare({"claims": {"c": {"that": "sum(x) <= 2"}}})
    before = book.position
    assert book.declare(tmp_path / "plan.toml").position == before
    (tmp_path / "table.csv").write_text(TABLE + "10,east,2027-04-01,1,dog,\n")
    book.declare(tmp_path / "plan.toml")
    assert (book.as_of(before).check("c").high, book.check("c").high) == (Fraction("1.3"), Fraction("11.3"))
    book.declare({"claims": {"c": {"that": "sum(x) <= 12"}}})
    assert (book.check("c").revision, book.check("c").verdict) == (2, "ADMIT")
    book.retire("c", reason="done")
    with pytest.raises(upheld.Refused, match="retired"):
        book.check("c")


def test_one_plan_serves_every_week(book, run, tmp_path):
    (tmp_path / "weekly.toml").write_text(
        '[populations.all]\nfile = "${week}.csv"\nid = "id"\nconstants = { week = "${week}" }\n'
        "[claims.latest]\nthat = \"sum(x, where=week is not None and week == '${week}') <= 15\"\n"
    )
    for week, ids, status in (("w1", "a b", 3), ("w2", "c", 0)):
        (tmp_path / f"{week}.csv").write_text("\n".join(["id", *ids.split()]))
        run(f"declare weekly.toml --set week={week}")
        run("check latest", status)
    assert "--set week=" in run("declare weekly.toml", 2).err


def test_longer_decimals_are_rounded_and_counted(book):
    book.retract(channel="x", subjects=["8", "9"], reason="measured again")
    assert book.observe({"8": "0.125", "9": "0.996"}, channel="x", premises="p").rounded == 2
    book.declare({"claims": {"c": {"that": "sum(x) <= 2"}}})
    assert book.check("c").high == Fraction("1.42")


def test_observations_that_disagree_open_linked_claims_alone(book):
    book.declare(
        {"premises": {"q": "holds"}, "claims": {"x": {"that": "sum(x) <= 99"}, "g": {"that": "sum(grade) <= 7"}}}
    )
    book.observe({"7": 5}, channel="x", premises="q")
    assert [(each.verdict, each.reasons) for each in book.check()] == [("OPEN", ("conflict",)), ("ADMIT", ())]
    book.revoke("q", reason="a typing error")
    assert book.check("x").verdict == "ADMIT"


@pytest.mark.parametrize("saved", ["Zu\u0308rich West", "Zürich\u00a0West", "ZÜRICH  WEST"])
def test_texts_that_look_alike_are_alike(tmp_path, saved):
    with upheld.create(tmp_path / "cities") as book:
        book.declare(
            {
                "premises": {"p": "holds"},
                "populations": {"all": {"file": {"site": [saved]}, "attributes": ["site"]}},
                "channels": {"found": {"type": "category", "levels": ["Zürich West", "Bern"]}},
                "claims": {"c": {"that": "sum(site == 'Zürich West') + sum(found == site) <= 0"}},
            }
        )
        book.observe({"row-1": saved}, channel="found", premises="p")
        assert book.check("c").low == 2


@pytest.mark.parametrize(
    "entry",
    [
        {"that": "sum(label != v1, where=site == 'nrth') <= 0"},
        {"that": "mean(label != v1 and 'Nort' == site) <= 0"},
        {"that": "mean(label != v1, where=site in ('south', 'nroth')) <= 0"},
        {"that": "mean(label != v1, where=site != 'N') <= 0"},
        {"that": "mean(x, where=site == 'northern' or weight > 1) <= 0"},
        {"holds": "x <= 10", "where": "site != 'nrth'", "premises": ["p"]},
    ],
)
def test_a_misspelt_text_is_refused_wherever_it_could_decide(book, entry):
    before = book.position
    with pytest.raises(upheld.UpheldError, match=r"typo.*no subject has .* as its 'site'. Did you mean '[Nn]orth'"):
        book.declare({"claims" if "that" in entry else "relations": {"typo": entry}})
    assert book.position == before


@pytest.mark.parametrize(
    ("that", "verdict"),
    [
        ("mean(x, where=site == 'nrth') <= 10", "OPEN"),
        ("mean(v1 == 'cat', where=label == 'cat' and site == 'nrth') >= 0", "OPEN"),
        ("sum(site == 'offshore') <= 0", "ADMIT"),
        ("sum(site == 'north 2') <= 0", "ADMIT"),
        ("sum(v1 == 'cats') <= 0", "ADMIT"),
    ],
)
def test_a_text_may_be_one_that_no_subject_has_yet(book, that, verdict):
    channels = {"seen": {"type": "category", "levels": ["cat", "cats"]}}
    book.declare({"channels": channels, "claims": {"later": {"that": that}}})
    assert book.check("later").verdict == verdict


@pytest.fixture
def spaced(book):
    table = {"id": ["007", "7", "8", "9"], "Model v1": ["cat"] * 4, "class": [1, 1, 0, 1], "2": [5] * 4}
    book.declare({"populations": {"all": {"file": table, "id": "id", "attributes": list(table)[1:]}}})
    return book


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("'Model v1' == 'cat'", "two constants.*write Model_v1 without quotes"),
        ("label == 'cat' and 'label' in ('dog', 'other')", "write label without quotes"),
        ("2 == 5", "write _2 without quotes"),
        ("'modle' == 'cat'", "takes no quotes"),
        ("v1 == 'Model v1'", "write Model_v1 without"),
        ("'nor' in site", "takes a list"),
        ("Model_v2 == 'cat'", "did you mean 'Model_v1'"),
    ],
)
def test_a_name_in_quotes_is_never_read_as_a_text_that_matches_nobody(spaced, test, message):
    with pytest.raises(upheld.Refused, match=message):
        spaced.declare({"claims": {"c": {"that": f"sum({test}) <= 0"}}})


def test_names_that_python_cannot_spell_are_written_with_underscores(spaced):
    spaced.declare(
        {
            "channels": {"is wrong": {"type": "binary"}},
            "relations": {"r": {"map": "is_wrong = label != Model_v1", "premises": "p"}},
            "claims": {"c": {"that": "sum(is_wrong) + sum(class_ * _2) <= 0"}},
        }
    )
    assert spaced.check("c", record=True).low == 16 and spaced.verify().ok


def test_a_batch_that_reuses_ids_is_refused_and_a_growing_file_is_not(book):
    def declare(week, ids):
        batch = {"file": {"id": list(ids)}, "id": "id", "constants": {"week": week}}
        return book.declare({"populations": {"parts": batch}})

    declare(1, "ab")
    assert "2 subjects added to parts, 2 already there" in str(declare(2, "abcd"))
    with pytest.raises(upheld.InputError, match="row 1: 'a' is on record with another 'week'"):
        declare(3, "ae")
    assert declare(2, "cd").events == 0


def test_observing_says_when_it_makes_a_conflict(book):
    book.declare({"premises": {"q": "holds"}})
    assert book.observe({"7": "dog", "8": "dog"}, channel="label", premises="q").clashing == 1
    assert "disagree: 1" in str(book.observe({"id": ["9"], "label": ["dog"]}, channel="label", premises="q"))
    book.revoke("p", reason="wrong")
    assert book.observe({"007": "dog"}, channel="label", premises="q").clashing == 0


@pytest.mark.parametrize(
    ("ids", "labels", "message"),
    [
        (["7", "Total"], ["cat", "1"], "'Total' is no subject of 'all'; its ids are like '007'"),
        (["07", "x"], ["cat", "cat"], "nor are 1 more, such as 'x'; '007' is, so a spreadsheet may have dropped"),
        (["7", "8", "9"], ["unsure", "n/a", "?"], r"'unsure' is no level .*, nor are 'n/a', '\?'"),
    ],
)
def test_a_refusal_names_all_the_faults_of_its_kind(book, ids, labels, message):
    with pytest.raises(upheld.InputError, match=message):
        book.observe({"id": ids, "label": labels}, channel="label", premises="p")
