"""Past each limit the refusal is clear, and comes within a cap on memory and processor time."""

import json
import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from upheld.cli import main
main(sys.argv[1:])
"""
NUMBERS = {f"x{at}": {"type": "number", "range": [0, 1]} for at in range(12)}


def claim(text):
    return json.dumps({"claims": {"c": {"that": text}}})


def chain():
    relations = {f"r{at}": {"holds": f"x{at} <= x{at + 1}", "premises": "p"} for at in range(11)}
    return json.dumps({"relations": relations, "claims": {"c": {"that": "mean(x0) <= 1"}}})


INPUTS = {
    "characters": ("declare", lambda: claim("mean(" + "x0 + " * 10**5 + "x0) <= 1")),
    "deep": ("declare", lambda: claim("mean(" + "-" * 5000 + "x0) <= 1")),
    "nested": ("declare", lambda: claim("mean(" + "abs(" * 40 + "w" + ")" * 41 + " <= 1")),
    "digits": ("declare", lambda: claim("mean(x0) <= 1e999999999")),
    "multiplies out": ("declare", lambda: claim("mean(" + "*".join(["(b + w)"] * 40) + ") <= 1")),
    "linked": ("declare", chain),
    "16 MiB": ("declare", lambda: "#" * (17 << 20)),
    "outside the range": ("observe --channel x0 --premise p", lambda: "x0\n1e300\n"),
    "line": ("observe --channel x0 --premise p", lambda: "x0\n" + "1" * (80 << 20)),
    "10,000": ("gate g", lambda: json.dumps({"case": "c", "opinions": [{"source": "s", "vote": "go"}] * 10**5})),
}


@pytest.mark.parametrize("said", INPUTS)
def test_a_limit_is_named_and_nothing_is_written(book, tmp_path, said):
    book.declare(
        {
            "premises": {"p": "holds"},
            "populations": {"all": {"file": {"w": [1]}, "attributes": ["w"]}},
            "channels": NUMBERS | {"b": {"type": "binary"}},
            "gates": {"g": {"actions": ["go", "stop"], "threshold": 0.5, "independent": "p"}},
        }
    )
    (line, content), position = INPUTS[said], book.position
    (tmp_path / "input").write_text(content())
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *line.split(), "input"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, book.position) == (2, position) and said in result.stderr and len(result.stderr) < 500
