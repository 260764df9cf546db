"""The papers' exact figures that are quick to reach. `make studies` runs the rest."""

from importlib import import_module

import pytest

from tools.studies.figures import Run

QUICK = {
    "assurance": [
        "selected-starts",
        "bernoulli-paths",
        "response-classes",
        "lifecycles",
        "hungarian",
        "table-4",
        "table-9",
    ],
    "pact": ["near-copies"],
}


@pytest.mark.parametrize(("paper", "name"), [(paper, name) for paper, names in QUICK.items() for name in names])
def test_a_study_agrees_with_its_paper(data, paper, name):
    figures = list(import_module(f"tools.studies.{paper}").STUDIES[name](Run(data)))
    assert figures and [str(each) for each in figures if each.standing == "DIFFERS"] == []
