"""Cases as users send them, requirements, and changes of provenance."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import upheld

SOURCES = {"a": {"parents": ["left"], "premises": ["calibrated"]}, "b": {"parents": ["right"]}}
GATE = {"actions": ["go", "stop"], "threshold": 0.5, "sources": SOURCES}
CASES = [
    {
        "case": "007",
        "opinions": [{"source": "a", "p": {"go": 0.9, "stop": 0.1}, "quality": 0.8}, {"source": "b", "vote": "go"}],
    },
    {"case": "7", "opinions": [{"source": "a", "vote": "go", "parents": ["f", "right"]}, {"source": "b", "p": [1, 0]}]},
    {"case": "8", "opinions": [{"source": "a", "vote": "go"}, {"source": "b", "missing": True}]},
]
TABLE = """question,source,go,stop,vote,quality,parents
007,a,0.9,0.1,,0.8,
7,a,,,go,,"f,right"
007,b,,,GO,,
7,b,1,0,,,
8,a,,,go,,
8,b,,,,,
"""


def agreed(name, **more):
    return {"case": name, "opinions": [{"source": source, "vote": "go", **more} for source in "ab"]}


@pytest.fixture
def book(book):
    book.declare({"premises": {"calibrated": "holds", "labels": "hold"}, "gates": {"g": GATE}})
    return book


def test_every_form_of_the_same_cases_is_one_record(book, run, tmp_path):
    first = book.gate("g", CASES)
    assert [each.response for each in first] == ["admit", "confirm", "confirm"]
    position = book.position
    (tmp_path / "cases.jsonl").write_text("\r\n".join(map(json.dumps, CASES)), encoding="utf-8-sig")
    (tmp_path / "cases.json").write_text(json.dumps({"cases": CASES}, indent=2))
    (tmp_path / "long.csv").write_text(TABLE)
    frame = pd.read_csv(tmp_path / "long.csv", dtype={"question": str}).rename(columns={"question": "case"})
    assert book.gate("g", frame) == book.gate("g", iter(CASES)) == book.gate("g", CASES * 2)[3:] == first
    for source in ("cases.jsonl", "cases.json", "long.csv --rename question=case"):
        lines = run(f"gate g {source} --json").lines
        assert [(each["case"], each["budget"], each["rule"]) for each in lines] == [
            (e.case, e.budget, e.rule) for e in first
        ]
    assert "1 admit" in run("gate g cases.jsonl -o answers.csv").out and book.position == position
    assert (tmp_path / "answers.csv").read_text().splitlines()[1].startswith("007,admit,go,")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (agreed("007"), "other content"),
        (agreed("x", qualty=0), "case number 2: 'qualty' is not read; did you mean 'quality'"),
        ({"opinions": []}, "no case id"),
        ({"case": "x", "opinions": [{"vote": "go"}]}, "no source"),
        ({"case": "x"}, "needs `opinions`"),
        ({"case": "x", "opinions": [{"source": "a", "vote": "go"}] * 10_001}, "10,000"),
    ],
)
def test_a_bad_case_refuses_all_that_came_with_it(book, case, message):
    book.gate("g", CASES)
    with pytest.raises(upheld.InputError, match=message):
        book.gate("g", [agreed("fine"), case])
    assert book.status().gates[0].responses == {"admit": 1, "hold": 0, "confirm": 2, "fallback": 0}


def test_a_source_without_parents_is_independent_only_on_a_premise(book):
    open_gate = {"actions": ["go", "stop"], "threshold": 0.5}
    book.declare({"gates": {"crowd": open_gate, "trusting": open_gate | {"independent": "calibrated"}}})
    with pytest.raises(upheld.Refused, match="never assumed independent"):
        book.gate("crowd", agreed("x"))
    assert book.gate("trusting", agreed("x"))[0].response == "admit"
    book.revoke("calibrated", reason="they conferred")
    assert book.gate("trusting", agreed("y"))[0].response == "hold"


def test_a_response_cannot_pass_for_true(book):
    with pytest.raises(upheld.UpheldError, match="admit"):
        bool(book.gate("g", CASES)[0])


def test_old_cases_are_found_among_many_after_reopening(book, tmp_path):
    for start, stop in ((0, 5000), (5000, 5010), (5010, 12000), (12000, 12001)):
        book.gate(
            "g",
            {
                "case": [f"c{at // 2}" for at in range(2 * start, 2 * stop)],
                "source": ["a", "b"] * (stop - start),
                "vote": ["go"] * 2 * (stop - start),
            },
        )
    book.revoke("calibrated", reason="drifted")
    with upheld.open(tmp_path / "assurance.ledger") as again:
        found = again.gate("g", [agreed(f"c{at}") for at in (12001, 0, 4999, 5005, 11999, 12000)])
        assert [each.response for each in found] == ["confirm"] + ["admit"] * 5
        assert again.verify().decisions == 12002


def test_standard_input_is_answered_as_its_lines_come(book, tmp_path):
    line = [sys.executable, "-m", "upheld", "gate", "g", "-", "--json"]
    with subprocess.Popen(line, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for count, case in enumerate(CASES, 1):
            print(json.dumps(case), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["case"] == case["case"]
            assert sum(book.status().gates[0].responses.values()) == count
        assert json.loads(process.communicate(json.dumps(agreed("last")))[0])["response"] == "admit"
    assert process.returncode == 0


def test_a_gate_holds_unless_its_claims_stand_and_its_monitors_are_quiet(book):
    book.declare(
        {
            "populations": {"all": {"file": {"id": ["x"]}, "id": "id"}},
            "channels": {"loss": {"type": "binary"}},
            "claims": {"safe": {"that": "mean(loss) <= 0"}},
            "monitors": {"live": {"null": "rate <= 0.05", "prior": {"0.5": 1}, "risk": 0.01}},
            "gates": {"g": GATE | {"requires": ["safe", "live"]}},
        }
    )
    steps = [
        (lambda: None, ("safe",)),
        (lambda: book.observe({"x": 0}, channel="loss", premises="labels"), ()),
        (lambda: book.revoke("labels", reason="copied"), ("safe",)),
        (lambda: book.restore("labels", reason="cleared"), ()),
        (lambda: book.declare({"populations": {"all": {"file": {"id": ["y"]}, "id": "id"}}}), ("safe",)),
        (lambda: book.declare({"claims": {"safe": {"that": "mean(loss) <= 0.5"}}}), ()),
        (lambda: book.monitor("live", dict.fromkeys("abcd", 1)), ("live",)),
        (lambda: book.retire("safe", reason="done"), ("live", "safe")),
    ]
    for at, (step, unmet) in enumerate(steps):
        step()
        assert book.gate("g", agreed(at))[0].rule == ("requires" if unmet else None)
        assert book.explain(gate="g", case=str(at)).unmet == unmet
    (receipt,) = book.explain(gate="g", case="2").receipts
    assert book.explain(event=receipt).decision.lost[0].reason == "copied"
    book.revoke("labels", reason="copied after all")
    assert [(each.case, each.now) for each in book.impact() if each.case] == [(name, "hold") for name in "135"]
    assert book.verify().ok


def test_an_assignment_counts_from_then_on_and_shows_in_the_impact(book, run):
    book.gate("g", CASES)
    predicted = run("assign g b --parents left,other --reason shared --dry-run --json").lines
    run("assign g b --parents left,other --reason shared")
    assert [(each["case"], each["was"], each["now"]) for each in predicted] == [
        ("007", "admit", "hold"),
        ("8", "confirm", "hold"),
    ]
    assert [(each.case, each.blame[0].reason) for each in book.impact()] == [("007", "shared"), ("8", "shared")]
    assert [each.response for each in book.gate("g", [CASES[0], agreed("new")])] == ["admit", "confirm"]
    assert book.explain(gate="g", case="007").today == "hold"
    assert "did you mean 'b'" in run("assign g bb --parents x --reason slip", 2).err
    book.declare({"gates": {"g": GATE | {"sources": SOURCES | {"b": {"parents": ["moved"]}}}}})
    assert book.gate("g", agreed("newer"))[0].response == "admit" and book.verify().ok


def test_the_parents_that_past_cases_gave_can_be_corrected(book):
    book.declare({"gates": {"open": {"actions": ["go", "stop"], "threshold": 0.5}}})

    def send(name):
        return book.gate(
            "open", {"case": name, "opinions": [{"source": s, "vote": "go", "parents": [s]} for s in "ab"]}
        )

    for name in "xyz":
        send(name)
    book.assign("open", "b", parents="a", cases=["y"], reason="one frame")
    assert [(each.case, each.now) for each in book.impact()] == [("y", "confirm")]
    book.assign("open", "b", parents="a", past=True, reason="always one frame")
    assert send("later")[0].response == "confirm"
    assert [each.blame[0].reason for each in book.impact()] == ["always one frame", "one frame", "always one frame"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"threshold": 1.5}, "threshold from 0 to 1"),
        ({"requires": ["nothing"]}, "no claim or monitor named"),
        ({"rules": "pact"}, "preset"),
        ({"rules": [{"kind": "origins", "otherwise": "admit"}]}, "otherwise"),
        ({"base_rate": [0.5, 0.6]}, "sum to 1"),
        ({"actions": ["go", "go"]}, "twice"),
        ({"sources": {"a": {"parent": "x"}}}, "unknown key"),
    ],
)
def test_a_bad_gate_is_refused(book, change, message):
    with pytest.raises(upheld.InputError, match=f"gates.h: .*{message}"):
        book.declare({"gates": {"h": GATE | change}})


def test_a_source_in_other_letter_case_is_the_declared_one(book):
    (response,) = book.gate("g", [{"case": "c", "opinions": [{"source": each, "vote": "go"} for each in "AaB"]}])
    assert (response.response, response.origins) == ("admit", [["a"], ["b"]])


def test_correcting_the_past_also_holds_for_the_future(book, run, tmp_path):
    book.gate("g", agreed("before"))
    run("assign g b --parents left --past --reason shared")
    assert book.gate("g", agreed("after"))[0].response == "confirm"
    assert "1 of the responses released an action" in run("impact -o recall.csv").out
    assert (tmp_path / "recall.csv").read_text().splitlines()[1].split(",")[2:6] == ["g", "before", "admit", "confirm"]


def test_assigning_a_parent_with_its_letters_swapped_is_refused(book):
    book.declare({"gates": {"h": GATE | {"sources": {"a": {"parents": "cam-wrist"}, "b": {"parents": "cam-12"}}}}})
    with pytest.raises(upheld.Refused, match="Did you mean 'cam-wrist'"):
        book.assign("h", "b", parents="cam-wirst", reason="shared", dry_run=True)
    book.assign("h", "b", parents="Cam_Wrist,cam-21", reason="shared")
    assert book.gate("h", agreed("c"))[0].origins == [["a", "b"]]


@pytest.mark.parametrize(
    ("first", "second", "origins"),
    [
        *((cell, "lidar", 1) for cell in ("['cam', 'lidar']", '["cam","lidar"]', "{cam,lidar}", "['cam' 'lidar']")),
        ("cam|lidar", "LiDAR", 1),
        ("[1 17]", "17.0", 1),
        ("['frame 17']", "Frame_17", 1),
        ("[scene camera]", "scene camera", 1),
        ("1,2", "2", 1),
        ("f1-12", "f11-2", 2),
        ("cam-a", "cam-b", 2),
        ("it's (mine), NA", "NA, other", 2),
    ],
)
def test_a_shared_parent_links_however_it_was_saved(book, first, second, origins):
    book.declare({"gates": {"open": {"actions": ["go", "stop"], "threshold": 0.5}}})
    table = {"case": ["c", "c"], "source": ["a", "b"], "vote": ["go", "go"], "parents": [first, second]}
    assert len(book.gate("open", table)[0].origins) == origins and book.verify().ok


@pytest.mark.parametrize("parents", ["[]", "NA", float("nan"), None, np.array([]), [None]])
def test_a_blank_is_no_parent(book, parents):
    book.declare({"gates": {"open": {"actions": ["go", "stop"], "threshold": 0.5}}})
    with pytest.raises(upheld.Refused, match="never assumed independent"):
        book.gate("open", agreed("c", parents=parents))


def test_parents_of_a_whole_case_and_in_arrays_link_its_sources(book):
    cases = [agreed("c") | {"parents": ["frame-17"]}, agreed("d", parents=np.array(["x", "y"]))]
    assert [each.origins for each in book.gate("g", cases)] == [[["a", "b"]]] * 2


def test_a_column_for_an_unknown_action_makes_its_opinions_malformed(book):
    table = {"case": [*"ccdd"], "source": [*"abab"], "evidence.go": [1.5] * 4, "evidence.stp": [2, None, None, None]}
    assert [each.response for each in book.gate("g", table)] == ["fallback", "admit"]
    assert "evidence.stp" in book.explain(gate="g", case="c").malformed[0]
    table = {"case": [*"ee"], "source": [*"ab"], "evidence.go": [1.5] * 2, "evidence.url": [*"xy"], "p.value": [1, 1]}
    assert book.gate("g", table)[0].response == "admit"


def test_revoking_the_premise_of_a_required_monitor_shows_in_the_impact(book):
    live = {"null": "rate <= 0.05", "prior": {"0.5": 1}, "risk": 0.01, "premises": ["labels"]}
    book.declare({"monitors": {"live": live}, "gates": {"g": GATE | {"requires": ["live"]}}})
    book.gate("g", agreed("before"))
    book.revoke("labels", reason="copied")
    assert book.gate("g", agreed("after"))[0].response == "hold"
    assert [(each.case, each.was, each.now, each.blame[0].name) for each in book.impact()] == [
        ("before", "admit", "hold", "labels")
    ]


def test_the_command_says_which_answers_are_old_and_can_try_cases_unrecorded(book, run, tmp_path):
    (tmp_path / "cases.jsonl").write_text(json.dumps(agreed("c")))
    before = book.position
    assert "admit" in run("gate g cases.jsonl --dry-run").out and book.position == before
    assert run("gate g cases.jsonl").err == ""
    assert "1 case got the answer already on record" in run("gate g cases.jsonl").err
    (tmp_path / "long.csv").write_text(TABLE)
    assert "--rename COLUMN=case" in run("gate g long.csv", 2).err


@pytest.mark.parametrize(
    ("opinion", "said"),
    [
        ({"p": [0.81, 0.18]}, "b gave a p that sums to 0.99"),
        ({"p": [1.1, -0.1]}, "negative"),
        ({"vote": "jump"}, '"vote": "jump"'),
        ({"evidence": [3, 0]}, "evidence 3, above its scale of 2"),
        ({"source": "c", "vote": "go", "parents": ["far"]}, "c is not declared"),
    ],
)
def test_a_fallback_is_explained_by_what_is_malformed(book, opinion, said):
    book.gate("g", {"case": "c", "opinions": [{"source": "a", "vote": "go"}, {"source": "b", **opinion}]})
    (fault,) = book.explain(gate="g", case="c").malformed
    assert said in fault


@pytest.mark.parametrize("form", [dict, pl.DataFrame, lambda table: pl.DataFrame(table).to_dicts()])
@pytest.mark.parametrize("column", ["quality", "stop"])
def test_a_nan_in_a_long_table_is_malformed_and_a_null_is_blank(book, form, column):
    table = {"case": [*"ccdd"], "source": [*"abab"], "go": [1.0] * 4, "stop": [0.0] * 4}
    table[column] = [float("nan"), None, None, None]
    assert [each.response for each in book.gate("g", form(table))] == ["fallback", "admit"]
